"""For testing a catalog: the real loop, gate, store and runners, with a scripted model. See docs/testing.md.

pytest imports this package for its plugin in every run, so each name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.testing.harness import Harness
    from orchestrator.testing.values import Call, Caller, Prompt, Run, Turn, Wait

__all__ = ["Call", "Caller", "Harness", "Prompt", "Run", "Turn", "Wait"]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'harness' if name == 'Harness' else 'values'}"), name)
