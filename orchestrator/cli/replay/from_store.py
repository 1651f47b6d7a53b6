"""Reads a conversation from the configured database, which knows more of it than its messages say."""

import getpass
import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, takewhile

from engines.loop.context import is_steering, with_late_results
from engines.loop.files import is_readable, ref_in
from engines.loop.inputs import Resumption, UserMessage
from engines.loop.tasks import TOP
from engines.loop.turn import CANCELLED
from engines.loop.values import Caller, Message
from engines.loop.waits import WaitKind
from orchestrator.cli.replay.recorded import RecordedCall, RecordedTurn, arguments_of, calls_in, reply_in
from orchestrator.conversations import attachments
from orchestrator.errors import SetupError
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.files import FileSettings
from orchestrator.store import audit, files, recordings
from orchestrator.store.database import Database, database_url
from orchestrator.store.histories import TurnHistory
from orchestrator.store.introspection import existing_file, explained, name_of
from orchestrator.store.loading import leave_out_broken_rounds
from orchestrator.store.recordings import StoredConversation
from orchestrator.store.schema import known_revisions, revision_of


@dataclass
class _Span:
    """The turns of which a model read one unbroken run of messages."""

    turns: list[TurnHistory]
    history: list[Message]
    messages: list[Message] = field(default_factory=list)


async def read_store(name: str, subject: str | None) -> StoredConversation:
    """Read a conversation. The entry in the audit log is all that is written, and comes first."""
    url = database_url(CoreSettings.load())
    if url.drivername == "sqlite":
        existing_file(url)
    with (
        explained(f"Cannot read {name_of(url)}", "Check AGENT_DATABASE_URL and AGENT_DATA_DIR."),
        closing(Database(url)) as database,
    ):
        if await database.read(revision_of) in known_revisions()[1:]:
            raise SetupError(f"{name_of(url)} is from an earlier release. Run `orchestrator db migrate`.")
        found = await database.read(recordings.find, name, subject) if name.isprintable() else []
        if not found:
            whose = f" of {subject}" if subject else ""
            raise SetupError(f"{name} is not a file, nor a conversation{whose} in {name_of(url)}.")
        if len(found) > 1:
            subjects = ", ".join(sorted(each.subject for each in found))
            raise SetupError(f"Several subjects have the session {name}: {subjects}. Add --subject.")
        owner, key = Caller(found[0].subject), found[0].id
        await database.write(audit.record, "conversation", "replayed", owner, by=_user(), conversation_id=key)
        return await _with_attachments(await database.read(recordings.read, found[0]), database, key)


async def _with_attachments(stored: StoredConversation, database: Database, key: str) -> StoredConversation:
    """Put back the content of the newest attachments, as many as one prompt carries."""
    room, references = FileSettings.load().agent_context_file_bytes, dict[str, int]()
    said = [each for turn in stored.turns for each in turn.messages.get(TOP, ())]
    said += [message for _, message in stored.resent]
    found = [
        (each.content, at, file)
        for each in said
        if isinstance(each.content, list)
        for at, part in enumerate(each.content)
        if (file := ref_in(part)) and is_readable(part, file)
    ]
    for _, _, file in reversed(found):
        if file.id not in references and file.size <= room:
            references[file.id], room = file.size, room - file.size
    contents = await database.read(files.contents_in, key, references) if references else {}
    for parts, at, file in found:
        if file.id in contents:
            parts[at] = attachments.inline(parts[at], file, contents[file.id])
    return stored


def turns_in(stored: StoredConversation) -> Iterator[RecordedTurn]:
    frames: dict[str, list[Message]] = {}
    for turn in stored.turns:
        for frame, messages in turn.messages.items():
            frames.setdefault(frame, []).extend(messages)
    for span in _spans(stored):
        first, given = span.turns[0].record, span.turns[0].record.input
        if not span.messages or (isinstance(given, UserMessage) and given.notice):
            continue
        if first.ending and first.ending.awaits_person:  # A takeover cut it short.
            continue
        if isinstance(given, UserMessage):
            agent, setup, route = given.agent, given.setup, given.route
        else:
            point = given.resolutions[0].bookmark if isinstance(given, Resumption) else given.bookmark
            if point.direct:  # The result was the reply, and no model read it.
                continue
            # Unless the client itself resumed the turn, it was not there to run its tools.
            fresh = given.setup if isinstance(given, Resumption) else None
            agent, setup, route = point.frames[0].agent, fresh or replace(point.setup, client_tools=()), None
        details, caller = _Details(span.turns, frames), stored.callers[first.number]
        for history, messages in _between_steering(span):
            calls, reply = details.calls_in(messages), reply_in(messages)
            yield RecordedTurn(first.number, history, calls, reply, caller, agent, setup, route)


