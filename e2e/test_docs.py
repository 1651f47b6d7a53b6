"""The docs' examples, run as they stand, and the names and links that the docs give."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from e2e.harness.replies import Call, asking_for
from e2e.harness.stack import clean_environment
from e2e.harness.waiting import unique
from orchestrator.catalog.folder import load_folder
from orchestrator.runners.table import RUNNERS
from scripts.servers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page: Path):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def examples(page: Path | str, language: str) -> list[str]:
    return [each.content for each in tokens(ROOT / page) if each.type == "fence" and each.info == language]


def shell(script: str, folder: Path) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**clean_environment(), "PATH": path, "AGENT_DATA_DIR": str(folder / "data")}
    result = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def transcript(example: str) -> tuple[str, str]:
    """A `console` example's command, and what it is said to print."""
    command, _, output = example.partition("\n")
    return command.removeprefix("$ "), output


def test_the_clients_examples_get_an_answer(stack, monkeypatch, capsys):
    monkeypatch.setenv("AGENT_TOKEN", stack.customer.token)
    [readme], responses = examples("README.md", "python"), "\n".join(examples("docs/openai.md", "python"))

    for example in (readme, responses):
        exec(example.replace("http://127.0.0.1:8081", stack.url), {})

    assert capsys.readouterr().out == "echo: Where is my order A-1001?\n" * 2 + "echo: Where is it?\n"


def test_the_example_of_an_e2e_test_passes(stack):
    [example], names = examples("docs/development.md", "python"), {}
    exec(example, names)

    names["test_a_tool_runs_once"](stack)


def test_the_example_of_a_model_factory_answers(new_stack):
    stack = new_stack("langgraph", start=False, env={"AGENT_MODEL_FACTORY": "my_model:build"})
    (stack.folder / "my_model.py").write_text(examples("docs/models.md", "python")[0])
    label = unique()

    assert stack.start().customer.chat(asking_for(Call("count", label=label))) == f"count ran {label}"


def test_the_example_of_a_pod_agent_asks_and_calls_its_tool(new_stack):
    stack = new_stack("langgraph", start=False, nats=True)
    (stack.catalog.folder / "agent.py").write_text(examples("docs/pod-agents.md", "python")[0])
    (stack.catalog.folder / "agent.yaml").write_text((ROOT / "examples/pod-agent/catalog.yaml").read_text())
    customer, session = stack.start().customer, unique()

    assert "Which port?" in customer.chat(asking_for(Call("port-opener", input="Open one.")), session)
    assert "open-port" in customer.chat("8080", session)
    assert "Port 8080 is open." in customer.chat("approve", session)


def test_the_example_of_a_tool_prints_what_the_page_shows(tmp_path):
    (tmp_path / "tools.yaml").write_text(examples("docs/tools.md", "yaml")[0])
    (tmp_path / "greetings.py").write_text(examples("docs/tools.md", "python")[0])
    command, output = transcript(examples("docs/tools.md", "console")[0])

    assert shell(command, tmp_path) == output


def test_the_examples_of_init_check_and_tool_run_work_in_order(tmp_path):
    init, tool_run = examples("docs/cli.md", "sh")[:2]
    check, verdict = transcript(examples("docs/cli.md", "console")[0])

    printed = shell(f"{init}{check}\n{tool_run}", tmp_path)

    assert verdict in printed and '"paid"' in printed


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=page.name)
        for page in PAGES
        for example in examples(page, "yaml")
        if re.search(r"^kind: (Tool|Skill|Agent|IntegrationRoute|McpServer|Model)$", example, re.MULTILINE)
    ],
)
def test_each_example_of_a_manifest_loads(example, tmp_path):
    (tmp_path / "example.yaml").write_text(example)
    (tmp_path / "greetings.py").write_text(examples("docs/tools.md", "python")[0])
    own = {each["metadata"]["name"] for each in yaml.safe_load_all(example)}
    for others in (ROOT / "orchestrator/example/support-desk").glob("*.py"):
        (tmp_path / others.name).write_text(others.read_text())

    mistakes = [str(each) for each in load_folder(tmp_path, RUNNERS).mistakes]

    # An example may name an entry that another example defines, or a graph that its page's own test runs.
    elsewhere = re.compile("which does not exist|graph names .*No module named")
    assert own and [each for each in mistakes if not elsewhere.search(each)] == []


def anchors(page: Path) -> set[str]:
    found = tokens(page)
    headings = [found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_within_the_project_leads_somewhere(page):
    inline = [child for each in tokens(page) for child in each.children or ()]
    targets = [each.attrs.get("href") or each.attrs.get("src") for each in inline]
    broken = []
    for target in (each for each in targets if each and "://" not in each):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            broken.append(target)

    assert broken == []


@each_page
def test_every_test_that_a_page_cites_exists(page):
    cited = re.findall(r"`([\w/]*test_\w+\.py)(?:::(\w+))?`", page.read_text())

    def exists(name: str, test: str) -> bool:
        files = [path for path in (ROOT / name, ROOT / "e2e" / name) if path.exists()]
        return any(f"def {test}" in path.read_text() for path in files)

    assert [each for each in cited if not exists(*each)] == []


def test_the_public_modules_export_just_what_the_docs_name():
    rows = re.findall(r"^\| `([\w.]+)` \| (.+?) \|", (ROOT / "docs/surface.md").read_text(), re.MULTILINE)

    assert {module: names.replace("`", "").split(", ") for module, names in rows} == {
        module: importlib.import_module(module).__all__
        for module in ("orchestrator.tools", "orchestrator.testing", "bridge.sdk")
    }
