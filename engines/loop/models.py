"""Which model answers: an agent's own or the default, and after a failure its next fallback."""

from engines.loop.runs import derive_id
from engines.loop.turn import Turn
from engines.loop.values import MODEL_REJECTED, NOT_CONFIGURED, OUT_OF_QUOTA, Chain, ModelError, ModelInfo

MAX_RETRY_AFTER = 3600
_NEVER = 1e9


def chain_of(turn: Turn) -> Chain:
    return turn.models.agents.get(turn.frame.agent or "", turn.models.default)


def summary_chain(turn: Turn) -> Chain:
    return tuple(dict.fromkeys((*turn.models.summary, *chain_of(turn))))


def current(turn: Turn, chain: Chain) -> ModelInfo:
    """The first model that has not failed. A fallback that answers therefore keeps the rest of the turn."""
    return next((model for model in chain if model.name not in turn.model_state.unavailable), chain[0])


def is_the_models_fault(error: ModelError, *, is_first: bool = True) -> bool:
    """Whether another model may do better. A fault of the request would follow it there."""
    # No fallback hides the first model's wrong key. That of a fallback or a summary's must stop nothing.
    broken = error.code == MODEL_REJECTED and not is_first
    return broken or error.retryable or error.code in (OUT_OF_QUOTA, NOT_CONFIGURED)


def set_aside(turn: Turn, chain: Chain, error: ModelError, now: float) -> bool:
    """Pass over the current model, if the fault is its own and not the request's."""
    model = current(turn, chain)
    if not is_the_models_fault(error, is_first=model == chain_of(turn)[0]):
        return False
    turn.model_state.unavailable[model.name] = now + ((error.retry_after or 0) if error.retryable else _NEVER)
    return True


def has_another(turn: Turn, chain: Chain) -> bool:
    return any(model.name not in turn.model_state.unavailable for model in chain)


def back_off(turn: Turn, chain: Chain, now: float) -> bool:
    """Once all have failed, set the time of the next attempt. False if no model is worth waiting for."""
    state = turn.model_state
    soonest = min(state.unavailable[model.name] for model in chain)
    if soonest - now > MAX_RETRY_AFTER:
        return False
    backoff = turn.limits.model_backoff * 2 ** (state.attempts - 1)
    state.retry_at = max(now + backoff, soonest) + backoff * _jitter(turn)
    for model in chain:
        if state.unavailable[model.name] <= state.retry_at:
            del state.unavailable[model.name]
    return True


def _jitter(turn: Turn) -> float:
    """A fraction up to a half, derived from the frame, so that calls which failed together return apart."""
    return int(derive_id("jitter", turn.id + turn.frame.id, turn.model_state.attempts)[-4:], 16) / 2**17
