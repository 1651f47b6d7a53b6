"""docs/testing.md, followed in an empty project. And the harness on each engine."""

import os
import shlex
import shutil
import subprocess
import sys

from junitparser import JUnitXml
from typer.testing import CliRunner

from e2e.harness.replies import Call as ModelCall
from e2e.harness.stack import clean_environment
from e2e.test_docs import examples
from orchestrator.cli import build_cli
from orchestrator.example import EXAMPLE_DIR
from orchestrator.testing import Call, Harness
from scripts.servers import ROOT

PAGE = "docs/testing.md"
FIRST = """
import sys

def test_the_plugin_has_loaded_nothing_else():
    ours = [name for name in sys.modules if name.startswith(("orchestrator", "engines", "bridge"))]
    assert sorted(ours) == ["orchestrator", "orchestrator.testing", "orchestrator.testing.plugin"]
"""
LAST = """
def test_left_over(agent_harness):
    agent_harness("catalog").script("Never asked for.")

def test_own_failure(agent_harness):
    agent_harness("catalog").script("Never asked for.")
    assert not "the test's own reason"
"""


def test_the_pages_tests_pass_under_a_users_own_pytest(tmp_path):
    shutil.copytree(EXAMPLE_DIR, tmp_path / "catalog")
    tests = [each for each in examples(PAGE, "python") if "def test_" in each]
    (tmp_path / "test_first.py").write_text(FIRST)
    (tmp_path / "test_page.py").write_text("\n".join([*tests, LAST]))
    env = {**clean_environment(), "PYTHONPATH": str(ROOT)}

    def run(*arguments):
        without = [
            f"-pno:{name}" for name in ("asyncio", "anyio", "hypothesispytest", "xdist", "langsmith_plugin")
        ]
        command = [sys.executable, "-m", "pytest", *without, "--junitxml=report.xml", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=280)
        [suite] = JUnitXml.fromfile(str(tmp_path / "report.xml"))
        return done, suite

    done, suite = run("test_first.py")
    assert done.returncode == 0, done.stdout

    done, suite = run("test_page.py")
    failed = {each.name: each.result[0].message for each in suite if each.result}
    assert (suite.tests, suite.errors, [*failed]) == (
        len(tests) + 2,
        0,
        ["test_left_over", "test_own_failure"],
    ), done.stdout
    assert "1 unused answer" in failed["test_left_over"] and "own reason" in failed["test_own_failure"]


def test_the_pages_eval_passes(tmp_path, model, monkeypatch):
    def answer(request):
        return (
            "We have paid $90."
            if request.results
            else ModelCall("issue-credit", order_id="A-1002", amount=90)
        )

    for name in os.environ.keys() - clean_environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    monkeypatch.setenv("AGENT_SYSTEM_PROMPT", str(model.script(answer)))
    monkeypatch.chdir(tmp_path)
    catalog = shutil.copytree(EXAMPLE_DIR, tmp_path / "catalog")
    [cases], [command] = examples(PAGE, "yaml"), examples(PAGE, "sh")
    (catalog / "refunds.eval.yaml").write_text(cases)

    done = CliRunner().invoke(build_cli(), shlex.split(command)[1:])

    assert done.exit_code == 0 and "(3 of 3)" in done.stdout and (tmp_path / "report.xml").exists(), (
        done.output
    )


def test_a_harness_approves_and_expires_on_either_engine(engine, servers):
    settings = {"AGENT_ENGINE": engine}
    if engine == "temporal":
        settings["TEMPORAL_ADDRESS"] = servers.temporal.address
    refund = Call("issue-credit", order_id="A-1002", amount=60)
    with Harness(EXAMPLE_DIR, settings=settings) as desk:
        desk.script(refund, "Refunded.", refund, "Nobody decided.")

        assert desk.say("Refund.").waits and desk.approve().reply == "Refunded."
        assert desk.say("Again.").waits and [turn.reply for turn in desk.advance(days=8)] == [
            "Nobody decided."
        ]
        assert [run.error for run in desk.runs] == [None]
        assert desk._sandbox.services.engine.name == engine
