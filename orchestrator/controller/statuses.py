"""The statuses that the controller writes on a run."""

from engines import clock
from orchestrator.cluster.api import Object, unix_time

LAUNCHING = "Launching"
HELD_UP = "Its pod has not started: "


def is_finished(run: Object) -> bool:
    return run.get("status", {}).get("phase") in ("Succeeded", "Failed")


def launching() -> Object:
    return {"phase": "Pending", "conditions": [_ready("Unknown", LAUNCHING, "")]}


def launching_since(run: Object) -> float | None:
    for condition in run.get("status", {}).get("conditions", ()):
        if condition.get("reason") == LAUNCHING:
            return unix_time(condition["lastTransitionTime"])
    return None


def failed(reason: str, message: str) -> Object:
    conditions = [_ready("False", reason, message)]
    return {"phase": "Failed", "message": message, "completionTime": _now(), "conditions": conditions}


def held_up(cause: str) -> Object:
    return {"message": cause and HELD_UP + cause}


def obstacle_in(status: Object) -> str:
    message: str = status.get("message", "")
    return message.removeprefix(HELD_UP) if message.startswith(HELD_UP) else ""


def following(job: Object, before: Object) -> Object:
    seen = job.get("status", {})
    status = {"phase": "Pending", "jobName": job["metadata"]["name"], "message": ""}
    if "startTime" in seen:
        status |= {"phase": "Running", "startTime": seen["startTime"]}
    for condition in seen.get("conditions", ()):
        if condition["status"] != "True" or condition["type"] not in ("Complete", "Failed"):
            continue
        status["completionTime"] = seen.get("completionTime") or condition.get("lastTransitionTime") or _now()
        status["phase"] = "Succeeded" if condition["type"] == "Complete" else "Failed"
        if condition["type"] == "Failed":
            status["message"] = ": ".join(filter(None, (condition.get("reason"), condition.get("message"))))
    if not before.get("jobName"):
        status["conditions"] = [_ready("True", "JobCreated", "")]
    return status


def _ready(status: str, reason: str, message: str) -> Object:
    return {
        "type": "Ready",
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": _now(),
    }


def _now() -> str:
    return clock.as_datetime().strftime("%Y-%m-%dT%H:%M:%SZ")
