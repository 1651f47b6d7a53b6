"""Every way to launch a tool, against every reason to refuse it.

Each cell has a tool and a conversation of its own. A path that pauses is taken as far as its pause while
nothing stands in its way; the catalog and the links then change under it, so only the gate can stop it.
"""

from dataclasses import dataclass

import pytest

from e2e.agents.errands import Errand, peer_agent
from e2e.harness.catalog import agent, count_tool, manifest, skill
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually
from e2e.protocols import a2a_client, ag_ui_client, mcp_host, responses
from engines.loop.gate import CallOrigin

RUNS, LINK, APPROVAL = "permitted", "link_needed", "approval_needed"
OUTSIDE, NOT_ALLOWED, VOID = "out_of_scope", "not_allowed", "approval_void"

# fmt: off
OBSTACLES =          ("none", "scope",     "role",      "link", "approval")
TABLE = {
    "model":         (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "skill":         (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "route":         (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "sub-agent":     (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "graph":         (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "wake-up":       (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "linked-call":   (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "responses":     (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "mcp-tool":      (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "mcp-agent":     (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "a2a":           (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "ag-ui":         (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   APPROVAL),
    "approved-call": (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   VOID),
    "edited-call":   (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   VOID),
    "responses-yes": (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   VOID),
    "mcp-yes":       (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   VOID),
    "a2a-yes":       (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   VOID),
    "ag-ui-yes":     (RUNS,   OUTSIDE,     NOT_ALLOWED, LINK,   VOID),
    # Its `toolRefs` stand in for the user's roles.
    "pod-agent":     (RUNS,   OUTSIDE,     RUNS,        LINK,   APPROVAL),
    # The call that it undoes stands in for role and approval. Its scope is the catalog.
    "compensation":  (RUNS,   NOT_ALLOWED, RUNS,        LINK,   RUNS),
}
# fmt: on
ORIGINS = {
    "route": CallOrigin.ROUTE,
    "mcp-tool": "mcp",
    "pod-agent": CallOrigin.POD_AGENT,
    "compensation": CallOrigin.COMPENSATION,
}
APPROVING = ("approved-call", "edited-call", "responses-yes", "mcp-yes", "a2a-yes", "ag-ui-yes")
PAUSING = ("linked-call", *APPROVING, "compensation")


@dataclass(frozen=True)
class Cell:
    path: str
    obstacle: str

    def __str__(self):
        """The name of its tool, and its session id."""
        return f"{self.path}-{self.obstacle}"

    @property
    def agent(self):
        return f"{self}-agent"

    @property
    def request(self):
        return asking_for(Call(str(self)))

    @property
    def delegation(self):
        return asking_for(Call(self.agent, input=self.request))

    @property
    def origin(self):
        through_an_agent = self.path in ("route", "mcp-tool") and self.obstacle == "scope"
        return CallOrigin.MODEL if through_an_agent else ORIGINS.get(self.path, CallOrigin.MODEL)

    def user(self, stack):
        return {"route": stack.gateway, "linked-call": stack.other_customer}.get(self.path, stack.customer)


CELLS = {
    Cell(path, o): verdict for path, row in TABLE.items() for o, verdict in zip(OBSTACLES, row, strict=True)
}


def manifests(cell, obstacle):
    name, in_scope = str(cell), obstacle != "scope"
    spec = {"parameters": {"type": "object"}}
    if cell.path in APPROVING:
        spec |= {"approval": "always", "identityProviders": ["github"] if cell.obstacle == "link" else None}
    if cell.path == "linked-call":
        spec |= {"identityProviders": ["claude"]}
    spec |= {
        "role": {"allowedRoles": ["manager"]},
        "link": {"identityProviders": ["github"]},
        "approval": {"approval": "always", "approverRoles": ["manager"]},
    }.get(obstacle, {})
    tool, refs = count_tool(name, **spec), [name] if in_scope else ["count"]
    match cell.path:
        case "compensation" if in_scope:
            return [tool, count_tool(f"{name}-deed", compensatedBy=name)]
        case "compensation":
            return []
        case "pod-agent":
            return [tool, peer_agent(cell.agent, toolRefs=refs)]
        case "graph":
            return [
                tool,
                agent(cell.agent, graph="e2e.agents.calling_graph:graph", toolRefs=["count", *refs]),
            ]
        case "skill":
            taught = f"{name}-skill"
            return [
                tool,
                skill(taught, toolRefs=refs),
                agent(cell.agent, agentPrompt="Act.", skillRefs=[taught]),
            ]
    found = [tool, agent(cell.agent, agentPrompt="Act.", toolRefs=refs)]
    if cell.path == "route":
        # A route may name anything in the catalog, so a scope begins only with the agent that it names.
        target = {"toolRef": name} if in_scope else {"agentRef": cell.agent}
        match = {"source": "table", "event": name}
        found.append(manifest("IntegrationRoute", name, match=match, promptTemplate=cell.request, **target))
    return found


def delegate(stack, cell, goal):
    return cell.user(stack).ask(asking_for(Call(cell.agent, input=goal)), str(cell))


def pause(stack, cell):
    if cell.path == "compensation":
        return stack.customer.ask(asking_for(Call(f"{cell}-deed"), Call("held")), str(cell))
    return delegate(stack, cell, cell.request)


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    def catalog(paused_paths_are_clear):
        yield count_tool("held", approval="always")
        for cell in CELLS:
            yield from manifests(
                cell, "none" if paused_paths_are_clear and cell.path in PAUSING else cell.obstacle
            )

    stack = new_module_stack(engine, nats=True, manifests=catalog(True))
    stack.customer.http.put("/connections/github", json={"token": "soon-unlinked"}).raise_for_status()
    for cell in CELLS:
        assert cell.path not in PAUSING or len(pause(stack, cell)["waits"]) == 1
    stack.catalog.write("extra", *catalog(False))
    stack.await_catalog()
    stack.customer.http.delete("/connections/github").raise_for_status()
    stack.other_customer.http.put("/connections/claude", json={"token": "linked-at-last"}).raise_for_status()
    return stack


def approve(user, cell, turn_id, wait_id):
    match cell.path:
        case "approved-call":
            user.http.post(f"/approvals/{wait_id}", json={"approve": True}).raise_for_status()
        case "edited-call":
            path, expected = f"/approvals/{wait_id}", CELLS[cell]
            answer = user.http.post(path, json={"approve": True, "arguments": {"label": "edited"}})
            # What the gate would refuse at the launch, it refuses at once, and the approval stays open.
            assert answer.status_code == (200 if expected in (RUNS, LINK) else 409)
            if not answer.is_success:
                user.http.post(path, json={"approve": True}).raise_for_status()
        case "responses-yes":
            responses.answer_approval(user, wait_id)
        case "mcp-yes":
            person = mcp_host.Person({"approve": True}, "cancel")
            mcp_host.call_tool(user, "get_result", {"id": turn_id}, elicitation_callback=person)
        case "a2a-yes":
            a2a_client.ask(user, "approve", str(cell), task_id=turn_id)
        case "ag-ui-yes":
            ag_ui_client.send_resume(user, str(cell), wait_id)


def attempt(stack, cell):
    """Sends the cell's call to the gate, and gives the number of the turn in which it gets there."""
    user, name = cell.user(stack), str(cell)
    match cell.path:
        case "model":
            user.chat(cell.request, name, model=cell.agent)
        case "skill":
            user.chat(
                str(stack.model.script(Call(f"{name}-skill"), Call(name), "Done.")), name, model=cell.agent
            )
        case "route":
            user.invoke("", name, event={"source": "table", "event": name})
        case "sub-agent":
            delegate(stack, cell, cell.request)
        case "graph":
            delegate(stack, cell, name)
        case "pod-agent":
            Errand(stack, cell.agent, ["call", [name, "{}"]], ["reply", "Done."], session=name).start()
        case "wake-up":
            later = Call("wake_me_later", seconds=0.01, note="Act.")
            user.chat(str(stack.model.script(later, "Later.", Call(name), "Done.")), name, model=cell.agent)
        case "responses":
            responses.respond(user, cell.delegation, {"X-Session-Id": name})
        case "mcp-tool" if cell.obstacle == "scope":
            mcp_host.call_tool(user, cell.agent, {"input": cell.request}, name)
        case "mcp-tool":
            mcp_host.call_tool(user, name, {}, name)
        case "mcp-agent":
            mcp_host.ask_agent(user, cell.delegation, name)
        case "a2a":
            a2a_client.ask(user, cell.delegation, name)
        case "ag-ui":
            ag_ui_client.send_message(user, name, cell.request, cell.agent)
        case path if path in APPROVING:
            [turn] = user.get(f"/conversations/{name}")["turns"]
            approve(user, cell, turn["id"], turn["waits"][0]["id"])
        case "compensation":
            [turn] = user.get(f"/conversations/{name}")["turns"]
            user.http.post(f"/invoke/{turn['id']}/cancel").raise_for_status()
    return 2 if cell.path in (*PAUSING, "wake-up") else 1


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_the_gate_decides(stack, cell):
    user, expected, number = cell.user(stack), CELLS[cell], attempt(stack, cell)

    [turn] = eventually(lambda: user.get(f"/conversations/{cell}")["turns"][number - 1 :])
    turn = user.wait(turn["id"])
    runs = stack.runs(tool=str(cell))
    if cell.path == "pod-agent" and turn["waits"]:
        user.wait(user.http.post(f"/invoke/{turn['id']}/cancel").json()["id"])

    [entry] = stack.operator.get("/audit", action="gate", name=str(cell), turn_id=turn["id"])["data"]
    assert entry["detail"].get("code", entry["outcome"]) == expected
    assert (entry["subject"], entry["detail"]["origin"]) == (user.subject, cell.origin)
    assert [run["subject"] for run in runs] == [user.subject] * (expected == RUNS)
    if cell.path == "compensation":
        # An undoing cannot wait for anyone, so the user is told instead.
        assert not turn["waits"] and ("NOT undone" in turn["result"]) == (expected != RUNS)
    else:
        awaited = {LINK: ["link"], APPROVAL: ["approval"]}.get(expected, [])
        assert [wait["kind"] for wait in turn["waits"]] == awaited


def test_the_table_has_every_origin():
    assert {cell.origin for cell in CELLS} == {*CallOrigin, "mcp"}
