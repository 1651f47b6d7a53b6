"""Keeps text from a model, a tool or a manifest from acting on the terminal."""

import re

# Control characters but tab and newline; the marks that reorder text; halves of surrogate pairs.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each unsafe character replaced, which also catches an escape split across chunks."""
    return _UNSAFE.sub("\ufffd", text.replace("\r", ""))
