"""Turns lossy, sometimes repeated tokens into text that a listener can only append."""

from engines.loop.events import Narration, ReasoningDelta, TextDelta

BREAK = "\n\n"
FOOTER = "\n\n---\n"


class Relay:
    """A relay for one listener. Each method returns the text to send next, which may be empty."""

    def __init__(self) -> None:
        self._sent: list[str] = []
        """The reply as the listener has it, a character to an item."""
        self._next = 0
        self._narrated: list[str] = []
        self._narrating = False
        self._message_at = 0

    def token(self, token: TextDelta | ReasoningDelta) -> str:
        # A retry starts again at an earlier offset. After a gap, only the final text can be trusted.
        if token.offset > self._next:
            return ""
        self._next = token.offset + len(token.text)
        return self._write(token.offset, token.text)

    def narration(self, narration: Narration) -> str:
        lead = BREAK if self._sent and not self._narrating else ""
        self._narrating = True
        if narration.begins_message:
            lead, self._message_at = BREAK if self._narrated else lead, len(self._narrated)
        self._narrated.append(narration.text)
        return lead + narration.text

    def finish(self, result: str) -> str:
        # Of the messages that an agent streamed, only the last can be its reply.
        narrated = "".join(self._narrated[self._message_at :])
        if narrated and not self._sent:
            if result.startswith(narrated):
                return result[len(narrated) :]
            if FOOTER in result:
                return result[result.rindex(FOOTER) :]
        return self._write(0, result)

    def _write(self, offset: int, text: str) -> str:
        known = "".join(self._sent[offset : offset + len(text)])
        same = next((index for index, char in enumerate(known) if char != text[index]), len(known))
        news = text[same:]
        if not news:
            return ""
        lead = BREAK if self._narrating and not news.startswith(BREAK) else ""
        self._narrating = False
        if same < len(known):
            # The retry took another course. What was sent cannot be taken back, so mark the seam.
            start = offset + same
            while start and not self._sent[start - 1].isspace():
                start -= 1
            lead = BREAK + "".join(self._sent[start : offset + same])
        self._sent[offset + same :] = news
        return lead + news
