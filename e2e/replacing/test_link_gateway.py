"""The existing gateway as a source of linked accounts, for chat users and for its own webhooks."""

import json
import sqlite3
from contextlib import closing

import pytest

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import ANYTHING, call, parked, paste, program, resumed, using
from e2e.harness.browsing import chromium, signed_in_tab
from e2e.harness.catalog import manifest
from e2e.harness.replies import Call, asking_for
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user, sender
from e2e.harness.waiting import eventually, unique
from e2e.replacing.link_api import LinkApi
from e2e.replacing.webhook_relay import ROLES, Issue

NEEDS = {
    "github": ["github"],
    "claude": ["claude"],
    "remote": ["claude-remote"],
    "both": ["claude", "claude-remote"],
    "all": ["github", "claude", "claude-remote"],
    "mixed": ["jira", "github"],
}
ANYONE = ["customer", "writer"]
WRITE_BACK = program("use", "CLAUDE_CREDENTIALS_WRITEBACK_TOKEN", "CLAUDE_CREDENTIALS_WRITEBACK_URL")
MANIFESTS = [
    *(using(name, *providers, allowedRoles=ANYONE) for name, providers in NEEDS.items()),
    using("write-back", "claude-remote", command=WRITE_BACK, parameters=ANYTHING),
    *(
        manifest(
            "IntegrationRoute",
            f"on-{name}",
            match={"source": "github", "event": "issues", "action": "labeled", "labelName": name},
            toolRef=name,
            promptTemplate=json.dumps({"ledger": "{{title}}.runs", "until": "{{title}}"}),
        )
        for name in NEEDS
    ),
]


@pytest.fixture(scope="module")
def link_api(engine):
    with LinkApi() as server:
        yield server


@pytest.fixture
def links(link_api):
    yield link_api
    link_api.broken.clear()
    link_api.answering.set()
    link_api.tokens.clear()


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, link_api):
    env = {**VOUCHING, **link_api.settings, "AGENT_GATEWAY_SUBJECTS": "relay"}
    env["AGENT_LINK_PROVIDERS"] = '{"jira": {}}'
    identities = {**OPEN_WEBUI, "relay": ROLES, "github:admin": ROLES}
    return new_module_stack(engine, env=env, manifests=MANIFESTS, identities=identities)


@pytest.fixture
def user(stack):
    return open_webui_user(stack, unique("ada"))


class Work(Issue):
    """An issue whose tool notes each run, and ends only once it may."""

    def __init__(self, stack, links, label, *, held=False, sender=None):
        self.gate = stack.folder / unique("gate")
        super().__init__(stack.user("relay"), links, label, str(self.gate), sender)
        if not held:
            self.gate.touch()

    @property
    def runs(self):
        ledger = self.gate.with_suffix(".runs")
        return len(ledger.read_text().split()) if ledger.exists() else 0

    @property
    def turns(self):
        return self.bearer.get(f"/conversations/{self.session.replace('#', '%23')}")["turns"]

    def await_result(self):
        """Until the call has ended by itself. Whoever looks at its record does not post the comment."""
        eventually(lambda: self.runs, "the run")
        self.bearer.wait(self.turns[-1]["id"])


def used(text, *tokens):
    return all(fingerprint(token) in text for token in tokens)


def accounts(user):
    return {each.pop("provider"): each for each in user.get("/connections")["data"]}


def test_existing_links_serve_chat_and_webhook_with_no_new_link(stack, links, user):
    work = Work(stack, links, "all")
    github, shared = links.store("github", user.subject, work.sender), links.store("github", "relay", "bot")
    claude = links.store("claude", work.principal)
    from_before_principals = links.store("claude-remote", user.subject)

    result = call(user, "all")["result"]
    assert used(result, github, claude, from_before_principals) and f"login:{work.sender}" in result
    assert used(work.label(), shared, claude, from_before_principals)
    assert f"login:{work.sender.lower()}" in Work(stack, links, "claude", sender=work.sender).label()
    assert not links.started_for(user.subject) and not links.started_for(work.principal)

    refreshed = links.store("github", user.subject, work.sender)
    assert used(call(user, "github")["result"], refreshed)


