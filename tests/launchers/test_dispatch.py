from concurrent.futures import ThreadPoolExecutor

import pytest

from engines.loop.runs import RunState
from engines.ports import StoreUnavailable
from orchestrator.runners.contract import place_of
from orchestrator.runners.dispatch import Launchers


async def test_a_run_goes_to_the_launcher_that_it_names_if_the_service_has_it(bench):
    launchers, (permit, run) = Launchers({"python": bench.functions()}), bench.shell("echo hello")
    outcome = await launchers.launch(permit, run)
    assert (outcome.code, '"command" launcher' in outcome.text) == ("launcher_unavailable", True)
    assert await launchers.attach(run) is RunState.UNKNOWN
    launchers = Launchers({"python": bench.functions(), "command": bench.commands()})
    assert (await launchers.launch(permit, run)).text == "hello"


async def test_a_fault_before_the_start_is_a_failure_and_is_logged_without_its_text(bench, caplog):
    async def broken(*_):
        raise RuntimeError(bench.token)

    bench.reveal = broken
    outcome = await Launchers({"command": bench.commands()}).launch(*bench.shell("true"))
    assert outcome.code == "launch_failed"
    assert "RuntimeError" in caplog.text and bench.token not in caplog.text + outcome.text


async def test_a_fault_after_the_start_is_never_reported_as_not_run(bench):
    async def broken(*_):
        raise RuntimeError

    bench.mask = broken
    launchers = Launchers({"command": bench.commands()})
    assert await launchers.launch(*bench.shell("echo ran >>ledger")) is RunState.UNKNOWN
    assert bench.lines("ledger") == ["ran"]


def test_a_data_folder_has_one_place_however_many_ask_at_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (place,) = set(pool.map(place_of, [tmp_path / "a"] * 8))
    assert place and place != place_of(tmp_path / "b")


async def test_an_outage_of_the_store_says_nothing_about_a_run(bench):
    async def down(*_):
        raise StoreUnavailable

    launchers, (permit, run) = Launchers({"command": bench.commands()}), bench.shell("echo ran")
    bench.mask = down
    with pytest.raises(StoreUnavailable):
        await launchers.launch(permit, run)

    del bench.mask
    assert (await launchers.attach(run)).text == "ran"
