"""Release 0.1.0 and this build on one PostgreSQL, under traffic: a rolling upgrade, and a rollback."""

import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pytest

from e2e.agents.errands import GATE, Errand, peer_agent
from e2e.harness.catalog import tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.stack import Stack
from e2e.harness.waiting import eventually, unique
from e2e.upgrade import build_tool, release
from e2e.upgrade.setting import ENV, MANIFESTS
from e2e.upgrade.traffic import Traffic
from scripts.servers import ROOT

WHICH_BUILD = tool("which-build", python="build_tool:which_build", parameters={"type": "object"})
AGENTS = [peer_agent("pod"), peer_agent("baseline-pod", "baseline")]
OWNERS = {name: ["customer"] for name in ("before", "during-old", "during-new", "after")}


class Replica:
    def __init__(self, stack: Stack, number: int, source: Path, **env: str):
        self.stack, self.number, self.source = stack, number, str(source)
        self.process = stack.apis[number]
        self.process.env = {**stack.environment(), "AGENT_HTTP_PORT": str(self.process.port), **env}

    def user(self, subject: str = "customer-1"):
        return self.stack.user(subject, self.number)

    def runs_a_step(self, through: "Replica | None" = None) -> None:
        """Waits for a turn whose tool runs in a process that has imported this build's code, and no other."""
        user = (through or self).user()
        ask = asking_for(Call("which-build"))
        eventually(lambda: user.ask(ask)["result"] == self.source, f"a step in {self.source}")


@dataclass
class OpenWork:
    """One owner's conversations, each left in a state that another build must take further."""

    stack: Stack
    owner: str

    def open(self, replica: Replica) -> "OpenWork":
        user, label = replica.user(self.owner), self.owner
        self.token = "t" * (20 + list(OWNERS).index(label))
        user.http.put("/connections/github", json={"token": self.token}).raise_for_status()
        self.asking = Errand(self.stack, "pod", ["ask", "Which port?"], ["reply", "open"])
        requests = {
            "pod": self.asking.request,
            "resting": f"My name is {label}.",
            "approval": asking_for(Call("refund", label=label)),
            "question": asking_for(Call("clerk", input=asking_for(Call("ask_user", question="Which?")))),
            "saga": asking_for(Call("reserve", label=f"{label}-saga"), Call("refund", label=f"{label}-saga")),
        }
        self.turns = {session: user.invoke(request, session) for session, request in requests.items()}
        for turn_id in self.turns.values():
            user.wait(turn_id)
        [self.approval] = user.get("/conversations/approval")["waits"]
        return self

    def close(self, replica: Replica) -> None:
        user, label = replica.user(self.owner), self.owner
        script = self.stack.model.script()
        decided = replica.user("manager-1").http.post(
            f"/approvals/{self.approval['id']}", json={"approve": True}
        )
        cancelled = user.http.post(f"/invoke/{self.turns['saga']}/cancel")
        answered = user.invoke("A-1001", "question")
        port = user.invoke("8443", "pod")
        remembered = user.invoke(f"Who am I? {script}", "resting")
        with_token = user.invoke(asking_for(Call("token-length", input="x")))

        assert user.wait(decided.json()["turn_id"])["result"] == f"count-python ran {label}"
        assert user.wait(cancelled.json()["id"])["error"] == "cancelled"
        assert user.wait(answered)["result"] == "A-1001"
        assert user.wait(port)["result"] == "open | 8443" and len(self.asking.events("started")) == 1
        assert user.wait(remembered) and f"echo: My name is {label}." in script.requests[0].text
        assert user.wait(with_token)["result"] == str(len(self.token))
        undone = [
            run for run in self.stack.runs() if run["arguments"].get("input") == {"label": f"{label}-saga"}
        ]
        assert [len(self.stack.runs(label)), len(self.stack.runs(f"{label}-saga")), len(undone)] == [1, 1, 1]


class RunInFlight:
    """A tool that has started, and a message that is queued behind its turn."""

    def __init__(self, replica: Replica, name: str):
        self.stack, self.name, self.label = replica.stack, name, unique()
        self.release = self.stack.folder / self.label
        self.turn = replica.user().invoke(
            asking_for(Call(name, label=self.label, until=str(self.release))), self.label
        )
        eventually(lambda: self.stack.runs(self.label), "the tool to start")
        self.queued = replica.user().invoke("Next.", self.label)

    def finish(self, replica: Replica) -> None:
        self.release.touch()
        assert replica.user().wait(self.turn)["result"] == f"{self.name} ran {self.label}"
        assert replica.user().wait(self.queued)["result"] == "echo: Next."
        assert len(self.stack.runs(self.label)) == 1


