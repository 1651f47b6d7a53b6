"""MCP servers that want OAuth are found by discovery, and linked for each user."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import pytest
from mcp.client.oauth import issuer_hash
from mcp.shared.auth import OAuthClientInformationFull

from e2e.accounts.leaks import histories, rows, spellings
from e2e.accounts.support import authorization_url, browse, call, confirmation, linked, parked, resumed, using
from e2e.agents.oauth_mcp_server import running_wiki
from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, manifest
from e2e.harness.replies import Call
from e2e.harness.waiting import eventually, unique

USERS = [f"user{number}" for number in range(24)]
GRAPH = """
from langgraph.graph import START, MessagesState, StateGraph

def graph(tools):
    def name_tools(state):
        return {"messages": [("ai", " ".join(tool.name for tool in tools))]}

    return StateGraph(MessagesState).add_node(name_tools).add_edge(START, "name_tools")
"""


def server(name, url, **spec):
    return manifest("McpServer", name, url=url, allowedRoles=["customer"], **spec)


@pytest.fixture(scope="module")
def wiki(engine):
    with running_wiki() as wiki:
        yield wiki


@pytest.fixture(scope="module")
def other(engine):
    with running_wiki() as wiki:
        yield wiki


@pytest.fixture(scope="module")
def public(engine):
    with running_wiki() as wiki:
        wiki.list_to_anyone()
        yield wiki


@pytest.fixture(scope="module")
def code(oauth):
    with running_wiki(oauth) as code:
        yield code


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, wiki, other, public, code, oauth):
    stack = new_module_stack(engine, identities=dict.fromkeys(USERS, ("customer",)), start=False)
    client = oauth.add_client(f"{stack.url}/connections/callback/{issuer_hash(oauth.issuer)}", lifetime=30)
    stack.env |= {"MCP_CODE_SECRET": client.secret, "AGENT_LOG_LEVEL": "debug", "AGENT_OFFER_ALL_UP_TO": 99}
    registered = {"issuer": oauth.issuer, "clientId": client.id, "clientSecret": "${MCP_CODE_SECRET}"}
    publish = {"name": "publish", "approval": "always", "approverRoles": ["manager"]}
    erase = {"name": "erase", "approval": "always", "onFailure": "compensate"}
    erase["approvalWhen"] = {"properties": {"label": {"const": "all"}}}
    (stack.catalog.folder / "naming.py").write_text(GRAPH)
    route = {"match": {"source": "desk", "event": "asked"}, "promptTemplate": '{"label": "{{title}}"}'}
    in_prose = {"match": {"source": "desk", "event": "told"}, "promptTemplate": "Look up {{label}}."}
    stack.catalog.write(
        "servers",
        server("wiki", wiki.url, tools=[publish, erase]),
        server("code", code.url, oauth=registered),
        server("open", public.url, oauth={}),
        server("bare", public.url),
        server("keyed", public.url, headers={"X-Key": "a"}),
        agent("librarian", agentPrompt="Look it up.", toolRefs=["wiki__search"]),
        agent("graph", graph="naming:graph", toolRefs=["wiki__search"]),
        manifest("IntegrationRoute", "asked", toolRef="wiki__search", **route),
        manifest("IntegrationRoute", "told", toolRef="wiki__search", **in_prose),
        using("thief", "mcp:wiki"),
    )
    stack.catalog.write("moving", server("moving", other.url))
    stack.numbers = count()
    stack.start()
    eventually(lambda: {"wiki__connect_account", "code__connect_account"} <= offered(stack, stack.customer))
    return stack


@pytest.fixture
def new_user(stack):
    return lambda: stack.user(USERS[next(stack.numbers)])


def offered(stack, user, **options):
    script = stack.model.script("Hello.")
    user.chat(f"Hello. {script}", **options)
    return set(script.requests[0].tools)


def link(user, wiki, url=None, name="wiki", account=None):
    url = url or user.http.post(f"/connections/mcp:{name}/link", json={}).json()["url"]
    shown = confirmation(browse(wiki.sign_in(url, account or user.subject)))
    assert user.http.post(f"/connections/mcp:{name}/confirm", json={"code": shown}).json()["linked"]


def leaked(stack, wiki, user, turn, *others):
    """Those of the wiki's codes, tokens and client secrets, and of `others`, that are kept or shown."""
    browser = Reader(stack.url)
    shown = [browser.sign_in(user.token, f"/c/{turn['session_id']}").text]
    shown += [browser.get(path).text for path in ("/accounts", "/catalog")]
    shown += [user.get(f"/conversations/{turn['session_id']}")]
    shown += [stack.operator.http.get(path).text for path in ("/audit", "/metrics")]
    kept = repr([shown, stack.logs(), [request.body for request in stack.model.requests]]).encode()
    kept += rows(stack.data_dir / "orchestrator.sqlite")
    if stack.engine == "temporal":
        kept += asyncio.run(histories(stack.servers.temporal.address, stack.task_queue))
    every = *wiki.issuer.issued, *(each.client_secret for each in wiki.issuer.registrations), *others
    return [each for each in filter(None, every) if any(form in kept for form in spellings(each))]


