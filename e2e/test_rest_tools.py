"""A FastAPI service is called through the document that FastAPI generates for it."""

import json
import socket
import threading
from typing import Annotated, Literal

import pytest
import uvicorn
from fastapi import Cookie, FastAPI, Form, Header, HTTPException, Query, Request, UploadFile
from pydantic import BaseModel, Field

from e2e.harness.catalog import manifest
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique


class Part(BaseModel):
    name: str
    parts: list["Part"] = []


class Order(BaseModel):
    label: str
    amount: float = Field(gt=0)
    size: Literal["S", "L"] | None = None
    part: Part | None = None


class Shop:
    def __init__(self):
        self.app = app = FastAPI(generate_unique_id_function=lambda route: route.name)
        self.calls, self.go = [], threading.Event()

        @app.put("/orders/{label}")
        def place(
            label: str,
            order: Order,
            tags: Annotated[list[str], Query()],
            x_reason: Annotated[str | None, Header()] = None,
            lang: Annotated[str | None, Cookie()] = None,
        ):
            """Places an order."""
            self.calls.append(("place", label))
            return {"id": label, "order": order, "tags": tags, "reason": x_reason, "lang": lang}

        @app.delete("/orders/{label}", status_code=204)
        def cancel(label: str):
            self.calls.append(("cancel", label))

        @app.delete("/orders/{label}/history")
        def purge(label: str):
            self.calls.append(("purge", label))

        @app.post("/payments")
        def pay(label: Annotated[str, Form()], amount: Annotated[int, Form()]):
            self.calls.append(("pay", label))
            if amount > 100:
                raise HTTPException(402, "No funds.")
            return f"paid {amount}"

        @app.post("/receipts")
        async def upload(receipt: UploadFile, note: Annotated[str, Form()]):
            return [note, (await receipt.read()).decode()]

        @app.get("/me")
        def whoami(request: Request):
            self.calls.append(("whoami", token := request.headers["authorization"]))
            if "revoked" in token:
                raise HTTPException(401)
            return f"You are {token}"

        @app.get("/slow/{label}")
        def read_slowly(label: str):
            self.calls.append(("read", label))
            return self.go.wait(200) and "was read"

        @app.put("/slow/{label}")
        def write_slowly(label: str):
            self.calls.append(("write", label))
            self.go.wait(200)

    def calls_with(self, label):
        return sorted(name for name, given in self.calls if given == label)

    def manifests(self, folder):
        (folder / "shop.openapi.json").write_text(json.dumps(self.app.openapi()))
        shared = {"openapi": "shop.openapi.json", "url": self.url, "allowedRoles": ["customer"]}
        undoing = {"compensatedBy": "shop__cancel", "compensationArguments": {"label": "{{result.id}}"}}
        large = {"approval": "always", "approvalWhen": {"properties": {"amount": {"minimum": 50}}}}
        terms = [
            {"name": "place", **undoing, **large},
            {"name": "pay", "onFailure": "compensate"},
            {"name": "purge", "allowedRoles": ["manager"]},
            {"name": "whoami", "allowedRoles": []},
        ]
        personal = {"identityProviders": ["github"], "headers": {"Authorization": "Bearer ${GITHUB_TOKEN}"}}
        return [
            manifest("ToolSet", "shop", **shared, tools=terms),
            manifest("ToolSet", "own", **shared, **personal, onlyListed=True, tools=[{"name": "whoami"}]),
        ]


