"""Empty files that say "this run has had its turn", for as long as a duplicate launch could still arrive."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from engines import clock

KEEP_SECONDS = 24 * 3600
SWEEP_EVERY_SECONDS = 600


class Tombstones:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = str(folder)
        self._next_sweep = 0.0

    def __contains__(self, run_id: str) -> bool:
        return os.access(os.path.join(self._folder, run_id), os.F_OK)

    def add(self, run_id: str) -> bool:
        """Add an id, and return whether it is new. Of processes that race, exactly one is told so."""
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_EVERY_SECONDS
            threading.Thread(target=self._sweep, name="tombstone-sweep", daemon=True).start()
        try:
            os.close(os.open(os.path.join(self._folder, run_id), os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            return False
        return True

    def _sweep(self) -> None:
        oldest = clock.now() - KEEP_SECONDS
        with suppress(FileNotFoundError), os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Another process sweeps too.
                    if entry.stat().st_mtime < oldest:
                        os.unlink(entry)
