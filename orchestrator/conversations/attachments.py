"""Translates between the content parts of chat completions, and references to stored files."""

import base64
import binascii
import re
from urllib.parse import unquote_to_bytes

from engines.loop import files
from engines.loop.values import FileRef, Json
from orchestrator.files import File, named

DELETED = {"type": "text", "text": "(This file has been deleted.)"}
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n=")


def file_id_in(part: Json) -> str | None:
    """The id by which a part names a file that it does not hold."""
    match part:
        case {"type": "file", "file": {"file_data": str(data)}} if data:
            return None
        case {"type": "file", "file": {"file_id": str(key)}}:
            return key
    return None


def could_be_a_providers(file_id: str) -> bool:
    """Whether an id is not a mistaken one of ours. OpenAI's and Azure's begin as ours do."""
    return not file_id.startswith("file-") or bool(re.fullmatch(r"file-[A-Za-z0-9]{20,32}", file_id))


def file_in(part: Json, number: int) -> File | None:
    """The file that a part holds, as its message's `number`th. Raises ValueError if it is not base64."""
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}} if _is_data_url(url):
            return named(f"image-{number}", *_from_data_url(url))
        case {"type": "input_audio", "input_audio": {"data": str(data), "format": str(kind)}}:
            return named(
                f"audio-{number}", _decoded(data), "audio/mpeg" if kind == "mp3" else f"audio/{kind}"
            )
        case {"type": "file", "file": {"file_data": str(data)} as fields} if data and "://" not in data[:8]:
            content, declared = _from_data_url(data) if _is_data_url(data) else (_decoded(data), None)
            name = fields.get("filename")
            return File(name, content, declared) if name else named(f"file-{number}", content, declared)
    return None


def passed_on(part: Json) -> Json:
    """A part that is not stored, such as one with a URL. It must not pass for a reference of ours."""
    if part["type"] != "file":
        return part
    return {"type": "file", "file": {key: value for key, value in part["file"].items() if key != "size"}}


def reference(part: Json, file: FileRef, *, inline: bool) -> Json:
    """The part that is stored in place of a client's."""
    detail = part[part["type"]].get("detail")
    more = ({"inline": part["type"]} if inline else {}) | (
        {"detail": detail} if isinstance(detail, str) else {}
    )
    return files.part_of(file, **more)


def with_content(part: Json, file: FileRef, content: bytes) -> Json:
    """The part that a model is given in place of a reference."""
    if files.is_text(file):
        cut = (
            f"\n[Cut: only the first {len(content)} of {file.size} bytes.]"
            if len(content) < file.size
            else ""
        )
        text = _as_text(content)
        # The last character may only have been cut in two.
        unsure = (
            "\n[The file is not UTF-8, so some of its characters are lost here.]"
            if "\ufffd" in text[:-1]
            else ""
        )
        return {"type": "text", "text": text + cut + unsure}
    return inline(part, file, content)


def inline(part: Json, file: FileRef, content: bytes) -> Json:
    """A part that holds the file, in place of a reference."""
    fields, kind, data = part["file"], file.media_type, base64.b64encode(content).decode()
    if kind in files.AUDIO or fields.get("inline") == "input_audio":
        form = files.AUDIO.get(kind, kind.partition("/")[2])
        return {"type": "input_audio", "input_audio": {"data": data, "format": form}}
    if kind in files.IMAGES or fields.get("inline") == "image_url":
        detail = {"detail": fields["detail"]} if "detail" in fields else {}
        return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}", **detail}}
    return {"type": "file", "file": {"filename": file.name, "file_data": f"data:{kind};base64,{data}"}}


def _as_text(content: bytes) -> str:
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").replace("\0", "") or " "


def _is_data_url(url: str) -> bool:
    return url[:5].lower() == "data:"


def _from_data_url(url: str) -> tuple[bytes, str | None]:
    head, comma, data = url.partition(",")
    if not comma:
        raise ValueError
    return _decoded(data) if head.lower().endswith(";base64") else unquote_to_bytes(data), head[5:]


def _decoded(data: str) -> bytes:
    try:
        return binascii.a2b_base64(data, strict_mode=True)
    except ValueError:  # Clients wrap lines, leave the padding out, and use the alphabet of URLs.
        bare = data.replace("%2B", "+").replace("%2F", "/").replace("%3D", "").translate(_URL_SAFE)
        return binascii.a2b_base64(bare + "=" * (-len(bare) % 4), strict_mode=True)
