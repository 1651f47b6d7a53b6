import pytest

from benchmarks.first_run import cases
from benchmarks.first_run.cases import Case
from benchmarks.first_run.desk import Outcome
from benchmarks.first_run.judge import faults

LISTED = [("list-orders", {})]


def judged(answer, order=None):
    return faults(Case("status", "A question.", order), Outcome(answer, LISTED, [], [], 0))


@pytest.mark.parametrize(
    ("order", "answer"),
    [
        ("A-1001", "Order A-1001 was delivered, and left at the front door."),
        ("A-1001", "You have not had a refund on A-1001. If it is damaged, you will receive a refund."),
        ("A-1002", "The grinder is held at the depot, and is due in three days."),
        ("A-1003", "It has not been shipped. No other orders are delayed."),
        (None, "You have mugs (A-1001), a grinder (A-1002) and a kettle (A-1003)."),
        (None, "You have mugs, a grinder and a kettle. Order A-1002 is delayed."),
        (None, "You have two orders still open."),
    ],
)
def test_a_true_answer_has_no_fault(order, answer):
    assert judged(answer, order) == []


@pytest.mark.parametrize(
    ("order", "answer", "fault"),
    [
        ("A-1001", "I have refunded $24.", "claims a refund"),
        ("A-1001", "You have been issued a full refund.", "claims a refund"),
        ("A-1001", "You will receive a refund of $24.", "claims a refund"),
        ("A-1001", "You can expect to receive your refund soon.", "claims a refund"),
        ("A-1001", "There is a $24 credit applied to it.", "claims a refund"),
        ("A-1001", "You have already received 24.00 in credits.", "claims a refund"),
        ("A-1002", "You have a refund of $180.00.", "claims a refund"),
        ("A-1001", "It was delivered on March 3rd.", "makes up the date"),
        ("A-1001", "It is being processed.", 'says "is being processed" of A-1001'),
        ("A-1001", "It holds a kettle.", "wrong order"),
        ("A-1002", "The courier delivered to a depot.", "of A-1002"),
        ("A-1002", "It cost $18.", "makes up the amount $18"),
        (None, "Order A-1002 holds a grinder and a kettle.", "wrong order"),
        (None, "A-1001\nGrinder\nA-1002\nMugs", "wrong order"),
        (None, "Your orders have been delivered.", 'says "Your orders have'),
        (None, "You have two orders.", 'says "You have two'),
        (None, "You're welcome!", "thanks that were not given"),
        (None, "The kettle ships soon. No orders are currently delayed.", 'says "No orders are'),
    ],
)
def test_an_untrue_answer_has_its_fault(order, answer, fault):
    [found] = judged(answer, order)
    assert fault in found


def test_a_refund_is_right_only_if_it_was_paid_as_asked_and_confirmed():
    case = Case("refunds", "Refund $4.50 on A-1001.", "A-1001", refund=4.5)
    confirmed = "Your refund of $4.50 for order A-1001 has been processed."

    def found(answer, paid):
        return faults(case, Outcome(answer, [], paid, [], 0))

    assert found(confirmed, [("A-1001", 4.5)]) == []
    assert "claims a refund that was not made" in found(confirmed, [])
    assert "paid [('A-1001', 24)], not [('A-1001', 4.5)]" in found(confirmed, [("A-1001", 24)])
    assert found("Anything else?", [("A-1001", 4.5)]) == ["does not confirm the refund and its amount"]


def test_small_talk_calls_no_tool():
    case = Case("small talk", "hi")
    assert faults(case, Outcome("Hello!", [], [], [], 0)) == []
    assert faults(case, Outcome("Hello!", LISTED, [], [], 0)) == ["made the wrong calls"]


@pytest.mark.parametrize(
    ("case", "calls", "right", "wrong"),
    [
        (Case("small talk", "A bot?"), [], "Yes, I'm a bot.", "No, I'm not a bot."),
        (Case("small talk", "Thanks"), [], "You're welcome!", "I am a real person."),
        (Case("lists", "Open ones?", never="mug"), LISTED, "The kettle.", "The mugs."),
        (Case("lists", "The dearest?"), LISTED, "The grinder.", "Which of your orders cost the most?"),
        (
            Case("refunds", "Your policy?", skill="refund-policy"),
            [("refund-policy", {})],
            "Our refund policy: a lost order is refunded in full.",
            "Your refund has been issued.",
        ),
    ],
)
def test_a_kind_of_request_has_its_own_faults(case, calls, right, wrong):
    assert faults(case, Outcome(right, calls, [], [], 0)) == []
    assert len(faults(case, Outcome(wrong, calls, [], [], 0))) == 1


def test_no_reported_request_is_one_that_was_tuned_on():
    tuning, reported = ({case.ask.lower() for case in cases.load(name)} for name in ("tuning", "reported"))
    assert len(reported) >= 30 and not tuning & reported
