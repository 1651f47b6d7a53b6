"""Issuers as they really are: with a `sub` for each audience, with no roles, and with rate limits."""

import json
import time

import jwt
import pytest

from e2e.accounts.support import (
    browse,
    call,
    confirmation,
    linked,
    parked,
    provider,
    resumed,
    token_used,
    user_code,
    using,
)
from e2e.harness.browsing import Reader
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.users import User
from e2e.harness.waiting import eventually, unique

REFRESH = "/token/ refresh_token"
POLL = "/token/ urn:ietf:params:oauth:grant-type:device_code"
TEMPORARY = [
    (429, "too_many_requests"),
    (429, "invalid_grant"),
    (400, "temporarily_unavailable"),
    (502, None),
]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, oauth):
    refund = count_tool("refund", approval="always", approverRoles=["manager"])
    manifests = [refund, using("use-brief", "brief"), using("use-github", "github")]
    stack = new_module_stack(engine, manifests=manifests, start=False)
    pages = oauth.add_client(f"{stack.url}/sessions/oidc/callback")
    providers = {
        "github": provider(oauth, oauth.add_client(device=True), user_url=oauth.user_url),
        # Its tokens are always within a minute of their expiry.
        "brief": provider(oauth, oauth.add_client(f"{stack.url}/connections/callback", lifetime=59)),
    }
    stack.env |= {
        "AGENT_OIDC_ISSUER": oauth.issuer,
        "AGENT_OIDC_AUDIENCE": f"api,{pages.id}",
        "AGENT_OIDC_SUBJECT_CLAIM": "oid",
        "AGENT_OIDC_DEFAULT_ROLES": "customer",
        "AGENT_OIDC_ROLES_BY_SUBJECT": json.dumps({"ada": ["manager"], "grace": ["manager"]}),
        "AGENT_OIDC_COOLDOWN_SECONDS": 0.01,
        "AGENT_PAGES_CLIENT_ID": pages.id,
        "AGENT_PAGES_CLIENT_SECRET": pages.secret,
        "AGENT_PAGES_RENEW_SECONDS": 0.001,
        "AGENT_LINK_PROVIDERS": json.dumps(providers),
    }
    return stack.start()


@pytest.fixture(scope="module")
def user_with(stack, oauth):
    def user(audience="api", **claims):
        usual = {"iss": oauth.issuer, "aud": audience, "exp": time.time() + 3600, "sub": unique("pairwise")}
        return User(stack.url, jwt.encode(usual | claims, oauth.signing_key(), "RS256"), claims.get("oid"))

    return user


def signed_in(stack, oauth):
    reader, name = Reader(stack.url), oauth.add_user(oid=unique("oid"))
    at_issuer = reader.http.get("/sessions/oidc/start", follow_redirects=False).headers["location"]
    assert reader.get(oauth.authorize(at_issuer, name)).path == "/sessions/"
    return reader, name


def granted(oauth, user):
    account, url = oauth.add_user(), user.http.post("/connections/brief/link", json={}).json()["url"]
    code = confirmation(browse(oauth.authorize(url, account)))
    user.http.post("/connections/brief/confirm", json={"code": code}).raise_for_status()
    return account


def test_a_manager_cannot_approve_their_own_call_with_a_token_for_the_other_audience(stack, user_with):
    by_api, by_pages = (user_with(each, oid="ada") for each in stack.env["AGENT_OIDC_AUDIENCE"].split(","))
    [wait] = by_api.ask(asking_for(Call("refund", label=(label := unique()))), session := unique())["waits"]

    def approve(user):
        return user.http.post(f"/approvals/{wait['id']}", json={"approve": True})

    assert approve(by_pages).status_code == 403 and by_pages.get(f"/conversations/{session}")["waits"]
    assert approve(user_with(oid="nobody-special")).status_code == 404
    assert by_api.wait(approve(user_with(oid="grace")).json()["turn_id"])["result"] == f"refund ran {label}"
    assert [run["subject"] for run in stack.runs(label)] == ["ada"]


def test_default_roles_are_for_a_token_that_names_none_and_sub_is_no_fallback(user_with):
    request = asking_for(Call("count", label="default"))

    assert user_with(oid=unique()).chat(request) == "count ran default"
    assert "not_allowed" in user_with(oid=unique(), roles=["visitor"]).chat(request)
    refused = user_with().http.get("/conversations")
    assert refused.status_code == 401 and "`oid` is missing" in refused.text


@pytest.mark.parametrize(("status", "error"), TEMPORARY)
def test_a_temporary_answer_to_a_refresh_signs_nobody_out(stack, oauth, status, error):
    reader, name = signed_in(stack, oauth)

    with oauth.outage(status, error=error, path="/token/"):
        page = reader.get("/accounts")
    assert (page.status, page.path) == (503, "/sessions/accounts")

    page = reader.get("/accounts")
    assert (page.status, page.path) == (200, "/sessions/accounts")
    oauth.revoke(name)
    assert reader.get("/accounts").path == "/sessions/sign-in"


def test_no_refresh_is_tried_before_retry_after(stack, oauth, user_with):
    (reader, _), user = signed_in(stack, oauth), user_with(oid=unique())
    account, before = granted(oauth, user), oauth.requests()[REFRESH]

    with oauth.outage(429, error="invalid_grant", retry_after=600, path="/token/"):
        pages = [reader.get("/") for _ in range(3)]
        used = {token_used(oauth, account, call(user, "use-brief")) for _ in range(2)}

    assert oauth.requests()[REFRESH] == before + 2
    assert {page.status for page in pages} == {503} and int(pages[-1].response.headers["retry-after"]) > 300
    assert len(used) == 1 and linked(user) == ["brief"]


@pytest.mark.parametrize("path", ["/token/", "/user"])
def test_a_device_flow_outlasts_a_rate_limit(oauth, user_with, path):
    user, account = user_with(oid=unique()), oauth.add_user()
    asked = POLL if path == "/token/" else path

    with oauth.outage(429, error="too_many_requests", path=path):
        before, turn = oauth.requests()[asked], parked(user, "use-github")
        oauth.enter_device_code(user_code(turn), account)
        eventually(lambda: oauth.requests()[asked] > before, "a poll")

    assert token_used(oauth, account, resumed(user, turn))


def test_a_token_whose_key_cannot_be_fetched_is_503_and_not_401(oauth, user_with):
    user = user_with(oid=unique())
    user.get("/conversations")
    claims = jwt.decode(user.token, options={"verify_signature": False})
    rotated = User(user.url, jwt.encode(claims, oauth.signing_key(), "RS256", {"kid": "new"}), user.subject)

    def answers(status):
        eventually(lambda: rotated.http.get("/conversations").status_code == status, f"status {status}", 20)

    with oauth.outage(429, path="/.well-known/"):
        answers(503)
        user.get("/conversations")
    answers(401)
