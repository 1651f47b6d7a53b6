"""What is hard to stage with real servers: a check that breaks, a turn that nobody takes, an odd password."""

import time

import pytest

from orchestrator.cli.doctor.checks import Check, run_checks
from orchestrator.cli.doctor.findings import Level, ok
from orchestrator.cli.doctor.masking import credentials_in
from orchestrator.cli.doctor.store import report_work
from orchestrator.model.failures import redact
from orchestrator.settings.core import CoreSettings
from orchestrator.store.stats import StoreStats


def test_a_check_that_breaks_keeps_what_it_found_and_spares_the_others():
    async def breaks():
        yield ok("So far.")
        raise KeyError("odd")

    async def works():
        yield ok("Fine.")

    found = run_checks([Check("first", breaks(), "Look."), Check("second", works(), "")], 60)

    assert [(each.topic, each.level, each.text) for each in found] == [
        ("first", Level.OK, "So far."),
        ("first", Level.FAULT, "The check failed with KeyError: 'odd'"),
        ("second", Level.OK, "Fine."),
    ]


@pytest.mark.parametrize(("waited", "warnings"), [(0, 0), (600, 1)])
def test_a_turn_that_no_engine_begins_is_a_warning(waited, warnings):
    census = StoreStats({}, {"langgraph": 1}, "langgraph", 1, time.time() - waited, {}, 0)

    found = list(report_work(CoreSettings.model_construct(), census))

    assert [each.level for each in found].count(Level.WARNING) == warnings
    assert not any("Temporal" in each.text for each in found)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENT_NATS_URL", "nats://one:4222,nats://me:hush/puppy@two:4222"),
        ("AGENT_NATS_URL", "nats://hush@one:4222"),
        ("AGENT_DATABASE_URL", "postgresql://me:hush%20puppy@two/agents"),
        ("AGENT_DATABASE_URL", "postgresql://two/agents?password=hush"),
        ("https_proxy", "me:hush@two:3128"),
        ("TEMPORAL_GRPC_META_AUTHORIZATION", "hush"),
        ("IDENTITY_LINK_DECRYPTION_KEYS", "hush,puppy"),
    ],
)
def test_a_credential_is_masked_wherever_a_setting_holds_it(name, value):
    quoted = "hush puppy" if "%20" in value else "hush"

    assert redact(f"Port {quoted} of two", credentials_in({name: value})) == "Port *** of two"
