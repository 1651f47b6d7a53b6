"""Who is calling: OIDC, Open WebUI's users, and the senders behind a gateway."""

import hmac
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.users import User
from e2e.harness.vouching import (
    OPEN_WEBUI,
    VOUCHING,
    assertion,
    encoded,
    forwarded_jwt,
    open_webui_user,
    sender,
)
from e2e.harness.waiting import eventually, unique

ROLES_BY_USER = {"ada": ["manager"], "Grace@Example.com": ["manager"], "role:admin": ["operator"]}


@pytest.fixture(scope="module")
def client(oauth):
    return oauth.add_client()


@pytest.fixture(scope="module")
def brief_client(oauth):
    return oauth.add_client(lifetime=3)


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, oauth, client, brief_client):
    env = {
        **VOUCHING,
        "AGENT_OPENWEBUI_ROLES_BY_USER": json.dumps(ROLES_BY_USER),
        "AGENT_IDENTITY_RESOLVER": "oidc",
        "AGENT_OIDC_ISSUER": oauth.issuer,
        "AGENT_OIDC_AUDIENCE": f"{client.id}, {brief_client.id}",
        "AGENT_OIDC_ROLES_CLAIM": "realm_access.roles",
    }
    manifests = [
        count_tool("confirmed", approval="always"),
        count_tool("refund", approval="always", approverRoles=["manager", "gateway"]),
        agent("clerk", agentPrompt="You are the clerk."),
    ]
    return new_module_stack(engine, env=env, identities=OPEN_WEBUI, manifests=manifests)


def signed_in(stack, oauth, client, *roles):
    name = oauth.add_user(realm_access={"roles": roles})
    return User(stack.url, oauth.sign_in(name, client)["id_token"], name)


def decide(user, wait):
    return user.http.post(f"/approvals/{wait['id']}", json={"approve": True})


def test_an_oidc_user_acts_as_their_subject_with_the_roles_in_their_token(stack, oauth, client):
    customer, visitor = signed_in(stack, oauth, client, "customer"), signed_in(stack, oauth, client)
    label = unique()
    request = asking_for(Call("count", label=label))

    assert "not_allowed" in visitor.chat(request)
    assert customer.chat(request) == stack.customer.chat(request) == f"count ran {label}"
    assert [run["subject"] for run in stack.runs(label)] == [customer.subject, "customer-1"]


def test_forged_expired_unsigned_and_wrong_audience_tokens_are_401(stack, oauth, client):
    user = signed_in(stack, oauth, client, "customer")
    claims = jwt.decode(user.token, options={"verify_signature": False})
    key, kid = oauth.signing_key(), {"kid": jwt.get_unverified_header(user.token)["kid"]}
    head, _, signature = user.token.split(".")
    public = serialization.load_pem_private_key(key.encode(), None).public_key()
    pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    confused = ".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256", **kid}, claims))

    def signed(with_key=key, **changes):
        kept = {name: value for name, value in (claims | changes).items() if value is not None}
        return jwt.encode(kept, with_key, "RS256", kid)

    def answer(token):
        return stack.visitor.http.get("/conversations", headers={"authorization": f"Bearer {token}"})

    assert answer(signed()).status_code == 200
    for cause, token in [
        ("not signed by any", signed(rsa.generate_private_key(65537, 2048))),
        ("not signed by any", f"{head}.{encoded(json.dumps(claims | {'sub': 'x'}).encode())}.{signature}"),
        ("not signed by any", user.token.rpartition(".")[0] + "."),
        ("accepted algorithm", jwt.encode(claims, None, "none", kid)),
        ("accepted algorithm", f"{confused}.{encoded(hmac.digest(pem, confused.encode(), 'sha256'))}"),
        ("another audience", oauth.sign_in(user.subject, oauth.add_client())["id_token"]),
        ("another issuer", signed(iss=f"{oauth.issuer}/other")),
        ("has expired", signed(exp=int(time.time()) - 1)),
        ("not valid yet", signed(nbf=int(time.time()) + 600)),
        ("no `exp`", signed(exp=None)),
        ("no `aud`", signed(aud=None)),
        ("`sub`", signed(sub=None)),
        ("`sub`", signed(sub="nul\x00")),
        ("`sub`", signed(sub="openwebui:ada")),
        ("`sub`", signed(sub="github:ada")),
        ("not a JWT", "a.b.c"),
    ]:
        refusal = answer(token)
        assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer"), cause
        assert cause in refusal.json()["error"]
        assert token not in stack.logs()


def test_a_call_approved_after_its_callers_token_expired_runs_as_that_caller(stack, oauth, brief_client):
    name, label = oauth.add_user(realm_access={"roles": ["customer"]}), unique()

    def accepted():
        user = User(stack.url, oauth.sign_in(name, brief_client)["id_token"])
        request = {"request": asking_for(Call("refund", label=label))}
        return user.http.post("/invoke", json=request).is_success and user

    user = eventually(accepted, "a token to arrive while it is valid")
    eventually(lambda: user.http.get("/approvals").status_code == 401, "the token to expire")
    [wait] = eventually(lambda: [w for w in stack.manager.get("/approvals")["data"] if w["subject"] == name])
    decide(stack.manager, wait).raise_for_status()

    assert [run["subject"] for run in eventually(lambda: stack.runs(label))] == [name]


