"""Linking by token and by both OAuth flows, and whose account a call then uses."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import (
    authorization_url,
    browse,
    call,
    confirmation,
    from_secret,
    linked,
    parked,
    paste,
    program,
    provider,
    resumed,
    token_used,
    turns,
    user_code,
    using,
)
from e2e.agents.errands import Errand, peer_agent
from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user, sender
from e2e.harness.waiting import eventually, unique

SHARED_KEY = from_secret("KEY", "keys", "api")
MANIFESTS = [
    *(using(f"use-{name}", name) for name in ("github", "claude", "drive", "brief", "unheard")),
    using("use-both", "claude", "claude-remote"),
    using("use-three", "brief", "github", "claude"),
    using("use-approved", "claude", approval="always"),
    using("use-key", command=program("use", "KEY"), secretEnv=SHARED_KEY),
    using("use-lost-key", command=program("use", "KEY"), secretEnv=from_secret("KEY", "keys", "lost")),
    using("undo", "claude", allowedRoles=[]),
    count_tool("book", compensatedBy="undo"),
    count_tool("count-linked", identityProviders=["claude"]),
    count_tool("pay", onFailure="compensate"),
    count_tool("remote", parameters=None, identityProviders=["claude-remote"]),
    peer_agent("coder", identityProviders=["claude"], toolRefs=["remote"], secretEnv=SHARED_KEY),
    tool("wrapped-coder", agentRef="coder"),
    agent("planner", agentPrompt="Plan.", toolRefs=["use-claude"]),
]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, oauth):
    stack = new_module_stack(
        engine, manifests=MANIFESTS, env=VOUCHING, identities=OPEN_WEBUI, nats=True, start=False
    )
    back = f"{stack.url}/connections/callback"
    providers = {
        "github": provider(oauth, oauth.add_client(device=True, public=True), user_url=oauth.user_url),
        "drive": provider(oauth, oauth.add_client(back), revocation_url=oauth.revocation_url),
        # Its tokens are always within a minute of their expiry.
        "brief": provider(oauth, oauth.add_client(back, lifetime=59)),
    }
    stack.env["AGENT_LINK_PROVIDERS"] = json.dumps(providers)
    (stack.data_dir / "secrets/keys").mkdir(parents=True)
    (stack.data_dir / "secrets/keys/api").write_text("the-operators-own-key\n")
    return stack.start()


@pytest.fixture
def user(stack):
    return open_webui_user(stack, unique("user"))


def grant(oauth, user, name):
    """Links by the authorization code, through the API alone. Gives the user's name at the provider."""
    account = oauth.add_user()
    url = user.http.post(f"/connections/{name}/link", json={}).json()["url"]
    code = confirmation(browse(oauth.authorize(url, account)))
    assert user.http.post(f"/connections/{name}/confirm", json={"code": code}).json()["linked"]
    return account


def audited(stack, user):
    entries = stack.operator.get("/audit", action="link", subject=user.subject)["data"]
    return [(entry["outcome"], entry["name"]) for entry in reversed(entries)]


def test_a_call_waits_for_all_its_links_and_then_runs_by_itself(stack, user):
    turn = parked(user, "use-both")
    assert turn["identityLinkPending"] is True
    assert turn["identityLink"] == {"provider": "claude", "subject": user.subject}
    assert (
        "PUT /connections/claude`" in turn["result"] and "PUT /connections/claude-remote`" in turn["result"]
    )

    first = paste(user, "claude")
    paste(stack.other_customer, "claude-remote")
    assert len(turns(user, turn)) == 1
    second = paste(user, "claude-remote")

    assert resumed(user, turn)["result"].startswith(f"{fingerprint(first)} {fingerprint(second)}")
    assert "identityLinkPending" not in user.get(f"/invoke/{turn['id']}")
    assert linked(user) == ["claude", "claude-remote"] and first not in user.http.get("/connections").text
    assert not stack.model.requests_with("PUT /connections")

    assert user.http.delete("/connections/claude").json()["linked"] is False
    assert "claude-remote" not in parked(user, "use-both")["result"]
    assert audited(stack, user) == [("linked", "claude"), ("linked", "claude-remote"), ("unlinked", "claude")]


