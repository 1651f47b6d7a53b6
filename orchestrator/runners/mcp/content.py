"""Reads a tool's result. Whatever of it is readable is kept, even if the rest is not valid MCP."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from engines.loop.values import Json
from orchestrator.files import File, named
from orchestrator.runners.tool_set import DATA_FOLLOWS

_ENVELOPE = ("_meta", "content", "isError", "resultType", "structuredContent")
_TEXT_TYPES = ("json", "/xml", "yaml")
_SHORTEST_ECHO = 64


@dataclass(frozen=True, slots=True)
class Content:
    text: str
    files: tuple[File, ...] = ()
    is_error: bool = False


def links_in(result: Json) -> list[str]:
    links = (block.get("uri") for block in _blocks(result) if block.get("type") == "resource_link")
    return list(dict.fromkeys(uri for uri in links if isinstance(uri, str)))


def read_result(result: Json, linked: Mapping[str, Json]) -> Content:
    """Read a result. `linked` has what `resources/read` gave for some of its links."""
    blocks, files = _blocks(result), list[File]()
    parts = [_read_block(block, linked, files) for block in blocks]
    text = "\n".join(part for part in parts if part is not None)
    data = result.get("structuredContent")
    if data is None and not blocks:
        data = {key: value for key, value in result.items() if key not in _ENVELOPE} or None
    if data is not None and not _is_said(data, blocks, text):
        encoded = {each for block in blocks if (each := _encoded(block)) and len(each) >= _SHORTEST_ECHO}
        shown = _json(_without(data, encoded) if encoded else data)
        text = f"{text}{DATA_FOLLOWS}{shown}" if text else shown
    return Content(text, tuple(files), bool(result.get("isError")))


def _blocks(result: Json, key: str = "content") -> list[Json]:
    content = result.get(key)
    items = content if isinstance(content, list) else [content]
    return [item if isinstance(item, dict) else {"text": item} for item in items if item is not None]


def _read_block(block: Json, linked: Mapping[str, Json], files: list[File]) -> str | None:
    """A block's text, if it has any. Its files are added to `files`."""
    match block:
        case {"resource": dict(resource)} if "resource" not in resource:
            return _read_block(resource, {}, files)
        case {"type": "resource_link", "uri": str(uri)}:
            contents = [_read_block(each, {}, files) for each in _blocks(linked.get(uri, {}), "contents")]
            return "\n".join(filter(None, (_link(block), *contents)))
        case {"text": text} if text is not None:
            return text if isinstance(text, str) else _json(text)
    if (encoded := _encoded(block)) is None:
        return _json({key: value for key, value in block.items() if key not in ("_meta", "annotations")})
    kind, media_type = str(block.get("type", "file")), str(block.get("mimeType") or "")
    if encoded.startswith("data:"):
        encoded = encoded.partition(",")[2]
    try:
        padded = "".join(encoded.split()).rstrip("=")
        content = base64.b64decode(padded + "=" * (-len(padded) % 4), b"-_", validate=True)
    except ValueError:
        return f"[The {kind} is left out, since it is not valid base64.]"
    name = unquote(str(block.get("uri", "")).partition("?")[0]).rpartition("/")[2]
    file = File(name, content, media_type) if name else named(f"{kind}-{len(files) + 1}", content, media_type)
    files.append(file)
    if file.media_type.startswith("text/") or file.media_type.endswith(_TEXT_TYPES):
        with suppress(UnicodeDecodeError):
            return content.decode()
    return None


def _encoded(block: Json) -> str | None:
    match block:
        case {"blob": str(encoded)} | {"resource": {"blob": str(encoded)}}:
            return encoded
        case {"data": str(encoded), "mimeType": _} | {"data": str(encoded), "type": "image" | "audio"}:
            return encoded
    return None


def _link(block: Json) -> str:
    size = f"{block['size']} bytes" if block.get("size") else None
    about = ", ".join(str(each) for each in (block.get("mimeType"), size, block.get("description")) if each)
    name = block.get("title") or block.get("name") or "Link"
    return f"[{name}: {block['uri']}{f' ({about})' if about else ''}]"


def _is_said(data: Any, blocks: list[Json], whole: str) -> bool:
    """Whether the blocks already hold the structured content, as MCP advises and the SDKs see to."""
    texts = [block["text"] for block in blocks if isinstance(block.get("text"), str)]
    parsed = [_parsed(text) for text in texts]
    # An SDK wraps what is no object under one key, and gives each item of a list a block.
    forms = [data, *data.values()] if isinstance(data, dict) and len(data) == 1 else [data]
    said = [*texts, *parsed, _parsed(whole), texts, parsed, blocks]
    return bool(blocks) and any(form in said for form in forms)


def _parsed(text: str) -> Any:
    """The JSON that a text is, or the first object in it, or else the text."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    return text


def _without(data: Any, encoded: set[str]) -> Any:
    if isinstance(data, dict):
        return {key: _without(value, encoded) for key, value in data.items()}
    if isinstance(data, list):
        return [_without(value, encoded) for value in data]
    return "[attached]" if isinstance(data, str) and data in encoded else data


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
