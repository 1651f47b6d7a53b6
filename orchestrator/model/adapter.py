"""The `Model` port over any LangChain chat model: fit the prompt, stream the reply, learn from a refusal."""

import re
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from pydantic_core import to_json

from engines.loop.values import CONTEXT_TOO_LONG, Call, ModelError, Prompt, Reply, SentPrompt, ToolSpec, Usage
from engines.ports import Listener, ignore
from orchestrator.model import history, options, schemas, wire
from orchestrator.model.failures import ErrorTranslator, MalformedResponseError, refusal_in
from orchestrator.model.providers.base import Chat, Provider, functions
from orchestrator.model.reply_builder import ReplyBuilder
from orchestrator.model.tools_cache import ToolsCache
from orchestrator.model.workarounds import Change, LearnedWorkarounds, Request, Workaround, changes_for

# A name with underscores before its digit or hyphen gets one more, so that no two become the same.
_ODD = re.compile(r"_*[0-9-]")

Named = TypeVar("Named", Call, ToolSpec)


class LangChainModel:
    def __init__(self, provider: Provider, max_reply_chars: int) -> None:
        self._provider = provider
        self._errors = ErrorTranslator(provider.secrets, provider.source, provider.endpoint)
        self._max_reply_chars = max_reply_chars
        self._learned = LearnedWorkarounds(provider.source, provider.workarounds)
        self._bound = ToolsCache(self._bind, provider.code.threads.call)

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        """Ask the model. A refusal that names its cause is fixed at once, each cause once, in one attempt."""
        provider, has_tools = self._provider, bool(prompt.tools)
        wanted = provider.fit(options.merged(provider.defaults(prompt), provider.options, prompt.options))
        known, tried = self._learned.changes(wanted, has_tools), list[set[Change]]()
        while True:
            made = frozenset(known.union(*tried))
            renames = Workaround.LETTER_FIRST in made
            shown = replace(prompt, options=wanted)
            shown = _with_prefixed_names(shown) if renames else shown
            request = self._request(shown, made)
            builder = ReplyBuilder(self._max_reply_chars, on_text, on_reasoning)
            before = len(prompt.sent)
            try:
                reply = await self._attempt(shown, request, builder)
            except Exception as error:
                explain = partial(self._explain, error, {Workaround.NO_REASONING_WITH_TOOLS} in tried)
                # An error's text is code too.
                failure, refusal = (
                    await provider.code.threads.call(explain) if provider.endpoint.factory else explain()
                )
                refusal = "" if builder.chars else refusal
                prompt.sent[before:] = [replace(each, error=failure.code) for each in prompt.sent[before:]]
            else:
                self._learned.learn(tried, wanted, has_tools)
                return _with_own_names(reply) if renames else reply
            changes = refusal and changes_for(refusal, request, too_long=failure.code == CONTEXT_TOO_LONG)
            if not changes:
                failure.billed = Reply(usage=builder.usage) if builder.usage != Usage() else None
                # Raised out here so that it has no context: engines persist those, and that may hold the key.
                raise failure
            tried.append(changes)

    def _explain(self, error: Exception, needs_responses: bool) -> tuple[ModelError, str]:
        try:
            failure = self._errors.translate(error, needs_responses)
            return failure, refusal_in(error, failure)
        except (Exception, SystemExit):  # Its `__str__` failed, or a field is not what its name suggests.
            return self._errors.translate(RuntimeError(type(error).__name__)), ""

    def _request(self, prompt: Prompt, changes: frozenset[Change]) -> Request:
        provider, choice = self._provider, prompt.options.get("tool_choice")
        given = {name: value for name, value in prompt.options.items() if name not in changes}
        messages = history.with_own_state(
            prompt.messages, provider.identity, refused=Workaround.NO_STATE in changes
        )
        messages = history.with_valid_calls(messages, short_ids=Workaround.SHORT_IDS in changes)
        messages = history.with_readable_parts(
            messages, provider.can_read, latest_only=Workaround.NO_EARLIER_ATTACHMENTS in changes
        )
        if provider.takes_images_in_results:
            messages = history.with_images_in_results(messages)
        if Workaround.TAKING_TURNS in changes:
            messages = history.with_alternating_roles(messages)
        has_tools = bool(prompt.tools)
        if has_tools and choice and not ("tool_choice" in given and provider.can_choose(choice, given)):
            given.pop("tool_choice", None)
            has_tools = choice != "none"
            if options.is_forced(choice):
                tool = choice["function"]["name"] if isinstance(choice, dict) else "a tool"
                instruction = f"Do not answer in words. End by calling {tool}."
                messages = history.with_instruction(messages, instruction)
        if not has_tools:  # Servers refuse these two in a request without tools.
            given = options.without(given, "tool_choice", "parallel_tool_calls")
        return Request(messages, given, has_tools, changes)

    async def _attempt(self, prompt: Prompt, request: Request, builder: ReplyBuilder) -> Reply:
        provider, given = self._provider, request.options
        provider.code.check_room()
        choice = (given.get("tool_choice"), given.get("parallel_tool_calls"))
        chat, tools = (
            await self._bound.get(prompt.tools, choice) if request.has_tools else (provider.chat, ())
        )
        rest = replace(request, options=options.without(given, "tool_choice", "parallel_tool_calls"))
        # A provider may yet drop or add an option, as Claude takes no temperature while it thinks.
        final = provider.keywords(rest) | options.without(given, *rest.options)
        try:
            with wire.watching(self._max_reply_chars):
                async with aclosing(provider.stream(chat, rest)) as chunks:
                    async for chunk in chunks:
                        builder.add(chunk)
        finally:
            # Afterwards, since a server may have been asked for its model's name on the way.
            names = provider.reported_name, provider.name, provider.model_name
            prompt.sent.append(SentPrompt(*names, request.messages, tools, options.for_the_record(final)))
        if provider.gives_finish_reason and not builder.is_finished:
            raise MalformedResponseError("was cut off before its end")
        return builder.reply(prompt, provider.identity, restart=Workaround.NO_STATE in request.changes)

    def _bind(
        self, tools: tuple[ToolSpec, ...], choice: tuple[Any, bool | None]
    ) -> tuple[Chat, tuple[str, ...]]:
        """The chat model with these tools, and each tool as the JSON that it was given."""
        fit = partial(schemas.fit, plain_names=self._provider.plain_names)
        fitted = [replace(tool, parameters=fit(tool.parameters)) for tool in tools]
        return self._provider.bind(fitted, *choice), tuple(
            to_json(each).decode() for each in functions(fitted)
        )


def _with_prefixed_names(prompt: Prompt) -> Prompt:
    """Put an underscore before a tool name that starts with a digit or a hyphen, which Gemini refuses."""
    options = prompt.options
    if isinstance(choice := options.get("tool_choice"), dict) and _ODD.match(choice["function"]["name"]):
        options = options | {"tool_choice": choice | {"function": {"name": "_" + choice["function"]["name"]}}}
    messages = (replace(m, calls=tuple(map(_prefixed, m.calls))) if m.calls else m for m in prompt.messages)
    return replace(
        prompt, messages=tuple(messages), tools=tuple(map(_prefixed, prompt.tools)), options=options
    )


def _with_own_names(reply: Reply) -> Reply:
    calls = (replace(c, name=c.name.removeprefix("_")) if _ODD.match(c.name) else c for c in reply.calls)
    return replace(reply, calls=tuple(calls))


def _prefixed(named: Named) -> Named:
    return replace(named, name=f"_{named.name}") if _ODD.match(named.name) else named