def test_a_link_made_before_its_wait_is_committed_still_resumes_the_call(stack, user):
    # The gate has passed both calls, and the wait is not stored until the slow one ends the turn.
    label, gate = unique(), stack.folder / unique("gate")
    request = asking_for(Call("use-claude"), Call("sleep", label=label, until=str(gate)))
    turn_id = user.invoke(request, unique())
    eventually(lambda: stack.runs(label))
    token = paste(user, "claude")
    gate.touch()

    assert fingerprint(token) in resumed(user, user.wait(turn_id))["result"]


def test_asking_again_while_a_call_waits_for_its_link_runs_it_once(stack, user):
    session, label, other = unique(), unique(), unique()
    request = asking_for(Call("count-linked", label=label))
    [wait] = user.ask(request, session)["waits"]
    stack.kill()
    stack.start()

    again = user.ask(request, session)
    different = user.ask(asking_for(Call("count-linked", label=other)), session)

    assert again["waits"] == [] and wait["id"] in again["result"] and 'Reply "link"' in again["result"]
    paste(user, "claude")
    eventually(lambda: len(turns(user, different)) == 5, "both calls to resume")
    user.ask("Thanks.", session)
    assert (len(stack.runs(label)), len(stack.runs(other))) == (1, 1)
    user.ask(request, session)
    assert len(stack.runs(label)) == 2


def test_a_link_that_is_made_while_the_user_asks_again_runs_the_call_once(stack, user):
    session, label, gate = unique(), unique(), stack.folder / unique("gate")
    request = asking_for(Call("count-linked", label=label))
    user.ask(request, session)
    user.invoke(asking_for(Call("sleep", until=str(gate))), session)
    again = user.invoke(request, session)

    paste(user, "claude")
    gate.touch()

    assert "about to run" in user.wait(again)["result"]
    user.ask("Thanks.", session)
    assert len(stack.runs(label)) == 1


def test_an_agent_that_is_addressed_twice_while_it_waits_for_a_link_has_one_wait(stack, user):
    session = unique()
    replies = [user.complete("Go.", session, model="coder").choices[0].message.content for _ in range(2)]

    [wait] = user.get(f"/conversations/{session}")["waits"]
    assert all(wait["id"] in reply for reply in replies)


def test_the_device_flow_shares_one_code_between_calls_and_resumes_them_all(stack, oauth, user):
    account, waiting = oauth.add_user(), [parked(user, "use-github") for _ in range(2)]
    assert user_code(waiting[0]) == user_code(waiting[1]) and f"{oauth.url}/device/" in waiting[0]["result"]

    oauth.enter_device_code(user_code(waiting[0]), account)

    for turn in (resumed(user, turn) for turn in waiting):
        assert oauth.holder(token_used(oauth, account, turn)) == account
        assert turn["result"].endswith(f"as:{user.subject} login:{account}")
    assert user.get("/connections")["data"][0]["login"] == account


def test_after_a_declined_code_the_word_link_gives_a_new_one(stack, oauth, user):
    turn = parked(user, "use-github")
    oauth.enter_device_code(user_code(turn), oauth.add_user(), accept=False)
    eventually(lambda: audited(stack, user) == [("failed", "github")])

    again = user.ask("Link.", turn["session_id"])

    assert user_code(again) != user_code(turn) and again["waits"][0]["kind"] == "link" and not linked(user)


def test_the_authorization_code_links_once_its_confirmation_comes_back_in_the_chat(stack, oauth, user):
    account, turn = oauth.add_user(), parked(user, "use-drive")
    assert httpx.URL(authorization_url(turn)).params["code_challenge_method"] == "S256"
    callback = oauth.authorize(authorization_url(turn), account)
    code = confirmation(browse(callback))
    assert not linked(user) and browse(callback).status_code == 400

    token = token_used(oauth, account, user.ask(code, turn["session_id"]))

    assert oauth.holder(token) == account and not stack.model.requests_with(code)
    user.http.delete("/connections/drive")
    assert oauth.holder(token) is None


