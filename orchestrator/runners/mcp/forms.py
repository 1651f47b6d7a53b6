"""An elicitation as a question in a chat, and what a person typed as its response."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from typing import Any
from urllib.parse import quote, urlsplit

from engines.loop.replies import NO, YES
from engines.loop.values import Json
from orchestrator.catalog.programs import is_http_url
from orchestrator.catalog.schemas import ForeignSchema, UnusableSchema
from orchestrator.model.schemas import UnfitSchema, checkable
from orchestrator.runners.mcp.errors import McpError
from orchestrator.wording import quoted_lines

MAX_FIELDS = 100
MAX_MESSAGE_CHARS = 4000
MAX_ITEMS = 1000
_LABEL_CHARS = 300
_REFUSALS = {"decline": "decline", "declined": "decline", "cancel": "cancel"}
_AGREED = YES | {"accept", "done", "defaults"}
_KINDS = {"integer": "a whole number", "number": "a number", "boolean": "yes or no"}
_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "email": ("an email address", re.compile(r"[^@\s]+@[^@\s]+").fullmatch),
    "uri": ("a URL", re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S+").fullmatch),
    "date": ("a date, as in 2030-01-31", lambda text: date.fromisoformat(text).isoformat() == text),
    "date-time": ("a time, as in 2030-01-31T09:00:00Z", lambda text: datetime.fromisoformat(text).tzinfo),
}


class Misfit(Exception):
    """An answer does not fit its form. The message tells the person why."""


def question(server: str | None, params: Json, misfit: str = "") -> str:
    """The text that a person is asked, by a server or by us. Raises `McpError` if it cannot be put."""
    lead = [f"That answer does not fit. {misfit}"] if misfit else []
    message = str(params.get("message", ""))[:MAX_MESSAGE_CHARS]
    lead += [f"The MCP server `{server}` asks:", quoted_lines(message)] if server else [message]
    fields = _fields(params)
    if params.get("mode") == "url":
        host, url = _page(params.get("url"))
        how = f'Open this page on `{host}`, if you trust that site:\n\n<{url}>\n\nThen reply "done".'
    elif not fields:
        how = 'Reply "yes" to agree.'
    else:
        required = _schema(params).get("required", ())
        lead.append("\n".join(_describe(name, field, name in required) for name, field in fields.items()))
        how = "Reply with the value." if len(fields) == 1 else "Reply with a line `name: value` for each."
        if all("default" in field or name not in required for name, field in fields.items()):
            how += ' Reply "defaults" to give none.'
    return "\n\n".join([*lead, f'{how} To refuse, reply "decline".'])


def response(params: Json, answer: str) -> Json:
    """The response that a typed answer stands for. Raises `Misfit`."""
    fields, word = _fields(params), answer.strip().lower().rstrip(".!")
    if not word:
        raise Misfit("It is empty.")
    only = next(iter(fields.values())) if len(fields) == 1 else None
    is_a_choice = only is not None and word in _choices(only)
    if word in _REFUSALS and not is_a_choice:
        return {"action": _REFUSALS[word]}
    # "no" and "ok" are values if the one field could take them.
    is_a_value = is_a_choice or (only is not None and _takes_any_word(only) and word != "defaults")
    if word in NO and not is_a_value:
        return {"action": "decline"}
    if word in _AGREED and not is_a_value:
        given: Json = {}
    elif fields:
        given = _given(fields, answer.strip())
    else:
        raise Misfit("It is neither an agreement nor a refusal.")
    if params.get("mode") == "url":
        return {"action": "accept"}
    defaults = {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
    content = defaults | {name: _value(name, fields[name], each) for name, each in given.items()}
    try:
        faults = ForeignSchema(_schema(params)).faults(content)
    except UnusableSchema as error:
        raise McpError(f"The answer to the server's question cannot be checked: {error}.") from None
    unfit = [name for name, value in content.items() if not _can_be_sent(value)]
    faults += [f"{name} must be one text, finite number or boolean, or a list of texts" for name in unfit]
    if faults:
        raise Misfit(f"{'; '.join(faults)}.")
    return {"action": "accept", "content": content}


def _schema(params: Json) -> Json:
    try:
        return checkable(params.get("requestedSchema") or {})
    except UnfitSchema as error:
        raise McpError(f"The server's question cannot be asked: {error}.") from None


def _fields(params: Json) -> dict[str, Json]:
    match params:
        case {"mode": "url"}:
            return {}
        case {"requestedSchema": {"properties": dict(fields)}}:
            if len(fields) > MAX_FIELDS:
                raise McpError(f"The server's question has more than {MAX_FIELDS} fields.")
            return {name: field if isinstance(field, dict) else {} for name, field in fields.items()}
    return {}


def _page(url: object) -> tuple[str, str]:
    """A page's host and URL, in ASCII, so that neither can pass for another or end its Markdown."""
    with suppress(ValueError):
        if isinstance(url, str) and is_http_url(url) and "\\" not in url:
            host = (urlsplit(url).hostname or "").encode("idna").decode()
            return quote(host, ":"), quote(url, "%/:?#[]@!$&'()*+,;=")
    raise McpError("The server asked the user to open something that is not an http(s) URL.")


