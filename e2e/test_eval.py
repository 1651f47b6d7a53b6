"""`orchestrator eval`, against a model's server."""

import os
import shutil
import sys
import threading
from types import SimpleNamespace

import pytest
import yaml
from junitparser import Error, Failure, JUnitXml, Skipped
from typer.testing import CliRunner

from e2e.harness.catalog import Catalog, agent, count_tool, manifest, tool
from e2e.harness.replies import Call, Fail, Reply, asking_for
from e2e.harness.stack import clean_environment
from e2e.harness.waiting import unique
from orchestrator.cli import build_cli
from orchestrator.example import EXAMPLE_DIR
from orchestrator.testing import Harness
from scripts.process import free_port
from scripts.servers import ROOT

ANY_OBJECT = {"type": "object", "properties": {"label": {"type": "string"}}}
REFUND = count_tool("refund", approval="always", approverRoles=["manager"], identityProviders=["shop"])


@pytest.fixture
def project(tmp_path, model, monkeypatch):
    """A catalog, and the command in this process, which saves its imports."""
    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text(
        f"OPENAI_BASE_URL={model.url}\nAGENT_MODEL=scripted\nAGENT_CATALOG=catalog\n"
    )

    def evaluate(*options, **suite):
        if suite:
            (tmp_path / "cases.yaml").write_text(yaml.safe_dump(suite, sort_keys=False))
        return CliRunner().invoke(build_cli(), ["eval", "cases.yaml", *options], catch_exceptions=False)

    return SimpleNamespace(catalog=Catalog(tmp_path / "catalog", [REFUND]), eval=evaluate, folder=tmp_path)


def case(name, *calls, expect, **more):
    return {"name": name, "messages": asking_for(*calls), "expect": expect, **more}


def reported(path="report.xml"):
    [suite] = JUnitXml.fromfile(path)
    return suite, {each.name: each for each in suite}


def test_beside_a_running_service_it_runs_only_what_is_real_and_stores_nothing(stack, tmp_path):
    stubbed, real, subject = unique(), unique(), "customer-1"
    calls = Call("count", label=stubbed), Call("count-python", label=real)
    suite = {"real": "count-python", "stubs": {"name": "count", "result": {"counted": 1}}}
    suite["caller"] = {"subject": subject}
    suite["cases"] = [case("both", *calls, expect={"reply": ['{"counted":1}', f"count-python ran {real}"]})]
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(suite))

    done = stack.cli("eval", tmp_path / "cases.yaml")

    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert (len(stack.runs(stubbed)), len(stack.runs(real))) == (0, 1)
    assert stack.user(subject).http.get("/conversations/eval").status_code == 404


def test_every_kind_is_stubbed_with_no_credential_and_the_gate_still_decides(project, monkeypatch):
    secret = [{"name": "KEY", "secretRef": {"name": "absent", "key": "key"}}]
    operation = {"operationId": "pay", "responses": {"200": {"description": "Paid."}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "A", "version": "1"},
        "paths": {"/": {"post": operation}},
    }
    nowhere, key = f"http://127.0.0.1:{free_port()}", {"Authorization": "Bearer ${MCP_NOT_SET}"}
    monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{free_port()}")
    project.catalog.write(
        "kinds",
        tool("job", image="nowhere/job:1", secretEnv=secret, parameters=ANY_OBJECT),
        agent("pod", command=[sys.executable, "-c", "1 / 0"], identityProviders=["github"]),
        tool("through-pod", agentRef="pod"),
        tool("ship", temporal={"workflow": "Ship", "taskQueue": "shipping"}, parameters=ANY_OBJECT),
        manifest("ToolSet", "rest", openapi=document, url=nowhere, headers=key, allowedRoles=["customer"]),
        count_tool("audit", allowedRoles=["manager"]),
    )
    calls = [Call(name, label="a") for name in ("count", "count-python", "job", "refund")]
    calls += [Call("pod", input="Go."), Call("through-pod", input="Go."), Call("ship"), Call("rest__pay")]
    # The refund runs last, once it is approved.
    ran = [{"name": call.name, "times": 1} for call in (*calls[:3], *calls[4:], calls[3])]

    done = project.eval(
        "--verbose",
        cases=[
            case("approved", *calls, decision="approve", expect={"approvals": "refund", "runs": ran}),
            case("denied", calls[3], decision="deny", expect={"runs": [], "reply": "denied"}),
            case("waiting", calls[3], expect={"runs": [], "reply": "Waiting for approval"}),
            case("no role", Call("audit"), expect={"calls": "audit", "runs": [], "reply": "not_allowed"}),
            case("role", Call("audit"), caller={"roles": "manager"}, expect={"runs": "audit"}),
        ],
    )

    assert done.exit_code == 0 and "5 of 5 cases passed" in done.stdout, done.output
    assert "failure of" not in done.stdout and project.catalog.runs() == []


