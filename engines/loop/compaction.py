"""A turn whose client asks only for a summary of its history. The summary is the turn's reply."""

from engines.loop import context, models, rounds
from engines.loop.inputs import UserMessage
from engines.loop.turn import Turn
from engines.loop.values import CONTEXT_TOO_LONG, ModelError, Prompt, Reply


def is_asked(turn: Turn) -> bool:
    return isinstance(turn.input, UserMessage) and turn.input.compact


def messages_to_fold(turn: Turn) -> int:
    """A long history is folded in parts. The last call that the turn may make takes all that is left."""
    is_last = turn.progress.model_calls + 1 >= turn.limits.max_steps
    return len(turn.transcript) if is_last else context.fit_for_one_summary(turn)


def on_summary(turn: Turn, count: int, reply: Reply) -> None:
    progress = turn.progress
    context.on_summary(turn, count, reply)
    progress.model_calls, progress.attempts, progress.model = progress.model_calls + 1, 0, reply.model
    if not reply.text.strip():
        turn.fail("model_nonsense", "The model's summary is empty.")
    elif not turn.transcript:
        turn.say(turn.memory.summary)
        rounds.end(turn)


def on_no_summary(turn: Turn, prompt: Prompt, error: ModelError, now: float) -> None:
    """Try again as for a reply, and then fail. Any other turn can do without its summary."""
    progress, chain = turn.progress, models.summary_chain(turn)
    if error.code == CONTEXT_TOO_LONG:
        progress.summarised = False
        context.on_no_summary(turn, prompt, error, now)
        if not progress.summarised:
            return
    elif models.set_aside(turn, chain, error, now):
        if models.has_another(turn, chain):
            return
        progress.attempts += 1
        if progress.attempts < turn.limits.model_attempts and models.back_off(turn, chain, now):
            return
    turn.fail(error.code, error.detail)
