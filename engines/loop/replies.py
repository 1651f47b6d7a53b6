"""Whether a chat message closes a wait."""

import re
from collections.abc import Collection, Sequence

from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait, WaitKind

YES = {"approve", "approved", "yes", "y", "ok", "okay", "allow", "allowed", "confirm", "confirmed"}
NO = {"deny", "denied", "no", "n", "reject", "rejected", "cancel", "cancelled", "stop", "disallow"}
LINK = re.compile(r"link(-[0-9a-f]{20})?")
"""The word asks for a new prompt; with its suffix, it is the code that confirms a link."""


def interpret(
    text: str, sender: Caller, open_waits: Sequence[Wait], announced: Collection[str]
) -> tuple[Wait, Closing] | None:
    """`open_waits` are oldest first; `announced` are the ids in the reply that this message follows."""
    mine = [wait for wait in open_waits if wait.may_decide(sender)]
    keyword, *named = text.strip().lower().rstrip(".!, ").split(maxsplit=2) or [""]
    decision = Closing.APPROVED if keyword in YES else Closing.DENIED if keyword in NO else None
    approvals = {wait.id: wait for wait in mine if wait.kind is WaitKind.APPROVAL}
    if decision and len(named) == 1 and named[0] in approvals:
        return approvals[named[0]], decision
    links = [wait for wait in reversed(mine) if wait.kind is WaitKind.LINK]
    # Saying so links nothing: the call only goes back to the gate.
    if links and not named and LINK.fullmatch(keyword):
        return next((wait for wait in links if wait.id in announced), links[0]), Closing.LINKED
    # A bare "yes" is as likely to answer a question, and a wrong answer costs less than a wrong approval.
    if questions := [wait for wait in mine if wait.kind is WaitKind.QUESTION]:
        return next((wait for wait in questions if wait.id in announced), questions[0]), Closing.ANSWERED
    shown = [wait.id for wait in open_waits if wait.kind is WaitKind.APPROVAL and wait.id in announced]
    if decision and not named and len(shown) == 1 and shown[0] in approvals:
        return approvals[shown[0]], decision
    return None
