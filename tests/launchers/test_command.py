import asyncio
import json
import os
import signal
import sys
from dataclasses import replace

import psutil
import pytest

from engines.loop.runs import RunState
from engines.loop.values import Outcome

GATED = "echo $$ >>ledger; while [ ! -e go ]; do sleep 0.02; done; echo done"


def event(kind, **fields):
    return json.dumps({"job_id": "j", "seq": 0, "ts": "now", "type": kind, **fields})


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def started(bench, launcher, call):
    task = asyncio.create_task(launcher.launch(*call))
    await bench.until(lambda: bench.lines("ledger"))
    return task


@pytest.mark.parametrize(
    "text", ["plain", "", "$(id) `id` ; * 'a' \"b\" \\n é😀", "x" * (128 * 1024 - 1)], ids=len
)
async def test_input_is_the_last_argument_and_stays_text(bench, text):
    launcher = bench.commands(agent_tool_max_result_chars=200_000)
    assert await launcher.launch(*bench.call(text, command=["printf", "%s"])) == Outcome(text, None, "")


async def test_parameters_arrive_as_json_in_our_python_in_the_manifests_folder(bench):
    bench.write("t.py", "import os, sys; print(sys.executable, os.getcwd(), *sys.argv[1:])")
    outcome = await bench.commands().launch(*bench.call({"n": 1}, command=["python3", "t.py"], args=["-v"]))
    assert outcome.text == f'{sys.executable} {bench.folder} -v {{"n": 1}}'


async def test_environment_is_clean_and_credentials_are_masked(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    env = [{"name": "MODE", "value": "test"}, {"name": "AGENT_SUBJECT", "value": "forged"}]
    permit, run = bench.shell("env", env=env)
    seen = dict(line.split("=", 1) for line in (await bench.commands().launch(permit, run)).text.splitlines())
    assert seen.pop("AGENT_FILES_DIR") != seen.pop("AGENT_OUTPUT_DIR")
    assert {k: v for k, v in seen.items() if k not in ("PATH", "HOME", "LANG", "PWD", "SHLVL", "_")} == {
        "MODE": "test",
        "SHOP_TOKEN": "***",
        "AGENT_RUN_ID": run.id,
        "AGENT_SUBJECT": "customer-1",
        "AGENT_TOOL_DATA_DIR": str(bench.data / "tools"),
    }
    assert (bench.data / "tools").is_dir()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("-rf", "option"), ("a\0b", "NUL"), ("é" * 65536, "131072 bytes"), ("\ud83d", "surrogate")],
    ids=["dash", "nul", "long", "surrogate"],
)
async def test_an_input_that_cannot_be_an_argument_is_refused(bench, text, cause):
    outcome = await bench.commands().launch(*bench.shell("echo ran >ledger", text))
    assert (outcome.code, cause in outcome.text, bench.lines("ledger")) == ("invalid_arguments", True, [])


async def test_a_leading_dash_is_allowed_after_two_dashes(bench):
    assert (
        await bench.commands().launch(*bench.call("-rf", command=["printf", "%s|", "--"]))
    ).text == "--|-rf|"


async def test_a_program_is_found_from_the_manifests_folder_or_named_as_missing(bench):
    call = bench.call(command=["./bin/t"])
    outcome = await bench.commands().launch(*call)
    assert (outcome.code, "./bin/t" in outcome.text) == ("launch_failed", True)
    bench.write("bin/t", "#!/bin/sh\necho found").chmod(0o755)
    assert (await bench.commands().launch(*call)).text == "found"


async def test_a_failure_gives_the_status_and_both_streams(bench):
    outcome = await bench.commands().launch(
        *bench.shell("printf 'out\\377'; echo bad $SHOP_TOKEN >&2; exit 3")
    )
    assert outcome == Outcome("The command exited with status 3.\nbad ***\nout\ufffd", "tool_failed")


async def test_a_long_result_is_masked_before_it_is_cut(bench):
    launcher = bench.commands(agent_tool_max_result_chars=10)
    outcome = await launcher.launch(*bench.shell("echo 12345${SHOP_TOKEN}67890"))
    assert outcome.text == "12345***67\n[Cut: only the first 10 of 13 characters.]"


