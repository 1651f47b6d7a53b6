"""Loads the LangChain chat model that AGENT_MODEL_FACTORY names."""

import logging
import os
import pkgutil
import sys
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel
from pydantic import SecretStr

from orchestrator.errors import SetupError
from orchestrator.model.failures import redact

log = logging.getLogger(__name__)


def load_chat_model(reference: str) -> BaseChatModel:
    # A console script, unlike `python -m`, does not look in the working folder. Last, so it shadows nothing.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = pkgutil.resolve_name(reference)
        chat = found() if callable(found) and not isinstance(found, BaseChatModel) else found
    except (Exception, SystemExit) as error:
        cause = redact(f"{type(error).__name__}: {error}", _secrets_in_environment())
        raise SetupError(f"AGENT_MODEL_FACTORY: cannot load {reference}: {cause}") from None
    if not isinstance(chat, BaseChatModel):
        raise SetupError(
            f"AGENT_MODEL_FACTORY: {reference} gives a {type(chat).__name__}. "
            "Name a LangChain BaseChatModel, or a function without arguments that returns one."
        )
    _turn_off_retries(chat)
    return chat


def secrets_of(chat: BaseChatModel) -> list[str]:
    held = [value.get_secret_value() for value in vars(chat).values() if isinstance(value, SecretStr)]
    return held + _secrets_in_environment()


def _secrets_in_environment() -> list[str]:
    """Where providers' SDKs find a key that the model object does not hold."""
    return [value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN", "_SECRET"))]


def _turn_off_retries(chat: BaseChatModel) -> None:
    """The loop retries; a second layer would multiply its attempts and outlast its time-out."""
    # The SDK client was built from the model's field already, so both need the change.
    holders: list[Any] = [chat, *vars(chat).values()]
    for holder in holders:
        if isinstance(getattr(holder, "max_retries", None), int):
            try:
                holder.max_retries = 0
            except (AttributeError, ValueError):
                log.warning("Build the model of AGENT_MODEL_FACTORY with max_retries=0: the loop retries.")
