"""The wire format of chat completions, as OpenAI speaks it. Other servers override where they differ."""

import secrets
import time

from aiohttp import web

from e2e.providers.answer import Cue, sse, words
from e2e.providers.server import StandIn

DONE = b"data: [DONE]\n\n"


class ChatServer(StandIn):
    base = "/v1"
    routes = ("/chat/completions",)
    reasoning_field = None
    """The member of a message that shows its reasoning."""
    whole_calls = False
    """A streamed call comes in one piece."""
    always_usage = False
    """A stream's last choice carries the usage, even if nobody asked for it."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._thoughts = set()

    def rotate(self):
        super().rotate()
        self._thoughts = set()

    def add_routes(self, router):
        super().add_routes(router)
        router.add_get(f"{self.base}/models", self._models)

    async def _models(self, _):
        model = {"id": self.model, "object": "model", "created": 0, "owned_by": "tests"}
        return web.json_response({"object": "list", "data": [model]})

    def read(self, request):
        request.messages = request.body["messages"]
        request.tools = {
            tool["function"]["name"]: tool["function"] for tool in request.body.get("tools") or ()
        }
        if self._thoughts:
            # Plain reasoning has no signature: a server takes any text, but only its own counts as returned.
            sent = (message.get(self.reasoning_field) for message in request.messages)
            request.returned = [text for text in sent if (request.model, text) in self._thoughts]

    def thinks(self, request):
        return self.reasoning_field is not None

    def error(self, request, fail):
        kind = fail.type or ("server_error" if fail.status >= 500 else "invalid_request_error")
        return {"error": {"message": fail.message, "type": kind, "param": fail.param, "code": fail.code}}

    def head(self, request):
        return {"id": f"chatcmpl-{secrets.token_hex(8)}", "created": int(time.time()), "model": request.model}

    def totals(self, request):
        return {name: request.usage[name] for name in ("prompt_tokens", "completion_tokens", "total_tokens")}

    def usage(self, request):
        return {
            **self.totals(request),
            "prompt_tokens_details": {"cached_tokens": request.usage["cached_tokens"]},
            "completion_tokens_details": {"reasoning_tokens": request.usage["reasoning_tokens"]},
        }

    def finish(self, request, answer):
        return "length" if answer.finish == "context" else answer.finish

    def calls(self, request, answer):
        return [call.as_chat for call in answer.calls]

    def message(self, request, answer):
        message = {"role": "assistant", "content": None, _text_field(answer): answer.text or None}
        if answer.calls:
            message["tool_calls"] = self.calls(request, answer)
        if reasoning := self._shown(request, answer):
            message[self.reasoning_field] = reasoning
        return message

    def whole(self, request, answer):
        choice = {"index": 0, "message": self.message(request, answer)}
        choices = [{**choice, "finish_reason": self.finish(request, answer)}]
        body = {"object": "chat.completion", "choices": choices, "usage": self.usage(request)}
        return self.head(request) | body

    def reasoning_deltas(self, request, answer):
        return [{self.reasoning_field: word} for word in words(self._shown(request, answer))]

    def call_deltas(self, request, answer):
        for index, (call, whole) in enumerate(zip(answer.calls, self.calls(request, answer), strict=True)):
            if self.whole_calls:
                yield {"tool_calls": [{**whole, "index": index}]}
                continue
            yield {
                "tool_calls": [{**whole, "index": index, "function": {"name": call.name, "arguments": ""}}]
            }
            for fragment in call.fragments:
                yield {"tool_calls": [{"index": index, "function": {"arguments": fragment}}]}

    def frames(self, request, answer):
        head = {**self.head(request), "object": "chat.completion.chunk"}

        def delta(content, reason=None, **more):
            return sse({**head, "choices": [{"index": 0, "delta": content, "finish_reason": reason}], **more})

        yield delta({"role": "assistant", "content": ""})
        yield from map(delta, self.reasoning_deltas(request, answer))
        for word in words(answer.text):
            yield Cue.WORD
            yield delta({_text_field(answer): word})
        yield Cue.CALLS
        yield from map(delta, self.call_deltas(request, answer))
        yield Cue.END
        if self.always_usage:
            yield delta({}, self.finish(request, answer), usage=self.usage(request))
        else:
            yield delta({}, self.finish(request, answer))
            if (request.body.get("stream_options") or {}).get("include_usage"):
                yield sse({**head, "choices": [], "usage": self.usage(request)})
        yield DONE

    def _shown(self, request, answer):
        if not (answer.reasoning and self.reasoning_field):
            return ""
        self._thoughts.add((request.model, answer.reasoning))
        return answer.reasoning


def _text_field(answer):
    return "refusal" if answer.refusal else "content"


def current_turn(messages):
    """The index of the first message after the user's last."""
    return max((index + 1 for index, each in enumerate(messages) if each["role"] == "user"), default=0)


def unpaired(messages):
    """Gives the id of the first result that answers no call, and the ids of the first calls with no result.

    The results of an assistant message's calls must come straight after it, one each.
    """
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in awaited:
                return str(message.get("tool_call_id")), []
            awaited.remove(message["tool_call_id"])
        elif awaited:
            break
        else:
            awaited = [call["id"] for call in message.get("tool_calls") or ()]
    return None, awaited