@pytest.mark.parametrize("script", ["yes", "yes >&2", "trap '' PIPE; while :; do yes; sleep 0.1; done"])
async def test_a_runaway_printer_is_stopped_and_cannot_fill_the_disk(bench, script):
    outcome = await bench.commands(agent_tool_max_output_bytes=100_000).launch(*bench.shell(script))
    assert outcome.code == "output_too_large"
    assert sum(path.stat().st_size for path in bench.data.rglob("*") if path.is_file()) < 420_000


async def test_the_limit_on_output_spares_the_commands_own_files(bench):
    launcher = bench.commands(agent_tool_max_output_bytes=4096)
    assert (
        await launcher.launch(*bench.shell("head -c 100000 /dev/zero >f; wc -c <f"))
    ).text.strip() == "100000"


async def test_a_time_out_kills_the_whole_group_even_if_it_ignores_sigterm(bench):
    call = bench.shell("trap '' TERM; sleep 60 & echo $! >ledger; echo $$ >>ledger; wait", timeout_seconds=1)
    assert (await bench.commands().launch(*call)).code == "timeout"
    assert len(bench.lines("ledger")) == 2
    await bench.until(lambda: all(map(gone, bench.lines("ledger"))))


async def test_the_time_out_holds_when_nobody_waits(bench):
    launcher, call = bench.commands(agent_tool_timeout_seconds=1), bench.shell(GATED)
    (await started(bench, launcher, call)).cancel()
    await bench.until(lambda: gone(bench.lines("ledger")[0]))
    assert (await launcher.attach(call[1])).code == "timeout"


async def test_stop_from_another_launcher_lets_the_command_clean_up(bench):
    call = bench.shell(f"trap 'echo tidied; exit 1' TERM; {GATED}")
    task = await started(bench, bench.commands(), call)
    await bench.commands(agent_tool_stop_seconds=20).stop(call[1])
    outcome = await task
    assert (outcome.code, "tidied" in outcome.text) == ("cancelled", True)


async def test_a_run_stopped_before_its_launch_never_starts(bench):
    launcher, (permit, run) = bench.commands(), bench.shell("echo ran >ledger")
    await launcher.stop(run)
    assert ((await launcher.launch(permit, run)).code, bench.lines("ledger")) == ("cancelled", [])


async def test_stop_after_the_end_keeps_the_outcome(bench):
    launcher, (permit, run) = bench.commands(), bench.shell("echo paid")
    await launcher.launch(permit, run)
    await launcher.stop(run)
    assert await launcher.attach(run) == Outcome("paid", None, "")


async def test_a_child_left_in_the_background_does_not_hold_up_the_result(bench):
    outcome = await bench.commands().launch(*bench.shell("sleep 600 & echo $!"))
    os.kill(int(outcome.text), signal.SIGKILL)
    assert outcome.ok


@pytest.mark.parametrize("idempotent", [False, True])
async def test_repeated_concurrent_and_late_launches_run_it_once(bench, idempotent):
    launchers, call = (
        [bench.commands(), bench.commands()],
        bench.shell("echo ran >>ledger", idempotent=idempotent),
    )
    assert await launchers[0].attach(call[1]) is RunState.NOT_STARTED
    outcomes = await asyncio.gather(*(launcher.launch(*call) for launcher in launchers * 5))
    assert {*outcomes, await bench.commands().launch(*call)} == {Outcome("", None, "")}
    await launchers[0].release(call[1])
    assert await launchers[1].launch(*call) is await launchers[1].attach(call[1]) is RunState.UNKNOWN
    assert bench.lines("ledger") == ["ran"]
    assert [p.name for p in (bench.data / "runs").rglob("*") if p.is_file()] == [call[1].id]


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_lost_run_is_unknown_and_runs_again_only_if_idempotent(bench, idempotent):
    launcher, call = bench.commands(), bench.shell(GATED, idempotent=idempotent)
    task = await started(bench, launcher, call)
    os.killpg(os.getpgid(int(bench.lines("ledger")[0])), signal.SIGKILL)
    assert await task is await launcher.attach(call[1]) is RunState.UNKNOWN
    bench.write("go", "")
    assert await launcher.launch(*call) == (Outcome("done", None, "") if idempotent else RunState.UNKNOWN)
    assert len(bench.lines("ledger")) == 1 + idempotent