def _describe(name: str, field: Json, is_required: bool) -> str:
    if choices := dict.fromkeys(_labels(field).values()):
        kind = f"{'any' if field.get('type') == 'array' else 'one'} of: {', '.join(choices)}"
    elif known := _FORMATS.get(str(field.get("format"))):
        kind = known[0]
    else:
        kind = _KINDS.get(str(field.get("type")), "text")
    if field.get("default") is not None:
        kind += f"; by default {json.dumps(field['default'], ensure_ascii=False)}"
    elif not is_required:
        kind += "; optional"
    about = str(field.get("description") or field.get("title") or "")[:_LABEL_CHARS]
    about = "" if _key(about) == _key(name) else about
    return " ".join(f"- `{name}` ({kind}){about and ': '}{about}".split())


def _labels(field: Json) -> dict[str, str]:
    """The label of each value that a field offers."""
    match field:
        case {"items": dict(items)}:
            return _labels({key: value for key, value in items.items() if key != "items"})
        case {"enum": list(values), "enumNames": list(labels)} if len(values) == len(labels):
            return dict(zip(map(str, values), map(str, labels), strict=True))
        case {"enum": list(values)}:
            return {str(value): str(value) for value in values}
        case {"oneOf": list(options)} | {"anyOf": list(options)}:
            titled = (each for each in options if isinstance(each, dict) and "const" in each)
            return {str(each["const"]): str(each.get("title", each["const"])) for each in titled}
    return {}


def _choices(field: Json) -> dict[str, str]:
    """The value for each way of typing one."""
    labels = _labels(field)
    return {value.lower(): value for value in labels} | {
        label.lower(): value for value, label in labels.items()
    }


def _takes_any_word(field: Json) -> bool:
    return field.get("type", "string") in ("string", "boolean") and not (_labels(field) or "format" in field)


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").strip("`*\"' ").lower().split())


def _given(fields: dict[str, Json], answer: str) -> Json:
    """The values in an answer, by field: from JSON, from `name: value`, or the whole for the only field."""
    names = {_key(str(field.get("title", name))): name for name, field in fields.items()}
    names |= {_key(name): name for name in fields}
    pairs: list[tuple[str, Any]] = []
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(answer.strip("`").removeprefix("json")), dict):
            pairs = list(parsed.items())
    if len(fields) == 1 and not (len(pairs) == 1 and _key(pairs[0][0]) in names):
        name, *rest = re.split("[:=]", answer, maxsplit=1)
        return dict.fromkeys(fields, rest[0].strip() if rest and _key(name) in names else answer)
    given = {}
    for name, value in pairs or [pair for line in answer.splitlines() for pair in _pairs(line, names)]:
        if (known := name if name in fields else names.get(_key(name))) is None:
            raise Misfit(f"`{name[:80]}` is not one of its fields.")
        if value not in ("", None):
            given[known] = value
    return given


def _pairs(line: str, names: dict[str, str]) -> list[tuple[str, str]]:
    """A line's `name: value` pairs. A comma begins another only if a field's name follows it."""
    pairs: list[tuple[str, list[str]]] = []
    for piece in filter(None, re.split("(?=[,;])", line.strip().removeprefix("- "))):
        name, *rest = re.split("[:=]", piece.lstrip(",;"), maxsplit=1)
        if rest and (not pairs or _key(name) in names):
            pairs.append((name.strip(), rest))
        elif pairs:
            pairs[-1][1].append(piece)
        else:
            raise Misfit("Each line needs a field's name, a colon and a value.")
    return [(name, "".join(pieces).strip().rstrip(",;")) for name, pieces in pairs]


def _value(name: str, field: Json, given: Any) -> Any:
    """What a text means as a field's value. One that means nothing is left for the schema to refuse."""
    if not isinstance(given, str):
        return given
    kind, choices, word = field.get("type"), _choices(field), given.lower()
    if kind == "array":
        items = [given] if word in choices else [each.strip() for each in given.split(",")]
        return [_chosen(name, field, each) for each in items[: MAX_ITEMS + 1] if each]
    if kind == "boolean":
        word = word.rstrip(".!")
        return True if word in YES | {"true"} else False if word in NO | {"false"} else given
    if kind in ("integer", "number"):
        is_number = re.fullmatch(r"[-+]?\d{1,30}(\.\d{1,30})?", given, re.ASCII)
        return (float(given) if is_number[1] else int(given)) if is_number else given
    if known := _FORMATS.get(str(field.get("format"))):
        with suppress(ValueError):
            if known[1](given):
                return given
        raise Misfit(f"`{name}` must be {known[0]}.")
    return _chosen(name, field, given)


def _chosen(name: str, field: Json, given: str) -> str:
    """The value that a text names, if the field offers a choice."""
    if given in (labels := _labels(field)) or not labels:
        return given
    if (value := _choices(field).get(given.lower())) is None:
        raise Misfit(f"{given[:80]!r} is not among the choices for `{name}`.")
    return value


def _can_be_sent(value: object) -> bool:
    """Whether a response may hold the value, whatever the server's schema allows."""
    if isinstance(value, list):
        return len(value) <= MAX_ITEMS and all(isinstance(each, str) for each in value)
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, dict)
