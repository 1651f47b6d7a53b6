"""A limit that is not set costs a turn nothing."""

import os
from types import SimpleNamespace

import pytest

from engines.loop.values import Caller
from orchestrator.app.services import build_budget, build_services, capped
from orchestrator.errors import SetupError
from orchestrator.settings.oversight import OversightSettings


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("AGENT_")]:
        monkeypatch.delenv(name)


async def test_with_no_limit_set_nothing_stands_between_a_turn_and_its_model():
    # Without a database, so that any visit to it raises.
    budget = build_budget(SimpleNamespace(role="worker"), None, OversightSettings.load())

    await budget.admit(Caller("ada"))
    await budget.admit_turn(SimpleNamespace(caller=Caller("ada")))

    assert capped("selector", budget) == "selector"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENT_DAILY_TOKENS", "1M"),
        ("AGENT_DAILY_TOKENS_BY_SUBJECT", "ada=5"),
        ("AGENT_REQUESTS_PER_MINUTE", "0"),
    ],
)
async def test_a_bad_limit_stops_start_up_and_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=f"^{name}: "):
        await build_services(SimpleNamespace(settings=None))