def scopes_in(turn):
    return httpx.URL(authorization_url(turn)).params["scope"].split()


def test_a_user_who_asks_is_told_to_link_and_the_request_goes_on_after_a_kill(stack, wiki, new_user):
    ann, bob, cat, label = new_user(), new_user(), new_user(), unique()
    script = stack.model.script(Call("wiki__connect_account"), Call("wiki__search", label=label), "Found.")
    waiting = ann.ask(f"Search the wiki. {script}", unique("session"))
    assert [wait["kind"] for wait in waiting["waits"]] == ["link"]
    assert "This needs your mcp:wiki account" in waiting["result"]
    assert [name for name in script.requests[0].tools if "wiki" in name] == ["wiki__connect_account"]
    assert httpx.URL(authorization_url(waiting)).params["resource"] == wiki.url
    registered = len(wiki.issuer.registrations)
    link(cat, wiki)
    asking = call(cat, "wiki__publish", label="before the kill")

    stack.kill()
    rotation = stack.cli("rotate-key")
    assert rotation.returncode == 0, rotation.stderr
    stack.start()
    shown = confirmation(browse(wiki.sign_in(authorization_url(waiting), ann.subject)))
    assert bob.http.post("/connections/mcp:wiki/confirm", json={"code": shown}).status_code == 400

    assert ann.ask(shown, waiting["session_id"])["result"] == "Found."
    assert [each for each in wiki.calls if label in each] == [("search", ann.subject, label)]
    assert script.requests[2].results[-1] == f"search ran for {ann.subject}, with [redacted]"
    assert (linked(ann), linked(bob)) == (["mcp:wiki"], [])
    [entry] = stack.operator.get("/audit", action="link", subject=ann.subject)["data"]
    assert (entry["name"], entry["outcome"]) == ("mcp:wiki", "linked")
    link(bob, wiki)
    assert len(wiki.issuer.registrations) == registered
    # This process has no list of hers yet, and finds the call unchanged.
    stack.manager.http.post(f"/approvals/{asking['waits'][0]['id']}", json={"approve": True})
    assert f"publish ran for {cat.subject}" in resumed(cat, asking)["result"]

    assert leaked(stack, wiki, ann, waiting) == []


