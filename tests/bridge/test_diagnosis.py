import pytest

from orchestrator.runners.remote.backend import Phase, RunStatus
from orchestrator.runners.remote.diagnosis import Cause, Timeouts, diagnose
from orchestrator.runners.remote.tracked import RunKind, TrackedRun

LAUNCH = 1000


def cause(after, phase=Phase.RUNNING, *, kind=RunKind.AGENT, listening=0, since=None, **facts):
    tracked = TrackedRun("r", kind, timeout=3600, launched_at=LAUNCH, **facts)
    status = phase and RunStatus("r", phase, since=since)
    diagnosis = diagnose(tracked, status, listening, LAUNCH + after, Timeouts(300, 600))
    return diagnosis and diagnosis.cause


def test_an_agent_gets_until_the_start_timeout_to_say_something():
    assert [cause(299), cause(300)] == [None, Cause.NEVER_STARTED]


def test_an_agent_whose_ready_we_may_have_missed_is_not_said_never_to_have_started():
    assert [cause(after, listening=LAUNCH + 10) for after in (609, 610)] == [None, Cause.SILENT]


@pytest.mark.parametrize("restart", ["heard_at", "excused_at", "listening"])
def test_silence_counts_from_its_last_word_our_last_answer_or_the_end_of_an_outage(restart):
    facts = {"heard_at": LAUNCH, restart: LAUNCH + 100}
    assert [cause(699, **facts), cause(700, **facts)] == [None, Cause.SILENT]


def test_a_running_job_may_be_silent_until_its_deadline_but_not_pending():
    assert [cause(after, kind=RunKind.JOB) for after in (3599, 3600)] == [None, Cause.DEADLINE]
    assert cause(300, Phase.PENDING, kind=RunKind.JOB) is Cause.NEVER_STARTED


def test_while_the_broker_is_down_only_the_deadline_ends_a_run():
    assert [cause(after, Phase.SUCCEEDED, listening=None) for after in (3599, 3600)] == [None, Cause.DEADLINE]


def test_the_clocks_run_when_the_backend_cannot_be_seen():
    assert [cause(1, None), cause(600, None, heard_at=LAUNCH)] == [None, Cause.SILENT]


def test_a_run_that_no_controller_could_make_never_started():
    status = RunStatus("r", Phase.FAILED, "AgentNotFound: fixer", unstarted=True)
    diagnosis = diagnose(
        TrackedRun("r", RunKind.AGENT, 3600, launched_at=LAUNCH), status, 0, LAUNCH, Timeouts(9, 9)
    )
    assert diagnosis.text("fixer") == '"fixer" never started (AgentNotFound: fixer).'


def test_an_exit_is_told_from_a_deadline_by_when_it_happened():
    assert cause(9000, Phase.FAILED, since=LAUNCH + 5) is Cause.EXITED
    assert cause(9000, Phase.FAILED, since=LAUNCH + 3600) is Cause.DEADLINE


@pytest.mark.parametrize("kind", [RunKind.AGENT, RunKind.JOB])
def test_a_run_that_has_spoken_is_alive_though_its_controller_never_reported_it(kind):
    status = RunStatus("r", Phase.FAILED, "no controller picked it up", LAUNCH + 120, unstarted=True)
    tracked = TrackedRun("r", kind, 3600, launched_at=LAUNCH, heard_at=LAUNCH + 100)

    assert diagnose(tracked, status, 0, LAUNCH + 130, Timeouts(300, 600)) is None
    assert diagnose(tracked, status, 0, LAUNCH + 3600, Timeouts(300, 600)).cause is Cause.DEADLINE


def test_the_wait_for_a_controller_is_not_taken_from_a_runs_time():
    assert [cause(after, kind=RunKind.JOB, since=LAUNCH + 25) for after in (3624, 3625)] == [
        None,
        Cause.DEADLINE,
    ]
    assert cause(3610, Phase.PENDING, kind=RunKind.JOB, listening=LAUNCH + 3600) is None
