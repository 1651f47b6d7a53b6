"""Fills `{{field}}` placeholders from an event or a call. What is filled in is never scanned again."""

import json
import re
from collections.abc import Mapping
from typing import Any

from engines.loop.values import Json

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


def fill_text(template: str, event: Mapping[str, Any]) -> str:
    def field(placeholder: re.Match[str]) -> str:
        value = event.get(placeholder[1], placeholder[0])
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _PLACEHOLDER.sub(field, template)


def placeholders(template: Any) -> list[str]:
    return _PLACEHOLDER.findall(json.dumps(template, ensure_ascii=False))


def parse_object(template: str) -> Json | None:
    """The template as a JSON object, if it is one."""
    try:
        parsed = json.loads(template)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def fill_value(template: Any, event: Mapping[str, Any]) -> Any:
    """Fill the strings of parsed JSON, so that an event's text cannot change its structure."""
    match template:
        case dict():
            return {key: fill_value(value, event) for key, value in template.items()}
        case list():
            return [fill_value(value, event) for value in template]
        case str():
            alone = _PLACEHOLDER.fullmatch(template)
            return event.get(alone[1], template) if alone else fill_text(template, event)
    return template
