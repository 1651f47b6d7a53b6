"""The pages over plain HTTP, which is also how they work without JavaScript."""

import threading
from urllib.parse import quote

import pytest

from e2e.harness.browsing import Page, Reader
from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Fail, Reply, asking_for
from e2e.harness.waiting import eventually, unique

MARKUP = '<img src=x onerror="alert(1)"></textarea></title><script>alert(2)</script>{{7*7}}'
OWN_PAGES = ["/", "/approvals", "/accounts", "/catalog", "/usage"]


@pytest.fixture(scope="module", autouse=True)
def tools(stack):
    stack.add(
        count_tool("page-refund", approval="always", approverRoles=["manager"], description=MARKUP),
        count_tool("page-confirm", approval="always"),
        count_tool("page-book", compensatedBy="page-unbook"),
        count_tool("page-unbook", allowedRoles=[]),
        count_tool("page-linked", identityProviders=["claude"]),
        count_tool("page-staff", allowedRoles=["manager"]),
        agent("page-helper", agentPrompt="Help.", toolRefs=["count", "page-confirm"]),
    )


@pytest.fixture(scope="module")
def reader_for(stack):
    readers = {}

    def signed_in(subject: str | None) -> Reader:
        if subject not in readers:
            readers[subject] = Reader(stack.url)
            assert subject is None or readers[subject].sign_in(stack.user(subject).token).status == 200
        return readers[subject]

    yield signed_in
    for reader in readers.values():
        reader.http.close()


@pytest.fixture
def customer(reader_for):
    return reader_for("customer-1")


def conversation(stack, message: str) -> str:
    session = unique("session")
    stack.customer.ask(message, session)
    return session


def shows(reader: Reader, path: str, text: str) -> Page:
    return eventually(lambda: text in (page := reader.get(path)).text and page, f"{path} to show {text}")


def share(reader: Reader, session: str, seconds: float = 3600) -> str:
    return reader.submit(reader.get(f"/c/{session}"), "/share", seconds=seconds).values("value")[-1]


def as_operator(operator: Reader, turn_id: str) -> str:
    return next(href for href in operator.get(f"/all?q={turn_id}").values("href") if "/all/conv-" in href)


def test_signing_in_returns_to_the_page_asked_for_and_signing_out_spends_the_cookie(stack):
    reader = Reader(stack.url)
    assert reader.http.get("/").url.path == "/sessions/sign-in"
    assert f"{stack.url}/sessions/" in stack.logs()

    refused = reader.sign_in("wrong", "/catalog?q=count")
    assert (refused.status, "not known" in refused.text) == (401, True)
    page = reader.submit(refused, "sign-in", token=f" {stack.customer.token}\n")
    assert page.response.url.raw_path == b"/sessions/catalog?q=count"
    cookie = page.response.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    stored = b"".join(path.read_bytes() for path in stack.data_dir.glob("orchestrator.sqlite*"))
    secret = reader.http.cookies["orchestrator_sign_in"]
    assert stack.customer.token not in cookie
    assert (
        b"sign_ins" in stored
        and stack.customer.token.encode() not in stored
        and secret.encode() not in stored
    )
    assert reader.http.get("/conversations").status_code == 401

    assert reader.submit(page, "sign-out").path == "/sessions/sign-in"
    reader.http.cookies.set("orchestrator_sign_in", secret)
    assert reader.get("/").path == "/sessions/sign-in"


def test_signing_in_leads_nowhere_but_to_the_pages(stack):
    reader = Reader(stack.url)
    reader.http.follow_redirects = False
    for onward in ("//x.invalid", "http://x.invalid", "/../healthz", "/%2E%2e/healthz", "/\\x", "/\r\nA: b"):
        page = reader.sign_in(stack.customer.token, f"/sign-in?next={quote(onward)}")
        assert page.response.headers["location"] in ("/sessions/", "/sessions//x.invalid")


