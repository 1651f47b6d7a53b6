"""One turn's replay: matches each call that the model now makes to a recorded one, and notes the rest."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from engines.loop import builtin
from engines.loop.tasks import TOP
from engines.loop.values import Call, Json, Message
from orchestrator.catalog.entries import Skill
from orchestrator.catalog.snapshot import Catalog, agent_behind
from orchestrator.cli.replay.comparing import Difference, are_alike, spelt
from orchestrator.cli.replay.recorded import RecordedCall, RecordedTurn, arguments_of

_PROSE = {
    builtin.ASK_USER.name: "question",
    builtin.WAKE_ME_LATER.name: "note",
    builtin.CREATE_SCHEDULE.name: "request",
}
"""The arguments of the loop's own tools that are only wording."""
_ABOUT_TIME = {spec.name for spec in (builtin.WAKE_ME_LATER, *builtin.ABOUT_SCHEDULES)}


@dataclass
class Playback:
    turn: RecordedTurn
    catalog: Catalog
    ignored: Collection[str]
    """The arguments that are not compared, each as NAME or TOOL.NAME."""
    differences: list[Difference] = field(default_factory=list)
    model_calls: int = 0
    reply: str | None = None
    diverged: bool = False
    """Whether the turn has left the recording, so that no result is known from there on."""
    is_over: bool = False
    """Whether the model is no longer asked."""
    _expected: defaultdict[str, list[RecordedCall]] = field(default_factory=lambda: defaultdict(list))
    """The calls that each frame has yet to make."""
    _unanswered: list[tuple[Call, RecordedCall]] = field(default_factory=list)
    _made_in: dict[RecordedCall, int] = field(default_factory=dict)
    """The model call in which each recorded call has been made again."""

    def __post_init__(self) -> None:
        calls = self.turn.calls
        if self.turn.route:
            self._unanswered.append((self.turn.route, calls[0]))
        self.expect(TOP, calls[bool(self.turn.route) :])

    @property
    def matched(self) -> int:
        return len(self._made_in)

    def expect(self, frame: str, calls: list[RecordedCall]) -> None:
        # A search only finds tools. Whether one is needed depends on the catalog's size.
        self._expected[frame] += [each for each in calls if each.call.name != builtin.SEARCH_TOOLS.name]

    def on_calls(self, frame: str, agent: str | None, calls: Collection[Call]) -> None:
        expected, new = self._expected[frame], []
        for call in calls:
            ignored = self._ignored_of(call.name)
            if found := next((each for each in expected if are_alike(each.call, call, ignored)), None):
                expected.remove(found)
                self._unanswered.append((call, found))
                self._made_in[found] = self.model_calls
            elif call.name != builtin.SEARCH_TOOLS.name:
                new.append(call)
        for call in new:
            # What was recorded in its place: the next call to that tool, or else the next call.
            was = next((each for each in expected if each.call.name == call.name), None)
            what = "with other arguments" if was else "which it did not call here"
            if was := was or next(iter(expected), None):
                expected.remove(was)
            recorded = spelt(was.call) if was else None
            self.diverge(Difference(f"{_who(agent)} calls {call.name}, {what}.", recorded, spelt(call)))

    def on_answer(self, frame: str, agent: str | None, text: str, *, is_last: bool) -> None:
        for missing in self._expected.pop(frame, []):
            what = f"{_who(agent)} no longer calls {missing.call.name}."
            self.diverge(Difference(what, spelt(missing.call), text))
        if is_last:
            self.reply, self.is_over = text, True

    def is_past_the_end(self, frame: str) -> bool:
        """Whether the recording has no more for this model call, as when a steering message followed."""
        return frame == TOP and self.turn.reply is None and not self._expected[TOP]

    def recorded_for(self, name: str, arguments: Json | str) -> RecordedCall | None:
        """The recorded call that answers one which was made now. Each answers once."""
        for index, (call, found) in enumerate(self._unanswered):
            if (call.name, arguments_of(call)) == (name, arguments):
                del self._unanswered[index]
                # The recording ends here, since the call never got its result.
                self.is_over |= (
                    self.turn.reply is None and found.is_waiting and found.round == self._last_round
                )
                return found
        return None

    def with_recorded_times(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """The messages with the recorded results about wake-ups and schedules. The loop's are today's."""
        then = {(call.name, call.arguments): found.result for call, found in self._unanswered}
        earlier = {each.call_id for each in self.turn.history}
        calls = (call for each in messages for call in each.calls if call.name in _ABOUT_TIME)
        results = {call.id: then.get((call.name, call.arguments)) for call in calls if call.id not in earlier}
        return tuple(
            replace(each, content=result) if (result := results.get(each.call_id or "")) else each
            for each in messages
        )

    def diverge(self, difference: Difference) -> None:
        self.differences.append(difference)
        self.diverged = self.is_over = True

    def finish(self) -> None:
        if not self.diverged and self.reply is None:
            # The rest of the round that was left waiting.
            self.on_answer(TOP, self.turn.agent, "", is_last=False)
        self._check_order(self.turn.calls)

    @property
    def _last_round(self) -> int:
        return self.turn.calls[-1].round

    def _check_order(self, calls: list[RecordedCall]) -> None:
        """Calls that were made together have no order, so only a true reversal counts."""
        made = [each for each in calls if each in self._made_in]
        for index, later in enumerate(made):
            earlier = (each for each in made[:index] if each.round < later.round)
            if first := next((each for each in earlier if self._made_in[each] > self._made_in[later]), None):
                order = [spelt(first.call), spelt(later.call)]
                what = f"{later.call.name} now comes before {first.call.name}."
                self.differences.append(Difference(what, "\n".join(order), "\n".join(order[::-1])))
            self._check_order(later.inner or [])

    def _ignored_of(self, tool: str) -> set[str]:
        ignored = {each.removeprefix(f"{tool}.") for each in self.ignored}
        entry = self.catalog.entries.get(tool)
        # What an agent is asked is prose, and a skill reads no input.
        if isinstance(entry, Skill) or agent_behind(self.catalog, entry):
            ignored.add("input")
        return ignored | ({_PROSE[tool]} if tool in _PROSE else set())


def _who(agent: str | None) -> str:
    return f"The agent {agent}" if agent else "The model"
