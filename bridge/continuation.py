"""The marker by which a tool or agent carries state from one call to its next in a conversation."""

import re

_OPENING = re.compile(r"<!--\s*continuation\s*:", re.IGNORECASE)
_CLOSING = "-->"


def split_marker(result: str) -> tuple[str, str]:
    """The token and the text after it. With no marker the token is "", which clears the stored one."""
    opening = _OPENING.match(result)
    if opening is None:
        return "", result
    token, closed, text = result[opening.end() :].partition(_CLOSING)
    return (token.strip(), text.lstrip("\r\n")) if closed else ("", result)


def prefix_marker(token: str | None, text: str) -> str:
    return f"<!-- continuation: {token} -->\n\n{text}" if token else text


def strip_markers(text: str) -> str:
    """Text from a user or a model, with nothing left in it that a tool could take for its own state."""
    kept, position = [], 0
    while (opening := _OPENING.search(text, position)) and (end := text.find(_CLOSING, opening.end())) >= 0:
        kept.append(text[position : opening.start()])
        position = end + len(_CLOSING)
        while text.startswith(("\r", "\n"), position):
            position += 1
    kept.append(text[position:])
    # Taking one marker out can join the halves of another.
    return _OPENING.sub("<!- continuation:", "".join(kept))
