"""What calls cost, wherever that is shown, and budgets in money."""

import json

import genai_prices
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e.harness.browsing import Reader
from e2e.harness.providers import running
from e2e.harness.replies import Call
from e2e.harness.waiting import unique

PRICE = {"input": 10, "output": 100, "cachedInput": 1}
LONG = "Count. " * 1000

pytestmark = pytest.mark.usefixtures("not_across_midnight")


@pytest.fixture(scope="module")
def stand_ins():
    with running("openai-mini", "deepseek", "ollama") as found_and_env:
        yield found_and_env


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, stand_ins):
    everyone, env = stand_ins
    manifests = [*everyone["deepseek"].manifests(price=PRICE), *everyone["openai-mini"].manifests()]
    caps = {
        "AGENT_DAILY_COST_PER_SUBJECT": 0.01,
        "AGENT_DAILY_COST_BY_SUBJECT": json.dumps({"counted": None}),
    }
    return new_module_stack(
        engine,
        manifests=manifests + everyone["ollama"].manifests(),
        env={**env, **caps, "AGENT_MODEL": "deepseek"},
        identities=dict.fromkeys(("counted", "spender"), ("customer",)),
    )


def test_a_turn_the_usage_route_the_metrics_and_the_pages_agree_with_the_providers(stack, stand_ins):
    everyone, user, session = stand_ins[0], stack.user("counted"), unique()
    inner = everyone["openai-mini"].script("Seven.")
    outer = everyone["deepseek"].script(Call("openai-mini", input=f"Count. {inner}"), "It says seven.")

    turn = user.ask(f"{LONG} {outer}", session)

    given, cached, made, reasoning = (
        sum(request.usage[f"{name}_tokens"] for request in outer.requests)
        for name in ("prompt", "cached", "completion", "reasoning")
    )
    counted = inner.requests[0].usage
    counts = genai_prices.Usage(
        input_tokens=counted["prompt_tokens"],
        output_tokens=counted["completion_tokens"],
        cache_read_tokens=counted["cached_tokens"],
    )
    listed = float(genai_prices.calc_price(counts, "gpt-5.4-mini", provider_id="openai").total_price)
    cost = ((given - cached) * 10 + cached + made * 100) / 1e6
    ours, agents = turn["usage"]["models"]
    assert cached and reasoning and listed
    assert ours == {
        "model": "deepseek",
        "input_tokens": given,
        "output_tokens": made,
        "cached_tokens": cached,
        "cache_write_tokens": 0,
        "reasoning_tokens": reasoning,
        "cost": pytest.approx(cost),
    }
    assert (agents["model"], agents["agent"], agents["cost"]) == (
        "openai-mini",
        "openai-mini",
        pytest.approx(listed),
    )

    [row] = user.get("/usage")["data"]
    assert row["models"] == [ours | {"agent": None}, agents]
    assert row["cost"] == turn["usage"]["cost"] == pytest.approx(cost + listed)

    samples = [
        s for family in text_string_to_metric_families(user.http.get("/metrics").text) for s in family.samples
    ]
    found = {(s.name, s.labels.get("type")): s.value for s in samples if s.labels.get("model") == "deepseek"}
    assert found["orchestrator_model_cost_dollars_total", None] == pytest.approx(cost)
    assert found["orchestrator_model_usage_tokens_total", "cached"] == cached

    reader = Reader(stack.url)
    page = reader.sign_in(user.token, f"/c/{session}").text
    assert (
        "deepseek, openai-mini" in page
        and f"({cached + counted['cached_tokens']:,} cached)" in page
        and f"${row['cost']:.3f}"[:5] in page
    )
    assert all(text in reader.get("/usage").text for text in ("openai-mini", f"{given:,}", f"{cached:,}"))
    assert "deepseek" not in Reader(stack.url).sign_in(stack.customer.token, "/usage").text
    assert "counted" in Reader(stack.url).sign_in(stack.operator.token, "/usage").text


def test_a_cap_in_money_stops_its_subject_even_in_the_middle_of_a_turn(stack, stand_ins):
    user, script = stack.user("spender"), stand_ins[0]["deepseek"].script(Call("count-python"), "Counted.")
    assert user.chat("Hello") == "echo: Hello"

    assert (
        "daily cap of $0.01 is spent" in user.ask(f"{LONG} {script}")["error"] and len(script.requests) == 1
    )
    with pytest.raises(openai.APIStatusError) as refused:
        user.chat("More")
    assert (refused.value.status_code, refused.value.code) == (402, "insufficient_quota")
    assert stack.other_customer.chat("Hello") == "echo: Hello"


def test_under_a_cap_in_money_a_model_with_no_price_is_not_asked(stack, stand_ins):
    with pytest.raises(openai.APIStatusError, match="no known price"):
        stack.user("counted").chat("Hello", model="ollama")
    assert stand_ins[0]["ollama"].server.requests == []
