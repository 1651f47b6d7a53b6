"""Typed tools, through every way in which a tool is called."""

import json

import pytest

from e2e.agents.errands import Errand, peer_agent
from e2e.harness.catalog import count_tool, manifest
from e2e.harness.replies import Call, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique

SHOP = '''
from __future__ import annotations
import datetime, json, pathlib, time
from langchain_core.tools import tool
from pydantic import BaseModel
from orchestrator.tools import current_run

here = pathlib.Path(__file__).parent
with open(here / "shop-imports", "a") as imports:
    print("imported", file=imports)

class Line(BaseModel):
    sku: str

class Booking(BaseModel):
    on: datetime.date

def book(line: Line, on: datetime.date) -> Booking:
    """Book a delivery.

    Args:
        on: The day.
    """
    return Booking(on=on)

def unbook(result: Booking):
    (here / f"unbooked-{current_run().session_id}").write_text(f"{result.on:%A}")

def hold(sku: str):
    return {"until": "2026-01-02"}

def release(sku: str, on: datetime.date):
    (here / f"released-{sku}").write_text(f"{on:%A}")

def refund(amount: float):
    run = current_run()
    return f"{amount!r} in {run.session_id} with {json.dumps(run.metadata)}"

@tool
def _seat(number: int):
    """Reserve a seat."""
    return f"Seat {number!r}."

def _unseat(input):
    with open(here / f"unseated-{current_run().session_id}", "a") as file:
        print(repr(json.loads(input)["input"]), file=file)

def pack(until: str):
    while not pathlib.Path(until).exists():
        current_run().progress("Packing.")
        time.sleep(0.05)
'''
HOLD = {
    "name": "hold",
    "compensatedBy": "shop__release",
    "compensationArguments": {"sku": "{{input.sku}}", "on": "{{result.until}}"},
}
MANIFESTS = [
    manifest(
        "ToolSet",
        "shop",
        python="shop",
        allowedRoles=["customer", "gateway"],
        tools=[
            {"name": "book", "compensatedBy": "shop__unbook"},
            {"name": "unbook", "allowedRoles": []},
            HOLD,
            {
                "name": "refund",
                "approval": "always",
                "approvalWhen": {"properties": {"amount": {"exclusiveMinimum": 50}}},
            },
        ],
    ),
    manifest(
        "Tool",
        "seat",
        python="shop:_seat",
        description="Seats.",
        allowedRoles=["customer"],
        compensatedBy="unseat",
    ),
    manifest("Tool", "unseat", python="shop:_unseat", description="Unseats.", allowedRoles=[]),
    count_tool("pay", onFailure="compensate"),
    peer_agent("holding", toolRefs=["shop"]),
    manifest(
        "IntegrationRoute",
        "refunds",
        match={"source": "desk", "event": "refund"},
        toolRef="shop__refund",
        promptTemplate="Refund {{amount}}.",
    ),
]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    stack = new_module_stack(engine, manifests=MANIFESTS, nats=True, start=False)
    (stack.catalog.folder / "shop.py").write_text(SHOP)
    (stack.catalog.folder / "broken.py").write_text("import sys\nsys.exit('No database.')\ndef f(): pass")
    stack.catalog.write("broken", manifest("Tool", "broken", python="broken:f", allowedRoles=["customer"]))
    stack.start()
    return stack


def test_the_model_is_shown_the_functions_and_a_failure_undoes_their_calls(stack):
    session, folder = unique(), stack.catalog.folder
    booking = Call("shop__book", line={"sku": "mug"}, on="2026-01-01")
    script = stack.model.script([booking, Call("shop__hold", sku=session)], Call("pay", fail="No."), "Sorry.")

    turn = stack.customer.ask(f"Go {script}", session)

    offered = {each["function"]["name"]: each["function"] for each in script.requests[0].body["tools"]}
    assert offered["shop__book"]["description"] == "Book a delivery."
    assert offered["shop__book"]["parameters"]["properties"]["on"]["description"].startswith("The day.")
    assert offered.keys().isdisjoint({"shop__unbook", "broken"})
    assert "broken.py:2: SystemExit: No database. It is left out" in stack.logs()
    assert turn["result"].count("was undone") == 2
    assert (folder / f"unbooked-{session}").read_text() == "Thursday"
    assert (folder / f"released-{session}").read_text() == "Friday"
    assert (folder / "shop-imports").read_text() == "imported\n"


def test_a_described_langchain_tool_shows_its_schema_and_still_takes_one_string(stack):
    session, calls = unique(), [Call("seat", number=1), Call("seat", input="2")]
    script = stack.model.script(calls, Call("pay", fail="No."), "Sorry.")

    stack.customer.ask(f"Go {script}", session)

    offered = {each["function"]["name"]: each["function"] for each in script.requests[0].body["tools"]}
    assert offered["seat"]["parameters"]["properties"] == {"number": {"type": "integer"}}
    assert {"Seat 1.", "Seat 2."} <= {each["content"] for each in script.requests[1].body["messages"]}
    assert sorted((stack.catalog.folder / f"unseated-{session}").read_text().split()) == ["'1'", "'2'"]


def test_a_tool_reads_the_session_and_metadata_of_every_kind_of_request(stack):
    user, session, metadata = stack.customer, unique(), {"plan": "pro"}
    ask, expected = asking_for(Call("shop__refund", amount=5)), f'5.0 in {session} with {{"plan": "pro"}}'
    event = {"source": "desk", "event": "refund", "amount": 5}

    assert expected in user.chat(ask, session, metadata=metadata)
    assert expected in user.ask(ask, session, metadata=metadata)["result"]
    assert expected in stack.gateway.ask("", session, event=event, metadata=metadata)["result"]
    assert (
        '{"plan": "pro"}'
        in user.openai.responses.create(model=MODEL, input=ask, metadata=metadata).output_text
    )
    assert "with {}" in user.chat(ask, session)
    assert "with {}" in user.chat(ask, session, metadata="not an object")
    too_much = user.http.post("/invoke", json={"request": ask, "metadata": {"a": "x" * 70_000}})
    assert too_much.status_code == 413 and "metadata" in too_much.text


def test_the_user_sees_progress_while_the_tool_runs(stack):
    gate = stack.folder / unique("gate")
    turn = stack.customer.invoke(asking_for(Call("shop__pack", until=str(gate))))
    with stack.customer.http.stream("GET", f"/invoke/{turn}/events") as events:
        assert any("Packing." in line for line in events.iter_lines())
    gate.touch()
    assert stack.customer.wait(turn)["status"] == "succeeded"


def test_a_pod_agent_calls_a_typed_tool(stack):
    call = ["shop__book", json.dumps({"line": {"sku": "mug"}, "on": "2026-01-01"})]
    assert 'ok: {"on":"2026-01-01"}' in Errand(stack, "holding", ["call", call], ["reply", "done"]).run()


def test_metadata_outlives_an_approval_a_kill_and_an_edit_that_adds_a_tool(stack):
    session, shop = unique(), stack.catalog.folder / "shop.py"
    asked = stack.customer.ask(asking_for(Call("shop__refund", amount=60)), session, metadata={"n": [1]})
    assert [wait["kind"] for wait in asked["waits"]] == ["approval"]

    stack.kill()
    stack.start()
    shop.write_text(f"{SHOP}\ndef weigh(grams: int): return grams + 1")
    eventually(lambda: "42" in stack.customer.chat(asking_for(Call("shop__weigh", grams=41))), "the new tool")

    assert (
        f'60.0 in {session} with {{"n": [1]}}'
        in stack.customer.ask("yes", session, metadata={"n": 2})["result"]
    )