def test_a_link_that_is_sent_to_someone_else_links_nothing(stack, oauth, user):
    other = open_webui_user(stack, unique("user"))
    turn = parked(user, "use-drive")

    page = browse(oauth.authorize(authorization_url(turn), oauth.add_user()))

    assert user.subject in page.text
    # The one who followed it cannot finish it by mistake, and the one who sent it lacks the code.
    assert other.http.post("/connections/drive/confirm", json={"code": confirmation(page)}).status_code == 400
    assert "That code is wrong" in user.ask(f"link-{'0' * 20}", turn["session_id"])["result"]
    assert linked(user) == linked(other) == []


def test_a_token_is_refreshed_for_calls_side_by_side_and_a_revoked_one_is_linked_anew(stack, oauth, user):
    account = grant(oauth, user, "brief")
    [first] = filter(oauth.holder, oauth.tokens(account))

    with ThreadPoolExecutor() as pool:
        results = [turn["result"] for turn in pool.map(lambda _: call(user, "use-brief"), range(4))]

    assert all(result.startswith("used:") and fingerprint(first) not in result for result in results)
    # The provider would have revoked everything, had one refresh token been spent twice.
    assert oauth.holder(token_used(oauth, account, call(user, "use-brief"))) == account
    oauth.revoke(account)
    assert "Your brief link has expired" in parked(user, "use-brief")["result"]
    assert audited(stack, user) == [("linked", "brief"), ("expired", "brief")]


def test_an_outage_unlinks_nothing_and_hides_no_other_provider(stack, oauth, user):
    grant(oauth, user, "brief")

    with oauth.outage():
        assert call(user, "use-brief")["result"].startswith("used:")
        said = parked(user, "use-three")["result"]

    assert "github gave no usable answer (status 503)" in said and "PUT /connections/claude" in said
    assert linked(user) == ["brief"]


def test_senders_behind_one_token_never_use_or_link_one_anothers_accounts(stack, oauth):
    names = oauth.add_user(), oauth.add_user()
    alice, bob = (sender(stack, name) for name in names)
    turn, bobs_turn = parked(alice, "use-github"), parked(bob, "use-claude")
    assert user_code(parked(bob, "use-github")) != user_code(turn)
    assert bobs_turn["identityLink"]["subject"] == f"github:{names[1]}"

    # Bob reads Alice's prompt where the gateway has posted it, and acts on it.
    oauth.enter_device_code(user_code(turn), names[1])
    failures = lambda: stack.operator.get("/audit", action="link", outcome="failed")["data"]  # noqa: E731
    eventually(lambda: [entry for entry in failures() if entry["sender"] == names[0]])
    assert not bob.ask("link", turn["session_id"])["waits"] and not linked(alice)

    again = alice.ask("link", turn["session_id"])
    oauth.enter_device_code(user_code(again), names[0])
    assert token_used(oauth, names[0], resumed(alice, again))
    paste(alice, "claude")
    assert linked(bob) == linked(stack.gateway) == [] and len(turns(bob, bobs_turn)) == 1
    assert "names no verified sender" in parked(stack.gateway, "use-github")["result"]


def test_one_person_links_claude_once_for_chat_and_webhook_and_it_is_erased_with_them(stack, oauth, user):
    account, token = oauth.add_user(), paste(user, "claude")
    by_webhook = sender(stack, account.upper())
    waiting = parked(by_webhook, "use-claude")

    prompt = user.http.post("/connections/github/link", json={"flow": "device"}).json()
    oauth.enter_device_code(prompt["user_code"], account)

    assert fingerprint(token) in resumed(by_webhook, waiting)["result"]
    remote = paste(by_webhook, "claude-remote")
    assert call(user, "use-both")["result"].startswith(f"{fingerprint(token)} {fingerprint(remote)}")
    assert user.http.delete(f"/subjects/{user.subject}").is_success
    assert linked(user) == linked(by_webhook) == []


def test_a_credential_that_a_run_calls_expired_is_dropped_and_the_call_runs_with_the_next(stack, user):
    old = paste(user, "claude")
    turn = parked(user, "use-claude", expired=fingerprint(old))
    assert "Your claude link has expired" in turn["result"] and not linked(user)

    new = paste(user, "claude")

    assert fingerprint(new) in resumed(user, turn)["result"]


