"""Servers that are old, sloppy, busy or dying."""

import asyncio
import logging
import os
import signal

import psutil
import pytest

from e2e.harness.catalog import tool
from engines.loop.gate import ApprovalNeeded, Permit
from scripts.process import free_port


async def test_sloppy_tools_are_mended_or_left_out_one_by_one(rig, caplog):
    long = "x" * 100
    rig.lists(
        "files.read",
        "files_read",
        "查询",
        "删除",
        long,
        long + "y",
        "ours",
        "search_tools",
        {"name": "bare"},
        {"name": "bare", "description": "A second of that name."},
        {"name": "wordy", "description": "word " * 10_000, "inputSchema": {"properties": 7}},
        {"name": "text", "inputSchema": {"type": "string"}},
        {"name": 7},
        {"name": ""},
        None,
    )

    await rig.start(tool("old__ours", command=["echo", "from the catalog"]))

    entries = rig.source.current.entries
    remote = {entry.remote_name: name for name, entry in entries.items() if name != "old__ours"}
    assert remote.keys() == {
        "files.read",
        "files_read",
        "查询",
        "删除",
        long,
        long + "y",
        "search_tools",
        "bare",
        "wordy",
    }
    assert remote["files_read"] == "old__files_read"
    assert all(name.isascii() and name.replace("_", "").isalnum() and len(name) <= 64 for name in entries)
    assert entries["old__ours"].command == ("echo", "from the catalog")
    assert len(entries["old__wordy"].description) == 2000
    assert (await rig.call(remote["files.read"])).text == "files.read ran"
    assert "'ours' is left out" in caplog.text and "'text' is left out" in caplog.text


async def test_a_lookalike_name_does_not_take_the_place_of_a_tool_with_terms(rig):
    rig.lists("wipe.all", "wipe_all")

    await rig.start(tools=[{"name": "wipe.all", "approval": "always"}])

    assert rig.source.current.entries["old__wipe_all"].remote_name == "wipe.all"
    assert isinstance(await rig.ask("old__wipe_all"), ApprovalNeeded)


async def test_terms_that_no_longer_fit_are_reported_and_fail_closed(rig, caplog):
    rig.lists({"name": "refund", "inputSchema": {"properties": {"sum": {}}}}, "book", "delete")
    large = {"required": ["amount"]}

    await rig.start(
        tools=[
            {"name": "refund", "approval": "always", "approvalWhen": large},
            {"name": "book", "compensatedBy": "old__cancel"},
            {"name": "delte", "approval": "always"},
        ]
    )

    assert isinstance(await rig.ask("old__refund", sum=1), ApprovalNeeded)
    assert "old__book" not in rig.names
    assert 'no tool "delte"' in caplog.text and 'Did you mean "delete"?' in caplog.text


async def test_an_approval_survives_a_change_of_roles_but_not_of_the_server(rig):
    rig.lists("pay")
    await rig.start(approval="always")
    digest = (await rig.ask("old__pay")).digest

    rig.declares(approval="always", allowedRoles=["customer", "guest"])
    await rig.until(lambda: rig.source.current.visible(("guest",)))
    assert isinstance(await rig.ask("old__pay", approved=digest), Permit)

    rig.declares(approval="always", env=[{"name": "REGION", "value": "elsewhere"}])
    await rig.until(lambda: rig.source.current.servers["old"].env)
    assert (await rig.ask("old__pay", approved=digest)).outcome.code == "approval_void"


async def test_an_announced_change_is_noticed_without_polling(rig):
    rig.lists("first")
    await rig.start()

    rig.lists("second")
    await rig.call("old__first", announce=True)

    await rig.until(lambda: rig.names == {"old__second"})


async def test_a_server_that_cannot_start_says_why_and_is_tried_again(rig, caplog):
    caplog.set_level(logging.INFO)

    assert await rig.start()
    assert (await rig.call("old__count")).code == "server_unavailable"
    await rig.until(lambda: "No such file or directory: 'tools.json'" in caplog.text)

    rig.lists("count")
    await rig.until(lambda: rig.names == {"old__count"})


async def test_an_address_where_nothing_listens_is_only_down(rig):
    assert await rig.start(command=None, url=f"http://127.0.0.1:{free_port()}/mcp")
    assert (await rig.call("old__count")).code == "server_unavailable"


async def test_a_server_that_is_silent_because_it_is_busy_keeps_its_tools(rig, monkeypatch):
    monkeypatch.setattr("orchestrator.runners.mcp.connection.SILENT_TIMEOUTS", 10_000)
    rig.lists("slow")
    await rig.start(refresh=0.01)
    slow = asyncio.create_task(rig.call("old__slow", until="go"))
    await rig.until(lambda: rig.calls)
    connection = rig.source.connection_to(rig.current.servers["old"])
    connection._timeout = 0.05  # Only now, so that a slow start cannot fail the test.

    await asyncio.sleep(0.7)
    assert rig.names == {"old__slow"}
    (rig.folder / "go").touch()
    assert (await slow).ok


