"""Makes an outcome of what a run said: masked first, then cut."""

import json
from dataclasses import dataclass

from bridge.continuation import prefix_marker, split_marker, strip_markers
from engines.loop.gate import Permit
from engines.loop.runs import Run
from engines.loop.values import Outcome, storable
from orchestrator.catalog.entries import Agent, Tool
from orchestrator.runners.contract import Secrets

MAX_CODE_CHARS = 100
MAX_STATUS_CHARS = 500
MAX_TOKEN_BYTES = 100_000


def can_be_passed(token: str | None) -> bool:
    """Whether a process can be given this continuation. A launch refused for one would never clear it."""
    return not token or ("\0" not in token and len(token.encode()) <= MAX_TOKEN_BYTES)


def input_text(entry: Tool | Agent, permit: Permit, run: Run) -> str:
    """A call's arguments as one string: JSON, or without `parameters` the input and its continuation."""
    if isinstance(entry, Tool) and entry.parameters is not None and not permit.plain:
        return json.dumps(permit.arguments, ensure_ascii=False)
    return prefix_marker(run.continuation, strip_markers(permit.arguments["input"]))


@dataclass(frozen=True, slots=True)
class Results:
    secrets: Secrets
    max_chars: int

    async def success(self, run: Run, text: str, *, is_string: bool = True) -> Outcome:
        """The outcome of a success. Only a result that was a string sets or clears the continuation."""
        text = await self._masked(run, text)
        token, text = split_marker(text) if is_string else (None, text)
        return Outcome(self._cut(text), continuation=token)

    async def failure(self, run: Run, code: str, text: str) -> Outcome:
        _, text = split_marker(await self._masked(run, text))
        code = await self._masked(run, code)
        return Outcome(self._cut(text), code[:MAX_CODE_CHARS] or "tool_failed")

    async def _masked(self, run: Run, text: str) -> str:
        return await self.secrets.mask(run, storable(text))

    def _cut(self, text: str) -> str:
        if len(text) <= self.max_chars:
            return text
        return f"{text[: self.max_chars]}\n[Cut: only the first {self.max_chars} of {len(text)} characters.]"
