"""Gives tests a store, and selects those of `make check`, which sets ORCHESTRATOR_NO_SERVERS.

Every server comes from `scripts.servers.find`. A test is left out if its code or a fixture's leads there, or
if a parameter names a server. Should that miss one, `find` refuses and the test fails.
"""

import inspect
import os
from contextlib import closing
from functools import cached_property
from types import CodeType

import pytest

from e2e.harness.services import Postgres
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate
from scripts import servers

OUR_PACKAGES = ("tests", "e2e", "scripts", "benchmarks")


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture(params=["sqlite", "postgres"])
async def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/store.sqlite"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").create_database()
    with closing(Database(parse_url(url))) as database:
        await database.write(migrate)
        yield database


def pytest_collection_modifyitems(config, items):
    if os.environ.get(servers.NO_SERVERS):
        left_out = dict.fromkeys(filter(needs_server, items))
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


def needs_server(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(value, str) and value in servers.PROGRAMS for value in parameters):
        return True
    fixtures = [definitions[-1].func for definitions in item._fixtureinfo.name2fixturedefs.values()]
    pending, seen = [item.function, *fixtures], set()
    while pending:
        if (used := pending.pop()) not in seen:
            seen.add(used)
            pending += (each for each in _references(used) if _is_ours(each, item.module))
    return servers.find in seen


def _references(used):
    """A class's bases and methods, or the globals that a function names."""
    if inspect.isclass(used):
        members = vars(used).values()
        return [*used.__bases__, *map(_function_of, members)]
    function = inspect.unwrap(used)
    names = set(_names(function.__code__))
    found = [function.__globals__[name] for name in names & function.__globals__.keys()]
    return found + [vars(module).get(name) for module in found if inspect.ismodule(module) for name in names]


def _function_of(member):
    if isinstance(member, cached_property):
        return member.func
    return member.fget if isinstance(member, property) else inspect.unwrap(member)


def _names(code):
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_ours(value, test_module):
    if not (inspect.isfunction(value) or inspect.isclass(value)):
        return False
    return value.__module__ == test_module.__name__ or str(value.__module__).startswith(OUR_PACKAGES)
