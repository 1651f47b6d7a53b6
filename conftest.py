"""What makes every test cheaper, in `tests/` and `e2e/` alike."""

import gc
import os

import pytest

from e2e.harness import thrift

os.environ.update(thrift.GO)
thrift.share_certificates()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The test modules and their libraries stay to the end, so the collector need never walk them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()
