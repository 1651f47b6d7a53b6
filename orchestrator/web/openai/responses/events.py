"""A response's stream of events. The same updates always give the same sequence numbers."""

from dataclasses import replace
from typing import cast

from engines.loop.turn import Ending
from engines.loop.values import Json
from orchestrator.conversations.calls import ToolCall
from orchestrator.conversations.response_records import ResponseRecord
from orchestrator.conversations.values import StoredResponse, TurnRecord
from orchestrator.errors import RequestError
from orchestrator.web.errors import failure_of, openai_error
from orchestrator.web.openai.responses.objects import OutputItem
from orchestrator.web.openai.responses.reply import (
    last_items,
    mcp_call_of,
    message_of,
    reasoning_of,
    response_of,
    shown_calls,
    text_part,
    unfinished,
)
from orchestrator.web.sse import frame

_STREAMED = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
    "mcp_call": ("mcp_call_arguments", "arguments"),
}
"""For each kind of call, the name of its events, and the member that they bring."""


class EventEncoder:
    """An encoder whose methods give the frames to send next, without those numbered up to `after`."""

    def __init__(self, turn_id: str, stored: StoredResponse, after: int = -1) -> None:
        self._turn_id = turn_id
        self.stored = stored
        self._after = after
        self._number = -1
        self._frames: list[bytes] = []
        self._places: dict[str, Json] = {}
        """The places of the items in the output, in the order that they began."""
        self._done: dict[str, OutputItem] = {}
        self._calls: dict[str, ToolCall] = {}

    @property
    def item_ids(self) -> tuple[str, ...]:
        return tuple(place["item_id"] for place in self._places.values())

    def opening(self) -> bytes:
        response = unfinished(self._turn_id, self.stored, "in_progress")
        self._add("response.created", response=response)
        self._add("response.in_progress", response=response)
        return self.text([self.stored.missed])

    def text(self, pieces: list[str]) -> bytes:
        for piece in () if self.stored.compacts else filter(None, pieces):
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

    def call(self, call: ToolCall) -> bytes:
        self._calls[call.id] = call
        for shown in shown_calls([call], None):
            self._show(shown, None)
        return self._flush()

    def keep_alive(self) -> bytes:
        if not self.stored.echo["background"]:
            self._add("keepalive")
            return self._flush()
        # Other readers do not get it, so it takes no number of its own.
        return frame({"type": "keepalive", "sequence_number": max(self._number, self._after)}, "keepalive")

    def closing(self, record: TurnRecord, ending: Ending) -> bytes:
        begun = [call for call in self._calls.values() if call.id in self._places]
        for call in (*begun, *shown_calls(self._calls.values(), ending)):
            self._show(call, ending)
        for key, place in self._places.items():
            if key == "rs":
                self._end_reasoning(place, ending)
            elif key == "msg":
                self._end_message(place, ending)
        for item in last_items(record.id, self.stored, ending):
            self._begin_whole(item["id"], cast(Json, item))
            self._end(item["id"], item)
        response = response_of(ResponseRecord(record, self.stored, ending))
        # SDKs match these with the items that they were told of, by place.
        response["output"] = [self._done[key] for key in self._places]
        # The error goes first: Vercel's SDK would answer `response.failed` by running the turn again.
        frames = self.error(failure) if (failure := failure_of(record, ending)) else b""
        self._add("response.failed" if failure else f"response.{response['status']}", response=response)
        return frames + self._flush()

    def error(self, error: RequestError) -> bytes:
        """An error event: flat, as OpenAI documents it, and nested, which is what its SDK raises for."""
        self._add("error", code=error.code, message=str(error), param=error.param, **openai_error(error))
        return self._flush()

    def _end_reasoning(self, place: Json, ending: Ending) -> None:
        reasoning = reasoning_of(self._turn_id, ending.reasoning)
        self._add("response.reasoning_summary_text.done", **place, text=ending.reasoning)
        self._add("response.reasoning_summary_part.done", **place, part=reasoning["summary"][0])
        self._end("rs", reasoning)

    def _end_message(self, place: Json, ending: Ending) -> None:
        message = message_of(self._turn_id, ending, self.stored.missed)
        [part] = message["content"]
        for at, file in enumerate(part["annotations"]):
            self._add("response.output_text.annotation.added", **place, annotation_index=at, annotation=file)
        self._add("response.output_text.done", **place, text=part["text"], logprobs=[])
        self._add("response.content_part.done", **place, part=part)
        self._end("msg", message)

    def _show(self, call: ToolCall, ending: Ending | None) -> None:
        """Begin a call's item if that has yet to happen, and end it if the call or the turn has ended."""
        if call.id not in self._places:
            begun = mcp_call_of(self._turn_id, self.stored, replace(call, outcome=None), None)
            self._begin_whole(call.id, cast(Json, begun))
            self._add("response.mcp_call.in_progress", **self._places[call.id])
        if (call.outcome or ending) and call.id not in self._done:
            item = mcp_call_of(self._turn_id, self.stored, call, ending)
            if call.outcome:
                self._add(f"response.mcp_call.{item['status']}", **self._places[call.id])
            self._end(call.id, item)

    def _begin_whole(self, key: str, item: Json) -> None:
        """Begin an item that is known whole. A call's arguments still come as events."""
        if item["type"] not in _STREAMED:
            self._begin(key, item)
            return
        events, member = _STREAMED[item["type"]]
        self._begin(key, item | {member: "", "status": "in_progress"})
        self._add(f"response.{events}.delta", **self._places[key], delta=item[member])
        named = {"name": item["name"]} if item["type"] == "function_call" else {}
        self._add(f"response.{events}.done", **self._places[key], **named, **{member: item[member]})

    def _begin(self, key: str, item: Json, **part: int) -> None:
        index = len(self._places)
        self._places[key] = {"item_id": item["id"], "output_index": index, **part}
        self._add("response.output_item.added", output_index=index, item=item)

    def _end(self, key: str, item: OutputItem) -> None:
        self._done[key] = item
        self._add("response.output_item.done", output_index=self._places[key]["output_index"], item=item)

    def _add(self, kind: str, /, **members: object) -> None:
        self._number += 1
        if self._number > self._after:
            self._frames.append(frame({"type": kind, "sequence_number": self._number, **members}, kind))

    def _flush(self) -> bytes:
        frames, self._frames = self._frames, []
        return b"".join(frames)
