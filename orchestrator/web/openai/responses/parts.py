"""The parts of an item's content, and the parts of chat completions that the service works with."""

from typing import Annotated, Any

from pydantic import PlainValidator

from engines.loop.files import ref_in
from engines.loop.values import Content, Json
from orchestrator.web.openai.chat.request import attachment, simplified


def _checked(value: Any) -> Content:
    if isinstance(value, list):
        as_chat_content(value)
        return value
    if isinstance(value, str):
        return value
    raise ValueError("should be text or a list of parts")


ItemContent = Annotated[Content, PlainValidator(_checked, json_schema_input_type=Content)]


def as_chat_content(content: Content) -> Content:
    return content if isinstance(content, str) else simplified([_as_chat_part(part) for part in content])


def with_reference(part: Json, stored: Json) -> Json:
    """A part as it is kept. `stored` is what the files service has made of it."""
    if ref_in(stored):
        return {"type": part["type"], **stored["file"]} | _detail(part)
    if stored["type"] == "text" and _as_chat_part(part)["type"] != "text":  # Its file is gone.
        return stored | {"type": "input_text"}
    return part


def _as_chat_part(part: Any) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return attachment("image_url", {"url": url, **_detail(part)})
        case {"type": "input_file", "file_data": str(data)}:
            return attachment("file", {"file_data": data, "filename": part.get("filename") or "file"})
        case {"type": "input_image" | "input_file", "file_id": str()}:
            names = ("file_id", "filename", "detail", "media_type", "size", "inline")
            return attachment("file", {name: part[name] for name in names if part.get(name) is not None})
    raise ValueError(
        "a part is input_text or output_text with `text`, input_image with `image_url` or `file_id`, "
        "or input_file with `file_data` or `file_id`"
    )


def _detail(part: Json) -> Json:
    return {"detail": part["detail"]} if part.get("detail") else {}
