"""Holds JSON to its limits before it is parsed, since a value costs far more to build than its bytes do.

What is measured is the JSON's outline: the same text, with all but the shortest strings emptied.
"""

from collections.abc import Mapping

from pydantic_core import from_json

from engines.loop.arguments import DEEPEST_JSON
from orchestrator.errors import RequestError, TooLarge

MAX_VALUES = 100_000
"""The limit on a body's objects, lists, strings and other values together, and so on each list and map."""

_LONGEST_KEPT = 16
_SLICE_BYTES = 64 * 1024
_SPARE_LEVELS = 200 - DEEPEST_JSON
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b",[{"))


def check_body(body: bytes, most_members: Mapping[str, int]) -> None:
    """Refuse too many values, too deep a nesting, and too long a list in one of these fields."""
    if len(body) <= DEEPEST_JSON:
        return
    outline = checked_outline(body)
    try:
        # The parser gives up at 200 levels, so these lists leave it just as many as we allow.
        fields = from_json(b"[" * _SPARE_LEVELS + outline + b"]" * _SPARE_LEVELS)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise RequestError(f"The JSON is nested more than {DEEPEST_JSON} levels deep.") from None
        return  # the body's own parser will say where it is wrong
    while isinstance(fields, list) and fields:
        fields = fields[0]
    for name, most in most_members.items() if isinstance(fields, dict) else ():
        if isinstance(members := fields.get(name), list) and len(members) > most:
            raise RequestError(f"{name}: there are {len(members):,}; the limit is {most:,}.", param=name)


def checked_outline(body: bytes) -> bytes:
    if (outline := outline_of(body, MAX_VALUES)) is None:
        raise TooLarge(f"The body has more JSON values than the limit of {MAX_VALUES:,}.")
    return outline


def outline_of(text: bytes, most_values: int) -> bytes | None:
    """The outline, or None if there are more than `most_values`."""
    slices, frames, unfinished, marks, strings = [], [], b"", 0, 0
    for at in range(0, len(text), _SLICE_BYTES):
        piece = unfinished + text[at : at + _SLICE_BYTES]
        if b"\\" in piece:
            piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        # With no escaped quotes left, every other part is a string.
        parts = piece.split(b'"')
        unfinished = b"" if len(parts) % 2 else b'"' + parts.pop()[-_LONGEST_KEPT - 1 :]
        frames.append(b"0".join(parts[::2]).translate(None, b" \t\r\n"))
        marks += len(frames[-1].translate(None, _ALL_BUT_MARKS))
        strings += len(parts) // 2
        if max(marks, strings) > 2 * most_values:
            return None
        parts[1::2] = [each if len(each) <= _LONGEST_KEPT else b"" for each in parts[1::2]]
        slices.append(b'"'.join(parts))
    # Each value but the outermost follows a comma or an opening bracket, and so does an empty one's end.
    frame = b"".join(frames)
    return b"".join(slices) if marks - frame.count(b"[]") - frame.count(b"{}") < most_values else None
