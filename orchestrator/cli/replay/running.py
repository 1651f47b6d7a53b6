"""Replays a conversation's turns one after another, and reports on each as it ends."""

import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import typer

from engines.loop.context import NO_ANSWER
from engines.loop.turn import CANCELLED
from engines.loop.values import Caller
from orchestrator.catalog.snapshot import agent_behind
from orchestrator.cli.replay import from_file, from_store
from orchestrator.cli.replay.comparing import Difference, reply_difference
from orchestrator.cli.replay.playback import Playback
from orchestrator.cli.replay.player import Player
from orchestrator.cli.replay.recorded import RecordedTurn
from orchestrator.cli.terminal import printable
from orchestrator.errors import SetupError
from orchestrator.testing.opening import open_sandbox
from orchestrator.testing.sandbox import DEFAULT_CALLER, Sandbox
from orchestrator.wording import counted, in_dollars

TITLE_CHARS = 70
SHOWN_CHARS = 2000
_COLOURS = {"differs": "red", "same": "green", "skipped": "yellow"}
_OWN_MODEL = "calls its own model, and its code could have side effects, so a replay does not run it"


@dataclass(frozen=True)
class Options:
    subject: str | None
    roles: tuple[str, ...]
    agent: str | None
    catalog: Path | None
    model: str | None
    turns: tuple[int, ...]
    ignored: tuple[str, ...]
    min_similarity: float


async def replay(source: str, options: Options) -> bool:
    """Replay a conversation, and say whether it still goes as it was recorded."""
    turns, player, counts = await _read(source, options), Player(options.ignored), Counter[str]()
    # In call order, so that the same calls of two sub-agents each get their own recorded result.
    settings: dict[str, object] = {"AGENT_MAX_PARALLEL_AGENTS": 1}
    settings |= {"AGENT_MODEL": options.model, "AGENT_MODEL_FACTORY": None} if options.model else {}
    absent = set(options.turns)
    async with open_sandbox(options.catalog, real_model=True, settings=settings, recording=player) as box:
        box.require_whole_catalog()
        for turn in turns:
            if options.turns and turn.number not in options.turns:
                continue
            absent.discard(turn.number)
            if turn.failed_with(CANCELLED):
                status, notes = "skipped", [Difference("It was cancelled.")]
            else:
                playback = await player.play(box, _adjusted(box, turn, options))
                status, notes = _verdict(playback, options.min_similarity)
            _report(turn, status, notes)
            counts[status] += 1
    if absent:
        raise SetupError(f"--turn {min(absent)}: {source} has no such turn, or it is part of an earlier one.")
    if not (replayed := counts["same"] + counts["differs"]):
        raise SetupError(
            f"{source} has no {'such ' * bool(options.turns)}turn in which a model of ours was asked."
        )
    cost = "" if player.cost is None else f", {in_dollars(player.cost)}"
    skipped = f", and {counts['skipped']} skipped" if counts["skipped"] else ""
    typer.echo(
        f"\n{counted(replayed, 'turn')} replayed{skipped}: {counts['same']} the same, "
        f"{counts['differs']} different. {player.tokens:,} tokens{cost}."
    )
    return not counts["differs"]


async def _read(source: str, options: Options) -> Iterable[RecordedTurn]:
    if not from_file.is_file(source):
        return from_store.turns_in(await from_store.read_store(source, options.subject))
    messages, has_more = from_file.read_file(Path(source))
    if has_more:
        _warn(f"{source} ends with has_more, so only the start of the conversation is replayed.")
    caller = Caller(options.subject or DEFAULT_CALLER.subject, DEFAULT_CALLER.roles)
    return from_file.turns_in(messages, caller)


def _adjusted(box: Sandbox, turn: RecordedTurn, options: Options) -> RecordedTurn:
    turn = replace(turn, caller=replace(turn.caller, roles=options.roles or turn.caller.roles))
    if not options.agent or turn.route:
        return turn
    catalog = box.services.catalog.current
    if (agent := agent_behind(catalog, catalog.entries.get(options.agent))) is None:
        raise SetupError(f"--agent: the catalog has no agent {options.agent}.")
    if agent.is_launched:
        raise SetupError(f"--agent: {agent.name} {_OWN_MODEL}.")
    return replace(turn, agent=agent.name)


def _verdict(playback: Playback, min_similarity: float) -> tuple[str, list[Difference]]:
    turn, differences, notes = playback.turn, [*playback.differences], list[Difference]()
    if not playback.diverged and playback.reply is not None and turn.reply is not None:
        recorded, now = turn.reply.removeprefix(NO_ANSWER), playback.reply
        differences += filter(None, [reply_difference(recorded, now, min_similarity)])
        if recorded.split() != now.split():
            notes.append(Difference("Only the wording differs.", recorded, now))
    if differences:
        return "differs", differences
    if playback.model_calls or not turn.route:
        return "same", notes
    name, catalog = turn.route.name, playback.catalog
    agent = agent_behind(catalog, catalog.entries.get(name))
    why = _OWN_MODEL if agent and agent.is_launched else "was named by the request, so no model was asked"
    return "skipped", [Difference(f"{name} {why}.")]


def _report(turn: RecordedTurn, status: str, notes: list[Difference]) -> None:
    last = turn.history[-1]
    said = " ".join(last.text.split()) if last.role == "user" else "(after a result that came late)"
    title = said if len(said) <= TITLE_CHARS else f"{said[: TITLE_CHARS - 1]}…"
    typer.echo(f"Turn {turn.number:<3} {typer.style(f'{status:<7}', _COLOURS[status])}  {printable(title)}")
    for each in notes:
        typer.echo(f"  {printable(' '.join(each.what.split()))}")
        for label, text in (("recorded", each.recorded), ("now", each.now)):
            if text:
                cut = text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}…"
                typer.echo(f"    {label:<9} {textwrap.indent(printable(cut), ' ' * 14).lstrip()}")


def _warn(text: str) -> None:
    typer.echo(printable(text), err=True)