def test_each_page_is_for_those_who_may_see_it(stack, customer, reader_for):
    secret = unique("secret")
    turn = stack.customer.ask(secret, session := unique("session"))
    page = customer.get(f"/c/{session}")
    (events,), (sharing, _) = page.values("data-events"), page.form("/share")
    anyones = as_operator(reader_for("operator-1"), turn["id"])
    assert f"echo: {secret}" in page.text and secret in customer.get("/").text

    nobody, other = reader_for(None), reader_for("customer-2")
    for path in [*OWN_PAGES, f"/c/{session}", "/all", anyones, "/audit"]:
        assert nobody.get(path).path == "/sessions/sign-in"
    assert secret not in other.get("/").text
    assert other.get(f"/c/{session}").status == reader_for("operator-1").get(f"/c/{session}").status == 404
    assert [other.get(path).status for path in ("/all", anyones, "/audit")] == [403] * 3
    for path in (sharing, sharing.replace("share", "unshare"), f"/turns/{turn['id']}/cancel"):
        assert other.post(path.removeprefix("/sessions"), seconds=60).status == 404
    for reader in (nobody, other):
        for path in (events.partition("?")[0], f"{anyones}/events"):
            with reader.follow(path) as stream:
                assert [name for name, _ in stream] == ["over"]


def test_an_operator_reads_any_conversation_and_leaves_a_trail(stack, reader_for):
    operator, secret = reader_for("operator-1"), unique("secret")
    turn = stack.customer.ask(secret, unique("session"))
    path = as_operator(operator, turn["id"])
    key = path.rpartition("/")[2]
    assert secret not in operator.get("/all?q=customer-1").text
    assert "No entries" in operator.get(f"/audit?conversation_id={key}").text

    page = operator.get(path)
    assert f"echo: {secret}" in page.text
    assert [action for action, _ in page.forms] == ["/sessions/sign-out", f"/sessions/all/{key}/take-over"]
    with operator.follow(f"{path}/events") as stream:
        assert secret in next(stream)[1]["parts"][0]
    trail = operator.get(f"/audit?conversation_id={key}").text
    assert "Conversation viewed Open the conversation by operator-1 for customer-1" in trail
    assert "Conversation followed Open the conversation by operator-1 for customer-1" in trail


def test_no_form_works_from_another_site(stack, customer, reader_for):
    label = unique()
    session = conversation(stack, asking_for(Call("page-confirm", label=label)))
    link = share(customer, session)
    forms = customer.get(f"/c/{session}").forms + customer.get("/accounts").forms
    forms += customer.get("/sign-in").forms
    assert {"sign-in", "sign-out", "messages", "cancel", "share", "unshare", "claude"} < {
        action.rpartition("/")[2] for action, _ in forms
    }
    anothers = reader_for("customer-2").get("/").form("sign-out")[1]["csrf"]
    wishes = {
        "decision": "approved",
        "text": "yes",
        "seconds": 60,
        "token": stack.manager.token,
        "do": "paste",
    }

    for action, hidden in forms:
        for token, site in (("", None), ("é", None), (anothers, None), (hidden["csrf"], "cross-site")):
            headers = {"sec-fetch-site": site} if site else {}
            answer = customer.http.post(action, data=hidden | wishes | {"csrf": token}, headers=headers)
            assert answer.status_code == 403, action

    after = stack.customer.get(f"/conversations/{session}")
    assert (len(after["turns"]), len(after["waits"])) == (1, 1)
    assert "customer-1" in customer.get("/").text and customer.get(link).status == 200


