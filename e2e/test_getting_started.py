"""A newcomer's paths: the bundled example, an install outside the checkout, and `make run`."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from openai import OpenAI

from benchmarks.first_run import cases
from benchmarks.first_run.desk import Outcome
from benchmarks.first_run.judge import faults
from e2e.harness.replies import Call, asking_for
from e2e.harness.stack import clean_environment
from e2e.harness.users import User
from e2e.harness.waiting import eventually, unique
from scripts.granite import NAME as LOCAL_MODEL
from scripts.process import Process, free_port
from scripts.servers import ROOT, tools_dir

UV = Path(sys.executable).with_name("uv")
PEERS = ROOT / "benchmarks/peers"

# On a fresh machine these tests download packages, llama.cpp and a model.
pytestmark = pytest.mark.timeout(900)


def run(*command, **options) -> str:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def use(user, name, **arguments) -> str:
    """The streamed answer of a model that calls this tool and repeats its result."""
    stream = user.complete(asking_for(Call(name, **arguments)), stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream)


def refund_an_order(user) -> str:
    order_id = json.loads(use(user, "list-orders"))[0]["order_id"]
    before = json.loads(use(user, "look-up-order", order_id=order_id))["refundable"]
    assert json.loads(use(user, "issue-credit", order_id=order_id, amount=5))["status"] == "paid"
    assert json.loads(use(user, "look-up-order", order_id=order_id))["refundable"] == before - 5
    return order_id


def test_the_example_refunds_an_order_to_its_owner_alone(engine, new_stack):
    stack = new_stack(engine, env={"AGENT_CATALOG": None})

    order_id = refund_an_order(stack.customer)

    assert "has no order" in use(stack.other_customer, "look-up-order", order_id=order_id)
    assert "has no order" in use(stack.other_customer, "issue-credit", order_id=order_id, amount=5)
    assert len(json.loads(use(stack.customer, "look-up-order", order_id=order_id))["credits"]) == 1


def test_init_makes_a_catalog_that_check_tool_run_and_chat_accept(new_stack, tmp_path):
    desk = tmp_path / "my desk"
    stack = new_stack("langgraph", start=False, env={"AGENT_CATALOG": desk})

    assert stack.cli("init", desk).returncode == 0
    assert stack.cli("check", desk).returncode == 0
    assert "Espresso grinder" in stack.cli("tool", "run", "list-orders").stdout
    request = asking_for(Call("list-orders"))
    chat = stack.start().cli("chat", "--token", stack.customer.token, input=f"{request}\n")
    assert "Espresso" in chat.stdout, chat.stderr


@pytest.fixture(scope="module")
def clone(tmp_path_factory) -> Path:
    """The working tree as a git repository of its own, with no `.env` and no virtual environment."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("orchestrator", "engines", "bridge", "scripts"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".gitignore", "LICENSE", "Makefile", "README.md", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, clone)
    no_config = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    git = ("git", "-C", clone, "-c", "user.name=tests", "-c", "user.email=tests@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy the working tree"]):
        run(*git, *arguments, env=no_config)
    return clone


@pytest.fixture(scope="module")
def installed(clone, tmp_path_factory) -> dict[str, Path]:
    """The `orchestrator` command of two new virtual environments, which hold no development package."""
    folder = tmp_path_factory.mktemp("installed")
    run(UV, "build", "--python", sys.executable, "--out-dir", folder, clone)
    sources = {"wheel": next(folder.glob("*.whl")), "git": f"git+{clone.as_uri()}"}
    for name, source in sources.items():
        run(UV, "venv", "--python", sys.executable, folder / name)
        run(UV, "pip", "install", "--python", folder / name, "-c", clone / "requirements.txt", source)
    return {name: folder / name / "bin/orchestrator" for name in sources}


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.alternating
def test_an_install_outside_the_checkout_serves_the_example(engine, new_stack, installed, source):
    elsewhere = {"AGENT_CATALOG": None, "PYTHONPATH": None, "PATH": os.defpath}
    stack = new_stack(engine, start=False, env=elsewhere)
    stack.api.command = [installed[source], "serve"]

    refund_an_order(stack.start().customer)


LANGGRAPH_PROJECT = {
    "langgraph.json": json.dumps(
        {"dependencies": ["."], "graphs": {"agent": "./src/shop/graph.py:graph"}, "env": ".env"}
    ),
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\ndependencies = ["langchain"]\n',
    "src/shop/__init__.py": "",
    "src/shop/graph.py": (PEERS / "aegra_graph.py").read_text().replace("from orders", "from shop.orders"),
    "src/shop/orders.py": (PEERS / "orders.py").read_text(),
    # A project's other files, most of which would spoil a catalog.
    "docker-compose.yml": "services:\n  api:\n    ports: !reset []\n",
    "chart/templates/api.yaml": "{{- if .Values.api }}\nkind: Deployment\n{{- end }}\n",
    ".github/workflows/test.yml": "on: [push]\n",
    ".venv/lib/site-packages/broken.yaml": "{",
    "node_modules/left-pad/broken.yml": "{",
}


