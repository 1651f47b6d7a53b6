"""A tool that tells which build ran it. It is copied into a test's catalog."""

import sys
from pathlib import Path


def which_build() -> str:
    """The folders from which this process has imported the product's modules."""
    found = {
        Path(module.__file__).parents[name.count(".") + hasattr(module, "__path__")]
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] in ("orchestrator", "engines", "bridge")
        and getattr(module, "__file__", None)
    }
    return " and ".join(sorted(map(str, found)))
