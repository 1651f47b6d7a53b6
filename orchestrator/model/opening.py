"""Builds the model that the settings describe. Nothing is contacted until the first call."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from engines.loop.values import ModelError, Prompt, Reply
from engines.ports import Model
from orchestrator.model.failures import Failures
from orchestrator.model.json_calling import JsonCalling
from orchestrator.settings.model import ModelSettings

log = logging.getLogger(__name__)

NOT_CONFIGURED = (
    "No model is configured. Set OPENAI_API_KEY to use OpenAI, OPENAI_BASE_URL to use another "
    "chat-completions server, or AGENT_MODEL_FACTORY to use a LangChain chat model."
)


class NoModel:
    """Lets the service start, because routes and approvals work without a model."""

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        raise ModelError("model_not_configured", NOT_CONFIGURED, retryable=False)


@asynccontextmanager
async def open_model(settings: ModelSettings) -> AsyncIterator[Model]:
    if not (settings.agent_model_factory or settings.openai_base_url or settings.openai_api_key):
        log.warning(NOT_CONFIGURED)
        yield NoModel()
        return

    # LangChain is slow to import, and most commands of the CLI never ask a model.
    from orchestrator.model.adapter import LangChainModel
    from orchestrator.model.chat_completions import ChatCompletions
    from orchestrator.model.factory import load_chat_model, secrets_of
    from orchestrator.model.server import Server

    async with AsyncExitStack() as stack:
        if settings.agent_model_factory:
            chat = load_chat_model(settings.agent_model_factory)
            failures = Failures(secrets_of(chat), "the model of AGENT_MODEL_FACTORY", own_client=False)
        else:
            server = Server(settings)
            stack.push_async_callback(server.close)
            chat = ChatCompletions(server=server)
            failures = Failures(server.secrets, f"the model server at {server.address}")
        model = LangChainModel(chat, failures, settings.agent_model_max_reply_chars)
        yield JsonCalling(model) if settings.agent_tool_calling == "json" else model
