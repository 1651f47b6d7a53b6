"""When a model is asked again."""

from engines.loop import model_calls
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.progress import TurnState
from engines.loop.tasks import Frame
from engines.loop.turn import Turn
from engines.loop.values import ModelError
from tests.loop.simulation import CALLER


def pause(turn_id, retry_after=None):
    turn = Turn(
        turn_id, "c", "s", 1, "e", "t", CALLER, UserMessage("hi"), Limits(), 0, progress=TurnState([Frame()])
    )
    model_calls.on_error(
        turn, ModelError("model_unavailable", "", retryable=True, retry_after=retry_after), 0
    )
    return turn.progress.retry_at


def test_turns_that_fail_together_do_not_return_together_or_before_they_may():
    for retry_after, least in ((None, 1), (30, 30)):
        pauses = sorted(pause(f"turn-{number}", retry_after) for number in range(100))

        assert least <= pauses[0] < least + 0.1 and least + 0.4 < pauses[-1] <= least + 0.5