@pytest.mark.alternating
def test_nobody_gets_an_account_through_the_shared_subject_or_by_the_spelling_of_their_own(stack, links):
    links.store("github", "relay", "Admin")
    links.store("github", "github:admin", "Admin")
    links.store("claude-remote", "github:admin")
    links.store("claude", "relay")

    assert "To link it" in Work(stack, links, "claude").label()
    assert accounts(stack.user("relay")).keys() == {"github", "claude"}
    assert not accounts(stack.user("github:admin"))


def test_a_chat_user_links_at_the_gateway_and_the_call_then_runs_by_itself(links, user):
    turn = parked(user, "all")
    claude, remote = links.follow(turn["result"], "claude"), links.follow(turn["result"], "claude-remote")
    links.follow(turn["result"], "github", login := unique("Ada"))

    result = resumed(user, turn)["result"]
    assert used(result, links.tokens["github", user.subject], claude, remote) and f"login:{login}" in result
    assert [each["source"] for each in accounts(user).values()] == ["gateway"] * 3


@pytest.mark.alternating
def test_the_browser_flow_and_our_own_store_can_each_end_a_wait(links, user):
    turn = user.ask(asking_for(Call("mixed")), unique(), identity_link_flow="authcode")

    github, jira = links.follow(turn["result"], "github", unique("ada")), paste(user, "jira")

    assert used(resumed(user, turn)["result"], github, jira)
    assert "source" not in accounts(user)["jira"]


@pytest.mark.parametrize("first", ["the re-send", "our run, still going", "our run, over", "our run, unread"])
def test_a_parked_webhook_ends_with_its_comment_and_its_call_runs_once(stack, links, first):
    work = Work(stack, links, "claude", held=first == "our run, still going")
    turn_id = work.send()
    prompt = eventually(lambda: work.turns[0].get("result"), "the prompt")
    if first != "our run, unread":
        work.comment(turn_id)
    if first == "the re-send":
        links.answering.clear()
    token = links.follow(prompt, "claude")
    if first == "our run, still going":
        eventually(lambda: work.runs, "the run to begin")
    elif first != "the re-send":
        work.await_result()
    if first == "our run, unread":  # The link came before the gateway's first poll.
        work.comment(turn_id)

    again = work.resend()
    links.answering.set()
    work.gate.touch()

    assert used(work.comment(again), token) and work.comments[0] == prompt
    assert work.runs == 1 and len(work.turns) == 2
    assert used(work.label(), token) and work.runs == 2, "after the comment, the same label is a new request"


def test_each_provider_ends_with_its_comment_whether_or_not_the_gateway_signs_senders(stack, links):
    links.broken = {"rekey": 404, "writeback-token": 404}  # An older gateway has neither.
    works = [Work(stack, links, label) for label in ("mixed", *["github", "claude", "remote"] * 2)]
    mixed, _, unrouted, *_ = works
    signed, unsigned = works[:4], works[4:]
    unrouted.event, unrouted.request = None, asking_for(Call("claude", ledger=f"{unrouted.gate}.runs"))
    for work in works:
        work.signs, work.waits_for = work in signed, NEEDS["all"]
        assert ("everyone" in work.label()) == (work in unsigned)
        assert work.awaited["subject"] == (work.principal if work.signs else "relay")

    paste(sender(stack, mixed.sender, "relay"), "jira")
    for group in (signed, unsigned):  # In turn, since the gateway's own GitHub account would serve both.
        for work in group:
            links.follow(work.comments[0], work.awaited["provider"])  # It need not tell us the login.
        unrouted.await_result()
        for work in group:
            account = work.awaited["provider"], work.awaited["subject"]
            assert used(work.comment(work.resend()), links.tokens[account]) and work.runs == 1


def test_a_second_label_gets_a_new_prompt_and_both_re_sends_get_the_one_result(stack, links):
    work = Work(stack, links, "claude")
    first, awaited = work.label(), work.awaited
    second = work.label()
    assert links.flow_in(first, "claude") is not links.flow_in(second, "claude") and work.awaited == awaited

    token = links.follow(second, "claude")
    work.await_result()
    resent = work.resend(), work.send()

    assert all(used(work.comment(turn_id), token) for turn_id in resent) and work.runs == 1


