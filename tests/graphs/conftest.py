import os
import sys

import pytest


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    """A graph is imported into the process itself, so each test takes back what its project added."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    yield
    for name, module in [*sys.modules.items()]:
        known = getattr(module, "__dict__", {})
        if str(tmp_path) in f"{known.get('__file__')}{getattr(known.get('__path__'), '_path', '')}":
            del sys.modules[name]
