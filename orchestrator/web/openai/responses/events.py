"""A response's stream of events. The same pieces of text always give the same sequence numbers."""

from engines.loop.turn import Ending
from engines.loop.values import Json
from orchestrator.conversations.values import StoredResponse, TurnRecord
from orchestrator.errors import RequestError
from orchestrator.web.errors import failure_of, openai_error
from orchestrator.web.openai.responses.reply import (
    OutputItem,
    calls_of,
    message_of,
    reasoning_of,
    response_of,
    text_part,
    unfinished,
)
from orchestrator.web.sse import frame


class EventEncoder:
    """Each method gives the frames to send next, without those numbered up to `after`."""

    def __init__(self, turn_id: str, stored: StoredResponse, after: int = -1) -> None:
        self.turn_id = turn_id
        self._stored = stored
        self._after = after
        self._number = -1
        self._places: dict[str, Json] = {}
        """Where the events of the message and of the reasoning belong, in the order in which they began."""

    def opening(self) -> bytes:
        response = unfinished(self.turn_id, self._stored, "in_progress")
        frames = self._event("response.created", response=response)
        frames += self._event("response.in_progress", response=response)
        return frames + self.text([self._stored.missed])

    def text(self, pieces: list[str]) -> bytes:
        frames = []
        for piece in filter(None, pieces):
            if "msg" not in self._places:
                frames.append(self._announce_message())
            place = self._places["msg"]
            frames.append(self._event("response.output_text.delta", **place, delta=piece, logprobs=[]))
        return b"".join(frames)

    def reasoning(self, text: str) -> bytes:
        if not text:
            return b""
        frames = b"" if "rs" in self._places else self._announce_reasoning()
        return frames + self._event("response.reasoning_summary_text.delta", **self._places["rs"], delta=text)

    def keep_alive(self) -> bytes:
        if not self._stored.echo["background"]:
            return self._event("keepalive")
        # Other readers do not get it, so it takes no number of its own.
        return frame({"type": "keepalive", "sequence_number": max(self._number, self._after)}, "keepalive")

    def closing(self, record: TurnRecord, ending: Ending) -> bytes:
        frames, output = [], list[OutputItem]()
        for prefix, place in self._places.items():
            if prefix == "rs":
                output.append(thought := reasoning_of(record.id, ending.reasoning))
                frames.append(
                    self._event("response.reasoning_summary_text.done", **place, text=ending.reasoning)
                )
                frames.append(
                    self._event("response.reasoning_summary_part.done", **place, part=thought["summary"][0])
                )
            else:
                output.append(message := message_of(record.id, ending, self._stored.missed))
                [part] = message["content"]
                frames.append(
                    self._event("response.output_text.done", **place, text=part["text"], logprobs=[])
                )
                frames.append(self._event("response.content_part.done", **place, part=part))
            frames.append(
                self._event("response.output_item.done", output_index=len(output) - 1, item=output[-1])
            )
        calls = calls_of(ending.announced)
        for index, call in enumerate(calls, len(output)):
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
        # SDKs match these with the items that they were told of, by place.
        response["output"] = [*output, *calls]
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
        begun = {**message_of(self.turn_id, Ending(""), ""), "status": "in_progress", "content": []}
        frames = self._announce("msg", begun, content_index=0)
        return frames + self._event("response.content_part.added", **self._places["msg"], part=text_part(""))

    def _announce_reasoning(self) -> bytes:
        empty = reasoning_of(self.turn_id, "")
        frames = self._announce("rs", {**empty, "summary": []}, summary_index=0)
        [part] = empty["summary"]
        return frames + self._event("response.reasoning_summary_part.added", **self._places["rs"], part=part)

    def _announce(self, prefix: str, item: Json, **part: int) -> bytes:
        index = len(self._places)
        self._places[prefix] = {"item_id": item["id"], "output_index": index, **part}
        return self._event("response.output_item.added", output_index=index, item=item)

    def _event(self, kind: str, /, **members: object) -> bytes:
        self._number += 1
        if self._number <= self._after:
            return b""
        return frame({"type": kind, "sequence_number": self._number, **members}, kind)
