"""A file in memory, with a name and a media type that are safe to store and to show."""

import hashlib
import mimetypes
import re
from collections.abc import Container
from functools import cache, cached_property
from itertools import count
from pathlib import PurePath

MAX_NAME_BYTES = 200
UNKNOWN_TYPE = "application/octet-stream"

_MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9.+_-]{0,60}/[a-z0-9][a-z0-9.+_-]{0,120}")
_VAGUE = (UNKNOWN_TYPE, "application/vnd.ms-excel")
"""Windows gives the second to CSV files too."""
_LOOKS_LIKE_TEXT = re.compile(rb"[^\0-\x08\x0e-\x1a]+")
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


# Not a dataclass, which pydantic would write out as JSON wherever a tool's result holds one.
class File:
    """A file to keep. Without a media type, it gets the one that its content or its name suggests."""

    def __init__(self, name: str, content: bytes | str, media_type: str | None = None) -> None:
        if not isinstance(content, str | bytes | bytearray | memoryview):
            raise TypeError(f"A file's content is bytes or text, not {type(content).__name__}.")
        self.name = safe_name(name)
        self.content = str.encode(content, errors="replace") if isinstance(content, str) else bytes(content)
        self.media_type = _media_type(self.name, self.content, media_type or "")

    def __eq__(self, other: object) -> bool:
        same = ("name", "media_type", "content")
        return isinstance(other, File) and all(getattr(self, each) == getattr(other, each) for each in same)

    def __hash__(self) -> int:
        return hash((self.name, self.content))

    def __repr__(self) -> str:
        return f"File({self.name!r}, <{len(self.content)} bytes>, {self.media_type!r})"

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


def unused_name(name: str, taken: Container[str]) -> str:
    """The name, or else the first of `report (2).csv`, `report (3).csv`… that is not taken."""
    path = PurePath(name)
    numbered = (f"{path.stem} ({number}){path.suffix}" for number in count(2))
    return name if name not in taken else next(each for each in numbered if each not in taken)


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
    if declared not in _VAGUE and _MEDIA_TYPE.fullmatch(declared):
        return declared
    other = "text/plain" if _LOOKS_LIKE_TEXT.fullmatch(content[:4096]) else UNKNOWN_TYPE
    by_name = _known_types().types_map[True].get(PurePath(name).suffix.lower(), UNKNOWN_TYPE)
    return other if by_name == UNKNOWN_TYPE else by_name


@cache
def _known_types() -> mimetypes.MimeTypes:
    """Python's own table, and not the machine's, so that every replica gives a file the same type."""
    known = mimetypes.MimeTypes()
    for extension, kind in {**_MORE_TYPES, ".wav": "audio/wav"}.items():
        known.add_type(kind, extension)
    return known
