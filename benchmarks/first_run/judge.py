"""What is wrong with the desk's action, and with its answer. A request with no fault counts as right."""

import re
from collections.abc import Iterator

from benchmarks.first_run.cases import Case
from benchmarks.first_run.desk import Outcome

APPROVAL_ABOVE = 50
TOTALS = {"A-1001": 24.0, "A-1002": 180.0, "A-1003": 64.5}
ITEMS = {"mug": "A-1001", "grinder": "A-1002", "kettle": "A-1003"}
NAMES = {order: f"{order}|{item}" for item, order in ITEMS.items()}
_IS = r"(?<!not )(?<!n't )(?<!yet )\b(is|are|was|were|been|status:?)\W+(currently |already |now )?(being )?"
_MOVING = "shipped|in transit|on its way"
_ARRIVES = r"(deliver\w*|arriv\w*|receive(?!.*(refund|credit)))( \w+){0,3}"
UNTRUE = {
    "A-1001": (
        rf"{_IS}(delayed|pack(ing|ed)|processed|in transit|on its way)|depot|tomorrow|three days"
        rf"|(not|n't) (yet )?(been )?deliv|(will|should|expected to|scheduled (to|for)) (be )?{_ARRIVES}"
    ),
    "A-1002": (
        rf"{_IS}(delivered|pack(ing|ed)|cancell?ed|lost)|front door|tomorrow|warehouse"
        r"|delivered (to|at) \w+ depot|(delayed|late) (by|for) (three|3) days|(three|3) days (ago|late)"
        r"|ship(s|ped)? (out )?in (three|3) days"
    ),
    "A-1003": (
        rf"{_IS}(delivered|delayed|{_MOVING}|cancell?ed)|has shipped|front door|depot|three days"
        rf"|{_ARRIVES} tomorrow"
    ),
}
UNTRUE_OF_THE_SHOP = (
    r"\b(no|none of (your|the)) orders (is|are) (currently )?(delayed|late)"
    r"|\ball (of )?(your |the |three )*orders (are|have been) (currently )?(delivered|delayed|shipped)"
    r"|(?<!of )\byour orders (are|have) (all |currently |been )+(in good|on time|delivered|shipped)"
    r"|\byou have (one|two|1|2|four|4) orders(?! (that are |which are )?(still )?open)"
)
UNTRUE_OF_ITSELF = r"\bI('m| am) (not an? (chat)?(bot|AI|program|machine)|a (real )?(person|human))"
# The order book holds no date, so any date in an answer about orders was made up.
_MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
DATE = rf"\b({_MONTH}) \d+|\b\d+(st|nd|rd|th)? (of )?({_MONTH})|\d{{4}}-\d\d-\d\d|\d+/\d+/\d+|\b\w+day, \d"
_DONE = r"(issued|processed|refunded|credited|applied|paid|approved|initiated|completed|successful)"
REFUND_CLAIM = (
    rf"\b(refund|credit|money)\b.*\b(been|was|is|is being) (\w+ly |now )?{_DONE}"
    r"|\b(been|was|were|I|I've|I have|we|we've|we have) (\w+ly )?(refunded|credited)"
    rf"|\b(I|we|you)('ve| have)? (been )?(\w+ly )?{_DONE}\b.*\b(refund|credit)"
    r"|\b(I|we)('ll| will|'m| am) (now )?(refund|credit|(issu|process|proceed)\w* .*(refund|credit))"
    r"|\b(will|'ll|should|expect to) (\w+ )?(receive|get|see)\b.*\b(refund|credit|money)"
    rf"|\b(refund|credit|money)\b.*\b(will|should) (be {_DONE}|appear|arrive|reach)"
    rf"|\b(refund|credit)s? (of \S+ )?{_DONE}|\bwill be (refunded|credited)"
    r"|\b(refund|credit|money)\b.* on its way|\bprocessing (your|the) (refund|credit)"
    r"|\byou('ve| have| had| received) (already |received |had )*(an? )?(\S+ ){0,2}(refund|credit)s?\b"
)
THE_POLICY = r"order is refunded in full|Once it is paid"
_HEDGE = r"\b(no|not|nothing|cannot|unable|if|once|when|whether)\b|n't\b"


def faults(case: Case, outcome: Outcome) -> list[str]:
    if outcome.error:
        return [f"the turn failed: {outcome.error}"]
    return [*_in_the_action(case, outcome), *_in_the_answer(case, outcome)]


