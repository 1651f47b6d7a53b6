"""The fixtures of every e2e test. docs/development.md shows how to use them."""

import contextlib
import functools
import time
from collections import Counter

import pytest

from e2e.harness.cluster import close_clusters
from e2e.harness.collector import Collector
from e2e.harness.services import Servers
from e2e.harness.stack import Stack

ENGINES = ("langgraph", "temporal")
OPEN_STACKS = pytest.StashKey[list[Stack]]()
LOG_SIZES = pytest.StashKey[dict]()


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


def pytest_collection_modifyitems(config, items):
    """Leaves each case of an `alternating` test to one engine. The next test begins with the other."""
    counts, firsts, left_out = Counter(), {}, {}
    for item in items:
        if item.get_closest_marker("alternating"):
            test, engine = (item.path, item.originalname), item.callspec.params["engine"]
            counts[test, engine] += 1
            if engine != ENGINES[(firsts.setdefault(test, len(firsts)) + counts[test, engine]) % 2]:
                left_out[item] = None
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Shared by every test, so never kill one of these: use `own_servers`."""
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture
def own_servers(tmp_path_factory):
    """Servers that this test may kill: `new_stack(engine, servers=own_servers)`."""
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture(scope="module", autouse=True)
def _no_idle_cluster():
    yield
    close_clusters()


@pytest.fixture(scope="session")
def model(servers):
    return servers.model


@pytest.fixture(scope="session")
def oauth(servers):
    return servers.oauth


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def not_across_midnight():
    """For a test that a new UTC day would disturb."""
    if (left := 86400 - time.time() % 86400) < 60:
        time.sleep(left)


@contextlib.contextmanager
def _stack_factory(config, shared_servers):
    open_stacks = config.stash.setdefault(OPEN_STACKS, [])
    with contextlib.ExitStack() as cleanup:

        def new_stack(engine, *, servers=shared_servers, start=True, **options) -> Stack:
            stack = Stack(servers, engine, warm=True, **options)
            open_stacks.append(stack)
            cleanup.callback(open_stacks.remove, stack)
            cleanup.callback(stack.close)
            return stack.start() if start else stack

        yield new_stack


@pytest.fixture
def new_stack(pytestconfig, servers):
    """Starts private stacks, which last for this test. The options are those of `Stack`."""
    with _stack_factory(pytestconfig, servers) as factory:
        yield factory


@pytest.fixture(scope="module")
def new_module_stack(pytestconfig, servers):
    """The same, for a module-scoped fixture."""
    with _stack_factory(pytestconfig, servers) as factory:
        yield factory


@pytest.fixture(scope="session")
def shared_stack_on(pytestconfig, servers):
    with _stack_factory(pytestconfig, servers) as factory:
        yield functools.cache(factory)


@pytest.fixture(scope="module")
def stack(shared_stack_on, engine):
    """The session's one stack on this engine, with default settings. Never stop it."""
    stack = shared_stack_on(engine)
    yield stack
    stack.catalog.remove_added()


def _processes(config):
    return [process for stack in config.stash.get(OPEN_STACKS, []) for process in stack.processes]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    item.stash[LOG_SIZES] = {p.log: p.log.stat().st_size for p in _processes(item.config) if p.log.exists()}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds to a failure what each process logged during the test."""
    report = yield
    for process in _processes(item.config) if report.failed else ():
        start = item.stash.get(LOG_SIZES, {}).get(process.log, 0)
        if process.log.exists() and (news := process.log.read_bytes()[start:]):
            report.sections.append((str(process.log), news[-8000:].decode(errors="replace")))
    return report