@pytest.fixture(scope="module")
def shop():
    shop = Shop()
    server = uvicorn.Server(uvicorn.Config(shop.app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        shop.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield shop
        shop.go.set()
        server.should_exit = True
        thread.join(30)


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, shop):
    """A stack of its own, since accounts are linked in it and it is killed."""
    stack = new_module_stack(engine, start=False)
    stack.catalog.write("shop", *shop.manifests(stack.catalog.folder))
    stack.start()
    yield stack
    stack.close()


def call(user, name, /, **arguments):
    """The unscripted model repeats the result."""
    return user.chat(asking_for(Call(name, **arguments)))


def order(label, amount=5, **more):
    return Call("shop__place", label=label, body_label="gift", amount=amount, tags=["a&b", "c"], **more)


def test_each_argument_reaches_its_place(stack):
    label, part = unique("a?b#%2e é"), {"name": "box", "parts": [{"name": "lid", "parts": []}]}
    script = stack.model.script(order(label, part=part, size=None, lang="en", **{"x-reason": "x y"}), "Done.")

    stack.customer.chat(f"Order. {script}")

    function = script.requests[0].tools["shop__place"]
    assert function["description"] == "Places an order."
    assert function["parameters"]["required"] == ["label", "tags", "body_label", "amount"]
    assert json.loads(script.requests[1].results[0]) == {
        "id": label,
        "order": {"label": "gift", "amount": 5, "size": None, "part": part},
        "tags": ["a&b", "c"],
        "reason": "x y",
        "lang": "en",
    }
    assert call(stack.customer, "shop__upload", receipt="a,b", note="March") == '["March","a,b"]'


def test_an_argument_cannot_reach_an_operation_that_the_caller_may_not_use(stack, shop):
    label = unique()

    assert "not_allowed" in call(stack.customer, "shop__purge", label=label)
    assert "cannot hold a slash" in call(stack.customer, "shop__cancel", label=f"{label}/history")
    assert shop.calls_with(label) == []


def test_a_call_waits_for_its_approval_and_is_undone_by_another_operation(stack, shop):
    label = unique()
    script = stack.model.script(order(label, 80), Call("shop__pay", label=label, amount=500), "Sorry.")

    waiting = stack.customer.ask(f"Order. {script}")
    assert shop.calls_with(label) == []
    decided = stack.customer.http.post(f"/approvals/{waiting['waits'][0]['id']}", json={"approve": True})

    assert "`shop__place` was undone" in stack.customer.wait(decided.json()["turn_id"])["result"]
    assert shop.calls_with(label) == ["cancel", "pay", "place"]


def test_an_edit_is_checked_against_the_operations_schema(stack, shop):
    first, second = unique(), unique()
    [wait] = stack.customer.ask(asking_for(order(first, 80)))["waits"]

    def edit(amount):
        arguments = {"label": second, "body_label": "gift", "amount": amount, "tags": ["a"]}
        return stack.customer.http.post(
            f"/approvals/{wait['id']}", json={"approve": True, "arguments": arguments}
        )

    assert edit(-1).status_code == 400
    stack.customer.wait(edit(60).json()["turn_id"])
    assert (shop.calls_with(first), shop.calls_with(second)) == ([], ["place"])


def test_each_call_carries_its_callers_account_and_never_shows_it(stack, shop):
    tokens = {user: unique("valid-token") for user in (stack.customer, stack.other_customer)}
    for user, token in {**tokens, stack.gateway: "revoked-long-ago"}.items():
        assert user.http.put("/connections/github", json={"token": token}).is_success

    for user, token in tokens.items():
        assert call(user, "own__whoami") == '"You are Bearer [redacted]"'
        assert shop.calls_with(f"Bearer {token}") == ["whoami"]
    assert [wait["kind"] for wait in stack.gateway.ask(asking_for(Call("own__whoami")))["waits"]] == ["link"]
    assert "valid-token" not in stack.logs()


def test_an_edit_of_the_document_is_noticed_and_a_broken_one_harms_nothing_else(stack):
    path = stack.catalog.folder / "shop.openapi.json"
    whole = path.read_text()

    path.write_text('{"swagger": "2.0"}')
    eventually(lambda: "shop.openapi.json is Swagger 2" in stack.logs())
    assert call(stack.customer, "count", label="a") == "count ran a"

    path.write_text(whole.replace('"operationId": "upload"', '"operationId": "attach"'))
    eventually(lambda: call(stack.customer, "shop__attach", receipt="a", note="b") == '["b","a"]')


def test_after_a_kill_only_a_safe_request_is_sent_again(stack, shop):
    label = unique()
    shop.go.clear()
    calls = (Call(f"shop__{verb}_slowly", label=label) for verb in ("read", "write"))
    turn = stack.customer.invoke(asking_for(*calls))
    eventually(lambda: shop.calls_with(label) == ["read", "write"])

    stack.kill()
    shop.go.set()
    stack.start()

    result = stack.customer.wait(turn, timeout=120)["result"]
    assert "outcome_unknown" in result and "was read" in result
    assert shop.calls_with(label) == ["read", "read", "write"]
