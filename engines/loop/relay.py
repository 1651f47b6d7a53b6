"""Turns lossy, sometimes repeated tokens into text that a listener can only append."""

from collections.abc import Sequence

from engines.loop.events import Narration, ReasoningDelta, TextDelta
from engines.loop.progress import Quote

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
        self._by_run: dict[str, list[str]] = {}
        """What each run has narrated, in the order in which they began."""
        self._interleaved: set[str] = set()
        """The runs that narrated at the same time, so that their text could not be read."""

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
        self._by_run.setdefault(narration.run_id, []).append(narration.text)
        if narration.run_id != next(reversed(self._by_run)):
            self._interleaved.update(self._by_run)
        return lead + narration.text

    def finish(self, result: str, quotes: Sequence[Quote] = ()) -> str:
        if quotes:
            return self._finish_quoted(result, quotes)
        # Of the messages that an agent streamed, only the last can be its reply.
        narrated = "".join(self._narrated[self._message_at :])
        if not self._sent and (rest := _after(narrated, result)) is not None:
            return rest
        return self._write(0, result)

    def _finish_quoted(self, result: str, quotes: Sequence[Quote]) -> str:
        """Complete the results that their runs have narrated, and then send the rest of the reply."""
        rests, last = "", next(reversed(self._by_run), "")
        for quote in reversed(quotes):
            text, run_id = result[quote.start : quote.end], quote.run_id
            # A sub-agent narrates nothing itself, but its answer may be the result of a run that did.
            if len(quotes) == 1 and text.startswith("".join(self._by_run.get(last, ()))):
                run_id = last
            if run_id in self._interleaved or not (narrated := "".join(self._by_run.get(run_id, ()))):
                continue
            rest = "" if narrated.rstrip().endswith(text.strip()) else _after(narrated, text)
            # The end of a sentence cannot follow another run's text.
            if rest is not None and (run_id == last or not rest or rest.startswith(FOOTER)):
                rests, result = rest + rests, result[: quote.start].removesuffix(BREAK) + result[quote.end :]
        return rests + self._write(0, result)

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


def _after(narrated: str, result: str) -> str | None:
    """What an agent's result adds to the text that it streamed. None if it has to be sent whole."""
    if narrated and result.startswith(narrated):
        return result[len(narrated) :]
    return result[result.rindex(FOOTER) :] if narrated and FOOTER in result else None
