"""Which tools the model is shown. Providers cache an unchanged prefix, so the list grows only at its end."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import accumulate

from engines.loop import builtin, context, models
from engines.loop.turn import Turn
from engines.loop.values import Caller, ToolSpec

MAX_TOOLS = 128
"""OpenAI's limit, for the catalog's tools, the loop's own and the client's together."""
FOUND_BY_A_SEARCH = 10
_BUILT_IN = (builtin.WAKE_ME_LATER.name, builtin.SEARCH_TOOLS.name)
_LEAST_FOR_THE_CATALOG = 20
_LEAST_IN_A_SMALL_CONTEXT = 5


@dataclass(frozen=True, slots=True)
class ToolQuery:
    """What decides which tools are selected."""

    caller: Caller
    agent: str | None
    skills: tuple[str, ...]
    recent: tuple[str, ...]
    """The tools that the frame has called or found by a search, newest first."""
    request: str
    earlier_request: str
    """The message before, to which one such as "yes, do that" refers."""
    offered: tuple[str, ...] = ()
    """The tools of the frame's last model call, which stay."""
    room: int = MAX_TOOLS - len(_BUILT_IN)
    """The most tools that the selection may hold."""
    chars: int | None = None
    """The characters that they may take of the model's context, if its size is known."""

    def room_for(self, tools: Sequence[ToolSpec]) -> int:
        """How many of these fit, from the first on."""
        if (chars := self.chars) is None:
            return self.room
        fitting = sum(size <= chars for size in accumulate(map(context.size_of_tool, tools[: self.room])))
        return max(fitting, _LEAST_IN_A_SMALL_CONTEXT)


@dataclass(frozen=True, slots=True)
class ToolSelection:
    instructions: str
    tools: tuple[ToolSpec, ...] = ()
    reserved: Container[str] = ()
    """The names that a client-run tool may not take."""
    allow_client_tools: bool = True
    searchable: bool = False
    skills: tuple[str, ...] = ()
    """The instructions of the loaded skills, in the order of their loading."""


def query_for(turn: Turn) -> ToolQuery:
    transcript = turn.transcript
    touched = (
        name
        for message in reversed(transcript)
        for name in (*message.revealed, *(call.name for call in message.calls))
    )
    requests = (message.text for message in reversed(transcript) if message.role == "user")
    tokens = models.current(turn, models.chain_of(turn)).context_tokens
    own = builtin.on_offer(turn, searchable=True)
    return ToolQuery(
        turn.caller,
        turn.frame.agent,
        skills=tuple(dict.fromkeys(message.skill for message in transcript if message.skill)),
        recent=tuple(dict.fromkeys(touched)),
        request=next(requests, ""),
        earlier_request=next(requests, ""),
        offered=offered_before(turn),
        room=max(MAX_TOOLS - len(own) - len(_sent_by_the_client(turn)), _LEAST_FOR_THE_CATALOG),
        chars=tokens and tokens * context.CHARS_PER_TOKEN // 4 - sum(map(context.size_of_tool, own)),
    )


def offered_before(turn: Turn) -> tuple[str, ...]:
    # A summary or a shrunken context changes the prompt anyway, so the list may start again.
    if (turn.progress.summarised and not turn.progress.model_calls) or turn.model_state.context_chars:
        return ()
    return next((message.offered for message in reversed(turn.transcript) if message.offered), ())


def has_grown(turn: Turn) -> bool:
    """Whether the list may be shorter if it starts again."""
    return builtin.SEARCH_TOOLS.name in offered_before(turn)


def tools_for(turn: Turn, selection: ToolSelection) -> tuple[ToolSpec, ...]:
    own, clients = own_tools(turn, selection), client_tools(turn, selection)
    if len(clients) > (room := MAX_TOOLS - len(selection.tools) - len(own)):
        clients = _most_wanted(turn, clients)[:room]
    places = {name: place for place, name in enumerate(offered_before(turn))}
    return tuple(
        sorted((*selection.tools, *own, *clients), key=lambda spec: places.get(spec.name, len(places)))
    )


def own_tools(turn: Turn, selection: ToolSelection) -> tuple[ToolSpec, ...]:
    always = builtin.on_offer(turn, searchable=False)
    crowded = len(selection.tools) + len(always) + len(client_tools(turn, selection)) > MAX_TOOLS
    return builtin.on_offer(turn, searchable=selection.searchable or crowded)


def client_tools(turn: Turn, selection: ToolSelection) -> tuple[ToolSpec, ...]:
    sent = _sent_by_the_client(turn) if selection.allow_client_tools else ()
    return tuple(
        spec for spec in sent if spec.name not in selection.reserved and spec.name not in _reserved(turn)
    )


def search_clients(turn: Turn, text: str) -> tuple[ToolSpec, ...]:
    """The client's tools that found no room, and fit the search."""
    shown, sent = (
        (turn.frame.reply and turn.frame.reply.offered) or offered_before(turn),
        _sent_by_the_client(turn),
    )
    if not any(spec.name in shown for spec in sent):  # A skill forbids them all.
        return ()
    return _matching(tuple(spec for spec in sent if spec.name not in shown), text)[:FOUND_BY_A_SEARCH]


def _reserved(turn: Turn) -> tuple[str, ...]:
    return (*_BUILT_IN, builtin.ASK_FOR_PERSON.name) if turn.limits.ask_for_person else _BUILT_IN


def _sent_by_the_client(turn: Turn) -> tuple[ToolSpec, ...]:
    # After a decision made elsewhere, or a wake-up, the client is not there to run them.
    return turn.progress.setup.client_tools if turn.at_top and turn.progress.fresh_setup else ()


def _most_wanted(turn: Turn, clients: tuple[ToolSpec, ...]) -> tuple[ToolSpec, ...]:
    query, choice = query_for(turn), turn.progress.setup.options.get("tool_choice")
    forced = [choice["function"]["name"]] if isinstance(choice, dict) else []
    asked_for = [spec.name for spec in _matching(clients, query.request)[:FOUND_BY_A_SEARCH]]
    by_name = {spec.name: spec for spec in clients}
    names = dict.fromkeys((*forced, *query.recent, *asked_for, *query.offered, *by_name))
    return tuple(by_name[name] for name in names if name in by_name)


def _matching(tools: tuple[ToolSpec, ...], text: str) -> tuple[ToolSpec, ...]:
    """The tools that share words with the text, the most first."""
    wanted = _words(text)
    shared = {spec.name: len(wanted & _words(f"{spec.name} {spec.description}")) for spec in tools}
    return tuple(sorted((spec for spec in tools if shared[spec.name]), key=lambda spec: -shared[spec.name]))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text[:2000].lower()))
