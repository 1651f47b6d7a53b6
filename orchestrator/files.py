"""A file in memory, with a name and a media type that are safe to store and to show."""

import hashlib
import mimetypes
import re
from dataclasses import dataclass, field
from functools import cache, cached_property

MAX_NAME_BYTES = 200
UNKNOWN_TYPE = "application/octet-stream"

_MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9.+_-]{0,60}/[a-z0-9][a-z0-9.+_-]{0,120}")
_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    "application/pdf": re.compile(rb"%PDF-"),
}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MORE_TYPES = {
    ".md": "text/markdown",
    ".log": "text/plain",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".toml": "application/toml",
    ".jsonl": "application/jsonl",
    ".webp": "image/webp",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
}


@dataclass(frozen=True, init=False)
class File:
    """A file to keep. Without a media type, it gets the one that its content or its name suggests."""

    name: str
    content: bytes = field(repr=False)
    media_type: str

    def __init__(self, name: str, content: bytes | str, media_type: str | None = None) -> None:
        if not isinstance(content, str | bytes | bytearray | memoryview):
            raise TypeError(f"A file's content is bytes or text, not {type(content).__name__}.")
        data = content.encode(errors="replace") if isinstance(content, str) else bytes(content)
        name = safe_name(name)
        vars(self).update(name=name, content=data, media_type=_media_type(name, data, media_type or ""))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def safe_name(name: str) -> str:
    """The name without a path, and without what is invisible or would break or reorder a line."""
    last = re.split(r"[/\\]", str(name)[-4096:])[-1]
    name = "".join(char if char.isprintable() else " " if char.isspace() else "" for char in last).strip()
    if len(name.encode()) > MAX_NAME_BYTES:
        suffix = "".join(re.findall(r"\.[A-Za-z0-9]{1,10}$", name))
        name = name.encode()[: MAX_NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix
    return name if name.strip(".") else "file"


def named(stem: str, content: bytes, media_type: str | None) -> File:
    """A file that came with no name. It gets the extension of its type."""
    kind = _media_type("", content, media_type or "")
    extension = "" if kind == UNKNOWN_TYPE else _known_types().guess_extension(kind) or ""
    return File(stem + extension, content, kind)


def _media_type(name: str, content: bytes, declared: str) -> str:
    # Providers refuse an image whose type is not that of its content.
    if found := next((kind for kind, start in _SIGNATURES.items() if start.match(content)), None):
        return found
    declared = str(declared).partition(";")[0].strip().lower()
    if declared != UNKNOWN_TYPE and _MEDIA_TYPE.fullmatch(declared):
        return declared
    return _known_types().types_map[True].get(f".{name.rpartition('.')[2].lower()}", UNKNOWN_TYPE)


@cache
def _known_types() -> mimetypes.MimeTypes:
    """Python's own table, and not the machine's, so that every replica gives a file the same type."""
    known = mimetypes.MimeTypes()
    for extension, kind in {**_MORE_TYPES, ".wav": "audio/wav"}.items():
        known.add_type(kind, extension)
    return known