def test_untrusted_text_stays_text_under_a_strict_policy(stack, customer, reader_for):
    session = f"{unique()}/?#%2F {MARKUP}"
    markdown = f'![a](/x) [b](javascript:alert(3)) **bold**\n\n{MARKUP}\n\n```"><img src=x>\ncode\n```'
    calls = [Call("count", label=MARKUP), Call(MARKUP), Call("page-refund", label=MARKUP, **{MARKUP: 1})]
    script = stack.model.script(Reply(markdown, calls))
    turn = stack.customer.ask(f"{MARKUP} {script}", session)
    manager, operator, path = (
        reader_for("manager-1"),
        reader_for("operator-1"),
        f"/c/{quote(session, safe='')}",
    )
    inbox = manager.get("/approvals")
    manager.submit(inbox, turn["waits"][0]["id"], decision="denied", reason=MARKUP)

    pages = [
        shows(customer, path, "approval_denied"),
        *(customer.get(each) for each in ("/", "/catalog", f"/catalog?q={quote(MARKUP)}")),
        customer.post("/messages", text=MARKUP, session_id="\n"),
        customer.get(share(customer, path.removeprefix("/c/"))),
        inbox,
        operator.get("/all"),
        operator.get(as_operator(operator, turn["id"])),
    ]
    assert "<strong>bold</strong>" in pages[0].html
    for page in pages:
        assert MARKUP in page.text, page.path
        assert all(source.startswith("/sessions/static/") for source in page.values("src"))
        assert all(href.startswith(("/sessions/", "#", "?")) for href in page.values("href"))
        assert all("src" in given for tag, given in page.elements if tag in ("script", "style"))
        assert not [name for _, given in page.elements for name in given if name.startswith(("on", "style"))]
    for page in (
        *pages,
        customer.get("/nowhere"),
        customer.get("/static/pages.js"),
        customer.get("/sign-in"),
    ):
        policy = page.response.headers["content-security-policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
    assert {page.response.headers["cache-control"] for page in pages} == {"no-store"}


def test_the_inbox_shows_all_that_would_run_and_decides_once(stack, customer, reader_for):
    label, manager = unique(), reader_for("manager-1")
    long = "x" * 30_000 + "END"
    call = Call("page-refund", label=label, to="ab\u202ecd\u200b\U000e0041\ufe0f é", amount="5", long=long)
    session = conversation(stack, asking_for(call))
    wait_id = stack.customer.get(f"/conversations/{session}")["waits"][0]["id"]

    inbox = manager.get("/approvals")
    assert wait_id in inbox.values("id")
    assert f'to "abU+202EcdU+200BU+E0041U+FE0F é" amount "5" long "{long}"' in inbox.text
    assert "Runs as customer-1" in inbox.text and "ledger_tools.py page-refund" in inbox.text
    assert not any(wait_id in action for action, _ in customer.get(f"/c/{session}").forms)
    assert customer.post(f"/approvals/{wait_id}", decision="approved").status == 403
    assert reader_for("customer-2").post(f"/approvals/{wait_id}", decision="approved").status == 404
    assert manager.submit(inbox, wait_id).status == 400

    for _ in range(2):
        assert "Approved." in manager.submit(inbox, wait_id, decision="approved").text
    assert wait_id not in manager.get("/approvals").values("id")
    assert manager.submit(inbox, wait_id, decision="denied").status == 409
    assert "manager-1" in shows(customer, f"/c/{session}", f"page-refund ran {label}").text
    assert len(stack.runs(label)) == 1


def test_the_timeline_tells_a_turn_in_order(stack, customer):
    first, inner = unique(), unique()
    helper = stack.model.script(Call("count", label=inner), "The helper is done.")
    calls = [Call("count", label=first, size=30_000), Call("count", fail="Out of beans"), Call("page-staff")]
    script = stack.model.script(
        Reply("Looking.", calls), Call("page-helper", input=f"Go {helper}"), "All done.", Fail(400, "No more")
    )
    session = conversation(stack, f"Begin {script}")
    usage = stack.customer.get(f"/conversations/{session}")["turns"][0]["usage"]
    stack.customer.ask("Again", session)

    page = customer.get(f"/c/{session}")
    rest = page.text
    for expected in (
        *(
            "Looking.",
            "count",
            "s done",
            f"count ran {first}",
            "Show all 30,0",
            "Out of beans",
            "not_allowed",
        ),
        *("page-helper", f"count ran {inner}", "The helper is done.", "All done.", stack.engine),
        f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out",
        *("Again", "This turn failed", "No more", "Deadline in 14 days"),
    ):
        assert expected in rest
        rest = rest.partition(expected)[2]
    assert page.text.count("All done.") == 1
    assert len(customer.get(f"/c/{session}?turn=1").text) > len(page.text) + 9000
    assert "Again" not in customer.get(f"/c/{session}?before=2").text
    assert [customer.get(f"/c/{session}?turn={turn}").status for turn in (3, 0, "x", 2**70)] == [
        404,
        400,
        400,
        400,
    ]


def test_a_sub_agent_that_pauses_twice_shows_each_call_once(stack, customer):
    label = unique()
    helper = stack.model.script(
        Call("ask_user", question="Which one?"), Call("count", label=label), Call("page-confirm", label=label)
    )
    script = stack.model.script(Call("page-helper", input=str(helper)))
    session = conversation(stack, str(script))
    stack.customer.ask("The red one", session)

    second = customer.get(f"/c/{session}?turn=2")
    assert "Which one?" in customer.get(f"/c/{session}?turn=1").text
    assert second.text.count(f'Input {{ "label": "{label}" }} Output count ran {label}') == 1
    assert [tag for tag, _ in second.elements].count("details") == 3
    assert "Approval to run page-confirm" in second.text


def test_a_conversation_with_no_turn_yet_can_be_written_in(stack, customer):
    path = f"/c/{stack.customer.openai.conversations.create().id}"
    customer.submit(customer.get(path), "/messages", text="First words")
    shows(customer, path, "echo: First words")


def test_writing_deciding_and_cancelling_need_only_forms(stack, customer):
    label, home = unique(), customer.get("/")
    text = asking_for(Call("page-book", label=label), Call("page-confirm", label=label)).replace("\n", "\r\n")
    assert customer.submit(home, "/messages", text=" \r\n").status == 400
    path = customer.submit(home, "/messages", text=text).path
    assert customer.submit(home, "/messages", text=text).path == path

    page = shows(customer, path, "Awaits approval")
    assert "Turns 1" in page.text
    assert customer.submit(customer.submit(page, "/cancel"), "/cancel").path == path
    page = shows(customer, path, "This turn was cancelled")
    assert "page-unbook ran" in page.text and "was undone" in page.text

    customer.submit(page, "/messages", text=asking_for(Call("page-confirm", label=label)))
    page = shows(customer, path, "Awaits approval")
    assert customer.submit(page, "/approvals/", decision="approved").path == path
    shows(customer, path, f"page-confirm ran {label}")


def test_any_session_id_has_a_page(stack, customer):
    for session in ("live", "..", ".", "a/b/../c", "100% ünï?#", "x/events", " padded "):
        stack.customer.ask(label := unique(), session)
        newest = next(href for href in customer.get("/").values("href") if href.startswith("/sessions/c/"))
        assert f"echo: {label}" in customer.get(newest).text


def test_the_stream_carries_text_before_the_reply_is_whole(stack, customer):
    hold = threading.Event()
    script = stack.model.script(Reply("First and last.", hold=hold))
    page = customer.submit(customer.get("/"), "/messages", text=str(script))
    with customer.follow(page.values("data-events")[0]) as stream:
        assert next(data["html"] for name, data in stream if name == "draft" and data["html"]).endswith(
            "First</p>\n"
        )
        hold.set()
        assert any("First and last." in "".join(data["parts"]) for name, data in stream if name == "parts")


def test_a_link_shares_one_conversation_read_only_until_it_ends(stack, customer, reader_for):
    nobody, label = reader_for(None), unique()
    session = conversation(stack, f"{label}\n{asking_for(Call('page-confirm', label=label))}")
    link = share(customer, session)

    page = nobody.get(link)
    assert label in page.text and not page.forms and "customer-1" not in page.html
    assert page.response.headers["referrer-policy"] == "no-referrer"
    assert nobody.get(link[:-1]).status == 404
    for seconds in (0, -1, "nan", "soon", 8 * 86400):
        assert customer.submit(customer.get(f"/c/{session}"), "/share", seconds=seconds).status == 400

    brief = share(customer, session, 0.05)
    eventually(lambda: nobody.get(brief).status == 404, "the link to expire")
    with nobody.follow(page.values("data-events")[0]) as stream:
        assert next(stream)[0] == "parts"
        customer.submit(customer.get(f"/c/{session}"), "/unshare")
        assert [name for name, _ in stream][-1] == "over"
    assert nobody.get(link).status == 404

    link = share(customer, session)
    assert stack.customer.http.delete(f"/conversations/{session}").status_code == 200
    assert nobody.get(link).status == 404


def test_only_the_owner_sees_how_to_link_and_a_pasted_token_resumes_the_call(stack, customer, reader_for):
    label, token, steps = unique(), unique("pasted"), "Paste a token at"
    turn = stack.customer.ask(asking_for(Call("page-linked", label=label)), session := unique("session"))
    # A stateless client sends the instructions back, as history.
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": turn["result"]}]
    stack.other_customer.chat([*history, {"role": "user", "content": "And?"}])
    operator = reader_for("operator-1")
    echoed = as_operator(operator, "customer-2")

    assert steps in turn["result"] and steps in customer.get(f"/c/{session}").text
    assert "Not shown here" in operator.get(echoed).text and steps not in operator.get(echoed).html
    for reader, path in (
        (reader_for(None), share(customer, session)),
        (operator, as_operator(operator, turn["id"])),
    ):
        for page in (reader.get(path), reader.get(f"{path}?turn=1")):
            assert "An account for page-linked" in page.text and steps not in page.html
        with reader.follow(f"{path}/events") as stream:
            assert steps not in str(next(stream))

    accounts = customer.get("/accounts")
    assert "Used by page-linked" in accounts.text
    assert customer.submit(accounts, "/accounts/claude", do="paste", token=" ").status == 400
    linked = customer.submit(accounts, "/accounts/claude", do="paste", token=token)
    assert "claude linked" in linked.text and token not in linked.html
    shows(customer, f"/c/{session}", f"page-linked ran {label}")
    assert "claude not linked" in customer.submit(linked, "/accounts/claude", do="unlink").text


def test_the_catalog_is_the_viewers(customer, reader_for):
    mine, managers = customer.get("/catalog").text, reader_for("manager-1").get("/catalog").text
    assert "page-helper" in mine and "page-staff" not in mine and "page-unbook" not in mine
    assert "page-staff" in managers and "page-helper" not in managers
    assert "page-book" not in customer.get("/catalog?q=PAGE-HELPER").text
    assert "Nothing admits your roles" in reader_for("visitor-1").get("/catalog").text


def test_a_long_inbox_is_paged_and_a_link_reaches_any_call_in_it(stack, reader_for):
    approver, manager = stack.user("manager-1"), reader_for("manager-1")
    session, calls = unique(), [Call("page-refund", label=str(number)) for number in range(15)]
    ours = [
        wait["id"] for _ in range(10) for wait in stack.customer.ask(asking_for(*calls), session)["waits"]
    ]
    whole = approver.get("/approvals")
    everything = [each["id"] for each in whole["data"]]
    assert everything[-150:] == ours and not whole["has_more"]

    pages = [manager.get("/approvals")]
    while later := [href for href in pages[-1].values("href") if href.startswith("?after=")]:
        pages.append(manager.get(f"/approvals{later[0]}"))
    shown = [[given["id"] for tag, given in page.elements if tag == "article"] for page in pages]
    assert [each for page in shown for each in page] == everything and len(shown[0]) == 50
    assert "Approvals 99+" in pages[0].text

    last = manager.get(f"/approvals/{ours[-1]}")
    assert ours[-1] in last.values("id") and ours[0] not in last.values("id")
    assert reader_for("customer-2").get(last.path).status == 404
    assert reader_for("customer-1").get(last.path).status == 403
    manager.submit(manager.get(f"/approvals/{ours[0]}"), ours[0], decision="denied")
    assert "Denied. The call will not run." in manager.get(f"/approvals/{ours[0]}").text

    page = approver.get("/approvals", limit=2, after=ours[0])
    assert ([each["id"] for each in page["data"]], page["has_more"]) == (ours[1:3], True)
    assert stack.other_customer.http.get("/approvals", params={"after": ours[0]}).status_code == 404
    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()
