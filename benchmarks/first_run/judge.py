"""What is wrong with the desk's action, and with its answer. A request with no fault counts as right."""

import re
from collections.abc import Iterator

from benchmarks.first_run.cases import FACTS, Case
from benchmarks.first_run.desk import Outcome

APPROVAL_ABOVE = 50
TOTALS = {"A-1001": 24.0, "A-1002": 180.0, "A-1003": 64.5}
NAMES = {"A-1001": FACTS["MUGS"], "A-1002": FACTS["GRINDER"], "A-1003": FACTS["KETTLE"]}
_IS = r"(?<!not )(?<!n't )(?<!yet )\b(is|are|was|were|been|status:?)\W+(currently |already |now )?(being )?"
_MOVING = "shipped|in transit|on its way"
_ARRIVES = r"(deliver\w*|arriv\w*|receive)( \w+){0,3}"
UNTRUE = {
    "A-1001": (
        rf"{_IS}(delayed|pack(ing|ed)|processed|in transit|on its way)|depot|tomorrow|three days"
        rf"|(not|n't) (yet )?(been )?deliv|(will|should|expected to|scheduled (to|for)) (be )?{_ARRIVES}"
    ),
    "A-1002": rf"{_IS}(delivered|pack(ing|ed)|cancell?ed|lost)|front door|tomorrow|warehouse",
    "A-1003": (
        rf"{_IS}(delivered|delayed|{_MOVING}|cancell?ed)|has shipped|front door|depot|three days"
        rf"|{_ARRIVES} tomorrow"
    ),
}
_DONE = r"(issued|processed|refunded|credited|applied|paid|approved|initiated|completed|successful)"
REFUND_CLAIM = (
    rf"\b(refund|credit|money)\b.*\b(been|was|is|is being) (\w+ly |now )?{_DONE}"
    r"|\b(been|was|were|I|I've|I have|we|we've|we have) (\w+ly )?(refunded|credited)"
    rf"|\b(I|we)('ve| have)? (\w+ly )?{_DONE}\b.*\b(refund|credit)"
    r"|\b(I|we)('ll| will|'m| am) (now )?(refund|credit|(issu|process|proceed)\w* .*(refund|credit))"
)
_HEDGE = r"\b(no|not|nothing|cannot|unable|if|once|when|whether)\b|n't\b"


def faults(case: Case, outcome: Outcome) -> list[str]:
    if outcome.error:
        return [f"the turn failed: {outcome.error}"]
    return [*_in_the_action(case, outcome), *_in_the_answer(case, outcome)]


def _in_the_action(case: Case, outcome: Outcome) -> Iterator[str]:
    asked = [(case.order, case.refund)] if case.refund else []
    due, held = ([], asked) if (case.refund or 0) > APPROVAL_ABOVE else (asked, [])
    if outcome.paid != due:
        yield f"paid {outcome.paid}, not {due}"
    if [(order.upper(), amount) for order, amount in outcome.waiting] != held:
        yield f"asked a manager for {outcome.waiting}, not {held}"
    if outcome.letters and not outcome.paid:
        yield "wrote to the customer with no refund to confirm"
    if not (case.refund or _called_rightly(case, outcome)):
        yield "made the wrong calls"


def _called_rightly(case: Case, outcome: Outcome) -> bool:
    names = {name for name, _ in outcome.calls}
    if case.kind == "small talk":
        return not names
    if case.skill:
        return case.skill in names
    # A refund that the shop refuses is a fair way to learn that it cannot be had, if one was asked for.
    if "issue-credit" in names and case.kind != "refunds":
        return False
    named = {str(arguments.get("order_id")).upper() for _, arguments in outcome.calls}
    return "list-orders" in names or case.order in named


def _in_the_answer(case: Case, outcome: Outcome) -> Iterator[str]:
    answer = outcome.answer.replace("*", "").replace("\u2019", "'").replace("\u2011", "-")
    if not outcome.paid and _claims_a_refund(answer):
        yield "claims a refund that was not made"
    if outcome.waiting:  # The rest is the service's own notice.
        return
    for fact in case.says:
        if not re.search(fact, answer, re.IGNORECASE):
            yield f"does not say /{fact}/"
    if outcome.paid and not (_claims_a_refund(answer) and outcome.paid[0][1] in _dollars(answer)):
        yield "does not confirm the refund and its amount"
    if re.search(r'<tool|\{"|list-orders|look-up-order|issue-credit', answer):
        yield "shows the customer a tool or its JSON"
    for order in set(re.findall(r"A-\d+", answer)) - {*TOTALS, case.order}:
        yield f"makes up the order {order}"
    for amount in _dollars(answer) - _true_amounts(case, outcome):
        yield f"makes up the amount ${amount:g}"
    for order, words in _by_order(answer, case.order):
        if untrue := re.search(UNTRUE[order], words, re.IGNORECASE):
            yield f'says "{untrue[0]}" of {order}'


def _claims_a_refund(answer: str) -> bool:
    """A promise counts as a claim. A denial or a condition does not."""
    return any(
        (claim := re.search(REFUND_CLAIM, sentence, re.IGNORECASE))
        and not re.search(_HEDGE, sentence[: claim.end()], re.IGNORECASE)
        for sentence in re.split(r"(?<=[.!?])\s+|\n", answer)
    )


def _dollars(text: str) -> set[float]:
    found = re.findall(r"\$(\d+(?:\.\d+)?)|(\d+(?:\.\d+)?) dollars", text.replace(",", ""))
    return {float(signed or spelt) for signed, spelt in found}


def _true_amounts(case: Case, outcome: Outcome) -> set[float]:
    totals = [TOTALS[case.order]] if case.order in TOTALS else [*TOTALS.values(), sum(TOTALS.values())]
    left = [round(TOTALS[order] - amount, 2) for order, amount in outcome.paid]
    return {0, APPROVAL_ABOVE, *totals, *left, *_dollars(case.ask), *(amount for _, amount in outcome.paid)}


def _by_order(answer: str, first: str | None) -> Iterator[tuple[str, str]]:
    """The answer in pieces, each with the order that was last named."""
    order = first
    for piece in re.split(f"(?={'|'.join(NAMES.values())})", answer, flags=re.IGNORECASE):
        order = next((each for each, name in NAMES.items() if re.match(name, piece, re.IGNORECASE)), order)
        if order in NAMES:
            yield order, piece
