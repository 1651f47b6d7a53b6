"""File parts, both ways. No URL that a caller names is ever fetched."""

import base64
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from a2a.types import Artifact, Part
from a2a.utils.errors import ContentTypeNotSupportedError

from engines.loop.values import Caller, FileRef, Json
from orchestrator.conversations.files import Files
from orchestrator.conversations.values import Saga
from orchestrator.errors import NotFound

MAX_INLINE_BYTES = 4 * 1024 * 1024
"""How much of a task's files it holds as bytes. It gives the others by URL."""


@dataclass(frozen=True)
class FileParts:
    files: Files
    caller: Caller
    base_url: str

    def attachment(self, part: Part) -> Json:
        """A client's file as a content part of its message."""
        if part.HasField("raw"):
            # A comma would end the data URL's header.
            media_type = part.media_type.partition(",")[0]
            data = f"data:{media_type};base64,{base64.b64encode(part.raw).decode()}"
            return {"type": "file", "file": {"filename": part.filename, "file_data": data}}
        if ours := re.fullmatch(rf"{re.escape(self.base_url)}/v1/files/([\w-]+)/content", part.url):
            return {"type": "file", "file": {"file_id": ours[1]}}
        raise ContentTypeNotSupportedError(
            "A part's URL is never fetched. Send the file's bytes, or upload it to /v1/files and give "
            f"{self.base_url}/v1/files/ID/content."
        )

    def link(self, file: FileRef) -> Part:
        url = f"{self.base_url}/v1/files/{file.id}/content"
        return Part(url=url, filename=file.name, media_type=file.media_type)

    async def artifacts(self, saga: Saga, known: Collection[FileRef] = ()) -> list[Artifact]:
        """The files that the saga's calls returned, but for those that are `known` or have been deleted."""
        artifacts, room = [], MAX_INLINE_BYTES
        for file in returned_in(saga):
            is_inline = file.size <= room
            room -= file.size if is_inline else 0
            if file in known:
                continue
            with suppress(NotFound):
                part = self.link(file)
                if is_inline:
                    _, part.raw = await self.files.read(self.caller, file.id)
                else:
                    await self.files.get(self.caller, file.id)
                artifacts.append(Artifact(artifact_id=file.id, name=file.name, parts=[part]))
        return artifacts


def returned_in(saga: Saga) -> Collection[FileRef]:
    return dict.fromkeys(file for turn in saga.turns if turn.ending for file in turn.ending.files)
