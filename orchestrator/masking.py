"""Hides credentials in text, also where a program has encoded them, wrapped them or taken them apart."""

import base64
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
SHORTEST = 4
"""The shortest secret that is masked. A shorter one would mostly match innocent text."""
SHORTEST_PART = 16
SHORTEST_ENCODED = 8

_SECRET_KEY = re.compile("token|secret|key|password", re.IGNORECASE)
_BREAK = re.compile(r"[\r\n]+")


class Masker:
    def __init__(self, secrets: Iterable[str], mask: str = MASK) -> None:
        self._mask = mask
        parts = {part for secret in secrets for part in _parts(secret) if len(part) >= SHORTEST}
        forms = parts | {form for part in parts for form in _encoded(part) if len(form) >= SHORTEST_ENCODED}
        self._forms = tuple(filter(None, {_BREAK.sub("", form) for form in forms}))

    def __call__(self, text: str) -> str:
        if not self._forms:
            return text
        # Line breaks are ignored, because `base64` and terminals wrap what they print.
        joined = text.replace("\n", "").replace("\r", "")
        spans = sorted(span for form in self._forms for span in _occurrences(joined, form))
        if not spans:
            return text
        places, skipped = [0], [0]
        for found in _BREAK.finditer(text):
            places.append(found.start() - skipped[-1])
            skipped.append(skipped[-1] + len(found[0]))
        pieces, done = [], 0
        for first, last in spans:
            start, end = (at + skipped[bisect_right(places, at) - 1] for at in (first, last))
            if start >= done:
                pieces += [text[done:start], self._mask]
            done = max(done, end + 1)
        return "".join([*pieces, text[done:]])

    def unfinished_at(self, text: str) -> int:
        """The index of the suffix of `text` that more text could make into a credential."""
        joined, at = _BREAK.sub("", text), len(text)
        left = max((_overlap(joined, form) for form in self._forms), default=0)
        while left:
            at -= 1
            left -= text[at] not in "\r\n"
        return at


def _overlap(text: str, form: str) -> int:
    """The length of the longest suffix of `text` that is a prefix of `form`."""
    at = text.find(form[0], max(len(text) - len(form), 0))
    while at >= 0 and not form.startswith(text[at:]):
        at = text.find(form[0], at + 1)
    return len(text) - at if at >= 0 else 0


def _occurrences(text: str, form: str) -> Iterator[tuple[int, int]]:
    """The first and the last index of each occurrence of `form`."""
    at = text.find(form)
    while at >= 0:
        yield at, at + len(form) - 1
        at = text.find(form, at + len(form))


def _parts(secret: str) -> Iterator[str]:
    yield secret
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= SHORTEST_PART)
    try:
        pending = [("", json.loads(secret))] if secret.lstrip().startswith(("{", "[")) else []
    except (ValueError, RecursionError):
        return
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list):
            pending += ((key, item) for item in value)
        elif isinstance(value, str) and (_SECRET_KEY.search(key) or _looks_random(value)):
            yield from _parts(value)


def _looks_random(value: str) -> bool:
    return len(value) >= SHORTEST_PART and any(map(str.isdigit, value))


def _encoded(part: str) -> Iterator[str]:
    data = part.encode(errors="replace")
    in_json = json.dumps(part)[1:-1]
    yield from (in_json, in_json.replace("/", "\\/"), json.dumps(in_json)[1:-1])
    yield from (json.dumps(part, ensure_ascii=False)[1:-1], repr(part)[1:-1], repr(data)[2:-1])
    yield from (quote(data), quote(data, safe=""), quote_plus(data), data.hex(), data.hex().upper())
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside longer data, as in `user:token`, it starts at any of three offsets and shares its ends.
        for offset, shared in enumerate((0, 2, 3)):
            yield encode(bytes(offset) + data).decode()[shared : (offset + len(data)) * 4 // 3]
