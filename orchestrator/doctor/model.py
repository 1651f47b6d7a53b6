"""Asks the model one short question, with a tool on offer, as a turn would."""

import time

from engines.loop.values import Message, ModelError, Prompt, ToolSpec
from orchestrator.doctor.findings import Findings, fault, ok
from orchestrator.model import open_model
from orchestrator.settings.model import ModelSettings

REMEDY = "Check that the model's server is up, and OPENAI_BASE_URL. For a slow model, raise --timeout."
_PROMPT = Prompt(
    (Message("user", "Answer with the one word: ready"),),
    (ToolSpec("unused", "Never call this.", {"type": "object", "properties": {}}),),
)
_REMEDIES = {
    "model_not_configured": "",
    "model_unavailable": "Check that the server is up, OPENAI_BASE_URL, and the key's quota.",
    "model_rejected": "Check AGENT_MODEL. If it cannot call tools, set AGENT_TOOL_CALLING=json.",
}


async def check_model() -> Findings:
    settings = ModelSettings.load()
    async with open_model(settings) as model:
        began = time.monotonic()
        try:
            await model.reply(_PROMPT, lambda _: None)
        except ModelError as error:
            otherwise = "Check that OPENAI_BASE_URL is a chat-completions server, usually ending in /v1."
            advised = ". Check " in error.detail
            yield fault(error.detail, "" if advised else _REMEDIES.get(error.code, otherwise))
        else:
            name = settings.agent_model_factory or settings.agent_model or "The default model"
            yield ok(f"{name} answered in {time.monotonic() - began:.1f} s.")
