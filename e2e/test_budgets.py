"""Usage, daily token caps and the request rate limit."""

import json
from datetime import UTC, datetime

import openai
import pytest

from e2e.harness.replies import Call, Nonsense, asking_for
from e2e.harness.takeovers import NOTICE, Desk
from e2e.harness.waiting import unique

CAP, RATE, OVERALL = 2000, 5, 50_000
CAPPED = ("spender", "looper", "eraser", "unreported", "helped")
UNCAPPED = ("counted", "hasty", "bystander", "whale")
OVER_THE_CAP = "word " * CAP

pytestmark = pytest.mark.usefixtures("not_across_midnight")


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    env = {
        "AGENT_DAILY_TOKENS": OVERALL,
        "AGENT_DAILY_TOKENS_PER_SUBJECT": CAP,
        "AGENT_DAILY_TOKENS_BY_SUBJECT": json.dumps(dict.fromkeys(UNCAPPED)),
        "AGENT_REQUESTS_PER_MINUTE": RATE,
    }
    return new_module_stack(engine, env=env, identities=dict.fromkeys(CAPPED + UNCAPPED, ("customer",)))


def post(user, text, **headers):
    body = {"model": "agent-orchestrator", "messages": [{"role": "user", "content": text}]}
    return user.http.post("/v1/chat/completions", json=body, headers=headers)


def test_a_spent_cap_does_not_keep_a_user_from_the_person_who_has_taken_over(stack):
    user, session = stack.user("helped"), unique()
    desk = Desk(stack.operator, user.ask(OVER_THE_CAP, session)["id"])
    assert post(user, "Hello?", **{"X-Session-Id": session}).status_code == 402

    desk.take()

    assert user.chat("Hello?", session) == NOTICE


def test_usage_is_what_the_model_reported_and_only_an_operator_sees_anothers(stack):
    user, script = stack.user("counted"), stack.model.script(Call("count"), "Counted.")
    user.chat(f"Go {script}")
    stack.user("bystander").chat("Hello")

    [row] = user.get("/usage")["data"]
    used = {
        "input_tokens": sum(request.usage["prompt_tokens"] for request in script.requests),
        "output_tokens": sum(request.usage["completion_tokens"] for request in script.requests),
        **dict.fromkeys(("cached_tokens", "cache_write_tokens", "reasoning_tokens"), 0),
        "cost": None,
    }
    assert row == {
        "day": datetime.now(UTC).date().isoformat(),
        "subject": "counted",
        **used,
        "models": [{"model": "scripted", "agent": None, **used}],
    }
    assert user.http.get("/usage", params={"subject": "bystander"}).status_code == 403
    assert stack.operator.get("/usage", subject="counted", since=row["day"])["data"] == [row]
    assert stack.operator.get("/usage", until="2000-01-01")["data"] == []
    page = stack.operator.get("/usage", after=f"{row['day']}/bystander", limit=1)
    assert page["data"] == [row]


def test_a_spent_cap_is_402_which_the_sdk_does_not_retry_and_a_repeat_still_gets_its_answer(stack):
    user, key = stack.user("spender"), {"idempotency-key": unique()}
    first = post(user, OVER_THE_CAP, **key)

    with pytest.raises(openai.APIStatusError, match=f"Your daily cap of {CAP} tokens") as refused:
        user.openai.with_options(max_retries=2).responses.create(model="agent-orchestrator", input="More")

    assert (refused.value.status_code, refused.value.code) == (402, "insufficient_quota")
    assert refused.value.request.headers["x-stainless-retry-count"] == "0"
    assert (
        post(user, "More").status_code
        == user.http.post("/invoke", json={"request": "More"}).status_code
        == 402
    )
    assert (
        user.http.post(
            "/v1/responses/compact", json={"model": "agent-orchestrator", "input": "More"}
        ).status_code
        == 402
    )
    assert post(user, "### Task:\nGenerate a title", **{"x-openwebui-chat-id": "a"}).status_code == 402
    assert post(user, OVER_THE_CAP, **key).json()["choices"] == first.json()["choices"]
    assert post(stack.user("bystander"), "Hello").status_code == 200


def test_a_turn_that_spends_the_cap_makes_no_further_model_call(stack):
    script = stack.model.script(Call("count"), "Never said.")
    turn = stack.user("looper").ask(f"{OVER_THE_CAP} {script}")
    assert turn["error"].startswith("insufficient_quota") and len(script.requests) == 1


def test_a_server_that_reports_no_usage_is_capped_by_estimate(stack):
    chunk = {"choices": [{"index": 0, "delta": {"content": "Hello."}, "finish_reason": "stop"}]}
    script = stack.model.script(
        Nonsense(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", "text/event-stream")
    )
    user = stack.user("unreported")

    assert user.chat(f"{OVER_THE_CAP} {script}") == "Hello."
    assert post(user, "More").status_code == 402


def test_erasing_oneself_removes_the_name_but_neither_the_trail_nor_the_cap(stack):
    user = stack.user("eraser")
    user.chat(asking_for(Call("count")))
    user.chat(OVER_THE_CAP)

    user.http.delete("/subjects/eraser").raise_for_status()

    assert post(user, "More").status_code == 402
    assert [each["action"] for each in stack.operator.get("/audit", subject="eraser")["data"]] == [
        "erasure",
        "gate",
    ]
    assert "eraser" not in stack.operator.http.get("/audit").text + stack.operator.http.get("/usage").text


def test_past_the_rate_limit_one_subject_gets_429_and_its_retry_is_no_repeat_of_an_older_request(stack):
    user, body = stack.user("hasty"), {"request": "yes", "session_id": unique()}
    accepted = []
    while (answer := user.http.post("/invoke", json=body)).status_code == 202:
        accepted.append(answer.json()["id"])

    assert answer.status_code == 429 and 1 <= int(answer.headers["retry-after"]) <= 60 / RATE
    assert len(accepted) >= RATE
    retry = user.http.post("/invoke", json=body, headers={"x-stainless-retry-count": "1"})
    assert retry.status_code == 429 or retry.json()["id"] not in accepted
    assert post(stack.user("bystander"), "Hello").status_code == 200


def test_the_overall_cap_stops_everyone(stack):
    """Last, since nothing runs on this stack afterwards."""
    stack.user("whale").chat("word" * OVERALL)
    refusal = post(stack.customer, "Hello")
    assert refusal.status_code == 402 and "The service's daily cap" in refusal.text