def test_a_langgraph_project_is_imported_and_answers_in_three_commands(engine, servers, installed, tmp_path):
    project, port, command = tmp_path / "my project", free_port(), installed["wheel"]
    keys = f"OPENAI_BASE_URL={servers.model.url}\nOPENAI_API_KEY=key-of-the-graph\n"
    for name, text in (LANGGRAPH_PROJECT | {".env": keys}).items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    env = {name: value for name, value in clean_environment().items() if name != "PYTHONPATH"}
    env |= {"AGENT_ENGINE": engine, "AGENT_HTTP_PORT": str(port), "AGENT_DATA_DIR": str(tmp_path / "data")}
    if engine == "temporal":
        env |= {"TEMPORAL_ADDRESS": servers.temporal.address, "TASK_QUEUE": unique()}
    script = servers.model.script(Call("look_up_order", order_id="A-1"), "A-1 is on its way.")

    pins = ROOT / "requirements.txt"
    run(UV, "pip", "install", "--python", command.parents[1], "-c", pins, "-r", project / "pyproject.toml")
    printed = run(command, "import", "langgraph.json", cwd=project, env=env)
    env["AGENT_CATALOG"] = shlex.split(re.search(r"export AGENT_CATALOG=(.*)", printed)[1])[0]
    serve = Process("serve", [command, "serve"], tmp_path / "serve.log", env=env, cwd=project)
    serve.ready = lambda: '"messages"' in serve.output()

    with (
        serve,
        OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=user_of(serve.output()).token) as client,
    ):
        question = {"role": "user", "content": f"Where is A-1? {script}"}
        reply = client.chat.completions.create(model="agent", messages=[question])

    assert reply.choices[0].message.content == "A-1 is on its way."
    assert [request.results for request in script.requests] == [[], ["A-1 has shipped."]]
    assert '{"model": "agent", ' in serve.output()


@contextlib.contextmanager
def make_run(clone, folder, engine):
    """Runs `make run`, and yields the request that it prints. Then Ctrl-C must stop all that it started."""
    settings = {
        "AGENT_HTTP_PORT": free_port(),
        "AGENT_DATA_DIR": folder,
        "ORCHESTRATOR_TOOLS_DIR": tools_dir(),
    }
    outer_make = ("MAKEFLAGS", "MAKELEVEL", "VENV")
    env = {name: str(v) for name, v in {**clean_environment(), **settings}.items() if name not in outer_make}
    command = ["make", "run", f"AGENT_ENGINE={engine}", f"PYTHON={sys.executable}"]
    make = Process("make run", command, folder / "make.log", env=env, cwd=clone, start_new_session=True)

    def printed_request():
        return re.search(r"^\s*curl (.*\\\n)*.*[^\\]\n", make.output(), re.MULTILINE)

    make.start(wait=False)
    started = []
    try:
        eventually(lambda: printed_request() or not make.running, "a request to paste", timeout=600)
        assert make.running
        started = psutil.Process(make.pid).children(recursive=True)
        sockets = [socket for process in started for socket in process.net_connections()]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}

        yield printed_request()[0], make

        os.killpg(make.pid, signal.SIGINT)
        make.wait(60)
        assert [process.cmdline() for process in started if process.is_running()] == []
        assert "Traceback" not in make.output()
    finally:
        print(make.output())
        if make.running:
            started = psutil.Process(make.pid).children(recursive=True)
        for process in started:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        make.kill()


def user_of(request: str) -> User:
    return User(re.search(r"http://127\.0\.0\.1:\d+", request)[0], re.search(r"Bearer ([\w-]+)", request)[1])


def test_make_run_uses_the_model_in_dot_env_and_stops_on_ctrl_c(engine, clone, model, tmp_path):
    (clone / ".env").write_text(f"\ufeffOPENAI_BASE_URL={model.url}\r\n")
    try:
        with make_run(clone, tmp_path, engine) as (request, make):
            assert "echo:" in run("sh", "-c", request)
            user = user_of(request)
            refund_an_order(user)
            user.chat("hi", "first")
            assert user.get("/conversations/first")["engine"] == engine
            assert LOCAL_MODEL not in make.output()
    finally:
        (clone / ".env").unlink()
    assert not (clone / ".venv/bin/pytest").exists()


def test_make_run_with_no_key_answers_the_readmes_question_through_a_tool_call(clone, tmp_path):
    question = re.search(r'"content": "(.*?)"', (clone / "README.md").read_text())[1]
    [case] = [case for case in cases.load("tuning") if case.ask == question]

    with make_run(clone, tmp_path, "temporal") as (request, make):
        assert question in request
        completion = json.loads(run("sh", "-c", f"{request.strip()} -H 'X-Session-Id: ticket-7'"))

        assert "choices" in completion, completion
        said = user_of(request).get("/conversations/ticket-7/messages")["data"]
        made = [call["function"] for message in said for call in message.get("tool_calls") or ()]
        calls = [(call["name"], json.loads(call["arguments"])) for call in made]
        assert calls == [("look-up-order", {"order_id": case.order})]
        assert faults(case, Outcome(completion["choices"][0]["message"]["content"], calls, [], [], 0)) == []
        assert LOCAL_MODEL in make.output()
        [service] = [each for each in psutil.Process(make.pid).children(True) if "serve" in each.cmdline()]
        assert service.environ().get("AGENT_TOOL_CALLING", "native") == "native"
