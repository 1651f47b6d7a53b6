"""Sends plain requests to the support desk, on the local model of `make run`, and scores them."""

import argparse
import json
import tempfile
import textwrap
import time
from collections import Counter
from pathlib import Path

from benchmarks.first_run import cases
from benchmarks.first_run.desk import Outcome, ask
from benchmarks.first_run.judge import faults
from scripts.local_model import LocalModel


def show(case: cases.Case, outcome: Outcome, found: list[str]) -> None:
    """With the whole answer, because patterns can misjudge one and a reader should check."""
    lines = [f"calls {name} {json.dumps(arguments)}" for name, arguments in outcome.calls]
    lines += [outcome.answer, *(f"FAULT: {fault}" for fault in found)]
    print(f"{'WRONG' if found else 'right'}  {case.ask}")
    print(textwrap.indent("\n".join(lines), " " * 7), end="\n\n", flush=True)


def main(name: str) -> None:
    asked, right, began = Counter(), Counter(), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalModel(Path(folder, "llama-server.log")) as model,
    ):
        for case in cases.load(name):
            outcome = ask(case.ask, model.settings)
            found = faults(case, outcome)
            show(case, outcome, found)
            asked[case.kind] += 1
            right[case.kind] += not found
    print("| Requests | Right |\n|---|---|")
    for kind in asked:
        print(f"| {kind.capitalize()} | {right[kind]} of {asked[kind]} |")
    print(f"| All | {right.total()} of {asked.total()} |")
    print(f"\nThe {name} set, model-labelled, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_run", description=__doc__)
    parser.add_argument(
        "--tuning", action="store_true", help="use the requests that are set aside for tuning"
    )
    main("tuning" if parser.parse_args().tuning else "reported")
