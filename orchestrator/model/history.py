"""Fits the messages to one model, so that nothing said earlier makes it refuse every later request."""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from engines.loop.context import NO_ANSWER
from engines.loop.files import FROM_TOOLS
from engines.loop.values import Call, Content, Json, Message, ProviderState
from orchestrator.model.calls import is_json_object

GO_ON = "(Go on.)"
UNREADABLE = "(An attachment is left out here, because this model cannot read it.)"

_USUAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


def with_own_state(messages: tuple[Message, ...], model: str, *, refused: bool) -> tuple[Message, ...]:
    """The messages without other models' state, and without state that this model has refused."""
    fitted = []
    for message in reversed(messages):
        if state := message.state:
            if state.model != model:
                message = replace(message, state=None)
            elif refused:
                message = replace(message, state=ProviderState(model))
            else:
                refused = state.restart
        fitted.append(message)
    return tuple(reversed(fitted))


def with_valid_calls(messages: tuple[Message, ...], *, short_ids: bool) -> tuple[Message, ...]:
    """The messages with valid ids, names and arguments in their calls, whoever made those."""
    fitted, taken, renamed = [], set[str](), dict[str | None, str]()
    usable_id = _SHORT_ID if short_ids else _USUAL_ID
    for place, message in enumerate(messages):
        if message.calls:
            calls = []
            for call in message.calls:
                usable = usable_id.fullmatch(call.id) or (message.state and not short_ids)
                own_id = call.id if usable and call.id not in taken else _new_id(place, call.id)
                taken.add(own_id)
                renamed[call.id] = own_id
                calls.append(Call(own_id, _NOT_IN_A_NAME.sub("_", call.name)[:64] or "_", _arguments(call)))
            message = replace(
                message, calls=tuple(calls), content=message.text if message.text.strip() else ""
            )
        elif message.role == "tool" and renamed.get(message.call_id, message.call_id) != message.call_id:
            message = replace(message, call_id=renamed[message.call_id])
        fitted.append(message)
    return tuple(fitted)


def with_readable_parts(
    messages: tuple[Message, ...], can_read: Callable[[Json], bool], *, latest_only: bool
) -> tuple[Message, ...]:
    """The messages without unreadable attachments. `latest_only` drops those of earlier messages too."""
    last = max((at for at, message in enumerate(messages) if message.role == "user"), default=0)

    def fitted(parts: list[Json], at: int) -> Content:
        stale = latest_only and at < last
        note = {"type": "text", "text": UNREADABLE}
        kept = [p if p["type"] == "text" or (can_read(p) and not stale) else note for p in parts]
        # A server that takes no attachments may take no parts either.
        return Message("user", kept).text if all(p["type"] == "text" for p in kept) else kept

    return tuple(
        message if isinstance(message.content, str) else replace(message, content=fitted(message.content, at))
        for at, message in enumerate(messages)
    )


def with_images_in_results(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """The messages with a round's images in its last result, so that the model's turn is not broken off."""
    fitted: list[Message] = []
    for message in messages:
        match message.content:
            case [{"text": text}, *images] if text == FROM_TOOLS and fitted and fitted[-1].role == "tool":
                fitted[-1] = replace(fitted[-1], content=joined(fitted[-1].content or "(Done.)", images))
            case _:
                fitted.append(message)
    return tuple(fitted)


def with_alternating_roles(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """The messages with the user first and last, no blank one, and neither side twice in a row."""
    fitted: list[Message] = []
    for message in messages:
        blank = isinstance(message.content, str) and not message.content.strip()
        if blank and not message.calls and message.role != "tool":
            continue
        before = fitted[-1].role if fitted else "system"
        if message.role == "user" and before == "user":
            message = replace(message, content=joined(fitted.pop().content, message.content))
        elif message.role == "user" and before == "tool":
            fitted.append(Message("assistant", NO_ANSWER))
        elif message.role == "assistant" and before in ("system", "assistant"):
            fitted.append(Message("user", GO_ON))
        fitted.append(message)
    return (*fitted, Message("user", GO_ON)) if fitted and fitted[-1].role == "assistant" else tuple(fitted)


def with_instruction(messages: tuple[Message, ...], instruction: str) -> tuple[Message, ...]:
    if messages and messages[0].role == "system":
        return Message("system", f"{messages[0].text}\n\n{instruction}".lstrip()), *messages[1:]
    return Message("system", instruction), *messages


def joined(first: Content, second: Content, gap: str = "\n\n") -> Content:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}{gap}{second}"
    return [*_parts(first), *_parts(second)]


def _parts(content: Content) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _new_id(place: int, old: str) -> str:
    """A call id that suits every provider. It is the same on each call, so that the cache holds."""
    return hashlib.sha256(f"{place} {old}".encode()).hexdigest()[:9]


def _arguments(call: Call) -> str:
    """A call's arguments as valid JSON. Servers parse them, and SDKs write them anew, failing on 1e999."""
    with suppress(ValueError):
        if is_json_object(call.arguments) and json.dumps(json.loads(call.arguments), allow_nan=False):
            return call.arguments
    return json.dumps({"unparsed": call.arguments})
