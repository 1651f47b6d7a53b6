"""The operators' audit log and overview, after a day at a desk whose service was killed half-way."""

import csv
import io
from types import SimpleNamespace

import pytest

from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Fail, asking_for
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user
from e2e.harness.waiting import eventually

ADA = '=Åda "<b>", Løvlund'


@pytest.fixture(scope="module")
def desk(new_module_stack, engine):
    env = VOUCHING | {"AGENT_OPENWEBUI_ROLES_BY_USER": '{"u2": ["manager"]}', "AGENT_MODEL": "gpt-5.4-mini"}
    refund = count_tool("refund", approval="always", approverRoles=["manager"])
    stack = new_module_stack(engine, manifests=[refund], env=env, identities=OPEN_WEBUI)
    ada = open_webui_user(stack, "u1", name=ADA, email="ada@shop.example")
    max_ = open_webui_user(stack, "u2", name="Max Weber", email="max@shop.example")
    ada.ask("Hello", "ticket-7")
    paid, unpaid = (ada.ask(asking_for(Call("refund", label=f"A-{n}")), "ticket-7") for n in (100, 1002))
    eventually(lambda: stack.operator.get("/audit", person="åda")["data"], "her name to be recorded")

    schedule = {"cron": "0 9 29 2 *", "request": "Report."}
    for maker in (stack.customer, stack.other_customer):
        assert maker.http.post("/schedules", json=schedule).status_code == 201

    stack.kill()
    del stack.identities["customer-2"]
    stack.start()

    decided = max_.http.post(f"/approvals/{paid['waits'][0]['id']}", json={"approve": True})
    resumed = ada.wait(decided.json()["turn_id"])
    script = stack.model.script(Fail(400, "No."))
    failed = ada.ask(f"Fail {script}", "ticket-8")
    eventually(lambda: stack.operator.get("/audit", person="weber")["data"], "his name to be recorded")
    operator = Reader(stack.url)
    operator.sign_in(stack.operator.token)
    return SimpleNamespace(**locals())


def outcomes(desk, **query):
    found = desk.stack.operator.get("/audit", **query)["data"]
    return [each["outcome"] for each in found if each["action"] in ("gate", "approval")]


def link_to(page, anchor):
    return next(each for each in page.values("href") if each.endswith(f"#{anchor}"))


def test_one_search_says_who_approved_a_refund_and_is_itself_on_record(desk):
    wait_id = desk.paid["waits"][0]["id"]

    page = desk.operator.get("/audit?q=a-100&person=&action=&first_day=")

    assert "by Max Weber max@shop.example openwebui:u2" in page.text and " UTC " in page.text
    assert f"for {ADA} ada@shop.example openwebui:u1" in page.text and "<b>" not in page.html
    assert '"A-100"' in page.text and "A-1002" not in page.text
    [searched] = desk.stack.operator.get("/audit", action="audit", limit=1)["data"]
    assert (searched["outcome"], searched["actor"]) == ("searched", "operator-1")
    assert searched["detail"] == {"wait_ids": [wait_id]}
    turn = desk.operator.get(link_to(page, wait_id))
    assert [each for each in turn.values("id") if len(each) == 37] == [desk.paid["id"], wait_id]


def test_any_id_a_person_or_a_tool_finds_the_calls_whole_story(desk):
    story = ["permitted", "approved", "approval_needed"]
    [asked] = desk.stack.operator.get("/audit", turn_id=desk.paid["id"], action="gate")["data"]

    for key in (desk.paid["id"], desk.resumed["id"], desk.paid["waits"][0]["id"], asked["detail"]["run_id"]):
        assert outcomes(desk, q=key) == story
    for words in (asked["conversation_id"], "ticket-7", "refund", "løvlund", "ADA@SHOP", "openwebui:u1"):
        assert outcomes(desk, q=words) == [*story, "approval_needed"]
    assert (
        outcomes(desk, person="max weber") == outcomes(desk, q="refund", outcome="approved") == ["approved"]
    )
    assert outcomes(desk, q="A-1002", first_day=asked["at"][:10]) == ["approval_needed"]
    for nothing in (
        {"q": "ticket-8"},
        {"q": "label"},
        {"q": "A_100"},
        {"person": "%"},
        {"last_day": "2020-01-01"},
    ):
        assert outcomes(desk, **nothing) == []


def test_the_page_names_a_filter_that_it_cannot_apply(desk):
    for query in (
        "tool=refund",
        "first_day=soon",
        "time_zone=Europe",
        "name=a&name=b",
        "q=%00",
        f"q={'a' * 257}",
    ):
        for path in ("/audit", "/audit.csv"):
            page = desk.operator.get(f"{path}?{query}")
            assert page.status == 400 and f"{query.partition('=')[0]}: " in page.text