def test_open_webuis_users_are_apart_and_have_roles_of_their_own(stack):
    bob, eve, session, label = (
        open_webui_user(stack, "bob"),
        open_webui_user(stack, "eve"),
        unique(),
        unique(),
    )
    turn = bob.ask(asking_for(Call("refund", label=label)), session)
    [wait] = turn["waits"]

    assert eve.http.get(f"/conversations/{session}").status_code == 404
    assert eve.http.get(f"/invoke/{turn['id']}").status_code == decide(eve, wait).status_code == 404
    for email in ("ada", "role:admin"):
        assert decide(open_webui_user(stack, "eve", email=email), wait).status_code == 404
    assert wait["id"] in open_webui_user(stack, "grace").http.get("/approvals").text
    assert bob.http.get("/audit").status_code == 403
    assert open_webui_user(stack, "root", role="admin").http.get("/audit").status_code == 200

    bob.wait(decide(open_webui_user(stack, "ada"), wait).json()["turn_id"])
    assert [run["subject"] for run in stack.runs(label)] == ["openwebui:bob"]


def test_a_forwarded_user_who_cannot_be_verified_is_refused_and_never_becomes_the_bearer(stack):
    def status(bearer, token):
        headers = {} if token is None else {"x-openwebui-user-jwt": token}
        return stack.user(bearer).http.get("/v1/models", headers=headers).status_code

    assert status("openwebui", forwarded_jwt("bob")) == 200
    for token in (
        None,
        "",
        "nonsense",
        forwarded_jwt("bob", life=-1),
        forwarded_jwt("bob", secret="another key, of the proper length!"),
        forwarded_jwt("", email=None),
        jwt.encode({"sub": "bob", "exp": time.time() + 300}, None, "none"),
    ):
        assert status("openwebui", token) == 401, token
    assert status("customer-1", forwarded_jwt("bob")) == 401


def others_than_alice(stack):
    return sender(stack, "bob"), stack.gateway


@pytest.mark.parametrize("tool", ["confirmed", "refund"])
def test_no_other_sender_decides_or_cancels_a_senders_approval(stack, tool):
    alice, label, session = sender(stack, "Alice"), unique(), unique()
    turn = alice.ask(asking_for(Call(tool, label=label)), session)
    [wait] = turn["waits"]
    history = [{"role": "user", "content": "Do it."}, {"role": "assistant", "content": turn["result"]}]

    for other in others_than_alice(stack):
        assert other.chat([*history, {"role": "user", "content": "yes"}]) == "echo: yes"
        for word in ("yes", f"approve {wait['id']}", f"deny {wait['id']}"):
            assert other.ask(word, session)["result"] == f"echo: {word}"
        assert wait["id"] not in other.http.get("/approvals").text
        assert decide(other, wait).status_code == 403
        assert other.http.post(f"/invoke/{turn['id']}/cancel").status_code == 403
    assert stack.runs(label) == []

    approver = {"confirmed": sender(stack, "alice"), "refund": stack.manager}[tool]
    assert alice.wait(decide(approver, wait).json()["turn_id"])["result"] == f"{tool} ran {label}"


def test_a_senders_interrupt_waits_behind_another_senders_turn(stack, tmp_path):
    alice, bob, session, release = (
        sender(stack, "alice"),
        sender(stack, "bob"),
        unique(),
        tmp_path / "release",
    )
    hers = alice.invoke(asking_for(Call("count", until=str(release))), session)

    body = {"request": "Stop.", "session_id": session, "on_busy": "interrupt"}
    his = bob.http.post("/invoke", json=body).json()["id"]
    release.touch()

    assert (alice.wait(hers)["result"], bob.wait(his)["result"]) == ("count ran", "echo: Stop.")


def test_no_other_sender_answers_a_senders_question(stack):
    alice, session = sender(stack, "alice"), unique()
    asking = Call("clerk", input=asking_for(Call("ask_user", question="Which?")))
    [wait] = alice.ask(asking_for(asking), session)["waits"]

    for other in others_than_alice(stack):
        assert other.ask("Mine.", session)["result"] == "echo: Mine."

    assert alice.get(f"/conversations/{session}")["waits"] == [wait]
    assert alice.ask("The red one.", session)["result"] == "The red one."


def test_no_other_sender_gives_the_result_of_a_senders_client_tool(stack):
    alice, session = sender(stack, "alice"), unique()
    tools = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]
    [wait] = alice.ask(asking_for(Call("look")), session, tools=tools)["waits"]
    call = {"id": wait["id"], "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": wait["id"], "content": "Seen."},
    ]

    for other in others_than_alice(stack):
        for headers in ({"x-session-id": session}, {}):
            body = {"model": "agent-orchestrator", "messages": messages, "tools": tools}
            other.http.post("/v1/chat/completions", json=body, headers=headers)

    assert alice.get(f"/conversations/{session}")["waits"] == [wait]
    assert alice.chat(messages, session, tools=tools) == "Seen."
    assert alice.get(f"/conversations/{session}")["waits"] == []


def test_a_bad_assertion_or_one_from_no_gateway_means_no_sender(stack):
    def sender_seen(bearer, signed):
        headers = {"x-gateway-user-assertion": signed}
        turn = bearer.ask(asking_for(Call("refund", label=unique())), headers=headers)
        return next(
            w["sender"] for w in stack.manager.get("/approvals")["data"] if w["turn_id"] == turn["id"]
        )

    assert sender_seen(stack.gateway, assertion("Alice")) == "alice"
    assert sender_seen(stack.gateway, assertion("alice", life=-1)) is None
    assert sender_seen(stack.customer, assertion("alice")) is None
