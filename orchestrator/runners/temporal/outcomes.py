"""Reads the last event of a workflow's history. The worker may be in any language, so no SDK type is used."""

import json
from collections.abc import Sequence

from temporalio.api.common.v1 import Payload
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent

from engines.loop.values import Outcome

_PART_DONE = "It may have done part of its work."


def outcome_of(event: HistoryEvent) -> Outcome | None:
    """The outcome that a closing event gives, or None if another run follows it."""
    kind = event.WhichOneof("attributes") or ""
    closed = getattr(event, kind)
    if getattr(closed, "new_execution_run_id", ""):
        return None
    match kind.removeprefix("workflow_execution_").removesuffix("_event_attributes"):
        case "completed":
            return Outcome(_text_of(closed.result.payloads))
        case "failed":
            return Outcome(cause_of(closed.failure), "tool_failed")
        case "timed_out":
            return Outcome(f"The workflow passed its own time-out in Temporal. {_PART_DONE}", "timeout")
        case "canceled":
            return Outcome(f"The workflow was cancelled in Temporal. {_PART_DONE}", "workflow_stopped")
        case "terminated":
            reason = f" The reason: {closed.reason}" if closed.reason else ""
            return Outcome(
                f"The workflow was terminated in Temporal. {_PART_DONE}{reason}", "workflow_stopped"
            )
    return None


def cause_of(failure: Failure) -> str:
    """A failure and its causes, outermost first, without their stack traces."""
    parts = []
    while True:
        kind, activity = (
            failure.application_failure_info.type,
            failure.activity_failure_info.activity_type.name,
        )
        parts += [f"The activity {activity} failed"] if activity else [kind, failure.message]
        if not failure.HasField("cause"):
            return ": ".join(filter(None, parts)) or "The workflow failed, and did not say why."
        failure = failure.cause


def _text_of(payloads: Sequence[Payload]) -> str:
    encoding = (
        payloads[0].metadata.get("encoding", b"").decode(errors="replace") if payloads else "binary/null"
    )
    if encoding == "binary/null":
        return ""
    # The work is done, so a result that cannot be read must not make it a failure.
    if not encoding.startswith("json/"):
        return f"[The workflow completed. Its result is {encoding}, and only JSON can be shown.]"
    text = payloads[0].data.decode(errors="replace")
    try:
        value = json.loads(text)
        # Some SDKs escape all that is not ASCII, which costs a model tokens. Otherwise every digit is kept.
        return (
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False)
            if "\\u" in text
            else text
        )
    except (ValueError, RecursionError):
        return text
