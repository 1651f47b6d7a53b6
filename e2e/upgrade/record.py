"""`python -m e2e.upgrade.record`: saves what this release leaves behind when it is killed at work."""

import asyncio
import json
import re
import shutil
import socket
import tempfile
import tomllib
from pathlib import Path

from temporalio.client import Client

from e2e.harness.replies import Call, Fail, Stall, asking_for
from e2e.harness.services import Servers
from e2e.harness.stack import Stack
from e2e.harness.waiting import eventually
from e2e.upgrade.dumps import STORES, dump
from e2e.upgrade.setting import ENV, FIFTY_YEARS, MANIFESTS, SAVED, TOKEN
from scripts.servers import ROOT


def leave_work_unfinished(stack: Stack) -> list[dict]:
    """One conversation in each state that e2e/test_upgrades.py takes further. Gives their records."""
    user, model = stack.customer, stack.model
    user.http.put("/connections/github", json={"token": TOKEN}).raise_for_status()
    for text in (
        "My name is Ada.",
        asking_for(Call("count-python", label="done")),
        "Two.",
        "Three.",
        "Four.",
    ):
        user.ask(text, "resting")
    user.ask(asking_for(Call("refund", label="approval")), "approval")
    user.ask(asking_for(Call("clerk", input=asking_for(Call("ask_user", question="Which?")))), "question")
    user.ask(asking_for(Call("reserve", label="saga"), Call("refund", label="saga")), "saga")
    user.ask(asking_for(Call("wake_me_later", seconds=FIFTY_YEARS / 2, note="Some day.")), "wake-up")
    user.ask(asking_for(Call("wake_me_later", seconds=1, note="Soon.")), "woken")
    woken = eventually(lambda: user.get("/conversations/woken")["turns"][1:], "the wake-up")
    user.wait(woken[0]["id"])
    user.ask(f"Try twice. {model.script(Fail(503), None)}", "backed-off")
    user.ask("Forget this.", "erased")
    user.http.delete("/conversations/erased").raise_for_status()

    thinking = model.script(Call("count-python", label="thinking"), Stall())
    user.invoke(f"Think. {thinking}", "thinking")
    user.invoke(asking_for(Call("count-python", label="queued")), "thinking")
    for session, name in (("idempotent", "upsert"), ("unknown", "count-python")):
        # Relative to the stack's folder, in which the test makes that file.
        user.invoke(asking_for(Call(name, label=session, until="upgraded")), session)
        eventually(lambda session=session: stack.runs(session), "the tool to start")
    eventually(lambda: len(thinking.requests) == 2, "the second model call")
    return [user.get(f"/conversations/{each['session_id']}") for each in user.get("/conversations")["data"]]


def record_store(servers: Servers, store: str) -> dict[str, str]:
    with Stack(servers, "langgraph", env=ENV, manifests=MANIFESTS, postgres=store == "postgres") as stack:
        files = {"conversations.json": json.dumps(leave_work_unfinished(stack), indent=1)}
    return {f"{store}/{name}": text for name, text in (files | dump(stack)).items()}


def record_histories(servers: Servers) -> dict[str, str]:
    async def fetch(task_queue: str) -> list[str]:
        client = await Client.connect(servers.temporal.address)
        runs = client.list_workflows(f"TaskQueue = '{task_queue}'")
        return [history.to_json() async for history in runs.map_histories()]

    with Stack(servers, "temporal", env=ENV, manifests=MANIFESTS) as stack:
        # Beside those, the erased conversation's and the one that continued as new.
        runs = len(leave_work_unfinished(stack)) + 2
        eventually(lambda: len(asyncio.run(fetch(stack.task_queue))) >= runs, "Temporal to list every run")
        histories = asyncio.run(fetch(stack.task_queue))
    # A worker is named after its host.
    hostless = [re.sub(rf"(\d)@{re.escape(socket.gethostname())}", r"\1@host", each) for each in histories]
    return {
        f"histories/{number:02}.json": json.dumps(json.loads(text), separators=(",", ":"))
        for number, text in enumerate(reversed(hostless))
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Servers(Path(scratch)) as servers:
        files = record_histories(servers)
        for store in STORES:
            files |= record_store(servers, store)
    for name, text in files.items():
        for private in (scratch, str(ROOT), f"@{socket.gethostname()}", TOKEN):
            assert private not in text, f"{name} would hold {private}"
    folder = SAVED / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    print(f"Recorded {len(files)} files in {folder.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
