"""The rules for a manifest's `url` and `headers`, and the filling of `${NAME}` with a credential."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import urlsplit

from orchestrator.catalog.programs import is_http_url
from orchestrator.masking import Masker
from orchestrator.settings.base import variables

VARIABLE = re.compile(r"\$\{(?:env:(?=MCP_))?(MCP_\w*|[A-Za-z_]\w*(?=\}))(?::-[^{}]*)?\}", re.ASCII)
"""`${NAME}`, and the service's own as editors write them: `${env:MCP_NAME}` and `${MCP_NAME:-default}`."""
PLAIN_VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*\}", re.ASCII)
PLACEHOLDER = re.compile(r"\$\{+[^{}]*\}+|\{env:\w+\}|\$MCP_\w+|%MCP_\w+%", re.ASCII)
"""Whatever some program would fill in."""
OWN_VARIABLES = "MCP_"
"""The prefix of the service's variables that a manifest may name, so that it cannot send out our keys."""
HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_SHORTEST_SECRET = 8


class VariableError(Exception):
    """A variable has no value, or one that cannot be sent. The message does not quote it."""


def is_header_value(value: str) -> bool:
    return value.isascii() and value.strip().isprintable()


def validate_url(url: str, example: str) -> Iterator[str]:
    if not is_http_url(url):
        yield f"url is not an http(s) URL. Write the server's endpoint, as in {example}."
    elif PLAIN_VARIABLE.search(url) or urlsplit(url).username is not None:
        yield "url may hold no variable or password, because it is logged. Send secrets under headers."


def validate_headers(headers: Mapping[str, str], identity_providers: Iterable[str]) -> Iterator[str]:
    for name, value in headers.items():
        if not (HEADER_NAME.fullmatch(name) and is_header_value(value)):
            yield f'The header "{name}" holds a character that HTTP does not allow. Remove it.'
    if identity_providers and not _callers_variables(headers.values()):
        yield (
            "identityProviders is set, but no header carries the credential. Add one with the provider's "
            'variable, as in headers: {Authorization: "Bearer ${GITHUB_TOKEN}"}.'
        )


def unfilled(templates: Iterable[str], never_filled: Iterable[str] = ()) -> Iterator[str]:
    """A notice for each text that a server would be given with a placeholder still in it."""
    for text in (*(VARIABLE.sub("…", template) for template in templates), *never_filled):
        if found := PLACEHOLDER.search(text):
            yield (
                f"The placeholder {found[0][:60]} is sent as it is. Under headers or env, write "
                f"${{{OWN_VARIABLES}NAME}}, and set that variable in .env. "
                "`orchestrator import FILE` converts an editor's settings."
            )


def validate_without_caller(templates: Iterable[str]) -> Iterator[str]:
    """The mistakes in templates that are filled with no caller's credential."""
    for name in dict.fromkeys(_callers_variables(templates)):
        yield (
            f"${{{name}}} has no value here. Of the service's environment, only names that start with "
            f"{OWN_VARIABLES} can be read; a caller's credential needs identityProviders."
        )


def _callers_variables(templates: Iterable[str]) -> list[str]:
    names = (name for template in templates for name in VARIABLE.findall(template))
    return [name for name in names if not name.startswith(OWN_VARIABLES)]


class Variables:
    """The service's own variables, as they were when this was made."""

    def __init__(self) -> None:
        self._own = {name: value for name, value in variables().items() if name.startswith(OWN_VARIABLES)}
        values = (value.strip() for value in self._own.values())
        self.mask = Masker((value for value in values if len(value) >= _SHORTEST_SECRET), "[masked]")
        """Hides the service's own secrets. A caller's are hidden by `Secrets.mask`."""

    def fill(self, templates: Mapping[str, str], credentials: Mapping[str, str]) -> dict[str, str]:
        values = {**self._own, **credentials}

        def value_of(found: re.Match[str]) -> str:
            name, (_, has_default, default) = found[1], found[0][:-1].partition(":-")
            if has_default:
                return values.get(name) or default
            if name not in values and name.startswith(OWN_VARIABLES):
                raise VariableError(f"{name} is not set in the service's environment")
            if name not in values:
                raise VariableError(f"none of its identityProviders delivers the variable {name}")
            return values[name]

        return {name: VARIABLE.sub(value_of, text) for name, text in templates.items()}

    def headers(self, templates: Mapping[str, str], credentials: Mapping[str, str]) -> dict[str, str]:
        filled = self.fill(templates, credentials)
        for name, value in filled.items():
            # The HTTP client's own complaint would quote the value.
            if not is_header_value(value):
                raise VariableError(f"the value for the header {name} holds a line break or is not ASCII")
        return {name: value.strip() for name, value in filled.items()}
