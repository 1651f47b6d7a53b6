"""The client scenarios of `@modelcontextprotocol/conformance`, with the service as their client.

One Node process serves them all. The "client" that it starts for each only says where the server is, and
waits. A test then has a real stack use that server, and ends the client to get the scenario's verdict.
"""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from e2e.harness.clients import node_env, packages
from e2e.harness.waiting import eventually
from scripts.servers import ROOT, find

# `cat` ends with Node, which holds its input.
CLIENT = """
file="clients/$MCP_CONFORMANCE_SCENARIO"
mkdir -p "$(dirname "$file")"
printf '%s\\n' "$$" "$1" "${MCP_CONFORMANCE_CONTEXT:-null}" > "$file.new"
mv "$file.new" "$file"
exec cat
"""


@dataclass
class Scenario:
    url: str
    context: dict
    checks: list[dict] = field(default_factory=list)
    """All that the scenario recorded, once its block has ended."""

    @property
    def failures(self) -> list[str]:
        """The checks that did not pass. The suite itself fails a scenario for a warning too."""
        return [
            f"{check['id']}: {check.get('errorMessage') or check['description']}"
            for check in self.checks
            if check["status"] in ("FAILURE", "WARNING")
        ]


class Suite:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def names(self) -> set[str]:
        def started():
            log = (self._folder / "log").read_text()
            count, names = (
                re.search(r"\((\d+) scenarios\)", log),
                re.findall(r"Starting scenario: (\S+)", log),
            )
            return count and int(count[1]) == len(names) and set(names)

        return eventually(started, "the conformance suite to start")

    @contextmanager
    def scenario(self, name: str) -> Iterator[Scenario]:
        """Each scenario can be run once."""
        client = self._folder / "clients" / name
        eventually(client.exists, f"the scenario {name} to start")
        pid, url, context = client.read_text().splitlines()
        scenario = Scenario(url, json.loads(context) or {})
        try:
            yield scenario
        finally:
            os.kill(int(pid), signal.SIGTERM)
        # This file is written after the checks.
        [last] = eventually(
            lambda: [*self._folder.glob(f"results/{name}-????-??-??T*/stdout.txt")], "a verdict"
        )
        scenario.checks = json.loads(last.with_name("checks.json").read_text())


@contextmanager
def suite(folder: Path) -> Iterator[Suite]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "client.sh").write_text(CLIENT)
    program = packages() / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
    command = [find("node"), program, "client", "--suite", "all", "--command", "exec sh client.sh"]
    command += ["--timeout", "3600000", "--output-dir", "results"]
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(command, cwd=folder, env=node_env(), stdout=log, stderr=log) as node,
    ):
        try:
            yield Suite(folder)
        finally:
            node.kill()


def listed_as_failing(page: str) -> set[str]:
    """The scenarios in a page's table rows of the form "| `name` | Fails: why |"."""
    return set(re.findall(r"^\| `([^`]+)` \| Fails\b", (ROOT / page).read_text(), re.MULTILINE))
