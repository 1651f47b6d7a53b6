"""Makes an outcome of what a run said: masked first, then cut."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from bridge.continuation import prefix_marker, split_marker, strip_markers
from engines.loop.gate import Permit
from engines.loop.runs import Run
from engines.loop.values import FileRef, Outcome, storable
from orchestrator.catalog.entries import Agent, Tool
from orchestrator.errors import TooLarge
from orchestrator.files import File
from orchestrator.runners.contract import RunFiles, RunnerContext, Secrets

MAX_CODE_CHARS = 100
MAX_FILES = 20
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


def not_kept(name: str, cause: object) -> str:
    return f"[The file {json.dumps(name, ensure_ascii=False)} was not kept. {cause}]"


@dataclass(frozen=True, slots=True)
class Results:
    secrets: Secrets
    max_chars: int
    files: RunFiles | None = None

    @classmethod
    def of(cls, context: RunnerContext) -> "Results":
        return cls(context.secrets, context.settings.agent_tool_max_result_chars, context.files)

    async def success(
        self, run: Run, text: str, *, is_string: bool = True, files: Sequence[File] = ()
    ) -> Outcome:
        """The outcome of a success. Only a result that was a string sets or clears the continuation."""
        text = await self._masked(run, text)
        token, text = split_marker(text) if is_string else (None, text)
        kept, notes = await self._keep(run, files)
        return Outcome("\n".join(filter(None, (self._cut(text), *notes))), continuation=token, files=kept)

    async def failure(self, run: Run, code: str, text: str) -> Outcome:
        _, text = split_marker(await self._masked(run, text))
        code = await self._masked(run, code)
        return Outcome(self._cut(text), code[:MAX_CODE_CHARS] or "tool_failed")

    async def _keep(self, run: Run, files: Sequence[File]) -> tuple[tuple[FileRef, ...], list[str]]:
        """Store the files. The work is done, so one that cannot be kept is a note, and not a failure."""
        kept, notes = dict[FileRef, None](), []
        for file in files[:MAX_FILES]:
            assert self.files, "a launcher that returns files makes its results with `Results.of`"
            name = await self._masked(run, file.name)
            try:
                self.files.limits.check_size(len(file.content))
                masked = File(name, await self._masked_content(run, file.content), file.media_type)
                kept[await self.files.add_output(run, masked)] = None
            except TooLarge as error:
                notes.append(not_kept(name, error))
        if files[MAX_FILES:]:
            notes.append(f"[Only the first {MAX_FILES} of its files were kept.]")
        return tuple(kept), notes

    async def _masked_content(self, run: Run, content: bytes) -> bytes:
        """Mask a file that is text. A change to any other would break it."""
        try:
            text = content.decode()
        except UnicodeDecodeError:
            return content
        return (await self.secrets.mask(run, text)).encode()

    async def _masked(self, run: Run, text: str) -> str:
        return await self.secrets.mask(run, storable(text))

    def _cut(self, text: str) -> str:
        if len(text) <= self.max_chars:
            return text
        return f"{text[: self.max_chars]}\n[Cut: only the first {self.max_chars} of {len(text)} characters.]"
