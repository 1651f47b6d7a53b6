"""Decodes the text of `{"answer": "…"}` while the model is still writing it."""

import json
import re

_OPENING = re.compile(r'\s*(?:```(?:json)?\s*)?\{\s*"answer"\s*:\s*"')
_MAX_OPENING_CHARS = 200
# Whole characters only: an escape, or a pair of them, can be split between two tokens.
_WHOLE = re.compile(
    r'(?:[^"\\]+|\\["\\/bfnrt]|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}'
    r"|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})*+"
)
_LONGEST_ESCAPE = 12
_BAD_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4})?")
_DECODER = json.JSONDecoder(strict=False)


class AnswerDecoder:
    def __init__(self) -> None:
        self.began = False
        self.ended = False
        self._held = ""

    def feed(self, piece: str) -> str:
        """The answer's text that this piece completes."""
        if self.ended or (not self.began and len(self._held) > _MAX_OPENING_CHARS):
            return ""
        held, position = self._held + piece, 0
        if not self.began:
            if (opening := _OPENING.match(held)) is None:
                self._held = held
                return ""
            self.began, position = True, opening.end()
        texts = []
        while whole := _WHOLE.match(held, position):
            texts.append(_DECODER.decode(f'"{whole[0]}"'))
            position = whole.end()
            self.ended = held.startswith('"', position)
            rest = held[position : position + _LONGEST_ESCAPE]
            bad = _BAD_ESCAPE.match(held, position)
            if bad is None or (len(rest) < _LONGEST_ESCAPE and '"' not in rest):
                break
            texts.append("\ufffd" if bad[1] else "\\")
            position = bad.end()
        self._held = held[position:]
        return "".join(texts)
