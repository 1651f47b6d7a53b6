"""Loads the LangChain chat models that a factory gives."""

import logging
import os
import pkgutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from orchestrator.catalog.importer import Importer
from orchestrator.errors import SetupError
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.failures import redact, secrets_in_environment

log = logging.getLogger(__name__)

_importer = Importer()


def load_chat_models(endpoint: Endpoint) -> list[tuple[BaseChatModel, Endpoint]]:
    """A factory's model and then its fallbacks, each with the options that `bind` gave it."""
    reference = endpoint.factory or ""
    # A console script, unlike `python -m`, does not look in the working folder. Last, so it shadows nothing.
    if not endpoint.folder and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = (
            _importer.load(endpoint.folder, reference) if endpoint.folder else pkgutil.resolve_name(reference)
        )
        made = found() if callable(found) and not isinstance(found, Runnable) else found
    except BaseException as error:  # In its own thread, so none is a signal or a cancel.
        cause = redact(f"{type(error).__name__}: {error}", secrets_in_environment())
        raise SetupError(f"{endpoint.source}: cannot load {reference}: {cause}") from None
    first, *others = _unwrapped(made, endpoint)
    # The manifest's name and price are the first model's.
    return [first, *((chat, replace(each, name="", price=None)) for chat, each in others)]


def _unwrapped(made: Any, endpoint: Endpoint) -> Iterator[tuple[BaseChatModel, Endpoint]]:
    """The chat models inside a runnable. The loop falls back by itself, to record which one answered."""
    if isinstance(made, RunnableWithFallbacks):
        for each in made.runnables:
            yield from _unwrapped(each, endpoint)
    elif isinstance(made, RunnableBindingBase):
        yield from _unwrapped(made.bound, replace(endpoint, options={**made.kwargs, **endpoint.options}))
    elif isinstance(made, BaseChatModel):
        _turn_off_retries(made, endpoint)
        yield made, endpoint
    else:
        raise SetupError(
            f"{endpoint.source}: {endpoint.factory} gives a {type(made).__name__}. "
            "Name a LangChain chat model, or a function without arguments that returns one."
        )


def _turn_off_retries(chat: BaseChatModel, endpoint: Endpoint) -> None:
    """Turn off the SDK's retries, which would multiply the loop's attempts and outlast its time-out."""
    # The SDK client was built from the model's field already, so both need the change.
    holders: list[Any] = [chat, *vars(chat).values()]
    for holder in holders:
        if isinstance(getattr(holder, "max_retries", None), int):
            try:
                holder.max_retries = 0
            except (AttributeError, ValueError):
                log.warning("Build the model of %s with max_retries=0: the loop retries.", endpoint.source)
