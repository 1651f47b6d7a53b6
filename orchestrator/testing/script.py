"""The scripted model. It takes the place of every model of the catalog and the settings."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from pydantic_core import to_json

from engines.loop import context, values
from engines.loop.values import ModelError, Reply, chat_form
from engines.ports import Listener, ignore
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.model.registry import NO_CAPS, Description, Models
from orchestrator.settings.model import ModelSettings
from orchestrator.testing.values import Call, Prompt
from orchestrator.wording import counted

Answer: TypeAlias = str | Call | Sequence[str | Call] | Exception
Scripted: TypeAlias = Answer | Callable[[Prompt], Answer]

NAME = "scripted"
SUMMARY = "(A summary of the earlier messages.)"
_QUOTED_CHARS = 300


class ScriptError(AssertionError):
    """The model was called more often, or less often, than the script says."""


class Script:
    def __init__(self, report: Callable[[BaseException], None]) -> None:
        """`report` takes a mistake of the test's to the test, since the loop would only fail the turn."""
        self._report = report
        self._queues: defaultdict[str | None, deque[Scripted]] = defaultdict(deque)
        self._numbers = itertools.count(1)

    def add(self, agent: str | None, replies: Sequence[Scripted]) -> None:
        for reply in replies:
            if not (callable(reply) or isinstance(reply, Exception)):
                _pieces(reply)
        self._queues[agent].extend(replies)

    def left_over(self) -> str:
        """The replies that no model call has taken, in words, or ""."""
        return " ".join(
            f"The script of {_whose(agent)} has {counted(len(left), 'unused answer')}: {[*left]!r}."
            for agent, left in self._queues.items()
            if left
        )

    def reply_to(self, prompt: Prompt) -> Reply:
        try:
            if not self._queues[prompt.agent]:
                raise ScriptError(self._ran_out(prompt))
            answer = self._queues[prompt.agent].popleft()
            answer = answer(prompt) if callable(answer) else answer
            if not isinstance(answer, Exception):
                return self._reply(_pieces(answer))
        except BaseException as mistake:  # `pytest.fail` raises no `Exception`.
            self._report(mistake)
            raise ModelError("script_failed", "The test's script gave no answer.", retryable=False) from None
        raise ModelError(values.MODEL_REJECTED, str(answer), retryable=False)

    def _reply(self, pieces: Sequence[str | Call]) -> Reply:
        calls = (
            values.Call(f"call-{next(self._numbers)}", each.name, to_json(each.arguments).decode())
            for each in pieces
            if isinstance(each, Call)
        )
        return Reply("".join(each for each in pieces if isinstance(each, str)), tuple(calls), model=NAME)

    def _ran_out(self, prompt: Prompt) -> str:
        last = prompt.messages[-1] if prompt.messages else {"role": "system", "content": prompt.instructions}
        remedy = f'script(..., agent="{prompt.agent}")' if prompt.agent else "script(...)"
        return (
            f"The script of {_whose(prompt.agent)} has run out. The model was asked to answer the "
            f"{last['role']} message {str(last['content'])[:_QUOTED_CHARS]!r}. Add an answer with {remedy}. "
            f"{self.left_over()}"
        ).strip()


class ScriptedModels(Models):
    """The models keep their names, fallbacks and context sizes, but none is built."""

    def __init__(self, catalog: CatalogSource, script: Script) -> None:
        super().__init__(ModelSettings.load(), catalog, NO_CAPS)
        self._script = script

    def describe(self, name: str) -> Description:
        return Description(NAME, NAME, NAME)

    async def reply(self, prompt: values.Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        reply = Reply(SUMMARY, model=NAME) if is_summary(prompt) else self._script.reply_to(shown(prompt))
        on_text(reply.text)
        return reply


def is_summary(prompt: values.Prompt) -> bool:
    """Whether the loop asks for a summary. When it does depends on lengths, so no test scripts one."""
    return prompt.messages[0].text == context.SUMMARIZE


def shown(prompt: values.Prompt) -> Prompt:
    return Prompt(
        agent=prompt.agent,
        instructions="\n".join(each.text for each in prompt.messages if each.role == "system"),
        messages=[chat_form(each) for each in prompt.messages if each.role != "system"],
        tools=[tool.name for tool in prompt.tools],
    )


def raisable(answer: Any) -> Any:
    """An exception in place of its class, which would otherwise be called as a function."""
    is_class = isinstance(answer, type) and issubclass(answer, Exception)
    return Exception(answer.__name__) if is_class else answer


def names_called(answers: Sequence[Scripted]) -> list[str]:
    lists = (each if isinstance(each, list | tuple) else [each] for each in answers)
    return [piece.name for pieces in lists for piece in pieces if isinstance(piece, Call)]


def _pieces(answer: object) -> Sequence[str | Call]:
    pieces: Sequence[Any] = answer if isinstance(answer, list | tuple) else [answer]
    if not all(isinstance(each, str | Call) for each in pieces):
        raise TypeError(
            f"A script cannot hold {answer!r}. Give it text, a Call, a list of those, an exception, "
            "or a plain function that takes the Prompt and returns one of them."
        )
    return pieces


def _whose(agent: str | None) -> str:
    return f'the agent "{agent}"' if agent else "the orchestrator"
