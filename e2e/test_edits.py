"""An approver changes a call's arguments. What runs, and what everyone is shown, is then the edit."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from e2e.harness.catalog import agent, count_tool, manifest, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.protocols import a2a_client, ag_ui_client, mcp_host, responses

AMOUNTS = {"type": "object", "properties": {"amount": {"type": "number", "maximum": 100}}}
IN_PYTHON = {"command": None, "python": "ledger_tools:count"}
GATED = {"approval": "always", "parameters": AMOUNTS}
MANAGED = GATED | {"approverRoles": ["manager"]}
RECEIPT = {"source": "till", "event": "receipt"}


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    route = {"match": {"source": "till", "event": "credit"}, "promptTemplate": "{{label}}"}
    stack.add(
        count_tool("credit", **MANAGED, **IN_PYTHON, compensatedBy="debit"),
        count_tool("debit", parameters=None, allowedRoles=[]),
        count_tool("own-credit", **GATED, **IN_PYTHON),
        count_tool("memo", approval="always", parameters=None),
        tool("receipt", **MANAGED, command=["sh", "-c", """echo '{"paid": true}'"""]),
        manifest("IntegrationRoute", "till-receipt", toolRef="receipt", **route | {"match": RECEIPT}),
        agent("cashier", agentPrompt="Pay.", toolRefs=["credit"]),
        manifest("IntegrationRoute", "till-credit", toolRef="memo", **route),
    )


def asked(stack, tool="credit", session=None):
    label = unique()
    [wait] = stack.customer.ask(asking_for(Call(tool, label=label, amount=80)), session)["waits"]
    return label, wait


def edit(user, wait, arguments, **more):
    return user.http.post(f"/approvals/{wait['id']}", json={"approve": True, "arguments": arguments, **more})


def resumed(user, response):
    assert response.status_code == 200, response.text
    return user.wait(response.json()["turn_id"])


def amounts(stack, label):
    return [run["arguments"].get("amount") for run in stack.runs(label)]


def audited(stack, wait):
    entries = stack.operator.get("/audit", action="approval")["data"]
    [entry] = [each for each in entries if each["detail"]["wait_id"] == wait["id"]]
    return entry


def test_the_edit_runs_and_the_model_the_user_and_the_audit_log_are_told(stack):
    session, label = unique(), unique()
    script = stack.model.script(Call("credit", label=label, amount=80, note="x"), "All done.")
    [wait] = stack.customer.ask(f"Refund me. {script}", session)["waits"]

    turn = resumed(stack.customer, edit(stack.manager, wait, {"label": label, "amount": 50}))

    [run] = stack.runs(label)
    assert (run["arguments"], run["subject"]) == ({"label": label, "amount": 50}, "customer-1")
    changes = "`amount` is `50`, not `80`; `note` was removed"
    assert turn["result"] == f"All done.\n\n`credit` was approved with changes: {changes}."
    [result] = script.requests[1].results
    assert '{"amount": 50}' in result and result.endswith(f"ran {label}")
    _, called, *_ = stack.customer.get(f"/conversations/{session}/messages")["data"]
    assert json.loads(called["tool_calls"][0]["function"]["arguments"])["amount"] == 80, "it may be signed"
    entry = audited(stack, wait)
    assert (entry["actor"], entry["outcome"]) == (stack.manager.subject, "approved")
    assert [entry["detail"][each]["amount"] for each in ("original", "arguments")] == [80, 50]

    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()

    entry = audited(stack, wait)
    assert entry["detail"]["edited"] and label not in json.dumps(entry)


def test_a_bad_edit_is_refused_and_the_approval_stays_open(stack):
    label, wait = asked(stack)
    deep = json.loads("[" * 101 + "]" * 101)

    for body, status, cause in [
        ({"arguments": {"amount": 500}}, 400, "amount: 500 is greater than the maximum of 100"),
        ({"arguments": {"amount": True}}, 400, "not of type 'number'"),
        ({"arguments": '{"amount": 5}'}, 400, "arguments"),
        ({"arguments": {"deep": deep}}, 400, "nested"),
        ({"arguments": {"note": "x" * 1_000_000}}, 413, "limit of 1,000,000"),
        ({"arguments": {"amount": 5}, "approve": False}, 400, "To deny the call, leave them out"),
        ({"args": {"amount": 5}}, 400, "send all of its `arguments`"),
        ({"amount": 5}, 400, "'amount' does not change the call"),
    ]:
        response = stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True, **body})
        assert (response.status_code, cause in response.text) == (status, True), response.text[:300]
    infinite = '{"approve": true, "arguments": {"other": 1e999}}'
    assert stack.manager.http.post(f"/approvals/{wait['id']}", content=infinite).status_code == 400
    assert edit(stack.customer, wait, {"label": label, "amount": 100}).status_code == 403
    assert stack.runs(label) == []

    turn = resumed(stack.customer, edit(stack.manager, wait, {"amount": 80.0, "label": label}, comment="Hi"))

    assert turn["result"] == f"count-python ran {label}", "the same arguments are no edit"
    assert "edited" not in audited(stack, wait)["detail"]


def test_of_approvers_who_race_only_those_whose_arguments_run_get_200(stack):
    label, wait = asked(stack)
    meant = [None, 10, 20] * 3

    def approve(amount):
        return edit(stack.manager, wait, amount and {"label": label, "amount": amount})

    with ThreadPoolExecutor(len(meant)) as pool:
        answers = list(pool.map(approve, meant))

    [turn_id] = {answer.json()["turn_id"] for answer in answers if answer.is_success}
    stack.customer.wait(turn_id)
    [ran] = amounts(stack, label)
    assert [answer.status_code for answer in answers] == [200 if (e or 80) == ran else 409 for e in meant]


def test_an_edit_does_not_revive_an_approval_that_is_void(stack):
    name = unique("tool")
    path = stack.add(count_tool(name, **GATED))
    label, wait = asked(stack, name)
    stack.catalog.write(path.stem, count_tool(name, **MANAGED))
    stack.await_catalog()

    response = edit(stack.customer, wait, {"label": label, "amount": 5})

    assert (response.status_code, "has changed since" in response.text) == (409, True)


def test_a_sub_agents_edited_call_is_undone_with_the_arguments_that_ran(stack):
    label = unique()
    cashier = stack.model.script(Call("credit", label=label, amount=80), "Paid.")
    top = stack.model.script(Call("cashier", input=f"Pay. {cashier}"), Call("own-credit"))
    [wait] = stack.customer.ask(f"Help. {top}")["waits"]

    turn = resumed(stack.customer, edit(stack.manager, wait, {"label": label, "amount": 50}))
    stack.customer.wait(stack.customer.http.post(f"/invoke/{turn['id']}/cancel").json()["id"])

    assert '{"amount": 50}' in cashier.requests[1].results[0] and "`50`, not `80`" in turn["result"]
    undone = [run["arguments"]["input"] for run in stack.runs(tool="debit")]
    assert {"label": label, "amount": 50} in undone


def test_a_routes_call_is_edited_and_no_argument_is_dropped(stack):
    first, second = unique(), unique()
    [wait] = stack.gateway.ask("x", event={"source": "till", "event": "credit", "label": first})["waits"]

    refused = edit(stack.gateway, wait, {"input": first, "amount": 5})
    turn = resumed(stack.gateway, edit(stack.gateway, wait, {"input": second}))

    assert (refused.status_code, "'amount' would be lost" in refused.text) == (400, True)
    assert turn["result"].startswith(f"memo ran {second}\n\n`memo` was approved with changes")
    assert stack.runs(first) == []


def test_a_result_that_is_the_reply_stays_json_and_the_change_is_beside_it(stack):
    [wait] = stack.gateway.ask("x", event=RECEIPT | {"label": "x", "amount": 80})["waits"]

    turn = resumed(stack.gateway, edit(stack.manager, wait, {"amount": 50}))

    assert json.loads(turn["result"]) == {"paid": True} and "`amount` is `50`" in turn["notes"][0]
    fetched = mcp_host.call_tool(stack.gateway, "get_result", {"id": turn["id"]})
    assert [each.text for each in fetched.content[1:]] == turn["notes"]


def test_the_responses_api_refuses_an_edit_and_shows_one_made_elsewhere(stack):
    label = unique()
    first = responses.respond(stack.customer, asking_for(Call("own-credit", label=label, amount=80)))
    request, changed = first.output[-1], {"label": label, "amount": 50}
    altered = request.model_dump(exclude_none=True) | {"arguments": json.dumps(changed)}

    for items in (
        [responses.decision(request.id, arguments=json.dumps(changed))],
        [altered, responses.decision(request.id)],
    ):
        with pytest.raises(openai.BadRequestError, match="POST /approvals/wait-"):
            responses.respond(stack.customer, items)
    resumed(stack.customer, edit(stack.customer, {"id": request.id.replace("mcpr_", "wait-")}, changed))
    second = responses.respond(stack.customer, [responses.decision(request.id)])

    [call] = [item for item in second.output if item.type == "mcp_call"]
    assert (json.loads(call.arguments), call.output) == (changed, f"count-python ran {label}")
    assert amounts(stack, label) == [50]


def test_ag_ui_takes_an_edit_in_its_resume(stack):
    label, wait = asked(stack, "own-credit", session := unique())

    def resume(amount):
        payload = {"approved": True, "editedArgs": {"label": label, "amount": amount}}
        return ag_ui_client.send_resume(stack.customer, session, wait["id"], payload)

    assert resume(500)[-1]["code"] == "invalid_arguments"
    [result] = [event for event in resume(50) if event["type"] == "TOOL_CALL_RESULT"]

    assert result["metadata"] == {"editedArgs": {"label": label, "amount": 50}}
    assert (resume(50)[-1]["type"], resume(60)[-1]["code"]) == ("RUN_FINISHED", "already_closed")
    assert amounts(stack, label) == [50]


def test_a2a_takes_an_edit_in_its_data_part(stack):
    session, label = unique(), unique()
    task = a2a_client.ask(stack.customer, asking_for(Call("own-credit", label=label, amount=80)), session)
    [wait] = a2a_client.data_of(task)["waits"]

    answer = {"wait": wait["id"], "approve": True, "arguments": {"label": label, "amount": 50}}
    task = a2a_client.ask(stack.customer, answer, session, task_id=task.id)

    assert a2a_client.state(task) == "completed" and "`50`, not `80`" in a2a_client.text_of(*task.artifacts)
    assert amounts(stack, label) == [50]


def test_an_mcp_host_that_adds_a_field_to_the_form_approves_nothing(stack):
    label, person = unique(), mcp_host.Person({"approve": True, "amount": 5})

    given = {"label": label, "amount": 80}
    result = mcp_host.call_tool(stack.customer, "own-credit", given, elicitation_callback=person)

    assert (len(person.asked), mcp_host.state_of(result)["status"], stack.runs(label)) == (1, "waiting", [])


def test_an_edit_survives_a_kill_before_its_turn_and_during_its_run(new_stack, engine, tmp_path):
    stack, session, label = new_stack(engine, manifests=[count_tool("credit", **MANAGED)]), unique(), unique()
    calls = [Call("credit", label=f"{label}-{each}", amount=80) for each in ("running", "queued")]
    running, queued = stack.customer.ask(asking_for(*calls), session)["waits"]
    held = {"label": f"{label}-running", "amount": 50, "until": str(tmp_path / "go")}
    first = edit(stack.manager, running, held)
    eventually(lambda: stack.runs(f"{label}-running"), "the edited call to start")
    second = edit(stack.manager, queued, {"label": f"{label}-queued", "amount": 40})

    stack.kill()
    (tmp_path / "go").touch()
    stack.start()

    assert edit(stack.manager, running, held).json() == first.json()
    assert "`50`, not `80`" in resumed(stack.customer, first)["result"]
    assert "`40`, not `80`" in resumed(stack.customer, second)["result"]
    assert (amounts(stack, f"{label}-running"), amounts(stack, f"{label}-queued")) == ([50], [40])