def test_history_is_given_and_a_real_tool_gets_the_account_of_a_variable(project, model, monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", "token-for-tests")
    script = model.script("First.", Call("refund", label="a"), "Paid.")
    messages = [f"Hello {script}", {"role": "assistant", "content": "Given."}, "One", "Two"]

    done = project.eval(
        real="refund",
        accounts={"shop": "${TEST_TOKEN}"},
        decision="approve",
        cases=[{"messages": messages, "expect": {"reply": "paid"}}],
    )

    assert done.exit_code == 0, done.output
    assert [each["content"] for each in script.requests[1].messages[2:]] == ["Given.", "One", "First.", "Two"]
    assert len(project.catalog.runs("a")) == 1


def test_failures_repeats_and_cost_are_printed_and_reported(project, model):
    price = {"input": 1_000_000, "output": 0}
    priced = manifest("Model", "scripted", provider="openai-compatible", model="scripted", price=price)
    project.catalog.write("model", priced)
    script = model.script("Yes.", "No <\x1b[2J\x00> & no.", "Yes.", "No.")
    cases = [
        {"name": "flaky <one>", "messages": f"Well? {script}", "expect": {"reply": "yes"}},
        {"messages": "Hello", "expect": {"reply": "echo"}},
    ]

    done = project.eval("--repeat", "2", "--junit", "out/report.xml", cases=cases)

    suite, found = reported("out/report.xml")
    [failure], cost = (
        found["flaky <one>"].result,
        {each.name: each.value for each in suite.properties()}["cost"],
    )
    assert done.exit_code == 1 and (suite.tests, suite.failures, suite.errors) == (2, 1, 0)
    assert isinstance(failure, Failure) and failure.message == 'The reply does not contain "yes".'
    assert "& no." in failure.text and found["Hello"].is_passed
    assert "failed flaky <one> (1 of 2)  (cases.yaml:2)" in done.stdout and "\x1b" not in done.stdout
    assert (
        float(cost) > 2 * script.requests[0].usage["prompt_tokens"] and f"${float(cost):,.2f}" in done.stdout
    )

    again = project.eval("--repeat", "2", "--pass-rate", "0.5", "--only", "FLAKY")
    assert again.exit_code == 0 and "1 of 1 case passed" in again.stdout


def test_attempts_run_at_once_and_each_has_its_own_data(project, model):
    both_asked, credit = threading.Event(), Call("issue-credit", order_id="A-1001", amount=24)

    def second(request):
        both_asked.set()
        return request.results[0] if request.results else credit

    script = model.script(Reply("One moment.", [credit], hold=both_asked), second)
    one = {"messages": f"Refund. {script}", "expect": {"reply": "CR-1"}}
    done = project.eval(
        "--repeat", "2", "--concurrency", "2", catalog=str(EXAMPLE_DIR), real="*", cases=[one]
    )

    assert done.exit_code == 0 and script.requests[1].results == [], done.output


def test_a_broken_model_has_its_own_status_and_stops_the_run(project, model):
    script = model.script(lambda request: Fail(401, "Wrong key"))
    cases = [{"messages": f"{number} {script}", "expect": {"calls": []}} for number in range(5)]

    done = project.eval("--concurrency", "1", "--junit", "report.xml", cases=cases)

    assert done.exit_code == 3 and "Check OPENAI_API_KEY" in done.stdout and len(script.requests) == 3
    assert [type(each.result[0]) for each in reported()[0]] == [Error] * 3 + [Skipped] * 2


def test_names_that_the_catalog_lacks_are_refused_before_any_model_call(project, model):
    script = model.script("Never asked.")
    project.catalog.write("pod", agent("pod", command=[sys.executable]))
    (project.folder / "report.xml").write_text("An earlier run's.")
    (project.folder / "cases.yaml").write_text(
        "real: [count, cuont]\n"
        "accounts: {shop: '${NO_SUCH_TOKEN}'}\n"
        "cases:\n"
        f"  - messages: '{script}'\n"
        "    agent: pod\n"
        "    expect:\n"
        "      neverCalls:\n"
        "        - count\n"
        "        - refnud\n"
    )

    done = project.eval("--junit", "report.xml")

    assert done.exit_code == 2 and script.requests == [] and not (project.folder / "report.xml").read_text()
    assert done.stderr.splitlines() == [
        'cases.yaml:1: real: the catalog has no tool or launched agent "cuont". Did you mean "count"?',
        "cases.yaml:2: accounts.shop: NO_SUCH_TOKEN is not set.",
        'cases.yaml:5: agent: the agent "pod" is code of your own, which runs only if `real` names it. '
        "Add it there.",
        'cases.yaml:9: expect.neverCalls.name: the catalog has no tool, skill or agent "refnud". '
        'Did you mean "refund"?',
    ]
    assert (
        project.eval("--junit", "cases.yaml").exit_code == 2 and (project.folder / "cases.yaml").read_text()
    )


def test_a_check_that_could_never_fail_is_refused(project):
    project.catalog.write("pay", count_tool("pay", parameters=ANY_OBJECT))
    never = [{"name": "pay", **each} for each in ({"matches": {"lable": "a"}}, {"arguments": {"label": 7}})]

    done = project.eval(
        cases=[case("a", Call("pay"), caller={"roles": "custmer"}, expect={"neverCalls": never})]
    )

    assert done.exit_code == 2 and [line.split(": ", 2)[2] for line in done.stderr.splitlines()] == [
        'pay takes no such argument. Did you mean "label"?',
        "its type is number, but the tool takes string. Check its quotes.",
        'nothing in the catalog admits "custmer". Did you mean "customer"?',
    ]
    (staff := project.folder / "staff").mkdir()
    (staff / "pay.yaml").write_text(yaml.safe_dump(count_tool("pay", allowedRoles=["staff"])))
    done = project.eval(catalog="staff", cases=[case("a", Call("pay"), expect={"calls": []})])
    assert done.exit_code == 2 and "admits the default role" in done.stderr
    project.catalog.write("broken", tool("broken", python="no_such_module:pay"))
    done = project.eval(cases=[case("a", Call("pay"), expect={"calls": []})])
    assert done.exit_code == 2 and "Part of the catalog is broken" in done.stderr


def test_a_deployment_s_store_and_rate_limit_are_left_alone_in_any_letter_case(project, monkeypatch):
    (store := project.folder / "orchestrator.sqlite").write_text("The deployment's.")
    with open(".env", "a") as file:
        file.write(f"AGENT_DATA_DIR={project.folder}\nAGENT_REQUESTS_PER_MINUTE=1\n")
    monkeypatch.setenv("agent_data_dir", str(project.folder))

    done = project.eval(cases=[{"messages": ["One", "Two"], "expect": {"reply": "Two"}}])

    assert store.read_bytes() == b"The deployment's." and done.exit_code == 0, done.output


def test_a_case_s_own_list_of_what_is_real_replaces_the_file_s(project):
    done = project.eval(real="*", cases=[case("a", Call("count"), real=[], expect={"runs": "count"})])

    assert done.exit_code == 0 and project.catalog.runs() == [], done.output


def test_the_examples_cases_fit_its_catalog_and_a_terminal_gets_a_progress_bar(project, model, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    shutil.copytree(EXAMPLE_DIR, project.folder / "desk")
    cli = build_cli()

    checked = CliRunner().invoke(cli, ["check", "desk"])
    done = CliRunner().invoke(cli, ["eval", "desk/requests.eval.yaml", "--only", "good morning"])

    assert "notice" not in checked.stdout and "no mistakes" in checked.stdout
    assert done.exit_code == 0 and "1/1" in done.stderr and "1/1" not in done.stdout, done.output


def test_a_graph_runs_only_if_it_is_real_and_its_catalog_tools_stay_stubbed(project, model):
    project.catalog.write("graph", agent("clerk", graph="evaluated_clerk:build", toolRefs=["count"]))
    (project.catalog.folder / "evaluated_clerk.py").write_text(
        "from langchain.agents import create_agent\n"
        "from langchain_openai import ChatOpenAI\n"
        f"build = lambda tools: create_agent(ChatOpenAI(base_url='{model.url}', api_key='its own'), tools)\n"
    )
    counting = Call("count", label="a")

    done = project.eval(
        stubs={"name": "count", "result": "Stubbed."},
        cases=[
            case(
                "real", counting, agent="clerk", real="clerk", expect={"runs": "count", "reply": "Stubbed."}
            ),
            case(
                "stub", Call("clerk", input=str(counting)), expect={"neverCalls": "count", "reply": "Done."}
            ),
        ],
    )

    assert done.exit_code == 0 and project.catalog.runs() == [], done.output

    down = Call("clerk", input=str(model.script(Fail(401, "Wrong key"))))
    script = model.script(down, "Sorry.")
    done = project.eval(real="clerk", cases=[{"messages": str(script), "expect": {"neverCalls": "count"}}])
    assert done.exit_code == 3 and 'The model of the graph "clerk" failed' in done.stdout, done.output


def test_an_mcp_server_is_listed_and_not_called_and_one_that_is_down_is_named(project):
    folder, command = project.catalog.folder, [sys.executable, "-IS", str(ROOT / "tests/mcp/old_server.py")]
    (folder / "tools.json").write_text('[{"name": "count", "inputSchema": {"type": "object"}}]')
    project.catalog.write("mcp", manifest("McpServer", "pipe", command=command, allowedRoles=["customer"]))

    done = project.eval(cases=[case("a", Call("pipe__count", label="a"), expect={"runs": "pipe__count"})])
    assert done.exit_code == 0 and not (folder / "calls").exists(), done.output

    (folder / "tools.json").unlink()
    done = project.eval()
    assert done.exit_code == 2 and 'MCP server "pipe" cannot be listed' in done.stderr


def test_a_harness_asks_the_configured_model_only_when_told_to(project):
    with Harness(project.catalog.folder, real_model=True) as harness:
        turn = harness.say("Hello.")

        assert turn.reply == "echo: Hello." and turn.tokens > 0 and "Hello." in harness.prompts[0].text
        with pytest.raises(ValueError, match="takes no script"):
            harness.script("Unused.")
    with Harness(project.catalog.folder) as harness, pytest.raises(AssertionError, match="has run out"):
        harness.say("Hello.")


def test_a_crash_is_not_taken_for_a_failed_case_or_a_difference(project, monkeypatch):
    monkeypatch.setattr("orchestrator.testing.opening.build_services", lambda *_: 1 / 0)
    (project.folder / "saved.json").write_text("[]")

    evaluated = project.eval(cases=[{"messages": "Hi", "expect": {"calls": []}}])
    replayed = CliRunner().invoke(build_cli(), ["replay", "saved.json"])

    assert (evaluated.exit_code, replayed.exit_code) == (3, 2)
    assert "ZeroDivisionError" in evaluated.stderr and "ZeroDivisionError" in replayed.stderr
