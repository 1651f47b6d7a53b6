"""Has each model call a tool and then read its result, as a turn would."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

from engines.loop.values import MODEL_REJECTED, NOT_CONFIGURED, Message, ModelError, Prompt, ToolSpec
from engines.ports import ignore
from orchestrator.app.catalog import open_manifests
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.cli.doctor.findings import Finding, Findings, fault, ok, warning
from orchestrator.errors import SetupError
from orchestrator.model.registry import Caps, Models
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.oversight import OversightSettings

if TYPE_CHECKING:
    from orchestrator.model.building import ReadyModel

REMEDY = (
    "Check that each model's server is up, and its URL, such as OPENAI_BASE_URL or a Model's baseUrl. "
    "For a slow model, raise --timeout."
)
TOOL = ToolSpec(
    "get-code",
    "Gives the code of a door.",
    {"type": "object", "properties": {"door": {"type": "string"}}, "required": ["door"]},
)
QUESTION = "What is the code of the front door? Call the tool get-code to find out."
_JSON_CALLING = "If it has no tool calling, set AGENT_TOOL_CALLING=json, or toolCalling: json in its Model."


async def check_models(core: CoreSettings) -> Findings:
    oversight = OversightSettings.load()
    async with AsyncExitStack() as resources:
        catalog = None
        with suppress(SetupError):  # The catalog's own check reports it.
            catalog = await open_manifests(core, resources)
        models = Models(ModelSettings.load(), catalog, Caps(oversight.caps_tokens, oversight.caps_cost))
        # A fallback is checked too: it is needed on the worst day, and unused on all others.
        checks = [
            asyncio.create_task(_check(models, name, catalog))
            for name in dict.fromkeys((models.default, *models.names))
        ]
        try:
            for check in asyncio.as_completed(checks):
                for finding in await check:
                    yield finding
        finally:
            await models.close()


async def _check(models: Models, name: str, catalog: CatalogSource | None) -> list[Finding]:
    try:
        ready = await models.ready(name)
    except SetupError as error:
        return [fault(str(error))]
    found = [await _tool_round(model, only_summarises=models.only_summarises(name)) for model in ready]
    manifest = catalog.current.models.get(name) if catalog else None
    if ready[0].provider.cuts_prompts and not (manifest and manifest.context_tokens):
        found.append(
            warning(
                f"{ready[0].name} is served by Ollama, which cuts a long prompt and does not say so.",
                "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, and give the same number as "
                "contextTokens in a Model manifest.",
            )
        )
    return found


async def _tool_round(model: "ReadyModel", *, only_summarises: bool) -> Finding:
    began, code = time.monotonic(), str(1000 + secrets.randbelow(9000))
    messages, tools = [Message("user", QUESTION)], () if only_summarises else (TOOL,)
    stage = "failed"
    try:
        reply = await model.reply(Prompt(tuple(messages), tools), ignore, ignore)
        if only_summarises:
            return ok(f"{model.name} answered in {time.monotonic() - began:.1f} s.")
        if not reply.calls:
            return warning(
                f"{model.name} answered, but did not call the tool that it was asked to.", _JSON_CALLING
            )
        stage = "called a tool, but failed on its result"
        messages.append(Message("assistant", reply.text, reply.calls, state=reply.state))
        messages += [Message("tool", f"The code is {code}.", call_id=call.id) for call in reply.calls]
        reply = await model.reply(Prompt(tuple(messages), tools), ignore, ignore)
    except ModelError as error:
        return fault(f"{model.name} {stage}. {error.detail}", _remedy(model, error))
    if code not in reply.text:
        return warning(
            f"{model.name} called a tool, but its answer did not use the result.",
            "Check that its server's chat template shows tool results, or choose a stronger model.",
        )
    return ok(f"{model.name} called a tool and used its result, in {time.monotonic() - began:.1f} s.")


def _remedy(model: "ReadyModel", error: ModelError) -> str:
    endpoint = model.provider.endpoint
    place = endpoint.url_source or endpoint.source
    if ". Check " in error.detail or error.code == NOT_CONFIGURED:
        return ""
    if error.code == "model_unavailable":
        return f"Check that the server is up, {place}, and the key's quota."
    if error.code == MODEL_REJECTED:
        return f"Check {endpoint.source}. {_JSON_CALLING}"
    hint = " A chat-completions server's URL usually ends in /v1." if "openai" in model.provider.name else ""
    return f"Check {endpoint.source} and {place}.{hint}"
