"""A reply's Markdown as HTML. It has no links, images or HTML, so it can neither load nor hide anything."""

import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_BLOCKS = ["blockquote", "fence", "heading", "hr", "list", "table"]
_INLINE = ["backticks", "emphasis", "entity", "escape", "newline", "strikethrough"]
_PARSER = MarkdownIt("zero", {"breaks": True}).enable(_BLOCKS + _INLINE)
# An asterisk between spaces is a product, and an underscore within a word is part of a name.
_OPEN_MARK = re.compile(r"`|~~|\*(?! )|(?<! )\*|(?<![^\W_])_|\\$")


def prose(text: str) -> Markup:
    return _rendered(_PARSER.parse(text))


def unfinished_prose(text: str) -> Markup:
    """A reply that is still being written, without the marks whose other half has yet to come."""
    tokens = _PARSER.parse(text)
    if last := next((token for token in reversed(tokens) if token.children), None):
        if last.content.startswith("|"):  # It is a table only once its second line is whole.
            last.children = []
        for piece in last.children or ():
            if piece.type == "text":
                piece.content = _OPEN_MARK.sub("", piece.content)
    return _rendered(tokens)


def _rendered(tokens: list[Token]) -> Markup:
    for token in tokens:
        # A column's alignment would be an inline style, and a fence's language a class.
        token.attrs.pop("style", None)
        token.info = token.info if token.type != "fence" else ""
        token.tag = "h3" if token.type.startswith("heading") else token.tag
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
