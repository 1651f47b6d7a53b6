"""The templates' filters. Other people's text becomes markup only here, and in `markdown`."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from markupsafe import Markup, escape

from engines import clock
from engines.loop.edits import changed
from orchestrator.web.pages.markdown import prose
from orchestrator.wording import in_dollars

DEEPEST_INDENTED = 8
# Unicode calls these printable, and they show nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_NOT_PLAIN = re.compile(r"(?!\r\n)[^\t\n -~]")
_JSON_ESCAPE = re.compile(r"\\.")
_OUR_MARKS = re.compile(r"(?P<url>https?://[^\s<>`]*[^\s<>`.,;:)])|(\*\*|`)(?P<code>.+?)\2")
_UNITS = ((86400, "day"), (3600, "hour"), (60, "minute"))


def filters() -> dict[str, Callable[..., Any]]:
    return {
        "prose": prose,
        "visible": visible,
        "exact": exact,
        "has_hidden": has_hidden,
        "changed": changed,
        "indented": indented,
        "linked": linked,
        "when": when,
        "duration": duration,
        "span": span,
        "counted": counted,
        "dollars": in_dollars,
        "number": "{:,}".format,
    }


def visible(text: str) -> Markup:
    """Text in which characters that show nothing, or that reorder what does, are spelled out and marked."""

    def reveal(match: re.Match[str]) -> str:
        char = match[0]
        return f'<mark class="unseen">U+{ord(char):04X}</mark>' if _is_hidden(char) else char

    return Markup(_NOT_PLAIN.sub(reveal, str(escape(text))))


def exact(value: object) -> Markup:
    """A value as JSON, so that 5 and "5" differ. The line also breaks after each `\\n`."""
    text = _laid_out(value)
    return visible(_JSON_ESCAPE.sub(lambda match: match[0] + "\n" * (match[0] == r"\n"), text))


def has_hidden(value: object) -> bool:
    return any(map(_is_hidden, _NOT_PLAIN.findall(json.dumps(value, ensure_ascii=False))))


def indented(text: str) -> str:
    """JSON laid out for reading. Anything else stays as it is, and so does JSON that a parser would alter."""
    try:
        value = json.loads(text)
        spellings = [json.dumps(value, ensure_ascii=only_ascii) for only_ascii in (False, True)]
    except (ValueError, RecursionError):
        return text
    if "".join(text.split()) not in ("".join(each.split()) for each in spellings):
        return text
    return _laid_out(value).encode(errors="backslashreplace").decode()


def linked(text: str) -> Markup:
    """Text with its links and code marked up. It is for our own text only, such as how to link an account."""
    html, end = Markup(), 0
    for match in _OUR_MARKS.finditer(text):
        shape = '<a href="{0}">{0}</a>' if match["url"] else "<strong><code>{0}</code></strong>"
        html += text[end : match.start()] + Markup(shape).format(match["url"] or match["code"])
        end = match.end()
    return html + text[end:]


def when(seconds: float, style: str = "relative") -> Markup:
    """A `<time>` element. The script keeps a relative one current, and puts a full one in the local zone."""
    moment = datetime.fromtimestamp(seconds, UTC)
    full = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return Markup('<time datetime="{}" title="{}" data-style="{}">{}</time>').format(
        moment.isoformat(timespec="seconds"), full, style, full if style == "full" else _relative(seconds)
    )


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def span(seconds: float) -> str:
    """A rough length of time, in the largest unit that fits."""
    size, unit = next((each for each in _UNITS if seconds >= each[0] * 0.99), (1, "second"))
    return counted(round(seconds / size), unit)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _laid_out(value: object) -> str:
    # Indenting what is deeply nested would multiply its size.
    return json.dumps(value, ensure_ascii=False, indent=2 if _fits(value, DEEPEST_INDENTED) else None)


def _fits(value: object, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(depth > 0 and _fits(each, depth - 1) for each in inner)


def _is_hidden(char: str) -> bool:
    return not char.isprintable() or bool(_BLANK.match(char))


def _relative(seconds: float) -> str:
    ahead = seconds - clock.now()
    if abs(ahead) < 60:
        return "in under a minute" if ahead > 1 else "just now"
    return f"in {span(ahead)}" if ahead > 0 else f"{span(-ahead)} ago"
