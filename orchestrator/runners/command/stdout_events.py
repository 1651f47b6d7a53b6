"""Reads the event protocol from a command's standard output, one JSON object to a line."""

from bridge.events import Failed, Progressed, Succeeded, Warned, parse_event
from bridge.wire import BadMessage


class EventReader:
    def __init__(self) -> None:
        self.speaks_events: bool | None = None
        """Whether the output is events. The first line decides, so a plain tool can safely quote one."""
        self.outcome: Succeeded | Failed | None = None
        self.offset = 0
        self._unfinished = bytearray()

    def feed(self, data: bytes, *, last: bool = False) -> list[str]:
        """Take the output from `offset` on, and return the status lines in it."""
        if self.speaks_events is False:
            return []
        self.offset += len(data)
        self._unfinished += data
        if b"\n" not in data and not last:
            return []
        lines = self._unfinished.split(b"\n")
        self._unfinished = bytearray() if last else lines.pop()
        statuses = []
        for line in filter(bytearray.strip, lines):
            try:
                event = parse_event(bytes(line)) if b'"type"' in line else None
            except BadMessage:
                event = None
            if self.speaks_events is None:
                self.speaks_events = event is not None
            if not self.speaks_events:
                break
            if isinstance(event, Progressed | Warned):
                statuses.append(event.text)
            elif isinstance(event, Succeeded | Failed) and self.outcome is None:
                self.outcome = event
        return statuses
