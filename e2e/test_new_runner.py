"""A kind of tool that is declared in this one file gets the gate, approvals, the digest and compensation.

Run as a program, this module is `orchestrator` with the toy kind in its table of runners.
"""

import json
import os
import sys

import pytest

from e2e.accounts.support import paste
from e2e.harness.browsing import Reader
from e2e.harness.catalog import tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from engines.loop.values import Outcome
from orchestrator.catalog.entries import Text, Tool
from orchestrator.cli import main
from orchestrator.runners.contract import Runner
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.resumable import ResumableLauncher
from orchestrator.runners.table import RUNNERS


class BellLauncher(InProcessLauncher):
    async def _call(self, tool, permit, run):
        with (tool.folder.parent / "ledger.jsonl").open("a") as ledger:
            print(
                json.dumps({"tool": tool.name, "pid": os.getpid(), "arguments": permit.arguments}),
                file=ledger,
            )
        print("The bell was given", *(await self._context.secrets.reveal(permit, run)).values(), flush=True)
        return Outcome(f"{tool.bell} rang")


class BellTool(Tool, Runner):
    selected_by = ("bell",)
    launcher = "bell"
    tags = ("makes a noise",)
    bell: Text

    def validate_spec(self):
        if self.bell == "cracked":
            yield "bell is cracked. Name another."

    @property
    def program(self):
        return f"the bell {self.bell}"

    @classmethod
    def build_launcher(cls, context):
        return BellLauncher(cls.launcher, context)


class DoorLauncher(ResumableLauncher):
    async def _run(self, tool, permit, run, saved):
        if tool.door == "held":
            return Outcome(f"{await saved.ask('Who is there?')} {await saved.ask('Who?')} came in")
        names = [*saved.state["names"], saved.answer] if saved.state else []
        if len(names) < 2:
            return await saved.suspend("Who?" if names else "Who is there?", {"names": names})
        return Outcome(f"{' '.join(names)} came in")


class DoorTool(Tool, Runner):
    selected_by = ("door",)
    launcher = "door"
    door: Text

    @classmethod
    def build_launcher(cls, context):
        return DoorLauncher(cls.launcher, context)


WITH_THE_TOY = (sys.executable, "-m", "e2e.test_new_runner")
ASKS = {"approval": "always", "approverRoles": ["manager"]}


def bell(name, **spec):
    return tool(name, **{"bell": "Big Ben", "parameters": {"type": "object"}, **spec})


@pytest.fixture(scope="module")
def toy(engine, new_module_stack):
    manifests = [
        bell("ring", compensatedBy="muffle"),
        bell("muffle", allowedRoles=[]),
        bell("ring-if-approved", **ASKS),
        bell("ring-as-me", identityProviders=["github"]),
        tool("fail", command=["false"], onFailure="compensate"),
        *(tool(door, door=door, parameters={"type": "object"}) for door in ("held", "suspended")),
    ]
    stack = new_module_stack(engine, manifests=manifests, start=False)
    stack.api.command = [*WITH_THE_TOY, "serve"]
    return stack.start()


def approve(stack, wait):
    turn = stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True}).json()
    return stack.customer.wait(turn["turn_id"])["result"]


def test_it_runs_only_for_its_roles(toy):
    allowed, refused = unique(), unique()

    assert toy.customer.chat(asking_for(Call("ring", label=allowed))) == "Big Ben rang"
    assert "not_allowed" in toy.visitor.chat(asking_for(Call("ring", label=refused)))
    assert (len(toy.runs(allowed)), toy.runs(refused)) == (1, [])


def test_it_waits_for_an_approval_and_the_pages_describe_it(toy):
    label = unique()
    [wait] = toy.customer.ask(asking_for(Call("ring-if-approved", label=label)))["waits"]

    inbox = Reader(toy.url).sign_in(toy.manager.token, f"/approvals/{wait['id']}")
    assert "Program the bell Big Ben" in inbox.text and toy.runs(label) == []
    assert "makes a noise" in Reader(toy.url).sign_in(toy.customer.token, "/catalog").text
    assert approve(toy, wait) == "Big Ben rang" and len(toy.runs(label)) == 1


@pytest.mark.parametrize(
    ("change", "result", "runs"),
    [({"bell": "Old Tom"}, "approval_void", 0), ({"output": "A peal."}, "rang", 1)],
)
def test_only_a_change_to_its_own_field_voids_an_approval(toy, change, result, runs):
    name, label = unique("bell"), unique()
    toy.catalog.write(name, bell(name, **ASKS))
    toy.await_catalog()
    [wait] = toy.customer.ask(asking_for(Call(name, label=label)))["waits"]
    toy.catalog.write(name, bell(name, **ASKS | change))
    toy.await_catalog()

    assert result in approve(toy, wait) and len(toy.runs(label)) == runs


def test_a_credential_that_it_prints_is_masked(toy):
    token = paste(toy.customer, "github")

    assert toy.customer.chat(asking_for(Call("ring-as-me"))) == "Big Ben rang"
    assert "The bell was given [" in toy.logs() and token not in toy.logs()


def test_it_is_undone_and_undoes(toy):
    label = unique()
    script = toy.model.script(Call("ring", label=label), Call("fail", input="now"), "Sorry.")

    assert "was undone by `muffle`" in toy.customer.ask(f"Go {script}")["result"]
    assert [run["arguments"] for run in toy.runs(tool="muffle")] == [
        {"input": {"label": label}, "result": "Big Ben rang"}
    ]


@pytest.mark.parametrize("door", ["held", "suspended"])
def test_its_questions_are_waits_and_it_gets_their_answers(toy, door):
    session = unique()

    [wait] = toy.customer.ask(asking_for(Call(door)), session)["waits"]
    assert wait["kind"] == "question"
    assert "Who?" in toy.customer.ask("Ada", session)["result"]
    assert toy.customer.ask("Lovelace", session)["result"] == "Ada Lovelace came in"


def test_its_mistakes_are_reported_and_without_its_declaration_it_is_refused(toy):
    path = toy.catalog.write("broken", bell("broken", bell="cracked"))
    eventually(lambda: "bell is cracked" in toy.logs(), "the mistake to be logged")
    path.unlink()

    assert '"bell" is not a field here' in toy.cli("check").stdout


if __name__ == "__main__":
    RUNNERS.extend([BellTool, DoorTool])
    main()