def test_the_export_is_what_the_filters_select_as_text_and_is_on_record(desk):
    page = desk.operator.get("/audit?person=Weber&action=approval&limit=1")
    [path] = [each for each in page.values("href") if ".csv" in each]

    content = desk.operator.http.get(path).content

    assert content.startswith(b"\xef\xbb\xbf")
    [row] = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert (row["outcome"], row["actor_name"], row["subject_name"]) == ("approved", "Max Weber", f"'{ADA}")
    [entry] = desk.stack.operator.get("/audit", limit=1)["data"]
    assert (entry["outcome"], entry["detail"]) == ("exported", {"filters": ["action", "person"]})
    assert desk.stack.operator.http.get("/audit.csv?person=Weber&action=approval").content == content


def test_the_overview_counts_the_turns_and_links_to_what_waits_and_what_failed(desk):
    page = desk.operator.get("/overview?days=7")

    assert "Turns 5 " in page.text and "Failures 1 20.0% of turns" in page.text and "Cost $0.0" in page.text
    assert [tag for tag, attributes in page.elements if attributes.get("role") == "img"] == ["svg"] * 4
    assert f"refund for {ADA} openwebui:u1" in page.text and "model_rejected 1 turn" in page.text
    assert "A-100" not in page.text and "Hello" not in page.text
    for anchor in (desk.unpaid["waits"][0]["id"], desk.failed["id"]):
        assert anchor in desk.operator.get(link_to(page, anchor)).values("id")


def test_the_schedule_of_a_static_token_that_has_been_removed_lapses_at_once(desk):
    found = desk.stack.operator.get("/schedules", all=True)["data"]

    assert {each["subject"]: each["status"] for each in found} == {
        "customer-1": "active",
        "customer-2": "lapsed",
    }


def test_only_operators_get_any_of_it_and_no_name_reaches_a_model_or_a_log(desk):
    manager = Reader(desk.stack.url)
    manager.sign_in(desk.stack.manager.token)

    assert {manager.get(path).status for path in ("/audit", "/audit.csv", "/overview")} == {403}
    assert desk.stack.manager.http.get("/audit.csv").status_code == 403
    seen = str(desk.script.requests) + desk.stack.logs()
    assert "Fail " in seen and "shop.example" not in seen and "vlund" not in seen


@pytest.mark.alternating
def test_on_a_phone_nothing_scrolls_sideways_and_a_double_click_exports_once(desk):
    def exports():
        return len(desk.stack.operator.get("/audit", outcome="exported")["data"])

    overflowing = (
        "[...document.querySelectorAll('html, .scrolls')].filter(e => e.scrollWidth > e.clientWidth)"
    )
    with chromium() as browser:
        tab = signed_in_tab(
            browser, desk.stack.operator, viewport={"width": 375, "height": 720}, timezone_id="Asia/Tokyo"
        )
        for path in ("overview", "audit?q=A-100"):
            tab.goto(f"/sessions/{path}")
            for summary in tab.locator("main summary").all():
                summary.click()
            assert tab.evaluate(f"{overflowing}.length") == 0
        assert tab.get_by_label("Time zone").input_value() == "Asia/Tokyo"
        before = exports()
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Export CSV").dblclick()

        assert download.value.path().read_text().count("refund") == 3
        assert exports() == before + 1 and tab.complaints == []


def test_an_erased_approver_is_named_neither_in_the_log_nor_in_the_conversation(desk):
    trail = "/audit?action=approval"
    paths = trail, link_to(desk.operator.get(trail), desk.paid["waits"][0]["id"])
    assert all("openwebui:u2" in desk.operator.get(path).text for path in paths)

    assert desk.stack.operator.http.delete("/subjects/openwebui:u2").status_code == 200

    for text in (desk.operator.get(path).text for path in paths):
        assert "erased:" in text and "openwebui:u2" not in text and "Weber" not in text


def test_erasure_takes_the_name_and_the_arguments_and_leaves_the_entries(desk):
    assert desk.ada.http.delete("/subjects/openwebui:u1").status_code == 200

    assert outcomes(desk, q="A-100") == outcomes(desk, person="løvlund") == []
    assert outcomes(desk, q=desk.paid["waits"][0]["id"]) == ["approved"]
    page = desk.operator.get("/audit?person=openwebui:u1")
    assert "The conversation is erased" in page.text and "vlund" not in page.text
    assert "No turn has ended" not in (page := desk.operator.get("/overview")).text
    assert "Nothing is waiting" in page.text
