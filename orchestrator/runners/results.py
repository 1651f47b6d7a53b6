"""Makes an outcome of what a run said: masked first, then cut."""

from dataclasses import dataclass

from bridge.continuation import prefix_marker, split_marker, strip_markers
from engines.loop.runs import Run
from engines.loop.values import Outcome
from orchestrator.runners.secrets import Secrets

MAX_CODE_CHARS = 100
MAX_STATUS_CHARS = 500
MAX_TOKEN_BYTES = 100_000


def can_be_passed(token: str | None) -> bool:
    """Whether a process can be given this continuation. A launch refused for one would never clear it."""
    return not token or ("\0" not in token and len(token.encode()) <= MAX_TOKEN_BYTES)


def plain_input(run: Run, text: str) -> str:
    """The one string that a tool without `parameters` takes."""
    return prefix_marker(run.continuation, strip_markers(text))


@dataclass(frozen=True, slots=True)
class Results:
    secrets: Secrets
    max_chars: int

    async def success(self, run: Run, text: str, *, is_string: bool = True) -> Outcome:
        """Only a result that was a string sets or clears the continuation."""
        text = await self._masked(run, text)
        token, text = split_marker(text) if is_string else (None, text)
        return Outcome(self._cut(text), continuation=token)

    async def failure(self, run: Run, code: str, text: str) -> Outcome:
        _, text = split_marker(await self._masked(run, text))
        code = await self._masked(run, code)
        return Outcome(self._cut(text), code[:MAX_CODE_CHARS] or "tool_failed")

    async def _masked(self, run: Run, text: str) -> str:
        # A Python string can hold half a surrogate pair, which no store or model accepts.
        return await self.secrets.mask(run, text.encode(errors="replace").decode())

    def _cut(self, text: str) -> str:
        if len(text) <= self.max_chars:
            return text
        return f"{text[: self.max_chars]}\n[Cut: only the first {self.max_chars} of {len(text)} characters.]"
