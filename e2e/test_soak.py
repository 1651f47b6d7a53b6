"""A short `make soak`, and proof that its verdict can go against it."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

from e2e.soak.plan import KINDS, Message, make_plan, possible_faults
from e2e.soak.schedules import Firings
from e2e.soak.source import SAFEGUARDS
from e2e.soak.verdict import Evidence, judge
from scripts.servers import ROOT

SHORT = {"seed": 7, "turns": 40, "conversations": 20, "faults": 14, "changes": 1}


@pytest.mark.timeout(900)  # The soak has deadlines of its own, which say what is stuck.
def test_a_short_soak_loses_doubles_and_misplaces_nothing():
    options = [f"--{name}={value}" for name, value in SHORT.items()]

    soak = subprocess.run(
        [sys.executable, "-m", "e2e.soak", "--forked", *options], cwd=ROOT, capture_output=True, text=True
    )

    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert re.search(r"Messages accepted +40 ", soak.stdout) and re.search(r"engine +1\n", soak.stdout)
    assert re.search(r"to the graph +\d+  [1-9]\d* of its questions answered", soak.stdout), soak.stdout
    assert re.search(r"Approvals given +\d+  [1-9]\d* with an edit", soak.stdout), soak.stdout
    for row in ("that steer", "after a takeover", "for sub-agents", "firings"):
        assert re.search(rf"{row} +[1-9]", soak.stdout), soak.stdout
    for row in ("kills", "freezes", "black holes", r"Poison messages +2", "Flooding requests"):
        assert re.search(rf"{row} +[1-9]", soak.stdout), soak.stdout


def test_a_seed_gives_one_plan_of_the_size_asked_for():
    plan = make_plan(7, 2000, 50, 1000, 4)
    messages = [message for each in plan for message in each.messages]

    assert plan == make_plan(7, 2000, 50, 1000, 4) != make_plan(8, 2000, 50, 1000, 4)
    faults = [(fault.kind, fault.victim) for each in plan for fault in each.faults]
    assert (len(faults), len(messages), len({message.session for message in messages})) == (1000, 2040, 90)
    assert set(faults) == set(possible_faults("temporal"))
    assert any(message.thinking > 1 for message in messages)
    assert {message.kind for message in messages} == KINDS.keys() - {"scheduled"}


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_each_safeguard_is_still_where_the_soak_cuts_it(safeguard):
    path, text, _ = SAFEGUARDS[safeguard]

    assert (ROOT / path).read_text().count(text) == 1


def turn(label, number, status="succeeded"):
    return {"id": label, "number": number, "status": status, "result": f"pay ran {label}", "waits": []}


def ticket(*turns):
    return {"conversations": {"ticket": {"turns": list(turns), "waits": []}}}


def ledger(*labels):
    return {"ledger": [{"tool": "pay", "run_id": label, "arguments": {"label": label}} for label in labels]}


def fired(*spans, goes_on=True):
    """A schedule's firings, each from one second to another."""
    at, turns = "2027-01-01T00:00:{:02}Z".format, []
    for number, (began, ended) in enumerate(spans):
        turns.append(
            turn(f"s 00:00:{began:02}", number) | {"created_at": at(began), "finished_at": at(ended)}
        )
    firings = Firings(Message("timer", "s", "scheduled", 0), turns, goes_on)
    return {"firings": [firings]} | ledger("a", "b", *(each["id"] for each in turns))


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({}, None),
        (ledger("a"), "lost"),
        (ticket(turn("a", 1)), "lost"),
        ({"heard": {"a": "something else"}}, "lost"),
        (ledger("a", "a", "b"), "doubled"),
        (ticket(turn("a", 1), turn("b", 2), turn("b-again", 3)), "doubled"),
        (ledger("a", "b", "c"), "doubled"),
        ({"during_takeovers": {"c"}}, "lost"),
        (fired((0, 1), (5, 6)), None),
        (fired((0, 1), (2, 3)), "doubled"),
        (fired((0, 7), (5, 8)), "doubled"),
        (fired((0, 1), (5, 6)) | ledger("a", "b", "s 00:00:00"), "lost"),
        (fired((0, 1), goes_on=False), "stuck"),
        (ledger("b", "a"), "out_of_order"),
        (ledger("b", "a") | ticket(turn("b", 1), turn("a", 2)), "out_of_order"),
        (ticket(turn("a", 1), turn("b", 2, "pending")), "stuck"),
        ({"unfinished_flood": ["c"]}, "stuck"),
    ],
)
def test_the_verdict_names_each_kind_of_fault(change, fault):
    messages = [Message("ticket", label, "command", 0) for label in "ab"]
    sound = Evidence(
        messages, {"a": "a", "b": "b"}, {}, {}, **ticket(turn("a", 1), turn("b", 2)), **ledger(*"ab")
    )

    verdict = judge(replace(sound, **change))

    found = [name for name in ("lost", "doubled", "out_of_order", "stuck") if getattr(verdict, name)]
    assert found == ([fault] if fault else [])


@pytest.mark.parametrize(
    ("reply", "lost"), [("outcome_unknown\nrefund ran a", 0), ("pay ran b\noutcome_unknown", 1)]
)
def test_an_approved_call_is_judged_by_its_own_result(reply, lost):
    effects = [{"tool": "refund", "run_id": "a", "arguments": {"label": "a"}}]
    record = ticket(turn("a", 1) | {"result": reply})
    evidence = Evidence([Message("ticket", "a", "approval", 0)], {"a": "a"}, {}, {}, **record, ledger=effects)

    assert len(judge(evidence).lost) == lost


@pytest.mark.parametrize(("error", "doubled"), [("tool_crashed: It died.", 0), (None, 1)])
def test_only_a_graph_that_was_given_up_may_be_undone(error, doubled):
    effects = [{"tool": "release", "run_id": "a", "arguments": {"input": {"label": "a"}}}]
    record = ticket(turn("a", 1) | {"error": error})
    messages = [Message("ticket", "a", "graph question", 0)]

    assert len(judge(Evidence(messages, {"a": "a"}, {}, {}, **record, ledger=effects)).doubled) == doubled
