"""Shows people by name. A template leaves a mark for each, and one query then finds all of a page's names."""

import re

from markupsafe import Markup

from orchestrator.identity.people import People, Person
from orchestrator.web.pages.text import visible

# Nobody's text can forge one, since its `<` would be escaped.
_MARK = re.compile(r"<!--person:([0-9a-f]*):([01])-->")


def mark(subject: str, email: bool = True) -> Markup:
    return Markup("<!--person:{}:{:d}-->").format(subject.encode().hex(), bool(email))


async def with_names(html: str, people: People | None) -> Markup:
    """The page with its marks filled in. Without `people`, as while the store is down, only subjects show."""
    subjects = {key: bytes.fromhex(key).decode() for key, _ in _MARK.findall(html)}
    known = await people.names(subjects.values()) if people and subjects else {}

    def fill(match: re.Match[str]) -> str:
        subject = subjects[match[1]]
        person = known.get(subject, Person())
        return _shown(subject, person.name, person.email if match[2] == "1" else "")

    return Markup(_MARK.sub(fill, html) if subjects else html)


def _shown(subject: str, name: str, email: str) -> Markup:
    # Anyone can take any name, so the subject always follows it, in a style that no name can have.
    parts = [
        Markup('<bdi class="{}">{}</bdi> ').format(style, visible(text))
        for style, text in (("name", name), ("soft", email))
        if text and text != subject
    ]
    shape = '<span class="person">{}<code><bdi>{}</bdi></code></span>' if parts else "{}<bdi>{}</bdi>"
    return Markup(shape).format(Markup().join(parts), visible(subject))