def test_the_comment_waits_for_the_rest_of_several_accounts(stack, links):
    work = Work(stack, links, "all")
    claude = links.follow(prompt := work.label(), "claude")
    again = work.resend()
    eventually(lambda: work.turns[1]["waits"], "the call to wait for the other accounts")
    assert work.bearer.get(f"/invoke/{again}")["status"] == "pending"

    remote = links.follow(prompt, "claude-remote")
    links.follow(prompt, "github", work.sender)

    assert used(work.comment(again), claude, remote) and work.runs == 1


@pytest.mark.alternating
def test_neither_a_held_prompt_nor_an_unread_result_is_kept_for_ever(stack, links):
    def age(table, column, key, seconds):
        with (
            closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", timeout=30)) as database,
            database,
        ):
            database.execute(f"UPDATE {table} SET {column} = {column} - ? WHERE id = ?", (seconds, key))

    work = Work(stack, links, "both")
    links.follow(work.label(), "claude")
    again = work.resend()
    [wait] = eventually(lambda: work.turns[1]["waits"], "the call to wait for the other account")
    age("waits", "created_at", wait["id"], 300)
    links.follow(work.comment(again), "claude-remote")
    work.await_result()
    age("turns", "finished_at", work.turns[-1]["id"], 3600)

    assert "used:" in work.label() and work.runs == 2


@pytest.mark.alternating
def test_a_senders_github_link_is_their_own_and_the_next_label_posts_its_result(stack, links):
    work = Work(stack, links, "github")
    links.follow(work.label(), "github", "someone-else")
    eventually(lambda: "wrong_account" in stack.operator.http.get("/audit").text, "the link to be refused")
    links.follow(work.label(), "github", work.sender)
    work.await_result()

    assert used(work.label(), links.tokens["github", work.principal]) and work.runs == 1
    assert "To link it" in Work(stack, links, "github").label()


def test_an_expired_claude_account_is_invalidated_unless_it_has_been_replaced(stack, links, user):
    old, gate = links.store("claude", user.subject), stack.folder / unique("gate")
    turn_id = user.invoke(asking_for(Call("claude", expired=fingerprint(old), until=str(gate))), unique())
    eventually(gate.with_suffix(".reached").exists, "the run to begin")
    newer = links.store("claude", user.subject)
    gate.touch()
    assert used(resumed(user, user.wait(turn_id))["result"], newer)

    turn = parked(user, "claude", expired=fingerprint(newer))
    assert "has expired" in turn["result"] and ("claude", user.subject) not in links.tokens
    newest = links.follow(turn["result"], "claude")
    assert used(resumed(user, turn)["result"], newest)


@pytest.mark.alternating
def test_a_refused_github_account_fails_the_call_after_one_run(stack, links, user):
    token, ledger = links.store("github", user.subject, "ada"), stack.folder / unique("runs")

    turn = call(user, "github", expired=fingerprint(token), code="github_auth_expired", ledger=str(ledger))

    assert "account_refused" in turn["result"] and not turn["waits"] and len(ledger.read_text().split()) == 1


@pytest.mark.alternating
def test_a_run_can_write_back_the_login_that_it_refreshes(links, user):
    links.store("github", user.subject, login := unique("ada"))
    links.store("claude-remote", f"github:{login}")

    result = call(user, "write-back")["result"]
    [grant] = [grant for grant, subject in links.grants.items() if subject == f"github:{login}"]
    assert used(result, grant, f"{links.url}/claude-auth/api/refresh")


@pytest.mark.alternating
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (None, "does not answer"),
        (401, "IDENTITY_LINK_GATEWAY_TOKEN"),
        (500, "500"),
        ({"a": 1}, "not in the form"),
    ],
)
def test_a_gateway_that_fails_is_an_error_and_never_an_unlinked_account(links, user, fault, cause):
    links.broken["claude"] = fault

    turn = call(user, "claude")

    assert "provider_unavailable" in turn["result"] and cause in turn["result"] and not turn["waits"]
    assert "linked" not in accounts(user)["claude"] and cause in accounts(user)["claude"]["error"]
    assert not links.started_for(user.subject)