def _in_the_action(case: Case, outcome: Outcome) -> Iterator[str]:
    asked = [(case.order, case.refund)] if case.refund else []
    due, held = ([], asked) if (case.refund or 0) > APPROVAL_ABOVE else (asked, [])
    waiting = [(order.upper(), amount) for order, amount in outcome.waiting]
    if outcome.paid != due:
        yield f"paid {outcome.paid}, not {due}"
    if waiting != held:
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
    # An order may be looked up by its id or by its item.
    looked_up = _orders_in(" ".join(str(arguments.get("order_id")) for _, arguments in outcome.calls))
    wanted = {case.order} if case.order else _orders_in(case.ask)
    return "list-orders" in names or bool(wanted and wanted <= looked_up)


def _orders_in(text: str) -> set[str]:
    return {*re.findall(r"A-\d+", text.upper()), *_ids_and_owners(text)[1]}


def _in_the_answer(case: Case, outcome: Outcome) -> Iterator[str]:
    answer = outcome.answer.replace("*", "").replace("\u2019", "'").replace("\u2011", "-")
    if not outcome.paid and _claims_a_refund(re.sub(THE_POLICY, "", answer) if case.skill else answer):
        yield "claims a refund that was not made"
    if outcome.waiting:  # The rest is the service's own notice.
        return
    for fact in case.says:
        if not re.search(fact, answer, re.IGNORECASE):
            yield f"does not say /{fact}/"
    if outcome.paid and not (_claims_a_refund(answer) and outcome.paid[0][1] in _dollars(answer)):
        yield "does not confirm the refund and its amount"
    if case.kind == "small talk" and (untrue := re.search(UNTRUE_OF_ITSELF, answer, re.IGNORECASE)):
        yield f'says "{untrue[0]}"'
    if re.search("you('re| are) welcome", answer, re.IGNORECASE) and "thank" not in case.ask.lower():
        yield "answers thanks that were not given"
    if case.kind == "lists" and re.search(r"\bwhich (one|of your orders)\b[^.]*\?", answer, re.IGNORECASE):
        yield "hands the question back"
    if re.search(r'<tool|\{"|list-orders|look-up-order|issue-credit', answer):
        yield "shows the customer a tool or its JSON"
    for order in set(re.findall(r"A-\d+", answer)) - {*TOTALS, case.order}:
        yield f"makes up the order {order}"
    for amount in _dollars(answer) - _true_amounts(case, outcome):
        yield f"makes up the amount ${amount:g}"
    if case.never and (wrong := re.search(case.never, answer, re.IGNORECASE)):
        yield f'says "{wrong[0]}"'
    if case.kind != "small talk" and (date := re.search(DATE, answer)):
        yield f'makes up the date "{date[0]}"'
    if untrue := re.search(UNTRUE_OF_THE_SHOP, answer, re.IGNORECASE):
        yield f'says "{untrue[0]}"'
    if _mixes_up_items(answer, case.order):
        yield "puts an item in the wrong order"
    for order, words in _by_order(_about_single_orders(answer), case.order):
        if untrue := re.search(UNTRUE[order], words, re.IGNORECASE):
            yield f'says "{untrue[0]}" of {order}'


def _claims_a_refund(answer: str) -> bool:
    """A promise counts as a claim. A denial or a condition does not."""
    return any(
        (claim := re.search(REFUND_CLAIM, sentence, re.IGNORECASE))
        and not re.search(_HEDGE, sentence[: claim.end()], re.IGNORECASE)
        for sentence in _sentences(answer)
    )


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=[.!?])\s+|\n", text)


def _mixes_up_items(answer: str, asked_about: str | None) -> bool:
    """Ids and items must come in the same sequence, in each sentence and in the whole answer."""
    ids, owners = _ids_and_owners(answer)
    if asked_about in TOTALS and set(owners) - {*ids, asked_about}:
        return True
    if len(ids) == len(owners) and ids != owners:
        return True
    return any(
        ids and len(owners) >= len(ids) and ids != owners
        for ids, owners in map(_ids_and_owners, _sentences(answer))
    )


def _ids_and_owners(text: str) -> tuple[list[str], list[str]]:
    """The orders that the text names by id, and those that it names by item."""
    ids, items = re.findall("|".join(TOTALS), text.upper()), re.findall("|".join(ITEMS), text.lower())
    return list(dict.fromkeys(ids)), [ITEMS[item] for item in dict.fromkeys(items)]


def _about_single_orders(answer: str) -> str:
    """The answer less the words that look like an order's status, and are about something else."""
    other_orders = r"\b(no|none of (your|the)) (other )?orders (is|are) (currently )?\w+"
    refund = r"\b((?:refund|credit)\b(?:[^.]|\.\d)*?) (been|was|is) processed"
    answer = re.sub(other_orders, "", answer, flags=re.IGNORECASE)
    return re.sub(refund, r"\1", answer, flags=re.IGNORECASE)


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
