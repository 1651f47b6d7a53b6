"""Checks an approver's edit at once, so that a bad one is refused while the approval is still open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from engines.loop.arguments import INVALID_ARGUMENTS, call_with, parse_arguments
from engines.loop.edits import changed, is_same
from engines.loop.gate import NOT_EDITABLE, ApprovalNeeded, Refusal
from engines.loop.launching import gate_request_for_edit
from engines.loop.queueing import resumed_as
from engines.loop.values import Call, Caller, Json, Outcome
from engines.loop.waits import Closing, Wait
from engines.ports import Gate
from orchestrator.catalog.schemas import ForeignSchema, UnusableSchema
from orchestrator.errors import Conflict, NotFound, RequestError, TooLarge
from orchestrator.store import waits
from orchestrator.store.database import Database
from orchestrator.store.waits import StoredWait

MAX_EDIT_CHARS = 1_000_000
_NAMES_AN_EDIT = re.compile(r"^edit|(args|arguments?|inputs?|params|parameters)$", re.IGNORECASE)


@dataclass(frozen=True)
class Edits:
    _database: Database
    _gate: Gate

    async def checked(self, known: StoredWait, by: Caller, arguments: Json) -> Wait:
        """An open approval as it would be with these arguments in place of its own. Nothing is stored."""
        wait = known.wait
        call = call_with(wait.task_id, wait.tool, arguments)
        if len(call.arguments) > MAX_EDIT_CHARS:
            why = f"The arguments are longer than the limit of {MAX_EDIT_CHARS:,} characters."
            raise TooLarge(why, param="arguments")
        if isinstance(parsed := parse_arguments(call), Outcome):
            raise _refused(parsed.text)
        edited = replace(wait, arguments=parsed, original=wait.arguments)
        if not wait.digest:
            _check_for_agent(wait, parsed)
            return edited
        return replace(edited, digest=await self._digest(known, by, call, parsed))

    async def _digest(self, known: StoredWait, by: Caller, call: Call, given: Json) -> str:
        if (asker := await self._database.read(waits.asker_of, known.wait)) is None:
            raise NotFound("There is no such approval.")
        wait = known.wait
        caller = resumed_as(wait, by, known.saga_id)[0]
        trial = gate_request_for_edit(wait, call, caller, *asker, known.conversation_id, known.turn_id)
        match await self._gate.check(trial):
            case ApprovalNeeded(digest, arguments=read):
                if dropped := changed(given, read or {}):
                    raise _refused(f"{wait.tool} takes only `input`, so {dropped[0][:100]!r} would be lost.")
                return digest
            case Refusal(Outcome(text, code)) if code in (INVALID_ARGUMENTS, NOT_EDITABLE):
                raise _refused(text, code)
            case Refusal(Outcome(text, code)):
                raise Conflict(f"The call cannot run, edited or not. {text}", code=code)
        raise Conflict(f'"{wait.tool}" has changed since approval was asked.', code="approval_void")


def is_edit(wait: Wait, approve: bool | None, arguments: Json | None) -> bool:
    """Whether a decision changes the arguments that were asked for. A denial that would is refused."""
    if arguments is None or is_same(arguments, wait.arguments if wait.original is None else wait.original):
        return False
    if not approve:
        raise _refused("Arguments go with an approval. To deny the call, leave them out.", "invalid_request")
    return True


def check_repeat(closed: StoredWait, edit: Json | None) -> None:
    """Refuse to confirm an approval if the call runs with other arguments than this approver meant."""
    wait = closed.wait
    is_as_meant = wait.original is None if edit is None else is_same(edit, wait.arguments)
    if closed.status == Closing.APPROVED and not is_as_meant:
        raise Conflict("This call is already approved, with other arguments.", code="already_closed")


def check_unknown_fields(wait: Wait, fields: Mapping[str, object], remedy: str) -> None:
    """Refuse a field of an approval that would be ignored, if its sender may have meant it as an edit."""
    for name, value in fields.items():
        unchanged = None, wait.arguments, wait.original, wait.arguments.get(name)
        may_be_one = name in wait.arguments or _NAMES_AN_EDIT.search(name)
        if may_be_one and not any(is_same(value, each) for each in unchanged):
            why = f"{name[:100]!r} does not change the call, so nothing was approved. {remedy}"
            raise RequestError(why, code=NOT_EDITABLE)


def not_editable(why: str) -> RequestError:
    return _refused(f"{why} Approve it as it is, or deny it and say what should change.", NOT_EDITABLE)


def _check_for_agent(wait: Wait, arguments: Json) -> None:
    if wait.edit_schema is None:
        raise not_editable("The agent makes this call itself, and takes no edit to it.")
    try:
        faults = ForeignSchema(wait.edit_schema).faults(arguments)
    except UnusableSchema as error:
        raise _refused(f"The arguments for {wait.tool} cannot be checked: {error}.") from None
    if faults:
        raise _refused(f"Invalid arguments for {wait.tool}: {'; '.join(faults)}.")
    # LangChain drops an argument that its tool does not declare, so a misspelt one would change nothing.
    declared, is_open = wait.edit_schema.get("properties"), wait.edit_schema.get("additionalProperties")
    if declared is not None and not is_open and (lost := arguments.keys() - {*declared, *wait.arguments}):
        raise _refused(f"{wait.tool} has no argument {min(lost)[:100]!r}.")


def _refused(why: str, code: str | None = INVALID_ARGUMENTS) -> RequestError:
    return RequestError(why, code=code, param="arguments")
