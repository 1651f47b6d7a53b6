"""A response's stream of events. The same pieces of text always give the same sequence numbers."""

from engines.loop.turn import Ending
from orchestrator.api.errors import failure_of, openai_error
from orchestrator.api.openai.response_reply import (
    calls_of,
    message_of,
    public_id,
    response_of,
    text_part,
    unfinished,
)
from orchestrator.api.sse import frame
from orchestrator.errors import RequestError
from orchestrator.store.records import TurnRecord
from orchestrator.store.responses import StoredResponse


class Events:
    """Each method gives the frames to send next, without those numbered up to `after`."""

    def __init__(self, turn_id: str, stored: StoredResponse, after: int = -1) -> None:
        self._turn_id = turn_id
        self._stored = stored
        self._after = after
        self._number = -1
        self._place = {"item_id": public_id("msg", turn_id), "output_index": 0, "content_index": 0}
        self._has_message = False

    def opening(self) -> bytes:
        response = unfinished(self._turn_id, self._stored, "in_progress")
        frames = self._event("response.created", response=response)
        frames += self._event("response.in_progress", response=response)
        return frames + self.text([self._stored.missed])

    def text(self, pieces: list[str]) -> bytes:
        frames = []
        for piece in filter(None, pieces):
            if not self._has_message:
                frames.append(self._announce_message())
            frames.append(self._event("response.output_text.delta", **self._place, delta=piece, logprobs=[]))
        return b"".join(frames)

    def keep_alive(self) -> bytes:
        if not self._stored.echo["background"]:
            return self._event("keepalive")
        # Other readers do not get it, so it takes no number of its own.
        return frame({"type": "keepalive", "sequence_number": max(self._number, self._after)}, "keepalive")

    def closing(self, record: TurnRecord, ending: Ending) -> bytes:
        frames = []
        if self._has_message:
            message = message_of(record.id, ending, self._stored.missed)
            [part] = message["content"]
            frames += [
                self._event("response.output_text.done", **self._place, text=part["text"], logprobs=[]),
                self._event("response.content_part.done", **self._place, part=part),
                self._event("response.output_item.done", output_index=0, item=message),
            ]
        for index, call in enumerate(calls_of(ending.announced), int(self._has_message)):
            place = {"item_id": call["id"], "output_index": index}
            begun = {**call, "arguments": "", "status": "in_progress"}
            frames += [
                self._event("response.output_item.added", output_index=index, item=begun),
                self._event("response.function_call_arguments.delta", **place, delta=call["arguments"]),
                self._event(
                    "response.function_call_arguments.done",
                    **place,
                    name=call["name"],
                    arguments=call["arguments"],
                ),
                self._event("response.output_item.done", output_index=index, item=call),
            ]
        response = response_of(record, self._stored)
        if failure := failure_of(record, ending):
            # The error goes first: Vercel's SDK would answer `response.failed` by running the turn again.
            frames += [self.error(failure), self._event("response.failed", response=response)]
        else:
            frames.append(self._event(f"response.{response['status']}", response=response))
        return b"".join(frames)

    def error(self, error: RequestError) -> bytes:
        """Flat, as OpenAI documents it, and nested too: a plain loop over its SDK raises for that alone."""
        flat = {"code": error.code, "message": str(error), "param": error.param}
        return self._event("error", **flat, **openai_error(error))

    def _announce_message(self) -> bytes:
        self._has_message = True
        begun = {**message_of(self._turn_id, Ending(""), ""), "status": "in_progress", "content": []}
        frames = self._event("response.output_item.added", output_index=0, item=begun)
        return frames + self._event("response.content_part.added", **self._place, part=text_part(""))

    def _event(self, kind: str, /, **members: object) -> bytes:
        self._number += 1
        if self._number <= self._after:
            return b""
        return frame({"type": kind, "sequence_number": self._number, **members}, kind)