class AgentAtWork:
    """A pod agent that offers its reply only once, as the baseline ones do."""

    def __init__(self, replica: Replica):
        self.errand = Errand(replica.stack, "baseline-pod", ["until", GATE], ["reply", "done"])
        self.turn = replica.user().invoke(self.errand.request, self.errand.session)
        self.errand.saw("started")

    def finish(self, replica: Replica) -> None:
        self.errand.proceed()
        assert replica.user().wait(self.turn)["result"] == "done"
        assert len(self.errand.events("started")) == 1


def end_changed_workflows(stack: Stack) -> None:
    """Runs the command that the docs give for a rollback, on this stack's task queue alone."""
    page = (ROOT / "docs/upgrades.md").read_text().replace("\\\n", "")
    *command, query = shlex.split(re.search(r"^temporal (workflow terminate .*)", page, re.MULTILINE)[1])
    query, cli = f"{query} AND TaskQueue = '{stack.task_queue}'", stack.servers.temporal.cli
    done = cli(*command, query, "--yes")
    assert done.returncode == 0, done.stderr
    eventually(
        lambda: "Total: 0" in cli("workflow", "count", "--query", query).stdout, "their end", pause=0.2
    )
    # The sweep would look at a turn in flight within a minute. This lets that minute pass.
    with psycopg.connect(stack.database_url, autocommit=True) as store:
        for key in store.execute("SELECT id FROM conversations").fetchall():
            store.execute("UPDATE conversations SET due_at = due_at - 60 WHERE id = %s", key)


def test_a_rolling_upgrade_and_a_rollback_lose_nothing(engine, new_stack):
    source = release.install()
    # A short drain, so that a process leaves while its command runs on.
    env = {**ENV, "AGENT_DRAIN_SECONDS": 1}
    options = {"manifests": [*MANIFESTS, *AGENTS, WHICH_BUILD], "identities": OWNERS, "apis": 2}
    stack = new_stack(engine, env=env, postgres=True, nats=True, start=False, **options)
    shutil.copy(build_tool.__file__, stack.catalog.folder)
    old, new = Replica(stack, 0, source, PYTHONPATH=release.python_path(source)), Replica(stack, 1, ROOT)

    old.process.start(wait=False)
    stack.cli("--help")  # Meanwhile, the process that new replicas are forked from makes its imports.
    old.process.wait_until_ready()
    old.runs_a_step()
    before = OpenWork(stack, "before").open(old)
    function, command = RunInFlight(old, "count-python"), RunInFlight(old, "count")
    agent = AgentAtWork(old)

    with Traffic([old.user(), new.user()]) as traffic:
        traffic.goes_on()

        # The new replica migrates, and both serve. Under langgraph, the old one keeps the lock.
        new.process.start()
        function.finish(new)
        retry = {"headers": {"Idempotency-Key": unique()}}
        assert old.user().invoke("Once.", **retry) == new.user().invoke("Once.", **retry)
        during_old, during_new = (
            OpenWork(stack, "during-old").open(old),
            OpenWork(stack, "during-new").open(new),
        )
        old.runs_a_step()
        traffic.goes_on()

        assert old.process.terminate() == 0
        new.runs_a_step()
        command.finish(new)
        agent.finish(new)
        before.close(new)
        during_old.close(new)
        after = OpenWork(stack, "after").open(new)
        command, agent = RunInFlight(new, "count"), AgentAtWork(new)

        # The rollback: both serve again, and now the new one has the lock.
        old.process.start()
        assert "from a later release" in old.process.output()
        new.runs_a_step()
        traffic.goes_on()

        assert new.process.terminate() == 0
        if engine == "temporal":
            end_changed_workflows(stack)
        old.runs_a_step()
        command.finish(old)
        agent.finish(old)
        after.close(old)
        during_new.close(old)
        traffic.goes_on()

    new.process.start()
    for client in traffic.clients:
        labels = list(client.accepted.values())
        ran = [run["arguments"].get("label", "") for run in stack.runs(tool="count")]
        assert [label for label in ran if label.startswith(client.session)] == labels
        assert set(client.replicas_used) == {old.user(), new.user()}
        messages = new.user().get(f"/conversations/{client.session}/messages", limit=1000)["data"]
        replies = [
            each["content"] for each in messages if each["role"] == "assistant" and each.get("content")
        ]
        assert replies == [f"count ran {label}" for label in labels]


def test_a_clone_without_the_release_says_what_to_do():
    with pytest.raises(AssertionError, match="git fetch --unshallow"):
        release.install("0" * 40)