def test_a_late_report_of_expiry_spares_a_newer_link(stack, user):
    old, gate = paste(user, "claude"), stack.folder / unique("gate")
    turn_id = user.invoke(asking_for(Call("use-claude", expired=fingerprint(old), until=str(gate))), unique())
    eventually(gate.with_suffix(".reached").exists)
    new = paste(user, "claude")
    gate.touch()

    assert fingerprint(new) in resumed(user, user.wait(turn_id))["result"]


def test_a_pod_agent_and_its_own_calls_wait_for_links_too(stack):
    user, label = stack.customer, unique()
    errand = Errand(stack, "coder", ["env", "KEY"], ["call", ["remote", label]], ["reply", "done"])
    first = errand.start().wait()
    assert first["identityLink"]["provider"] == "claude" and not errand.events("started")

    paste(user, "claude")
    second = resumed(user, first)
    assert second["identityLink"]["provider"] == "claude-remote" and not stack.runs(label)
    paste(user, "claude-remote")
    assert resumed(user, second)["result"] == f"done | [redacted] | ok: remote ran {label}"

    assert Errand(stack, "wrapped-coder", ["env", "KEY"], ["reply", "done"]).run() == "done | [redacted]"
    expired = Errand(stack, "coder", ["fail", "claude_auth_expired", "401"]).start().wait()
    assert expired["identityLinkPending"] and linked(user) == ["claude-remote"]


def test_a_link_comes_before_an_approval_and_resumes_inside_a_sub_agent(stack, user):
    turn, nested = parked(user, "use-approved"), parked(user, "planner", input=asking_for(Call("use-claude")))

    token = paste(user, "claude")

    assert fingerprint(token) in resumed(user, nested)["result"]
    assert [wait["kind"] for wait in resumed(user, turn)["waits"]] == ["approval"]
    assert fingerprint(token) in user.ask("approve", turn["session_id"])["result"]


def test_a_compensation_cannot_wait_and_says_so(stack, user):
    script = stack.model.script(Call("book"), Call("pay", fail="declined"), "Sorry.")
    turn = user.ask(f"Book it. {script}")
    assert not turn["waits"] and "NOT undone" in turn["result"] and "link_required" in turn["result"]


def test_what_the_operator_has_left_out_is_named_and_nothing_runs(stack, user):
    assert call(user, "use-key")["result"].startswith(fingerprint("the-operators-own-key"))
    assert "file keys/lost of AGENT_SECRETS_DIR" in call(user, "use-lost-key")["result"]
    turn = call(user, "use-unheard")
    assert (
        "misconfigured" in turn["result"] and "AGENT_LINK_PROVIDERS" in turn["result"] and not turn["waits"]
    )


def test_bad_requests_name_their_cause_and_link_nothing(stack, user):
    for method, path, body, status, cause in [
        ("PUT", "nowhere", {"token": "t"}, 404, "github, claude"),
        ("PUT", "claude", {"token": " \n"}, 400, "empty"),
        ("PUT", "claude", {"token": "a\0b"}, 400, "NUL"),
        ("PUT", "claude", {"token": 7}, 400, "token"),
        ("PUT", "claude", {"token": "x" * 40_000}, 413, "32768"),
        ("PUT", "github", {"token": "made-up"}, 400, "does not accept"),
        ("PUT", "github", {"token": "two\nlines"}, 400, "does not accept"),
        ("PUT", "github", {"token": "“quoted”"}, 400, "does not accept"),
        ("POST", "claude/link", {}, 400, "paste a token"),
        ("POST", "drive/link", {"flow": "device"}, 400, "authcode"),
        ("POST", "drive/confirm", {"code": "\0"}, 400, "wrong"),
    ]:
        answer = user.http.request(method, f"/connections/{path}", json=body)
        assert answer.status_code == status and cause in answer.json()["error"], answer.text
    assert browse(f"{stack.url}/connections").status_code == 401
    state = httpx.URL(user.http.post("/connections/drive/link", json={}).json()["url"]).params["state"]
    page = browse(f"{stack.url}/connections/callback", params={"state": state, "error": "<b>denied"})
    assert page.status_code == 400 and "<b>" not in page.text and not linked(user)
