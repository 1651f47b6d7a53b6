"""What a submission means, and what `on_busy` does, with no store."""

from dataclasses import replace

import pytest

from engines.loop import late_answers
from engines.loop.announcements import NOT_RUN
from engines.loop.inputs import Resumption, UserMessage
from engines.loop.queueing import PendingTurn, to_interrupt
from engines.loop.replies import Meaning, meaning_of
from engines.loop.submissions import Rejected, Submission
from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait, WaitKind

ADA = Caller("ada")
APPROVAL = Wait("a", WaitKind.APPROVAL, ADA, 10, "task", "refund", {})
CALLS = [Wait(key, WaitKind.CLIENT_TOOL, ADA, 10, "task", "weather", {}) for key in ("c", "d")]


def meaning(text, waits, announced=("a",), now=0, **more):
    return meaning_of(Submission(ADA, "s", UserMessage(text), **more), waits, lambda: set(announced), now)


def test_a_yes_decides_only_an_approval_that_is_open_and_was_just_shown_to_a_person():
    decided = meaning("yes", [APPROVAL])

    assert (decided.answers, decided.closing) == ({"a": ""}, Closing.APPROVED)
    for change in ({"announced": ()}, {"now": 10}, {"is_event": True}):
        assert not meaning("yes", [APPROVAL], **change).answers


def test_results_resume_if_they_come_alone_and_otherwise_go_before_the_message():
    results = {"c": "sun", "d": "rain"}

    assert meaning(None, CALLS, tool_results=results).answers == results
    assert meaning("yes", [APPROVAL, *CALLS], tool_results=results) == Meaning(CALLS, results)
    assert meaning("Never mind.", CALLS) == Meaning(CALLS, dict.fromkeys("cd", str(NOT_RUN)))


@pytest.mark.parametrize(
    ("results", "cause"), [({"c": "sun"}, "no result: d"), ({"x": ""}, "answer no call")]
)
def test_results_that_do_not_fit_the_calls_are_rejected(results, cause):
    with pytest.raises(Rejected, match=cause):
        meaning(None, CALLS, tool_results=results)


def test_on_busy_queues_rejects_or_interrupts_the_senders_own_work():
    pending = [
        PendingTurn("running", ADA, Resumption(()), True, False),
        PendingTurn("message", ADA, UserMessage("hi"), False, False),
        PendingTurn("decision", ADA, Resumption(()), False, False),
        PendingTurn("another's", Caller("ada", sender="bob"), UserMessage("hi"), False, False),
    ]

    def stopped(on_busy):
        submission = Submission(ADA, "s", UserMessage("hi"), on_busy=on_busy)
        return [turn.id for turn in to_interrupt(submission, True, lambda: pending)]

    assert stopped("enqueue") == []
    assert stopped("interrupt") == ["running", "message"]
    with pytest.raises(Rejected, match="busy"):
        stopped("reject")


@pytest.mark.parametrize(
    ("text", "more", "run_id", "noticed"),
    [
        ("No.", {"sees_every_turn": True}, None, True),
        ("8443", {}, "run", True),
        ("8443", {"sees_every_turn": True, "is_event": True}, "run", True),
        ("8443", {"sees_every_turn": True}, "run", False),
        ("Something else", {}, None, False),
    ],
)
def test_a_late_answer_gets_a_notice_unless_it_may_be_a_new_request(text, more, run_id, noticed):
    question = Wait("q", WaitKind.QUESTION, ADA, 10, "task", "ask_user", {}, "Which port?", run_id=run_id)
    submission = Submission(ADA, "s", UserMessage(text), **more)

    assert late_answers.meant_for(submission, [APPROVAL, question]) == question
    assert bool(late_answers.revised(Meaning(), submission, question, None, set)[1].notice) == noticed
    assert late_answers.meant_for(replace(submission, caller=Caller("ada", sender="bob")), [question]) is None
