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

ours = sorted(name for name in sys.modules if name.startswith(("orchestrator", "engines", "bridge")))

def test_the_plugin_had_loaded_nothing_else():
    assert ours == ["orchestrator", "orchestrator.testing", "orchestrator.testing.plugin"]
"""
LAST = """
def test_left_over(agent_harness):
    agent_harness("catalog").script("Never asked for.")

def test_own_failure(agent_harness):
    agent_harness("catalog").script("Never asked for.")
    assert not "the test's own reason"
"""


def project(folder, *names):
    """The support desk, and those of the page's examples that begin with these names of files."""
    shutil.copytree(EXAMPLE_DIR, folder / "catalog")
    for name in names:
        found = [*examples(PAGE, "yaml"), *examples(PAGE, "python")]
        [text] = [each for each in found if each.startswith(f"# catalog/{name}\n")]
        (folder / "catalog" / name).write_text(text)


def test_the_pages_tests_pass_under_a_users_own_pytest(tmp_path):
    project(tmp_path)
    tests = [each for each in examples(PAGE, "python") if "def test_" in each and "forecaster" not in each]
    (tmp_path / "test_page.py").write_text("\n".join([FIRST, *tests, LAST]))
    env = {**clean_environment(), "PYTHONPATH": str(ROOT)}
    without = [
        f"-pno:{name}" for name in ("asyncio", "anyio", "hypothesispytest", "xdist", "langsmith_plugin")
    ]
    command = [sys.executable, "-m", "pytest", *without, "--junitxml=report.xml"]

    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=280)

    [suite] = JUnitXml.fromfile(str(tmp_path / "report.xml"))
    failed = {each.name: each.result[0].message for each in suite if each.result}
    assert [*failed] == ["test_left_over", "test_own_failure"], done.stdout
    assert (suite.tests, suite.errors) == (len(tests) + 3, 0)
    assert "1 unused answer" in failed["test_left_over"] and "own reason" in failed["test_own_failure"]


def test_the_pages_graph_passes(tmp_path, agent_harness, model, monkeypatch):
    """In this process, which has the provider's SDK loaded already."""
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    project(tmp_path, "forecaster.yaml", "forecaster.py")
    [example], names = (
        [each for each in examples(PAGE, "python") if "def test_the_forecaster" in each],
        {"Call": Call},
    )
    exec(example, names)

    names["test_the_forecaster_asks_for_the_city"](lambda folder: agent_harness(tmp_path / folder))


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
    project(tmp_path, "refunds.eval.yaml")
    [command] = examples(PAGE, "sh")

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
