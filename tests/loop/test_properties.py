"""What holds of any conversation, whatever the model asks for and wherever a crash or a cancel falls."""

from collections import Counter
from itertools import pairwise

import pytest

from engines.loop.inputs import Resumption
from engines.loop.waits import Closing
from tests.loop.racing import Racing
from tests.loop.simulation import World, play_all

SEEDS = {World: 150, Racing: 25}


@pytest.fixture(scope="module", params=SEEDS)
def played(tmp_path_factory, request):
    return play_all(tmp_path_factory.mktemp("loop"), SEEDS[request.param], request.param)


@pytest.mark.parametrize("played", [Racing], indirect=True)
def test_sub_agents_keep_to_their_limit_and_leave_a_commit_alone(played):
    assert len({trouble for world in played for trouble in world.troubles}) > 3
    assert sum(world.most_at_work > 1 for world in played) > 15
    for world in played:
        assert world.broken == [] and world.most_at_work <= world.limits.parallel_agents


@pytest.mark.parametrize("played", [World], indirect=True)
def test_the_worlds_reach_every_kind_of_ending(played):
    turns = [turn for world in played for turn in world.records]
    codes = {turn.ending.failure.code if turn.ending.failure else None for turn in turns}
    assert codes == {None, "cancelled", "model_unavailable", "step_budget_spent"}
    assert {turn.input.kind for turn in turns} == {"message", "resumption", "run"}


def test_no_turn_fails_by_a_fault_of_ours(played):
    assert not any(
        "internal_error" in (turn.ending.error or "") for world in played for turn in world.records
    )


def test_every_accepted_turn_ends_and_those_that_ran_did_so_in_order(played):
    for world in played:
        assert set(world.turns) <= {turn.id for turn in world.records if turn.ending}
        ends = [turn.finished_at for turn in world.records if turn.engine]
        assert ends == sorted(ends)


def test_no_run_is_launched_twice_and_each_has_an_outcome(played):
    for world in played:
        assert set(Counter(run.id for run in world.launched).values()) <= {1}
        assert {run.id for run in world.launched} <= {run.id for run in world.runs}
        assert all(run.outcome for run in world.runs)


def test_a_gated_tool_runs_at_most_once_for_each_approval(played):
    for world in played:
        approved = {
            resolution.wait.task_id
            for turn in world.records
            if isinstance(turn.input, Resumption)
            for resolution in turn.input.resolutions
            if resolution.closing is Closing.APPROVED
        }
        assert {run.id for run in world.launched if run.name == "gated"} <= approved


def test_the_model_never_sees_a_call_without_its_result(played):
    for prompt in (prompt for world in played for prompt in world.prompts):
        awaited, seen = [], []
        for message in prompt.messages:
            if message.role == "tool":
                awaited.remove(message.call_id)
            else:
                assert not awaited
                awaited = [call.id for call in message.calls]
                seen += awaited
        assert not awaited and len(set(seen)) == len(seen)
        assert prompt.messages[-1].role in ("user", "tool")


def test_a_failed_saga_is_undone_once_and_newest_first(played):
    checked = 0
    for world in played:
        undone = [run.arguments["result"] for run in world.launched if run.name == "unbook"]
        assert len(set(undone)) == len(undone)
        by_id = {run.id: run for run in world.runs}
        for turn in world.records:
            now = [run for run in world.launched if run.name == "unbook" and run.turn_id == turn.id]
            if not (turn.ending.failure and any(run.turn_id == turn.id for run in world.runs)):
                continue
            # Not its runs' saga: a turn that an undoing has called off has left that, and undoes nothing.
            saga_id = world.saga_ids[turn.id]
            booked = [run for run in world.launched if run.name == "book" and run.saga_id == saga_id]
            assert {run.id for run in booked if world.outcomes[run.id].ok} <= set(undone)
            for earlier, later in pairwise(now):
                first, second = (by_id[run.arguments["result"]] for run in (earlier, later))
                # A failed payment or a denial undoes too, and what is booked after that is undone apart.
                assert first.finished_at >= second.finished_at or second.started_at > earlier.started_at
            checked += bool(now)
    assert checked > len(played) // 15


def test_a_pod_agents_final_reply_reaches_the_model_at_most_once(played):
    for world in played:
        for prompt in world.prompts:
            replies = [m.text for m in prompt.messages if m.role == "tool" and m.text.startswith("Done: ")]
            assert len(set(replies)) == len(replies)


def test_a_direct_result_is_said_once_and_as_it_is(played):
    said = 0
    for world in played:
        quoted = [
            (quote.run_id, turn.ending.result[quote.start : quote.end])
            for turn in world.records
            for quote in turn.ending.quotes
        ]
        results = {run.id: run.outcome for run in world.runs}
        ran = [(run_id, text) for run_id, text in quoted if run_id in results]
        assert all(results[run_id].ok and results[run_id].text == text for run_id, text in ran)
        assert len(set(ran)) == len(ran) and (world.direct or not quoted)
        said += len(quoted)
    assert said
