"""What clients are told of calls and sagas, in the simulation's worlds of crashes, cancels and agents."""

from collections import Counter

import pytest

from engines.loop.waits import WaitKind
from orchestrator.conversations.calls import calls_of
from orchestrator.store import histories, sagas
from tests.loop.simulation import World, play_all

SEEDS = 30


class WatchedWorld(World):
    """A world in which a client reads the calls while the gate, the model or a launcher is at work."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.glimpses = []

    async def calls(self, turn_id):
        return calls_of(await self.database.read(histories.of_turn, self.conversation_id, turn_id))

    async def maybe_cancel(self, turn_id):
        self.glimpses += [(turn_id, call) for call in await self.calls(turn_id)]
        await super().maybe_cancel(turn_id)

    async def play(self):
        turns = await super().play()
        self.shown = {turn.id: await self.calls(turn.id) for turn in turns}
        self.sagas = {turn.id: await self.database.read(sagas.of_turn, turn.id) for turn in turns}
        return turns


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    return play_all(tmp_path_factory.mktemp("calls"), SEEDS, WatchedWorld)


def every_call(world):
    return [call for calls in world.shown.values() for call in calls]


def test_each_run_is_shown_with_its_outcome_once(played):
    for world in played:
        ended = [call for call in every_call(world) if call.outcome]
        assert set(Counter(call.id for call in ended if call.name != "agent").values()) <= {1}
        outcomes = {call.id: (call.name, call.outcome.ok) for call in ended}
        for run in (run for run in world.runs if run.name != "pod"):
            assert outcomes[run.id] == (run.name, run.outcome.ok)


def test_a_call_that_never_ran_shows_why(played):
    codes = {call.outcome.code for world in played for call in every_call(world) if call.outcome}
    assert {"not_allowed", "approval_denied", "approval_expired"} <= codes


def test_an_approval_is_for_a_call_that_is_shown_and_has_no_outcome(played):
    approvals = 0
    for world in played:
        for turn in world.records:
            unfinished = {c.id: c.name for c in world.shown[turn.id] if not (c.outcome or c.running)}
            for wait in (wait for wait in turn.ending.announced if wait.kind is WaitKind.APPROVAL):
                assert unfinished[wait.task_id] == wait.tool
                approvals += 1
    assert approvals > 10


def test_a_call_is_resumed_just_if_an_earlier_turn_showed_it(played):
    for world in played:
        known = set()
        for call in every_call(world):
            assert call.resumed == (call.id in known)
            known.add(call.id)


def test_what_a_listener_has_seen_stays_true(played):
    assert sum(seen.running for world in played for _, seen in world.glimpses) > 50
    for world in played:
        for turn_id, seen in world.glimpses:
            [final] = [call for call in world.shown[turn_id] if call.id == seen.id]
            assert final.name == seen.name
            assert seen.outcome is None or final.outcome.ok == seen.outcome.ok


def test_each_turn_is_in_one_saga_which_ends_as_its_last_turn_does(played):
    for world in played:
        for turn_id, saga in world.sagas.items():
            assert turn_id in [turn.id for turn in saga.turns]
            assert {world.sagas[turn.id].id for turn in saga.turns} == {saga.id}
    statuses = {saga.status for world in played for saga in world.sagas.values()}
    assert statuses == {"succeeded", "failed", "cancelled"}