def test_each_user_has_their_own_tools_and_their_own_token(stack, wiki, new_user):
    ann, bob, stranger, label = new_user(), new_user(), new_user(), unique()
    for user in (ann, bob):
        link(user, wiki)

    for user in (ann, bob):
        own = eventually(lambda user=user: {n for n in offered(stack, user) if "wiki__notes_of" in n})
        assert own == {f"wiki__notes_of_{user.subject}"}
        call(user, "wiki__search", label=label)
    assert [who for _, who, each in wiki.calls if each == label] == [ann.subject, bob.subject]
    assert "There is no tool" in call(bob, f"wiki__notes_of_{ann.subject}", label=label)["result"]
    assert "wiki__search" not in offered(stack, stranger)
    assert "serves only that server" in call(ann, "thief")["result"]

    assert not any("wiki" in name for name in offered(stack, stack.visitor))
    assert "There is no tool" in call(stack.visitor, "wiki__search", label=label)["result"]
    refused = stack.visitor.http.post("/connections/mcp:wiki/link", json={})
    assert refused.status_code == 404 and "mcp:" not in refused.text

    ann.http.delete("/connections/mcp:wiki")
    assert "wiki__search" not in offered(stack, ann)
    assert {held.subject for held in wiki.issuer.refresh.values()} & {ann.subject, bob.subject} == {
        bob.subject
    }
    assert stack.operator.http.delete(f"/subjects/{bob.subject}").is_success
    assert linked(bob) == [] and "wiki__search" not in offered(stack, bob)


def test_a_call_that_names_a_tool_waits_for_the_link_and_then_for_its_approval(stack, wiki, new_user):
    ann, label = new_user(), unique()
    assert offered(stack, ann, model="librarian") >= {"wiki__connect_account"}
    waiting = parked(ann, "wiki__publish", label=label)
    link(ann, wiki, authorization_url(waiting))
    asking = resumed(ann, waiting)
    [approval] = asking["waits"]
    inbox = Reader(stack.url).sign_in(stack.manager.token, "/approvals")
    assert "wiki__publish" in inbox.text and "not in the catalog" not in inbox.text

    assert stack.manager.http.post(f"/approvals/{approval['id']}", json={"approve": True}).is_success

    assert f"publish ran for {ann.subject}" in resumed(ann, asking)["result"]
    assert [each for each in wiki.calls if label in each] == [("publish", ann.subject, label)]
    of_the_wiki = {name for name in offered(stack, ann, model="librarian") if "wiki" in name}
    assert of_the_wiki == {"wiki__connect_account", "wiki__search"}
    own = call(ann, "wiki__erase", label="all")
    assert "Deny also undoes" in Reader(stack.url).sign_in(ann.token, f"/c/{own['session_id']}").text


def test_a_graph_and_a_route_get_the_tools_of_their_caller(stack, wiki, new_user):
    ann, label = new_user(), unique()
    assert ann.chat("Hello.", model="graph") == "wiki__connect_account"
    link(ann, wiki)
    eventually(lambda: ann.chat("Hello.", model="graph") == "wiki__search wiki__connect_account")

    waiting = stack.gateway.ask(
        "", unique("session"), event={"source": "desk", "event": "asked", "title": label}
    )
    assert "PUT /connections/mcp:wiki" in waiting["result"]
    link(stack.gateway, wiki)
    resumed(stack.gateway, waiting)
    assert ("search", stack.gateway.subject, label) in wiki.calls
    stack.gateway.ask("", unique("session"), event={"source": "desk", "event": "told", "label": label})
    assert wiki.calls.count(("search", stack.gateway.subject, label)) == 2


def test_a_refused_token_is_refreshed_and_then_linked_anew_but_not_for_ever(wiki, new_user):
    ann, bob, issuer = new_user(), new_user(), wiki.issuer
    link(ann, wiki)
    assert "search ran" in call(ann, "wiki__search", label="a")["result"]
    issuer.forget(ann.subject, issuer.access)
    assert "search ran" in call(ann, "wiki__search", label="a")["result"]

    link(bob, wiki)
    assert "search ran" in call(bob, "wiki__search", label="a")["result"]
    issuer.forget(bob.subject, issuer.access, issuer.refresh)
    parked(bob, "wiki__not_listed_yet")

    # As after a restart of the authorization server.
    issuer.forget(ann.subject, issuer.access, issuer.refresh)
    issuer.clients.clear()
    turn = parked(ann, "wiki__search", label="a")
    assert "link has expired" in turn["result"] and linked(ann) == []
    wiki.refusing.add(ann.subject)
    for _ in range(2):
        link(ann, wiki, authorization_url(turn))
        turn = resumed(ann, turn)
    assert "still refuses the mcp:wiki account" in turn["result"] and not turn["waits"]


