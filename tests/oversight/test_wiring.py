"""A limit that is not set costs a turn nothing."""

import os
from types import SimpleNamespace

import pytest

from engines.loop.values import Caller
from orchestrator.app import audit
from orchestrator.errors import SetupError
from orchestrator.store.journal import Journals


@pytest.fixture
def parts(monkeypatch, tmp_path):
    """Without a database, so that any visit to it raises."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("AGENT_")]:
        monkeypatch.delenv(name)
    return SimpleNamespace(
        role="worker",
        database=None,
        journals=Journals(),
        offers="offers",
        model="model",
        conversations=SimpleNamespace(admit=None),
    )


async def test_with_no_limit_set_nothing_stands_between_a_turn_and_its_model(parts):
    await audit.wire(parts)
    await parts.budget.admit(Caller("ada"))
    assert (parts.conversations.admit, parts.offers, parts.model) == (None, "offers", "model")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENT_DAILY_TOKENS", "1M"),
        ("AGENT_DAILY_TOKENS_BY_SUBJECT", "ada=5"),
        ("AGENT_REQUESTS_PER_MINUTE", "0"),
    ],
)
async def test_a_bad_limit_stops_start_up_and_is_named(parts, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=f"^{name}: "):
        await audit.wire(parts)
