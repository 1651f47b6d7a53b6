"""What replay takes for a difference, and how it reads a file."""

import json
import sqlite3
from contextlib import closing

import pytest

from engines.loop.values import Call, Caller
from orchestrator.cli.replay import from_file, from_store
from orchestrator.cli.replay.comparing import are_alike, reply_difference
from orchestrator.errors import SetupError

CALL = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": "Zahl bitte 5 €."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "Paid."},
    {"role": "assistant", "content": "Bezahlt."},
]
WHOLE = json.dumps({"data": MESSAGES, "has_more": False}, indent=1, ensure_ascii=False)


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ('{"a": 1, "b": [2]}', '{"b":[2.0],"a":1}', True),
        ("", "{}", True),
        ('{"a": 1, "why": "x"}', '{"a": 1}', True),
        ('{"a": 1}', '{"a": true}', False),
        ('{"a": 1}', '{"a": "1"}', False),
        ('{"a": [1, 2]}', '{"a": [2, 1]}', False),
        ('{"a": {"why": 1}}', '{"a": {"why": 2}}', False),
        ("{broken", "{}", False),
    ],
)
def test_calls_are_compared_by_what_they_mean(first, second, alike):
    assert are_alike(Call("1", "pay", first), Call("2", "pay", second), {"why"}) is alike


@pytest.mark.parametrize(
    ("recorded", "now", "differs"),
    [
        ("Your refund of $1,200.00 is on its way.", "The refund ($1200) is on its way!", False),
        ("It arrives in 3 days.", "It arrives soon, in days.", False),
        ("您的订单已经发货了", "您的订单已发货", False),
        ("Your refund of $180 is on its way.", "Your refund of $18 is on its way.", True),
        ("Your refund has been approved.", "Your refund has not yet been approved.", True),
        ("I can\u2019t refund this order.", "I can refund this order.", True),
        ("It has not been shipped.", "It hasn't shipped.", False),
        ("Your refund is on its way.", "Your refund is on its way, so don't worry.", False),
        ("Your refund is on its way.", "Sorry, I cannot help with that.", True),
    ],
)
def test_replies_are_compared_loosely(recorded, now, differs):
    assert bool(reply_difference(recorded, now, 0.4)) is differs
    assert reply_difference(recorded, now, 0) is None


@pytest.mark.parametrize(
    "saved",
    [
        WHOLE.replace("\n", "\r\n").encode("utf-8-sig"),
        WHOLE.encode("utf-16"),
        f"// From the ticket.\n{WHOLE}".replace('"user"', '"User"').encode(),
        json.dumps(MESSAGES).encode(),
        (json.dumps({"data": MESSAGES[:1], "has_more": True}) + json.dumps({"data": MESSAGES[1:]})).encode(),
    ],
    ids=["windows", "powershell", "edited", "list", "pages"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (path := tmp_path / "saved.json").write_bytes(saved)

    messages, has_more = from_file.read_file(path)

    [turn] = from_file.turns_in(messages, Caller("ada"))
    assert (turn.history[-1].text, turn.reply, has_more) == ("Zahl bitte 5 €.", "Bezahlt.", False)
    assert [(each.call.name, each.result) for each in turn.calls] == [("pay", "Paid.")]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "is not JSON"),
        (WHOLE[:-20], "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ('{"error": "There is no such conversation."}', "holds no list of messages"),
        ('[{"role": "robot"}]', "message 1, role"),
        (json.dumps(MESSAGES[:2]), "these tool calls have no result: c"),
        (json.dumps(MESSAGES[:1] * 10_001), "more than 10,000 messages"),
    ],
    ids=range(7),
)
def test_a_broken_file_is_named_with_the_cause(tmp_path, saved, cause):
    (path := tmp_path / "saved.json").write_text(saved)

    with pytest.raises(SetupError, match=f"saved.json.*{cause}"):
        from_file.read_file(path)


async def test_a_store_of_an_earlier_release_is_left_as_it_is_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_DATA_DIR", str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "orchestrator.sqlite")) as store:
        store.executescript("CREATE TABLE alembic_version AS SELECT '0001' AS version_num")

    with pytest.raises(SetupError, match=r"earlier release\. Run `orchestrator db migrate`"):
        await from_store.read_store("any", None)
