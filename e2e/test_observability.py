"""Logs, metrics and traces as an operator gets them. Under Temporal, the API and the worker are apart."""

import json
import re
from collections import Counter

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from e2e.agents.errands import Errand, peer_agent
from e2e.harness.catalog import count_tool, manifest, tool
from e2e.harness.collector import CALLER_SPAN, KEY, new_trace
from e2e.harness.inbox import SECRET, Inbox
from e2e.harness.replies import Call, Fail, Stall, asking_for
from e2e.harness.stack import PLAIN_HTTP
from e2e.harness.waiting import eventually, unique
from scripts.servers import ROOT

MONITORING = ROOT / "charts/agent-orchestrator/monitoring"
MANIFESTS = [
    count_tool("refund", approval="always", approverRoles=["manager"]),
    tool("whose-child", command=["sh", "-c", "echo $TRACEPARENT", "--"]),
    peer_agent("helper"),
    # Cost has no series without a price.
    manifest(
        "Model", "scripted", provider="openai-compatible", model="scripted", price={"input": 1, "output": 2}
    ),
]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, collector):
    with Inbox() as inbox:
        env = {**collector.settings, **inbox.settings, "AGENT_LOG_FORMAT": "json", "AGENT_LOG_LEVEL": "debug"}
        stack = new_module_stack(engine, env=env, manifests=MANIFESTS, workers=1, nats=True)
        yield stack
        stack.close()


def samples(stack):
    workers = (httpx.get(f"{each.url}/metrics", **PLAIN_HTTP).text for each in running(stack)[1:])
    pages = [stack.metrics(), *workers]
    return [s for page in pages for family in text_string_to_metric_families(page) for s in family.samples]


def running(stack):
    return stack.processes if stack.engine == "temporal" else stack.apis


def total(found, name, **labels):
    return sum(
        s.value for s in found if s.name == f"orchestrator_{name}" and labels.items() <= s.labels.items()
    )


def logged(stack, **fields):
    lines = [json.loads(line) for line in stack.logs().splitlines() if line.startswith('{"time"')]
    return [line for line in lines if fields.items() <= line.items()]


def test_one_trace_runs_from_the_callers_span_to_the_model_and_the_tool(stack, collector):
    (trace, headers), script = new_trace(), stack.model.script(Call("whose-child", input="?"), "Done.")

    usage = stack.customer.complete(f"Whose? {script}", extra_headers=headers, temperature=0.5).usage

    [request] = collector.named(trace, "POST /v1/chat/completions")
    [turn] = collector.named(trace, "invoke_agent agent-orchestrator")
    [run] = collector.named(trace, "execute_tool whose-child")
    chats, steps = collector.named(trace, "chat scripted", 2), collector.named(trace, "step", 2)
    assert (request.parent, turn.parent) == (CALLER_SPAN, request.id)
    assert {span.parent for span in (run, *chats, *steps)} == {turn.id}
    assert request.start <= turn.start <= chats[0].start <= run.start <= run.end <= chats[1].end <= turn.end
    assert script.requests[1].results == [f"00-{trace}-{run.id}-01"]
    assert [each.headers["traceparent"] for each in script.requests] == [
        f"00-{trace}-{chat.id}-01" for chat in chats
    ]
    assert request.attributes["http.response.status_code"] == 200
    assert turn.attributes["orchestrator.engine"] == stack.engine
    assert turn.attributes["gen_ai.usage.input_tokens"] == usage.prompt_tokens > 0
    assert sum(chat.attributes["gen_ai.usage.output_tokens"] for chat in chats) == usage.completion_tokens
    assert [chat.attributes["gen_ai.response.finish_reasons"] for chat in chats] == [["tool_call"], ["stop"]]
    assert chats[0].attributes["gen_ai.request.temperature"] == 0.5
    assert len({span.attributes["gen_ai.conversation.id"] for span in (turn, run, *chats)}) == 1
    assert (request.process == turn.process) == (stack.engine == "langgraph")


def test_an_agents_process_is_given_the_span_of_its_run(stack, collector):
    errand = Errand(stack, "helper", ["env", "TRACEPARENT"], ["reply", "below"])
    trace, headers = new_trace()

    result = stack.customer.ask(errand.request, headers=headers)["result"]

    [run] = collector.named(trace, "execute_tool helper")
    assert result == f"below | 00-{trace}-{run.id}-01"


