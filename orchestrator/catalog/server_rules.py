"""The mistakes that an `McpServer` can make across its fields."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import urlsplit

from orchestrator.catalog.programs import validate_command
from orchestrator.catalog.schema_rules import validate_schema
from orchestrator.catalog.servers import OWN_VARIABLES, VARIABLE, McpServer, ToolOverride, server_in
from orchestrator.catalog.templates import placeholders

_NAME = re.compile(r"[A-Za-z0-9-]{1,32}")
_HEADER = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


def validate_server(server: McpServer) -> Iterator[str]:
    if server.name and not _NAME.fullmatch(server.name):
        yield 'This name starts the name of each of its tools. Use at most 32 ASCII letters, digits and "-".'
    if server.url:
        yield from _over_http(server, server.url)
    elif server.command:
        yield from _over_stdio(server)
    yield from _variables(server)
    for name, count in Counter(override.name for override in server.tools).items():
        if count > 1:
            yield f'tools lists "{name}" {count} times. Merge them.'
    if server.only_listed and not server.tools:
        yield "onlyListed is set, but tools lists nothing. List the tools to offer."
    asks = {server.approval, *(override.approval for override in server.tools)} & {"always", "auto"}
    if server.approver_roles and not asks:
        yield "approverRoles has no effect without an approval. Set `approval: always`, or remove it."
    for override in server.tools:
        yield from (
            f'The tool "{override.name}": {mistake}' for mistake in _validate_override(server, override)
        )


def _over_http(server: McpServer, url: str) -> Iterator[str]:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", url):
        yield "url is not an http(s) URL. Write the server's endpoint, as in https://example.com/mcp."
    elif VARIABLE.search(url) or parts.username is not None:
        yield "url may hold no variable or password, because it is logged. Send secrets under headers."
    if server.env:
        yield "env has no effect with a url. Use headers."
    for name, value in server.headers.items():
        if not (_HEADER.fullmatch(name) and value.isascii() and value.strip().isprintable()):
            yield f'The header "{name}" holds a character that HTTP does not allow. Remove it.'
    if server.identity_providers and not _callers_variables(*server.headers.values()):
        yield (
            "identityProviders is set, but no header carries the credential. Add one with the provider's "
            'variable, as in headers: {Authorization: "Bearer ${GITHUB_TOKEN}"}.'
        )


def _over_stdio(server: McpServer) -> Iterator[str]:
    if server.headers:
        yield "headers has no effect with a command. Use env."
    if server.folder is None:
        yield "command runs beside the service's keys, so it is refused from a cluster. Use a url."
    elif any(VARIABLE.search(word) for word in server.command):
        yield "command may hold no variable, because other users can see it. Pass secrets under env."
    else:
        yield from validate_command(server.command, server.folder, {v.name: v.value for v in server.env})


def _variables(server: McpServer) -> Iterator[str]:
    foreign = _callers_variables(*server.listing_credentials.values())
    if not server.identity_providers:
        foreign += _callers_variables(*server.headers.values(), *(var.value for var in server.env))
        if server.listing_credentials:
            yield "listingCredentials has no effect without identityProviders. Remove it."
    for name in dict.fromkeys(foreign):
        yield (
            f"${{{name}}} has no value here. Of the service's environment, only names that start with "
            f"{OWN_VARIABLES} can be read; a caller's credential needs identityProviders."
        )


def _callers_variables(*values: str) -> list[str]:
    return [name for text in values for name in VARIABLE.findall(text) if not name.startswith(OWN_VARIABLES)]


def _validate_override(server: McpServer, override: ToolOverride) -> Iterator[str]:
    if (override.approval or server.approval) not in ("always", "auto"):
        for field, value in (
            ("approvalWhen", override.approval_when),
            ("approverRoles", override.approver_roles),
        ):
            if value:
                yield f"{field} has no effect without an approval. Set `approval: always`, or remove it."
    if override.approval_when is not None:
        yield from validate_schema("approvalWhen", override.approval_when)
    if override.compensated_by == server.name_of(override.name):
        yield "compensatedBy names the tool itself. Name the one that undoes it."
    if override.compensation_arguments is None:
        return
    if server_in(override.compensated_by or "") != server.name:
        example = server.name_of("cancel")
        yield f"compensationArguments needs a compensatedBy of this server, as in {example}."
    for name in placeholders(override.compensation_arguments):
        if name.partition(".")[0] not in ("input", "result"):
            yield f'compensationArguments has "{{{{{name}}}}}". Start it with "input." or "result.".'