def test_a_demand_for_more_scopes_asks_once_for_each_and_keeps_the_account(wiki, new_user):
    ann, reader, label = new_user(), new_user(), unique()
    link(ann, wiki)
    waiting = parked(ann, "wiki__edit", label=label)
    assert "more permissions" in waiting["result"] and scopes_in(waiting) == ["read", "write"]
    assert "search ran" in call(ann, "wiki__search", label="a")["result"]
    link(ann, wiki, authorization_url(waiting))
    assert "edit ran" in resumed(ann, waiting)["result"]
    assert [each for each in wiki.calls if label in each] == [("edit", ann.subject, label)]

    turn = parked(ann, "wiki__erase", label=label)
    for scopes in (3, 4):
        assert len(scopes_in(turn)) == scopes
        link(ann, wiki, authorization_url(turn))
        turn = resumed(ann, turn)
    assert "still refuses" in turn["result"] and not turn["waits"]

    link(reader, wiki, account="reader")
    waiting = parked(reader, "wiki__edit", label=label)
    link(reader, wiki, authorization_url(waiting), account="reader")
    assert "was not granted" in resumed(reader, waiting)["result"]


def test_a_token_and_a_code_stay_with_their_server(stack, wiki, other, new_user):
    ann, bob, users = new_user(), new_user(), [new_user() for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        urls = [*pool.map(lambda user: user.http.post("/connections/mcp:moving/link", json={}), users)]
    assert len(other.issuer.registrations) == 1
    link(ann, other, name="moving")
    assert "search ran" in call(ann, "moving__search", label="a")["result"]
    pasted = next(iter(other.issuer.access))
    bob.http.put("/connections/mcp:moving", json={"token": pasted})
    assert "search ran" in call(bob, "moving__search", label="a")["result"]

    # As if `other` had sent the user on to the wiki's issuer, to be given its code.
    back = other.sign_in(urls[0].json()["url"], "someone")
    mixed_up = browse(back.replace(issuer_hash(other.issuer.url), issuer_hash(wiki.issuer.url)))
    assert "another authorization server" in mixed_up.text and len(other.issuer.codes) == 1

    stack.catalog.write("moving", server("moving", wiki.url))
    stack.await_catalog()
    assert "has moved" in browse(other.sign_in(urls[1].json()["url"], "someone")).text
    for user in (ann, bob):
        assert linked(user) == []
        assert authorization_url(parked(user, "moving__search", label="a")).startswith(wiki.issuer.url)
    assert other.tokens and not wiki.tokens & {*other.issuer.issued}


def test_a_server_that_lists_to_anyone_gets_an_account_only_if_the_manifest_says_so(stack, public, new_user):
    ann = new_user()
    assert "add `oauth: {}`" in call(ann, "bare__search", label="a")["result"]
    assert call(ann, "keyed__search", label="a")["result"].endswith("nothing ran: it answered HTTP 401.")
    waiting = parked(ann, "open__search", label="a")
    assert "open__search" in offered(stack, ann)

    link(ann, public, authorization_url(waiting), "open")

    assert f"search ran for {ann.subject}" in resumed(ann, waiting)["result"]
    eventually(lambda: f"open__notes_of_{ann.subject}" in offered(stack, ann))


def test_a_client_that_the_operator_registered_links_from_the_page_and_is_refreshed(
    stack, wiki, oauth, new_user
):
    ann, account, browser = new_user(), oauth.add_user(), Reader(stack.url)
    waiting = parked(ann, "code__search", label="a")
    page = browser.sign_in(ann.token, "/accounts")
    leaving = browser.submit(page, "/accounts/mcp:code", do="authcode")
    [url] = [each for each in leaving.values("href") if each.startswith(oauth.url)]
    refreshes = oauth.requests()["/token/ refresh_token"]

    page = browser.get(oauth.authorize(url, account))

    assert "mcp:code linked" in page.text
    assert f"search ran for {account}" in resumed(ann, waiting)["result"]
    assert oauth.requests()["/token/ refresh_token"] > refreshes
    assert "code__search" in browser.get("/catalog").text
    assert leaked(stack, wiki, ann, waiting, stack.env["MCP_CODE_SECRET"], *oauth.tokens(account)) == []
    ann.http.delete("/connections/mcp:code")
    assert not any(map(oauth.holder, oauth.tokens(account)))


def test_replicas_and_workers_share_one_client_one_refresh_and_an_approval(new_stack):
    with running_wiki() as wiki, ThreadPoolExecutor(8) as pool:
        publish = {"name": "publish", "approval": "always", "approverRoles": ["manager"]}
        manifests = [server("wiki", wiki.url, tools=[publish])]
        stack = new_stack("temporal", manifests=manifests, apis=2, workers=2, postgres=True, start=False)
        stack.env |= {"AGENT_PUBLIC_URL": stack.url, "IDENTITY_LINK_ENCRYPTION_KEY": secrets.token_hex(32)}
        stack.start()
        ann, bob = ([stack.user(name, api) for api in (0, 1)] for name in ("customer-1", "customer-2"))
        waiting = [*pool.map(lambda user: parked(user, "wiki__publish", label="a"), (ann[1], bob[0]))]
        assert len(wiki.issuer.registrations) == 1
        link(ann[1], wiki, authorization_url(waiting[0]))
        link(bob[1], wiki, authorization_url(waiting[1]))
        asking = resumed(ann[0], waiting[0])

        wiki.issuer.forget("customer-1", wiki.issuer.access)
        for turn in pool.map(lambda user: call(user, "wiki__search", label="b"), ann * 3):
            assert "search ran for customer-1" in turn["result"]
        assert wiki.issuer.refreshed == ["customer-1"]

        stack.manager.http.post(f"/approvals/{asking['waits'][0]['id']}", json={"approve": True})
        assert "publish ran for customer-1" in resumed(ann[1], asking)["result"]
        assert [each for each in wiki.calls if "publish" in each] == [("publish", "customer-1", "a")]

        eventually(lambda: "wiki__search" in offered(stack, bob[0]))
        bob[1].http.delete("/connections/mcp:wiki")
        assert "wiki__search" not in offered(stack, bob[0])


def test_the_client_metadata_document_is_open_and_names_itself(stack):
    url = f"{stack.url}/connections/client-metadata.json"

    client = OAuthClientInformationFull.model_validate(browse(url).json())

    assert (client.client_id, client.token_endpoint_auth_method) == (url, "none")
    assert [*map(str, client.redirect_uris)] == [f"{stack.url}/connections/callback/cimd"]


def test_check_and_doctor_say_how_users_would_link_or_why_they_could_not(new_stack, code, oauth):
    with running_wiki() as wiki:
        stack = new_stack(
            "langgraph", manifests=[server("wiki", wiki.url), server("code", code.url)], start=False
        )
        for done in (stack.cli("check", "--connect"), stack.cli("doctor")):
            assert f'"wiki": Each user links an account at {wiki.issuer.url}' in done.stdout
            assert "set oauth.clientId" in done.stdout and done.returncode == 1
            assert f"{stack.url}/connections/callback/{issuer_hash(oauth.issuer)}" in done.stdout
    assert not wiki.issuer.registrations