def test_an_approval_carries_on_the_trace_of_the_request_that_needed_it(stack, collector):
    (trace, headers), before = new_trace(), samples(stack)
    [wait] = stack.customer.ask(asking_for(Call("refund", label=unique())), headers=headers)["waits"]
    assert total(samples(stack), "open_waits", engine=stack.engine, kind="approval") == 1

    stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True}).raise_for_status()

    asked, resumed = collector.named(trace, "invoke_agent", 2)
    assert asked.attributes["orchestrator.turn.waits"] == ["approval"]
    assert [run.parent for run in collector.named(trace, "execute_tool refund")] == [resumed.id]
    after = samples(stack)
    assert total(after, "open_waits") == 0
    for verdict in ("approval_needed", "permitted"):
        assert total(after, "gate_verdicts_total", verdict=verdict) == 1 + total(
            before, "gate_verdicts_total", verdict=verdict
        )


def test_a_caller_may_decline_the_trace_and_a_bad_header_starts_a_new_one(stack, collector):
    declined, headers = new_trace(flags="00")
    stack.customer.ask("Hello.", headers=headers)

    turn_id = stack.customer.ask("Hello.", headers={"traceparent": "00-nonsense"})["id"]

    [line] = eventually(lambda: logged(stack, turn_id=turn_id, message="A turn ended."))
    [request] = collector.named(line["trace_id"], "POST /invoke")
    assert (request.parent, collector.named(request.trace, "invoke_agent")[0].parent) == ("", request.id)
    assert [span for span in collector.spans if span.trace == declined] == []


def test_failures_are_counted_logged_and_marked_in_the_trace(stack, collector):
    (trace, headers), before = new_trace(), samples(stack)
    calls = [Call("count", fail="No."), Call(unique("invented"))]
    script = stack.model.script(Fail(503), calls, Fail(400))

    turn_id = stack.customer.ask(f"Try. {script}", headers=headers)["id"]

    [turn], [run] = collector.named(trace, "invoke_agent"), collector.named(trace, "execute_tool")
    errors = [chat.attributes.get("error.type") for chat in collector.named(trace, "chat", 3)]
    assert errors == ["model_unavailable", None, "model_rejected"]
    assert (turn.failed, turn.attributes["error.type"], run.failed) == (True, "model_rejected", True)
    after = samples(stack)
    for name, labels in [
        ("turns_total", {"outcome": "failed"}),
        ("turn_duration_seconds_count", {}),
        ("model_calls_total", {"outcome": "model_unavailable"}),
        ("model_calls_total", {"outcome": "ok"}),
        ("tool_runs_total", {"tool": "count", "outcome": "failed"}),
        ("gate_verdicts_total", {"verdict": "refused"}),
    ]:
        assert total(after, name, engine=stack.engine, **labels) - total(before, name, **labels) == 1, name
    ids = {
        "turn_id": turn_id,
        "conversation_id": turn.attributes["gen_ai.conversation.id"],
        "trace_id": trace,
    }
    assert len(logged(stack, level="warning", logger="engines.steps.model", **ids)) == 2
    assert logged(stack, message="A turn ended.", engine=stack.engine, error="model_rejected", **ids)


def test_the_backlog_shows_a_turn_behind_another_and_a_cancel_is_no_failure(stack, collector):
    (trace, headers), session, script = new_trace(), unique(), stack.model.script(Stall(), "Next.")
    first = stack.customer.invoke(f"Wait. {script}", session, headers=headers)
    second = stack.customer.invoke("And then?", session)
    eventually(lambda: script.requests, "the first turn to call the model")

    found, behind = samples(stack), {"engine": stack.engine, "waiting_for": "earlier_turn"}
    assert total(found, "running_turns", engine=stack.engine) == total(found, "queued_turns", **behind) == 1
    assert total(found, "oldest_queued_turn_age_seconds", **behind) > 0

    stack.customer.http.post(f"/invoke/{first}/cancel").raise_for_status()
    stack.customer.wait(second)

    assert not collector.named(trace, "invoke_agent")[0].failed
    found = samples(stack)
    assert total(found, "turns_total", outcome="cancelled") == 1
    assert total(found, "model_calls_total", outcome="cancelled") == 1
    assert total(found, "queued_turns") == total(found, "oldest_queued_turn_age_seconds") == 0


def test_no_content_path_or_credential_reaches_a_span_a_label_or_the_log(stack, collector):
    (trace, headers), private, user = new_trace(), unique("private"), stack.customer
    user.ask(asking_for(Call("count", label=private), Call(private)), private, headers=headers)
    paths = ["/conversations/", "/sessions/shared/", "/sessions/static/", "/sessions/no/such/page/", "/"]
    for path in paths:
        user.http.get(f"{path}{private}?q={private}", headers=headers)

    names = Counter(span.name for span in collector.named(trace, "GET", len(paths)))
    assert names["GET /sessions/shared/{secret}"] == names["GET /sessions/static/{path}"] == names["GET"] == 1
    assert collector.named(trace, "invoke_agent") and collector.named(trace, "execute_tool")
    found = samples(stack)
    assert total(found, "http_requests_total", route="/sessions/shared/{secret}", status="404") == 1
    assert any("GET /sessions/shared/{secret} answered 404" in line["message"] for line in logged(stack))
    everything = f"{collector.bodies}{found}{stack.logs()}"
    for secret in (private, user.token, KEY, SECRET, stack.environment()["OPENAI_API_KEY"]):
        assert secret not in everything


