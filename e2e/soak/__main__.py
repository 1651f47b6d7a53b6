"""`make soak`: exits with 1 if a turn was lost, doubled, misplaced or stuck."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from e2e.soak.clients import Unanswered
from e2e.soak.plan import make_plan
from e2e.soak.report import report
from e2e.soak.run import play
from e2e.soak.source import SAFEGUARDS, copy_source
from e2e.soak.verdict import judge
from scripts.servers import ROOT

FAULTS_SHOWN = 20


def main() -> int:
    options = _parser().parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    plan = make_plan(options.seed, options.turns, options.conversations, options.faults, options.changes)
    folder, began = Path(tempfile.mkdtemp(prefix="soak-")), time.monotonic()

    def say(text: str) -> None:
        print(f"{time.monotonic() - began:5.0f} s  {text}", flush=True)

    say(f"Seed {options.seed}{f', without {options.without}' if options.without else ''}. Logs: {folder}")
    source = ROOT if options.forked else copy_source(folder / "source", options.without)
    try:
        outcome = play(plan, folder, source, say)
    except (Unanswered, AssertionError) as error:  # The second is a process that never came up.
        say(f"FAILED: stuck. {error}. The logs and the ledger are kept in {folder}")
        return 1
    verdict = judge(outcome.evidence)
    print(f"\n{report(outcome, verdict)}\n")
    if faults := [*outcome.surprises, *verdict.faults]:
        print(*faults[:FAULTS_SHOWN], sep="\n")
        say(f"FAILED, with {len(faults)} faults. The logs and the ledger are kept in {folder}")
        return 1
    if not options.keep:
        shutil.rmtree(folder)
    say("PASSED")
    return 0


def _parser() -> argparse.ArgumentParser:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise argparse.ArgumentTypeError("must be at least 1")
        return int(text)

    parser = argparse.ArgumentParser("python -m e2e.soak", description="The chaos run of docs/soak.md.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=positive, default=1000)
    parser.add_argument("--conversations", type=positive, default=50)
    parser.add_argument("--faults", "--kills", type=positive, default=1000)
    parser.add_argument("--changes", type=positive, default=9, help="of engine")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--forked", action="store_true", help="fork the checkout's processes, as tests do")
    source.add_argument("--without", choices=SAFEGUARDS, help="a safeguard to cut from the copy that is run")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    return parser


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
