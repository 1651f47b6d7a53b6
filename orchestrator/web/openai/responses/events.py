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
    """An encoder whose methods give the frames to send next, without those numbered up to `after`."""

    def __init__(self, turn_id: str, stored: StoredResponse, after: int = -1) -> None:
        self._turn_id = turn_id
        self._stored = stored
        self._after = after
        self._number = -1
        self._frames: list[bytes] = []
        self._places: dict[str, Json] = {}
        """The places of the message and of the reasoning in the output, in the order that they began."""

    def opening(self) -> bytes:
        response = unfinished(self._turn_id, self._stored, "in_progress")
        self._add("response.created", response=response)
        self._add("response.in_progress", response=response)
        return self.text([self._stored.missed])

    def text(self, pieces: list[str]) -> bytes:
        for piece in filter(None, pieces):
            if "msg" not in self._places:
                begun = {**message_of(self._turn_id, Ending(""), ""), "status": "in_progress", "content": []}
                self._begin("msg", begun, content_index=0)
                self._add("response.content_part.added", **self._places["msg"], part=text_part(""))
            self._add("response.output_text.delta", **self._places["msg"], delta=piece, logprobs=[])
        return self._flush()

    def reasoning(self, text: str) -> bytes:
        if text and "rs" not in self._places:
            empty = reasoning_of(self._turn_id, "")
            self._begin("rs", {**empty, "summary": []}, summary_index=0)
            self._add("response.reasoning_summary_part.added", **self._places["rs"], part=empty["summary"][0])
        if text:
            self._add("response.reasoning_summary_text.delta", **self._places["rs"], delta=text)
        return self._flush()

    def keep_alive(self) -> bytes:
        if not self._stored.echo["background"]:
            self._add("keepalive")
            return self._flush()
        # Other readers do not get it, so it takes no number of its own.
        return frame({"type": "keepalive", "sequence_number": max(self._number, self._after)}, "keepalive")

    def closing(self, record: TurnRecord, ending: Ending) -> bytes:
        output: list[OutputItem] = []
        for prefix, place in self._places.items():
            if prefix == "rs":
                output.append(reasoning := reasoning_of(record.id, ending.reasoning))
                self._add("response.reasoning_summary_text.done", **place, text=ending.reasoning)
                self._add("response.reasoning_summary_part.done", **place, part=reasoning["summary"][0])
            else:
                output.append(message := message_of(record.id, ending, self._stored.missed))
                [part] = message["content"]
                self._add("response.output_text.done", **place, text=part["text"], logprobs=[])
                self._add("response.content_part.done", **place, part=part)
            self._add("response.output_item.done", output_index=len(output) - 1, item=output[-1])
        calls = calls_of(ending.announced)
        for index, call in enumerate(calls, len(output)):
            place, given = {"item_id": call["id"], "output_index": index}, call["arguments"]
            begun = {**call, "arguments": "", "status": "in_progress"}
            self._add("response.output_item.added", output_index=index, item=begun)
            self._add("response.function_call_arguments.delta", **place, delta=given)
            self._add("response.function_call_arguments.done", **place, name=call["name"], arguments=given)
            self._add("response.output_item.done", output_index=index, item=call)
        response = response_of(record, self._stored)
        # SDKs match these with the items that they were told of, by place.
        response["output"] = [*output, *calls]
        # The error goes first: Vercel's SDK would answer `response.failed` by running the turn again.
        frames = self.error(failure) if (failure := failure_of(record, ending)) else b""
        self._add("response.failed" if failure else f"response.{response['status']}", response=response)
        return frames + self._flush()

    def error(self, error: RequestError) -> bytes:
        """An error event: flat, as OpenAI documents it, and nested, which is what its SDK raises for."""
        self._add("error", code=error.code, message=str(error), param=error.param, **openai_error(error))
        return self._flush()

    def _begin(self, prefix: str, item: Json, **part: int) -> None:
        index = len(self._places)
        self._places[prefix] = {"item_id": item["id"], "output_index": index, **part}
        self._add("response.output_item.added", output_index=index, item=item)

    def _add(self, kind: str, /, **members: object) -> None:
        self._number += 1
        if self._number > self._after:
            self._frames.append(frame({"type": kind, "sequence_number": self._number, **members}, kind))

    def _flush(self) -> bytes:
        frames, self._frames = self._frames, []
        return b"".join(frames)
