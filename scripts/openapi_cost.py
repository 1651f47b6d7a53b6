"""Prints what loading an OpenAPI document costs, as a row for docs/openapi.md. Nothing is called."""

import gc
import json
import resource
import statistics
import sys
import time
from pathlib import Path

from orchestrator.catalog.documents import Document
from orchestrator.catalog.loading import load
from orchestrator.catalog.manifests import GROUPS, VERSION
from orchestrator.model.schemas import fit
from orchestrator.runners.table import RUNNERS


def resident_mib() -> int:
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() >> 20


def main(path: Path) -> None:
    spec = {"openapi": path.name, "url": "http://127.0.0.1", "allowedRoles": []}
    body = {
        "apiVersion": f"{GROUPS[0]}/{VERSION}",
        "kind": "ToolSet",
        "metadata": {"name": "api"},
        "spec": spec,
    }
    before, began = resident_mib(), time.process_time()
    loaded = load([Document(body, str(path), path.absolute().parent)], RUNNERS)
    seconds, kept = time.process_time() - began, resident_mib() - before
    peak = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10) - before
    for problem in loaded.problems:
        print(problem, file=sys.stderr)
    schemas = (fit(loaded.catalog.spec(name).parameters) for name in loaded.catalog.entries)
    if sizes := [len(json.dumps(each, ensure_ascii=False)) for each in schemas]:
        print(
            f"| {path.name} | {path.stat().st_size / 1e6:.1f} MB | {len(sizes):,} | {len(loaded.problems)} "
            f"| {seconds:.1f} s | {kept} MiB ({peak}) | {statistics.median_low(sizes):,} ({max(sizes):,}) |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