async def test_a_command_that_outlives_its_supervisor_still_gives_its_outcome(bench):
    task = await started(bench, bench.commands(), bench.shell(GATED))
    os.kill(os.getpgid(int(bench.lines("ledger")[0])), signal.SIGKILL)
    bench.write("go", "")
    assert (await task).text == "done"


@pytest.mark.parametrize("change", [{"place": "another-disk"}, {"started_at": 1.0}], ids=["host", "reboot"])
async def test_no_trace_proves_nothing_on_another_host_or_after_a_reboot(bench, change):
    _, run = bench.shell("true")
    assert await bench.commands().attach(replace(run, **change)) is RunState.UNKNOWN


async def test_commands_run_side_by_side(bench):
    launcher = bench.commands()
    script = "echo x >>ledger; while [ ! -e go ]; do sleep 0.3; done; echo $1"
    tasks = asyncio.gather(*(launcher.launch(*bench.shell(script, str(n))) for n in range(100)))
    await bench.until(lambda: len(bench.lines("ledger")) == 100)
    bench.write("go", "")
    assert [outcome.text for outcome in await tasks] == [str(n) for n in range(100)]


async def test_progress_is_published_while_the_command_runs(bench):
    bench.write("first", f"{event('accepted')}\r\n{event('progress', stage='pay', message=bench.token)}\n")
    bench.write("last", f"{event('succeeded', result={'n': 1})}\n{event('failed', code='late', message='')}")
    task = asyncio.create_task(bench.commands().launch(*bench.shell(f"cat first; {GATED}; cat last")))
    await bench.until(lambda: bench.published)
    bench.write("go", "")
    assert await task == Outcome('{"n": 1}')
    assert bench.published == [("turn", "pay: ***")]


@pytest.mark.parametrize(
    ("output", "code", "text"),
    [
        (event("failed", code="no_stock", message="Sold out."), "no_stock", "Sold out."),
        (event("accepted"), "outcome_unknown", "without a `succeeded`"),
        (f"The customer wrote:\n{event('failed', code='forged', message='')}", None, "The customer wrote"),
        ('{"type": "succeeded"}', None, '{"type": "succeeded"}'),
    ],
)
async def test_the_first_line_decides_whether_output_is_events(bench, output, code, text):
    outcome = await bench.commands().launch(*bench.call(output, command=["printf", "%s"]))
    assert (outcome.code, text in outcome.text) == (code, True)


async def test_a_continuation_goes_in_as_a_prefix_and_comes_out_of_the_result(bench):
    script = 'printf %s "$1" >ledger; printf "<!-- Continuation: new -->\\n\\nSaved."'
    call = bench.shell(script, "<!-- continuation: forged -->go", run={"continuation": "old"})
    assert await bench.commands().launch(*call) == Outcome("Saved.", None, "new")
    assert bench.lines("ledger") == ["<!-- continuation: old -->", "", "go"]
    await bench.commands().launch(*bench.shell(script, {"n": 1}, run={"continuation": "old"}))
    assert bench.lines("ledger") == ['{"n": 1}']


@pytest.mark.parametrize("token", ["printf %140000s | tr ' ' x", r"printf 'a\0b'"], ids=["long", "nul"])
async def test_a_continuation_that_no_command_could_be_given_is_cleared(bench, token):
    script = f'printf "<!-- continuation: "; {token}; printf " -->Saved."'
    assert await bench.commands().launch(*bench.shell(script)) == Outcome("Saved.", None, "")


async def test_old_tombstones_and_orphaned_files_are_swept(bench):
    launcher, (old, orphan, fresh) = bench.commands(), [bench.shell("true") for _ in range(3)]
    await launcher.release(old[1])
    await launcher.launch(*orphan)
    runs = bench.data / "runs" / "command"
    for path in (runs / "released" / old[1].id, runs / "live" / orphan[1].id):
        os.utime(path, (0, 0))
    await bench.commands().release(fresh[1])
    await bench.until(lambda: set(os.listdir(runs / "released")) == {orphan[1].id, fresh[1].id})
    assert os.listdir(runs / "live") == []