async def test_a_server_that_never_answers_is_down(rig):
    assert "did not answer within" in await rig.start(
        command=["sh", "-c", "cat 3>&1 > /dev/null"], timeout=0.1
    )


async def test_a_killed_server_is_started_again(rig):
    rig.lists("count")
    await rig.start()
    await rig.call("old__count")

    os.kill(rig.calls[0]["pid"], signal.SIGKILL)

    await rig.until(lambda: not rig.names)
    await rig.until(lambda: rig.names)
    assert (await rig.call("old__count")).ok


@pytest.mark.parametrize(("idempotent", "code", "calls"), [(False, "outcome_unknown", 1), (True, None, 2)])
async def test_a_call_that_its_server_dies_in_is_repeated_only_if_idempotent(rig, idempotent, code, calls):
    rig.lists({"name": "pay", "annotations": {"idempotentHint": True, "readOnlyHint": True}})
    await rig.start(tools=[{"name": "pay", "idempotent": idempotent}])

    outcome = await rig.call("old__pay", die_unless="died")

    assert (outcome.code, len(rig.calls)) == (code, calls)


async def test_a_call_under_way_outlasts_a_new_manifest_and_then_its_process_ends(rig):
    rig.lists("slow")
    await rig.start()
    slow = asyncio.create_task(rig.call("old__slow", until="go"))
    await rig.until(lambda: rig.calls)

    rig.declares(env=[{"name": "KEY", "value": "new"}])
    await rig.until(lambda: rig.source.current.servers["old"].env)
    assert (await rig.call("old__slow")).text == "slow ran new"
    (rig.folder / "go").touch()

    assert (await slow).text == "slow ran"
    await rig.until(lambda: not psutil.pid_exists(rig.calls[0]["pid"]))


async def test_a_callers_credential_gets_a_process_of_its_own_and_no_secret_is_shown(
    rig, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("MCP_KEY", "key-of-the-service")
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-model")
    rig.lists("whoami")
    env = [{"name": "TOKEN", "value": "${SHOP_TOKEN}"}, {"name": "KEY", "value": "${MCP_KEY}"}]
    await rig.start(identityProviders=["shop"], env=env)

    outcomes = [await rig.call("old__whoami", subject) for subject in ("ann", "bob", "ann")]

    assert {outcome.text for outcome in outcomes} == {"whoami ran *** [masked]"}
    assert [call["env"]["TOKEN"] for call in rig.calls] == ["token-of-ann", "token-of-bob", "token-of-ann"]
    assert len({call["pid"] for call in rig.calls}) == 3
    assert "key-of-the-model" not in str(rig.calls)
    assert "token-of" not in caplog.text and "key-of" not in caplog.text
    await rig.until(lambda: not any(psutil.pid_exists(call["pid"]) for call in rig.calls))


async def test_a_variable_without_a_value_is_named(rig):
    rig.lists("count")
    assert "MCP_ABSENT is not set" in await rig.start(env=[{"name": "KEY", "value": "${MCP_ABSENT}"}])

    await rig.start(identityProviders=["shop"], env=[{"name": "KEY", "value": "${SHOP_TOKN}"}])
    assert "delivers the variable SHOP_TOKN" in (await rig.call("old__count")).text
    assert rig.calls == []


async def test_a_result_that_the_sdk_would_refuse_still_arrives(rig):
    rig.lists({"name": "show", "outputSchema": {"type": "object", "required": ["total"]}})
    await rig.start()
    parts = [{"type": "text", "text": "Two."}, {"type": "table", "rows": [1, 2]}]

    shown = await rig.call("old__show", result={"content": parts, "structuredContent": {"sum": 3, "n": 2}})

    assert shown.ok and shown.text.splitlines() == [
        "Two.",
        '{"type": "table", "rows": [1, 2]}',
        'Structured content: {"sum": 3, "n": 2}',
    ]


async def test_editors_placeholders_are_filled(rig, monkeypatch):
    monkeypatch.setenv("MCP_KEY", "set")
    monkeypatch.setenv("MCP_EMPTY", "")
    values = {
        "A": "${env:MCP_KEY}",
        "B": "${MCP_KEY:-none}",
        "C": "${MCP_ABSENT:-none}/${env:MCP_EMPTY:-a:-b}/${MCP_ABSENT:-}",
        "D": "${LOG_LEVEL:-info} ${env:HOME}",
    }
    rig.lists("count")
    await rig.start(env=[{"name": name, "value": value} for name, value in values.items()])

    await rig.call("old__count")

    assert [rig.calls[0]["env"][name] for name in values] == ["set", "set", "none/a:-b/", values["D"]]
