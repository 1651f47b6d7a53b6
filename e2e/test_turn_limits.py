"""Nobody can pile up turns without bound, and no limit keeps a person from ending what is open."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, Stall, asking_for
from e2e.harness.users import MODEL
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user, sender
from e2e.harness.waiting import eventually, unique

CAP = 3


@pytest.fixture(scope="module")
def capped(engine, new_module_stack):
    env = {"AGENT_MAX_TURNS_PER_SUBJECT": CAP, "AGENT_MAX_QUEUED_TURNS": 2, **VOUCHING}
    env["AGENT_MAX_CHARS_PER_SUBJECT"] = 100_000
    tools = [count_tool("refund", approval="always")]
    # Only `temporal` has several replicas that serve at once.
    apis = 2 if engine == "temporal" else 1
    return new_module_stack(engine, env=env, manifests=tools, identities=OPEN_WEBUI, postgres=True, apis=apis)


@pytest.fixture
def stall(capped):
    """Starts turns on a model that never answers, and cancels them when the test ends."""
    started = []

    def stall(user, session=None, text="Think."):
        body = {"request": f"{text} {capped.model.script(Stall())}", "session_id": session}
        if (response := user.http.post("/invoke", json=body)).is_success:
            started.append((user, response.json()["id"]))
        return response

    yield stall
    for user, turn in started:
        user.http.post(f"/invoke/{turn}/cancel")
    for user, turn in started:
        user.wait(turn)


def test_a_flood_through_every_replica_gets_no_more_than_the_cap(capped, stall):
    users = [capped.user("customer-1", api) for api in range(len(capped.apis))]

    with ThreadPoolExecutor(16) as pool:
        statuses = [each.status_code for each in pool.map(stall, users * 16)]

    assert (statuses.count(202), set(statuses)) == (CAP, {202, 429})
    assert capped.other_customer.chat("hello") == "echo: hello"


def test_large_requests_fill_a_persons_share_before_their_number_does(capped, stall):
    answers = [stall(capped.customer, text="x" * 60_000) for _ in range(CAP)]

    assert [each.status_code for each in answers] == [202, 202, 429]
    assert "AGENT_MAX_CHARS_PER_SUBJECT" in answers[2].text and "retry-after" in answers[2].headers
    assert capped.other_customer.chat("hello") == "echo: hello"


def test_a_resent_history_counts_although_it_is_stored_once(capped, stall):
    user, release = capped.customer, threading.Event()
    script = capped.model.script("Hello.", Reply("Done.", hold=release))
    messages = [{"role": "user", "content": f"{'x' * 100_000} {script}"}]
    messages += [{"role": "assistant", "content": user.chat(messages)}, {"role": "user", "content": "More."}]

    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(user.chat, messages)
        try:
            eventually(lambda: len(script.requests) == 2, "the model call")
            assert stall(user).status_code == 429
        finally:
            release.set()
        assert reply.result() == "Done."


def test_every_route_refuses_until_a_turn_ends(capped, stall):
    user, session = capped.customer, unique()
    user.chat("hello", session)
    turns = [stall(user).json()["id"] for _ in range(CAP)]
    chat = {"model": MODEL, "messages": [{"role": "user", "content": "more"}]}

    refusals = [
        user.http.post("/v1/chat/completions", json=chat),
        user.http.post(
            "/v1/chat/completions", json=chat | {"stream": True}, headers={"X-Session-Id": session}
        ),
        user.http.post("/v1/responses", json={"model": MODEL, "input": "more", "background": True}),
        user.http.post("/invoke", json={"request": "more", "session_id": session, "on_busy": "interrupt"}),
    ]

    assert [(each.status_code, each.headers["retry-after"]) for each in refusals] == [(429, "2")] * 4
    assert {each.json()["error"]["code"] for each in refusals[:3]} == {"too_many_turns"}
    assert "AGENT_MAX_TURNS_PER_SUBJECT" in refusals[3].json()["error"]
    user.http.post(f"/invoke/{turns[0]}/cancel")
    assert user.wait(turns[0])["error"] == "cancelled"
    assert user.chat("more", session) == "echo: more"


def test_the_retry_of_a_refused_message_is_not_taken_for_an_older_one_by_any_replica(capped, stall):
    user, body = capped.customer, {"request": "yes", "session_id": unique()}
    first = user.ask("yes", body["session_id"])
    for _ in range(CAP):
        stall(user)
    assert user.http.post("/invoke", json=body).status_code == 429

    other = capped.user("customer-1", len(capped.apis) - 1)
    retry = other.http.post("/invoke", json=body, headers={"x-stainless-retry-count": "1"})

    assert retry.status_code == 429, f"It joined {first['id']}"


def test_a_capped_subject_can_still_decide_and_interrupt(capped, stall):
    user, label, by_chat, busy = capped.customer, unique(), unique(), unique()
    asking = asking_for(Call("refund", label=label))
    user.chat(asking, by_chat)
    [wait] = user.ask(asking)["waits"]
    [behind_a_full_queue] = user.ask(asking, busy)["waits"]
    for session in (busy, busy, None):
        assert stall(user, session).is_success
    assert stall(user).status_code == 429

    assert user.chat("yes", by_chat) == f"refund ran {label}"
    assert user.http.post(f"/approvals/{wait['id']}", json={"approve": True}).is_success
    user.invoke(f"yes {behind_a_full_queue['id']}", busy)
    assert user.ask("Instead.", busy, on_busy="interrupt")["result"] == "echo: Instead."
    eventually(lambda: len(capped.runs(label)) == 3, "the three approved calls")


@pytest.mark.parametrize("person", [sender, open_webui_user])
def test_people_behind_one_token_have_a_cap_each(capped, stall, person):
    assert [stall(person(capped, "ada")).status_code for _ in range(CAP + 1)] == [202] * CAP + [429]
    assert person(capped, "bob").chat("hello") == "echo: hello"


def test_housekeeping_is_no_way_round_the_cap(capped):
    release, task = threading.Event(), {"X-OpenWebUI-Task": "title_generation"}
    script = capped.model.script(lambda _: Reply("A title", hold=release))

    def title(text):
        body = {"model": MODEL, "messages": [{"role": "user", "content": text}]}
        return capped.customer.http.post("/v1/chat/completions", json=body, headers=task).status_code

    with ThreadPoolExecutor(CAP) as pool:
        held = pool.map(title, [str(script)] * CAP)
        try:
            eventually(lambda: len(script.requests) == CAP, "the model calls")
            assert title("One more") == 429
        finally:
            release.set()
        assert list(held) == [200] * CAP
    assert title("One more") == 200
