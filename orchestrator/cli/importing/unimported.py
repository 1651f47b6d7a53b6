"""Finds MCP settings that lie in a catalog's folder, where nothing reads them."""

import os
import shlex
from collections.abc import Container, Iterator
from pathlib import Path

from orchestrator.catalog.documents import find_files
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.cli.importing import mcp_servers
from orchestrator.cli.importing.source import MAX_COMMENTED_CHARS, read
from orchestrator.errors import OrchestratorError

_SHOWN = 5


def unimported(folder: Path, known: Container[str]) -> Iterator[Problem]:
    """A notice for each JSON file that lists an MCP server which is not among the catalog's."""
    for path, stat in find_files(folder, [], lambda name: name.lower().endswith((".json", ".jsonc"))):
        is_named_so = "mcp" in os.path.basename(path).lower()
        if stat.st_size > MAX_COMMENTED_CHARS and not is_named_so:
            continue
        command = shlex.join(["orchestrator", "import", path, "--into", str(folder)])
        try:
            missing = mcp_servers.lacking(mcp_servers.find(read(Path(path))), known)
        except OrchestratorError as error:
            if is_named_so:
                yield Problem(
                    "", "", f"{error} If it lists MCP servers, import it: {command}", Severity.NOTICE
                )
            continue
        if missing:
            names = ", ".join(f'"{key[:60]}"' for key in missing[:_SHOWN]) + (
                ", …" if missing[_SHOWN:] else ""
            )
            cause = f"This file is no manifest, so its MCP servers are not in the catalog: {names}."
            yield Problem(path, "", f"{cause} Import it: {command}", Severity.NOTICE)
