"""The tutorial, as its reader would follow it: every file and command on the page, in one shell."""

import contextlib
import os
import re
import shlex
import signal
import sys
from pathlib import Path

from markdown_it import MarkdownIt

from e2e.harness.replies import Call
from e2e.harness.stack import clean_environment
from orchestrator.example import PYTHON_PROJECT_DIR
from scripts.process import Process, free_port
from scripts.servers import ROOT, find

BLOCKS = [
    (token.info, token.content)
    for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text())
    if token.type == "fence"
]


def saved(block: str) -> tuple[str, str]:
    """The name on a file's first line, and the rest."""
    name, _, text = block.partition("\n")
    return name.removeprefix("# "), text


def as_script(outputs: Path) -> tuple[str, dict[Path, str]]:
    """The page for bash, and what it says that commands print, by the file that will hold what they did."""
    # `wait` gives the status of the process that was killed.
    lines, promised = ["trap '[[ $BASH_COMMAND == wait* ]] || exit 1' ERR"], {}
    for language, block in BLOCKS:
        if language == "sh":
            lines.append(block)
        elif language == "console":
            for command, output in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
                path = outputs / f"{len(promised)}.txt"
                lines.append(f"{command} > {shlex.quote(str(path))}")
                promised[path] = output.strip()
        else:
            name, text = saved(block)
            lines.append(f"printf %s {shlex.quote(text)} > {name}")
    return "\n".join(lines), promised


def test_the_tutorial_works_from_an_empty_folder(model, tmp_path):
    replies = model.script(
        Call("shop__refund", order_id="A-2", amount=80, reason="broken"),
        "The $80 is on its way.",
        Call("shop__refund", order_id="A-2", amount=60, reason="late"),
        "The $60 is on its way.",
    )
    script, promised = as_script(tmp_path)
    port, temporal = free_port(), free_port()
    own_server = f"--ip 127.0.0.1 --port {temporal} --headless"
    own_server += " --dynamic-config-value frontend.enableServerVersionCheck=false"
    script = script.replace(":8081", f":{port}").replace("start-dev", f"start-dev {own_server}")
    programs = Path(sys.executable).parent, find("temporal").parent, os.environ["PATH"]
    env = clean_environment() | {
        "PATH": os.pathsep.join(map(str, programs)),
        "PYTHONPATH": str(ROOT),
        # The plugins that the reader would not have.
        "PYTEST_ADDOPTS": "-p no:asyncio -p no:hypothesispytest -p no:timeout -p no:xdist",
        "AGENT_HTTP_PORT": str(port),
        "AGENT_SYSTEM_PROMPT": str(replies),
        "OPENAI_BASE_URL": model.url,
        "TEMPORAL_ADDRESS": f"127.0.0.1:{temporal}",
    }
    (folder := tmp_path / "empty").mkdir()
    shell = Process(
        "the tutorial", ["bash", "-c", script], tmp_path / "log", env=env, cwd=folder, start_new_session=True
    ).start()
    try:
        status = shell.wait(280)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        print(
            shell.output(), *(path.read_text() for path in (*folder.glob("*.log"), *tmp_path.glob("*.txt")))
        )

    assert status == 0
    for path, output in promised.items():
        pattern = ".*".join(map(re.escape, output.split("…")))
        assert re.fullmatch(pattern, path.read_text().strip(), re.DOTALL), output
    assert [request.results for request in replies.requests[1::2]] == [
        ["Refunded $80.00 of A-2, which was broken."],
        ["Refunded $60.00 of A-2, which was late."],
    ]


def test_init_writes_the_files_that_the_tutorial_ends_with():
    files = dict(saved(block) for language, block in BLOCKS if language in ("python", "yaml"))

    assert len(files) == 3
    assert files == {name: (PYTHON_PROJECT_DIR / name).read_text() for name in files}