@pytest.mark.alternating
def test_one_providers_outage_hides_no_other_and_ends_no_wait(stack, links):
    work = Work(stack, links, "all")
    links.store("github", "relay", "bot")
    claude, links.broken["claude"] = links.store("claude", work.principal), 503
    prompt = work.label()
    assert "The claude account cannot be checked" in prompt and work.awaited["provider"] == "claude-remote"

    links.broken = {"claude-remote": 503}
    remote = links.follow(prompt, "claude-remote")
    eventually(lambda: 'background_up{loop="gateway_waits"} 0' in stack.metrics(), "the outage to be seen")
    links.broken = {}

    work.await_result()
    assert used(work.comment(work.resend()), claude, remote)


@pytest.mark.alternating
def test_our_own_link_comes_first_and_unlinking_removes_what_the_gateway_lets_go(stack, links, user):
    github = links.store("github", user.subject, login := unique("ada"))
    links.store("claude", user.subject), links.store("claude", f"github:{login}")
    pasted = paste(user, "github"), paste(user, "claude")
    remote = links.store("claude-remote", f"github:{login}")
    assert used(call(user, "all")["result"], *pasted, remote)

    assert user.http.delete("/connections/claude").json()["linked"] is False
    assert not {("claude", user.subject), ("claude", f"github:{login}")} & links.tokens.keys()
    assert user.http.delete("/connections/github").json()["login"] == login
    refused = user.http.delete("/connections/github")
    assert refused.status_code == 409 and "Revoke" in refused.text

    assert stack.operator.http.delete(f"/subjects/{user.subject}").is_success
    assert used(call(user, "github")["result"], github), "erasure does not reach the gateway"


@pytest.mark.parametrize("engine", ["langgraph"], indirect=True)
def test_the_accounts_page_shows_links_and_unlinks_the_gateways_accounts(stack, links):
    user = stack.customer
    links.store("github", user.subject, "Ada")
    links.broken["claude-remote"] = 502
    with chromium() as browser:
        tab = signed_in_tab(browser, user, "/sessions/accounts", viewport={"width": 340, "height": 700})
        github, claude, remote = (tab.locator(f"#{name}") for name in NEEDS["all"])
        assert "Linked at the gateway as Ada" in github.inner_text()
        assert not github.get_by_role("button", name="Unlink").count()
        assert remote.get_attribute("data-state") == "unknown" and "status 502" in remote.inner_text()
        assert tab.evaluate("document.documentElement.scrollWidth") == 340

        claude.get_by_role("button", name="Link in this browser").click()
        links.follow(tab.get_by_role("link", name="Continue to claude").get_attribute("href"), "claude")
        tab.goto("/sessions/accounts")
        claude.get_by_role("button", name="Unlink").click()
        claude.get_by_text("not linked").wait_for()
        assert ("claude", "github:ada") not in links.tokens

        github.get_by_role("button", name="Link with a code").click()
        links.follow(github.locator("[data-awaits-link]").inner_text(), "github", accept=False)
        eventually(lambda: tab.reload() and "Access was refused" in github.inner_text(), "the refusal")
        assert not tab.complaints


def test_a_kill_at_any_point_loses_no_comment_and_repeats_no_call(stack, links, user):
    parked_, running, resent = (Work(stack, links, "claude", held=held) for held in (False, True, True))
    prompt, chat = parked_.label(), parked(user, "github")
    tokens = [links.follow(work.label(), "claude") for work in (running, resent)]
    resent.resend()  # The gateway's poll then fails, and someone applies the label again.
    eventually(lambda: running.runs and resent.runs, "the runs to begin")

    stack.kill()
    tokens.append(links.follow(prompt, "claude"))
    links.follow(chat["result"], "github", unique("ada"))
    running.gate.touch(), resent.gate.touch()
    stack.start()

    comments = running.comment(running.resend()), resent.label(), parked_.comment(parked_.resend())
    assert all(map(used, comments, tokens)) and parked_.runs == running.runs == resent.runs == 1
    assert used(resumed(user, chat)["result"], links.tokens["github", user.subject])