def _between_steering(span: _Span) -> Iterator[tuple[list[Message], list[Message]]]:
    """What the model did before and after each steering message, each part after the history that it had."""
    places = [at for at, message in enumerate(span.messages) if is_steering(message)]
    for before, end in pairwise((-1, *places, len(span.messages))):
        if part := span.messages[before + 1 : end]:
            yield [*span.history, *span.messages[: before + 1]], part


def _spans(stored: StoredConversation) -> Iterator[_Span]:
    span: _Span | None = None
    for turn in stored.turns:
        given, said = turn.record.input, turn.messages.get(TOP, [])
        leave_out_broken_rounds(said)
        if isinstance(given, UserMessage):
            opening = said[: len(given.history) + (given.content is not None)]
        else:
            opening = list(takewhile(lambda message: message.late, said))
        # What led up to a wait is worth a replay, even if the wait was then cancelled.
        is_cancelled = turn.record.ending and turn.record.ending.error == CANCELLED
        if span and not (isinstance(given, UserMessage) or is_cancelled) and _awaits(span, opening):
            span.turns.append(turn)
            span.messages += said
            continue
        earlier = [*span.history, *span.messages] if span else []
        if isinstance(given, UserMessage) and given.resent:
            earlier = [message for number, message in stored.resent if number <= turn.record.number]
        if span:
            yield span
        span = _Span([turn], earlier + opening, said[len(opening) :])
    if span:
        yield span


def _awaits(span: _Span, results: list[Message]) -> bool:
    """Whether these late results take their placeholders' places, since nothing was said in between."""
    last_round = takewhile(lambda message: message.role == "tool", reversed(span.messages))
    return {each.call_id for each in results} <= {each.call_id for each in last_round}


class _Details:
    """Adds to each call whether it waited for an approval, and what its sub-agent did."""

    def __init__(self, turns: list[TurnHistory], frames: dict[str, list[Message]]) -> None:
        waits = [each.wait for turn in turns for each in turn.waits]
        self._approvals = [wait for wait in waits if wait.kind is WaitKind.APPROVAL and not wait.run_id]
        self._entered = [
            (each.tool, frames[each.run_id])
            for turn in turns
            for each in turn.record.progress.milestones
            if each.kind == "tool_started" and each.run_id in frames
        ]

    def calls_in(self, messages: list[Message]) -> list[RecordedCall]:
        return calls_in(with_late_results(messages), self._complete)

    def _complete(self, call: RecordedCall) -> None:
        name, arguments = call.call.name, arguments_of(call.call)
        if not isinstance(arguments, dict):
            return
        # The gate drops what a tool without parameters is given beside its input.
        shown = (arguments, {"input": arguments.get("input")})
        asked = (wait for wait in self._approvals if wait.tool == name)
        if any(wait.arguments in shown or wait.original in shown for wait in asked):
            call.needed_approval = True
        elif not (call.is_waiting or call.result.startswith("Error (")):
            call.needed_approval = False
        goals = (arguments.get("input"), json.dumps(arguments, ensure_ascii=False))
        for index, (tool, messages) in enumerate(self._entered):
            if tool == name and messages[0].text in goals:
                del self._entered[index]
                is_unfinished = call.is_waiting or call.result.startswith(f"Error ({CANCELLED})")
                call.inner = None if is_unfinished else self.calls_in(messages)
                break


def _user() -> Caller:
    """Who runs the command. It has no token, so this is the system's name for them."""
    with suppress(OSError, KeyError):
        return Caller(f"cli:{getpass.getuser()}")
    return Caller("cli")
