"""The files that a call returned: small images as content, and the rest as links to resources."""

from base64 import b64encode
from contextlib import suppress

from mcp import MCPError, types

from engines.loop.files import IMAGES, is_text
from engines.loop.values import Caller
from engines.ports import StoreUnavailable
from orchestrator.conversations.files import Files
from orchestrator.conversations.values import Saga
from orchestrator.errors import NotFound
from orchestrator.web.errors import as_request_error

MAX_INLINE_BYTES = 512 * 1024
"""The images of one result together. The Python SDK's client refuses an event of over a mebibyte."""
_PREFIX = "agent-orchestrator://files/"


async def content_of(files: Files, caller: Caller, saga: Saga) -> list[types.ContentBlock]:
    returned = (file for turn in saga.turns if turn.ending for file in turn.ending.files)
    blocks, room = list[types.ContentBlock](), MAX_INLINE_BYTES
    for file in dict.fromkeys(returned):
        if file.media_type in IMAGES and file.size <= room:
            room -= file.size
            with suppress(NotFound):  # Its owner has deleted it.
                _, content = await files.read(caller, file.id)
                blocks.append(types.ImageContent(data=b64encode(content).decode(), mime_type=file.media_type))
        else:
            uri = _PREFIX + file.id
            blocks.append(
                types.ResourceLink(uri=uri, name=file.name, mime_type=file.media_type, size=file.size)
            )
    return blocks


async def read(files: Files, caller: Caller, uri: str) -> types.ReadResourceResult:
    try:
        file, content = await files.read(caller, uri.removeprefix(_PREFIX))
    except NotFound as error:
        raise MCPError(types.INVALID_PARAMS, str(error)) from None
    except StoreUnavailable as error:
        raise MCPError(types.INTERNAL_ERROR, str(as_request_error(error))) from None
    if is_text(file.ref):
        with suppress(UnicodeDecodeError):
            text = types.TextResourceContents(uri=uri, mime_type=file.media_type, text=content.decode())
            return types.ReadResourceResult(contents=[text])
    blob = types.BlobResourceContents(uri=uri, mime_type=file.media_type, blob=b64encode(content).decode())
    return types.ReadResourceResult(contents=[blob])