def test_every_metric_and_label_that_the_dashboard_the_alerts_and_the_docs_name_is_exported(stack):
    # Failures and dropped messages have no series until there is one.
    stack.customer.ask(f"Go {stack.model.script(Fail(503), Call('count', label=unique()))}")
    eventually(lambda: total(samples(stack), "notifications_total", outcome="delivered"), "a notification")
    assert stack.customer.http.post("/callback/unsigned", json={}).status_code == 401
    exported = {}
    for sample in samples(stack):
        # Prometheus adds these three.
        exported.setdefault(sample.name, {"job", "namespace", "instance"}).update(sample.labels)
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    rules = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
    queries = [*rules, *(target for panel in panels for target in panel.get("targets", ()))]

    assert len(queries) > 25
    for query in queries:
        names = re.findall(r"(\w+)\{", query["expr"])
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query["expr"])))
        labels = {*grouped, *re.findall(r'(\w+)[=!]~?=?"', query["expr"])}
        assert names and set(re.findall(r"orchestrator_\w+", query["expr"])) <= set(names), query
        assert all(labels <= exported.get(name, set()) for name in names), query
    documented = set(re.findall(r"^\| `(\w+)`", documented_metrics(), re.MULTILINE))
    ours = {re.sub("_(bucket|sum|count)$", "", name) for name in exported if name.startswith("orchestrator_")}
    assert {f"orchestrator_{name}" for name in documented} == ours
    shown = " ".join(target["expr"] for panel in panels for target in panel.get("targets", ()))
    assert [name for name in ours if not re.search(rf"{name}(_bucket)?{{", shown)] == []


def test_a_mistake_in_the_catalog_is_counted_until_it_is_mended(stack):
    def mistakes():
        return [each.value for each in samples(stack) if each.name == "orchestrator_catalog_mistakes"]

    assert set(mistakes()) == {0}
    file = stack.catalog.write("mistaken", count_tool("careless", approval="alwys"))
    eventually(lambda: set(mistakes()) == {1}, "the mistake to be counted")
    file.unlink()
    eventually(lambda: set(mistakes()) == {0}, "the count to fall")


def documented_metrics():
    return (ROOT / "docs/observability.md").read_text().split("\n## Metrics\n")[1].split("\n## ")[0]


def test_a_turn_stays_one_trace_across_a_kill_and_content_is_sent_once_asked_for(stack, collector, tmp_path):
    """Last, since it changes the stack's settings."""
    (trace, headers), label, go = new_trace(), unique(), tmp_path / "go"
    turn_id = stack.customer.invoke(asking_for(Call("count", label=label, until=str(go))), headers=headers)
    eventually(lambda: stack.runs(label), "the tool to start")
    [request], [first] = collector.named(trace, "POST /invoke"), collector.named(trace, "chat")

    stack.env |= {"AGENT_TRACE_CONTENT": "true", "AGENT_LOG_FORMAT": "text"}
    stack.restart()
    go.touch()

    assert stack.customer.wait(turn_id)["result"] == f"count ran {label}"
    [turn], [run] = collector.named(trace, "invoke_agent"), collector.named(trace, "execute_tool")
    _, second = collector.named(trace, "chat", 2)
    assert turn.parent == request.id and {first.parent, run.parent, second.parent} == {turn.id}
    assert turn.start <= first.start and first.process != second.process == turn.process
    assert label not in str(first.attributes)
    assert json.loads(run.attributes["gen_ai.tool.call.arguments"])["label"] == label
    assert run.attributes["gen_ai.tool.call.result"] == f"count ran {label}"
    *_, asked, answered = json.loads(second.attributes["gen_ai.input.messages"])
    assert asked["parts"][0]["arguments"]["label"] == label
    assert answered["parts"][0]["response"] == f"count ran {label}"
    [said] = json.loads(second.attributes["gen_ai.output.messages"])
    assert said["parts"] == [{"type": "text", "content": f"count ran {label}"}]
    assert re.search(
        rf"INFO .*: A turn ended\. \[turn_id={turn_id} conversation_id=conv-.*{trace}", stack.logs()
    )
