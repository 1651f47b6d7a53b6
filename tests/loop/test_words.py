"""What a chat message means, and how arguments are read and shown."""

import json

import pytest

from engines.loop.announcements import show
from engines.loop.arguments import parse_arguments
from engines.loop.replies import interpret
from engines.loop.values import Call, Caller
from engines.loop.waits import Closing, Wait, WaitKind

OWNER = Caller("customer-1", ("customer", "manager"))


def wait(name, kind=WaitKind.APPROVAL, **more):
    return Wait(name, kind, OWNER, 0, "task", "tool", {}, **more)


A, B, QUESTION = wait("a"), wait("b"), wait("q", WaitKind.QUESTION)
FOR_A_MANAGER = wait("m", approver_roles=("manager",))


@pytest.mark.parametrize(
    ("text", "waits", "announced", "meant"),
    [
        (" YES! ", [A], "a", (A, Closing.APPROVED)),
        ("Stop.", [A], "a", (A, Closing.DENIED)),
        ("yes", [A, B], "b", (B, Closing.APPROVED)),
        ("approve a", [A, B], "", (A, Closing.APPROVED)),
        ("yes", [A, QUESTION], "aq", (QUESTION, Closing.ANSWERED)),
        ("yes", [A], "", None),
        ("yes", [A, B], "ab", None),
        ("yes", [A, FOR_A_MANAGER], "am", None),
        ("yes", [FOR_A_MANAGER], "m", None),
        ("approve m", [FOR_A_MANAGER], "m", None),
        ("yes but cheaper", [A], "a", None),
        ("yes?", [A], "a", None),
        ("!", [A], "a", None),
    ],
)
def test_a_message_closes_only_the_wait_that_it_can_mean(text, waits, announced, meant):
    assert interpret(text, OWNER, waits, set(announced)) == meant


def test_another_sender_with_the_same_token_closes_nothing():
    assert interpret("yes", Caller(OWNER.subject, OWNER.roles, "other"), [A, QUESTION], {"a", "q"}) is None


@pytest.mark.parametrize("text", ["{", "[]", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud83d"}', "[" * 10_000])
def test_arguments_that_are_not_a_plain_json_object_are_a_result_for_the_model(text):
    assert parse_arguments(Call("id", "tool", text)).code == "invalid_arguments"


def test_shown_arguments_hide_nothing_and_mean_the_same():
    arguments = {"to": "a`b\u202e\u200b\n\U000e0041 é日"}
    shown = show(arguments)
    assert json.loads(shown) == arguments
    assert shown.isprintable() and "`" not in shown and "é日" in shown
