"""Whose an account is: after a pasted team token, an unlink, and a change of user in one browser."""

import json

import pytest

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import (
    authorization_url,
    browse,
    call,
    linked,
    parked,
    paste,
    provider,
    resumed,
    turns,
    using,
)
from e2e.harness.browsing import Reader
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user, sender
from e2e.harness.waiting import eventually, unique

MANIFESTS = [
    *(using(f"use-{name}", name) for name in ("github", "claude", "claude-remote", "jira", "wiki")),
    using("use-jira-and-github", "jira", "github"),
]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, oauth):
    stack = new_module_stack(engine, manifests=MANIFESTS, env=VOUCHING, identities=OPEN_WEBUI, start=False)
    providers = {
        "github": provider(oauth, oauth.add_client(device=True), user_url=oauth.user_url),
        "jira": {"user_url": oauth.user_url},
        "wiki": provider(oauth, oauth.add_client(f"{stack.url}/connections/callback")),
    }
    stack.env["AGENT_LINK_PROVIDERS"] = json.dumps(providers)
    return stack.start()


@pytest.fixture
def user(stack):
    return open_webui_user(stack, unique("user"))


@pytest.fixture(scope="module")
def token_of(oauth):
    client = oauth.add_client()
    return lambda login: oauth.sign_in(oauth.add_user(login), client)["access_token"]


def prove(oauth, user):
    """Links GitHub by its OAuth flow. Gives the login."""
    code = user.http.post("/connections/github/link", json={}).json()["user_code"]
    oauth.enter_device_code(code, login := oauth.add_user())
    eventually(lambda: "github" in linked(user), "the link")
    return login


def runs_with(user, token):
    return call(user, "use-claude")["result"].startswith(fingerprint(token))


def test_a_pasted_team_token_joins_nobody(stack, user, token_of):
    other, team = open_webui_user(stack, unique("user")), unique("team")
    by_webhook, waiting = sender(stack, team), parked(other, "use-claude-remote")
    first = paste(user, "claude")
    paste(other, "github", paste(user, "github", token_of(team)))
    paste(by_webhook, "claude-remote")

    assert parked(other, "use-claude")["identityLink"]["subject"] == other.subject
    assert linked(other) == ["github"] and linked(by_webhook) == ["claude-remote"]
    assert len(turns(other, waiting)) == 1

    # Nor can either replace, unlink or erase the other's.
    assert runs_with(other, paste(other, "claude"))
    other.http.delete("/connections/claude").raise_for_status()
    other.http.delete(f"/subjects/{other.subject}").raise_for_status()
    assert runs_with(user, first) and linked(by_webhook) == ["claude-remote"]


def test_an_account_outlasts_the_github_link_and_is_gone_once_it_is_unlinked(oauth, user, token_of):
    for link_github in (lambda: prove(oauth, user), lambda: paste(user, "github", token_of(unique()))):
        token = paste(user, "claude")
        link_github()
        user.http.delete("/connections/github")
        assert linked(user) == ["claude"] and runs_with(user, token)

        user.http.delete("/connections/claude")
        link_github()
        assert linked(user) == ["github"]
        user.http.delete("/connections/github")


def test_a_shared_account_stays_with_whoever_linked_it_when_the_proof_goes(stack, oauth, user, token_of):
    waiting, token = parked(user, "use-claude-remote"), paste(user, "claude")
    by_webhook = sender(stack, login := prove(oauth, user))
    remote = paste(by_webhook, "claude-remote")
    assert fingerprint(remote) in resumed(user, waiting)["result"] and runs_with(by_webhook, token)

    paste(user, "github", token_of(login))

    assert linked(user) == ["github", "claude"] and linked(by_webhook) == ["claude-remote"]


def test_of_one_persons_two_accounts_the_later_is_used_and_an_unlink_removes_both(stack, oauth, user):
    login = oauth.add_user()
    paste(user, "claude")
    later = paste(by_webhook := sender(stack, login), "claude")
    oauth.enter_device_code(user.http.post("/connections/github/link", json={}).json()["user_code"], login)
    eventually(lambda: "github" in linked(user), "the link")
    assert runs_with(user, later)

    by_webhook.http.delete("/connections/claude")
    user.http.delete("/connections/github")

    assert linked(user) == linked(by_webhook) == []


def test_a_run_is_told_the_login_of_the_account_that_it_is_given(oauth, user, token_of):
    at_github, at_jira = prove(oauth, user), unique("jira")
    paste(user, "jira", token_of(at_jira))
    for name in ("wiki", "claude"):
        paste(user, name)

    told = {
        name: call(user, f"use-{name}")["result"].rpartition("login:")[2]
        for name in ("jira", "wiki", "claude", "jira-and-github")
    }

    assert told == {"jira": at_jira, "wiki": "None", "claude": at_github, "jira-and-github": at_github}


def begin_linking(reader, user):
    leaving = reader.submit(reader.sign_in(user.token, "/accounts"), "/accounts/wiki", do="authcode")
    return leaving, leaving.values("href")[-1]


@pytest.mark.parametrize("signs_out", [True, False])
def test_a_flow_ends_with_its_sign_in(stack, oauth, signs_out):
    first, second, reader = stack.customer, stack.other_customer, Reader(stack.url)
    leaving, url = begin_linking(reader, first)
    if signs_out:
        reader.submit(leaving, "sign-out")
    reader.sign_in(second.token, "/sign-in")

    page = reader.get(oauth.authorize(url, oauth.add_user()))

    assert page.status == 400 and "expired" in page.text and linked(first) == linked(second) == []


def test_signing_out_ends_device_codes_and_prompts_but_not_another_browsers_flow(stack, oauth):
    user, leaving, staying = stack.gateway, Reader(stack.url), Reader(stack.url)
    _, url = begin_linking(staying, user)
    page = leaving.submit(leaving.sign_in(user.token, "/accounts"), "/accounts/github", do="device")
    prompted = user.http.post("/connections/wiki/link", json={}).json()["url"]
    senders = authorization_url(parked(sender(stack, unique()), "use-wiki"))
    assert "enter the code" in staying.get("/accounts").text

    leaving.submit(page, "sign-out")

    assert "enter the code" not in staying.get("/accounts").text
    assert browse(oauth.authorize(prompted, oauth.add_user())).status_code == 400
    assert browse(oauth.authorize(senders, oauth.add_user())).status_code == 200
    assert staying.get(oauth.authorize(url, oauth.add_user())).path == "/sessions/accounts"
    assert linked(user) == ["wiki"]


def test_an_older_tab_can_sign_out_and_do_nothing_else(stack):
    reader = Reader(stack.url)
    older = reader.sign_in(stack.customer.token, "/accounts")
    reader.submit(older, "sign-out")
    reader.sign_in(stack.other_customer.token)

    assert reader.submit(older, "/accounts/claude", do="paste", token="mine").status == 403
    assert reader.submit(older, "sign-out").status == 200
    assert reader.get("/").path == "/sessions/sign-in"
