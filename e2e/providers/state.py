"""What a provider keeps between requests: the key that signs reasoning, and the prompt cache."""

import base64
import hashlib
import hmac
import json
import secrets
import zlib

LOOKBACK = 20
"""How many blocks before a breakpoint Anthropic searches for an earlier cache entry."""


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def tokens(value):
    return len(json.dumps(value)) // 4 + 1


def from_base64(text):
    """Reads either alphabet, as Google does, since its SDK sends back the one that it was not given."""
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4))
    except ValueError:
        return b""


class Signer:
    """Seals reasoning so that only the same model, on the same server, can open it."""

    def __init__(self):
        self._secret = secrets.token_bytes(32)

    def seal(self, model, **contents):
        payload = zlib.compress(json.dumps(contents).encode())
        return base64.b64encode(self._mac(model, payload) + payload).decode()

    def open(self, model, sealed):
        """Gives the contents, or None if they were altered, or sealed by or for another."""
        raw = from_base64(sealed)
        mac, payload = raw[:33], raw[33:]
        return json.loads(zlib.decompress(payload)) if mac == self._mac(model, payload) else None

    def _mac(self, model, payload):
        # The first byte is never valid UTF-8, so a caller that takes these bytes for text always fails.
        return b"\xff" + hmac.digest(self._secret, model.encode() + payload, "sha256")


class PrefixCache:
    """A prompt is a list of blocks: tools, then system, then messages. Only an unchanged prefix is a hit.

    Unlike the real caches it has no minimum length, so that a short test can see it work.
    """

    def __init__(self):
        self._entries = set()

    def automatic(self, model, blocks):
        """Remembers every prefix. Gives the tokens read from the cache."""
        prefixes = list(_prefixes(model, blocks))
        read = max((size for key, size in prefixes if key in self._entries), default=0)
        self._entries.update(key for key, _ in prefixes)
        return read

    def at_breakpoints(self, model, blocks, marks):
        """Remembers the prefixes that end at the marked indexes. Gives the tokens read, and those written."""
        prefixes = list(_prefixes(model, blocks))
        searched = [prefix for mark in marks for prefix in prefixes[max(mark - LOOKBACK, 0) : mark + 1]]
        read = max((size for key, size in searched if key in self._entries), default=0)
        self._entries.update(prefixes[mark][0] for mark in marks)
        return read, max((prefixes[mark][1] for mark in marks), default=0) - read


def _prefixes(model, blocks):
    key, size = model, 0
    for block in blocks:
        # Dumped unsorted: to a cache, the same members in another order are another text.
        key, size = digest([key, json.dumps(block)]), size + tokens(block)
        yield key, size
