"""The pytest plugin. Every run of pytest loads it, so it imports nothing of ours until a test asks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from orchestrator.testing.harness import Harness

_OPENED = "_agent_harnesses"


@pytest.fixture
def agent_harness(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Harness"]]:
    """Open an `orchestrator.testing.Harness` for this test, on a folder that is relative to the rootdir."""
    from orchestrator.testing.harness import Harness

    opened: list[Harness] = []
    setattr(request.node, _OPENED, opened)

    def open_harness(catalog: str | Path, **options: Any) -> Harness:
        __tracebackhide__ = True
        opened.append(Harness(request.config.rootpath / catalog, **options))
        closing.callback(opened[-1].close)
        return opened[-1]

    with ExitStack() as closing:
        yield open_harness


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Fail a test that leaves some of its script unused. This runs only if the test's own body has passed."""
    __tracebackhide__ = True
    for harness in getattr(item, _OPENED, ()):
        harness._check_script()
