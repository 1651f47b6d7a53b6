from types import SimpleNamespace

import pytest

from engines.loop import continuations
from engines.loop.memory import Memory
from engines.loop.turn import Writes


@pytest.mark.parametrize(
    ("token", "room"), [("t", continuations.MAX_INSTANCES), ("t" * 100_000, 10)], ids=["many", "long"]
)
def test_the_key_that_was_used_longest_ago_goes_and_a_token_with_no_key_stays(token, room):
    turn = SimpleNamespace(memory=Memory(continuations={"tool": "bare"}), writes=Writes())

    for key in (*range(room), 0, "new"):
        continuations.keep(turn, f"tool::{key}", token)

    assert turn.memory.continuations.keys() == {"tool", *(f"tool::{k}" for k in (*range(2, room), 0, "new"))}
