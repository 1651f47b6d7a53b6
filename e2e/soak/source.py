"""The copy of the source that a soak runs, so that an edit meanwhile does not reach a restarted process."""

import shutil
from pathlib import Path

from scripts.servers import ROOT

SAFEGUARDS = {
    # Every interrupted run is started again, as if its tool were idempotent.
    "at-most-once": ("engines/loop/launching.py", "idempotent=permit.idempotent", "idempotent=True"),
    # An engine that missed its one notice of a turn is not told again.
    "sweep": ("orchestrator/conversations/sweep.py", "BATCH = 50", "BATCH = 0"),
    # A statement on a swallowed connection waits for ever.
    "deadline": ("orchestrator/store/postgres.py", "timeout or self.deadline", "timeout"),
    # A tool that crashes its process is started again for ever.
    "launch-count": ("engines/loop/interruptions.py", "run.launches + 1", "run.launches"),
}


def copy_source(folder: Path, without: str | None) -> Path:
    for package in ("orchestrator", "engines", "bridge"):
        shutil.copytree(ROOT / package, folder / package)
    if without:
        name, old, new = SAFEGUARDS[without]
        text = (folder / name).read_text()
        assert text.count(old) == 1, f"{name} no longer has {old!r} just once. Update SAFEGUARDS."
        (folder / name).write_text(text.replace(old, new))
    return folder
