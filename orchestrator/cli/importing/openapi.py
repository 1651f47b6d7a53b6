"""An OpenAPI document: one ToolSet, beside a copy of the document."""

import os
import re
from contextlib import suppress

from engines.loop.values import Json
from orchestrator.catalog.programs import is_http_url
from orchestrator.cli.importing.plan import Draft, Plan, free_path, manifest_names, variable_name
from orchestrator.cli.importing.secrecy import holds_secret
from orchestrator.errors import OrchestratorError
from orchestrator.runners.headers import OWN_VARIABLES
from orchestrator.runners.openapi.arguments import tool_for
from orchestrator.runners.openapi.document import Document, read_document
from orchestrator.runners.openapi.files import DocumentError
from orchestrator.wording import counted

_SAYS_NOTHING = {"api", "openapi", "swagger", "spec", "schema", "bundled", "json", "yaml", "yml"}


def add(plan: Plan, url: str | None) -> None:
    if url and holds_secret("".join(url.partition("?")[1:])):
        raise OrchestratorError("The query of --url may hold a secret, and a url is logged. Leave it out.")
    try:
        document = read_document(plan.source)
    except DocumentError as error:
        raise OrchestratorError(str(error)) from None
    usable = []
    for operation in document.operations:
        # This also finds the files that the document refers to.
        with suppress(DocumentError):
            tool_for(operation)
            usable.append(operation)
    if not usable:
        raise OrchestratorError(" ".join([f"{plan.source} has no usable operation.", *document.problems[:3]]))
    words = [word for word in plan.source.name.lower().split(".") if word not in _SAYS_NOTHING]
    wanted = " ".join(words) or document.title.lower()
    name = manifest_names([wanted], "api", underscores=False, longest=32)[wanted]
    draft = Draft("ToolSet", name, {"description": document.title} if document.title.strip() else {})
    draft.spec |= {"openapi": _copy(plan, document, name), "url": url or _url(plan, document)}
    draft.spec |= _credential(plan, draft, document)
    summary = f"It has {counted(len(usable), 'tool')} for {draft.spec['url']}."
    if writes := sum(not operation.is_safe for operation in usable):
        summary += f" {writes} can change things without asking. To be asked, add `approval: always`."
    draft.notices.append(summary)
    if unusable := len(document.operations) - len(usable) + len(document.problems):
        draft.notices.append(
            f"It leaves out {counted(unusable, 'operation')}. `orchestrator check` says why."
        )
    plan.drafts.append(draft)


def _url(plan: Plan, document: Document) -> str:
    for url in document.servers:
        if is_http_url(url) and not holds_secret(url):
            return url
    path = next((each.rstrip("/") for each in document.servers if re.match("/(?!/)", each)), "")
    raise OrchestratorError(
        f"{plan.source} names no server by a full URL that is free of secrets. "
        f"Say where the service is, as in --url https://example.com{path}"
    )


def _copy(plan: Plan, document: Document, name: str) -> str:
    """The document's path for the manifest. A ToolSet reads only files in or under its own folder."""
    source = plan.source.resolve()
    if source.is_relative_to(plan.folder.resolve()):
        return plan.relative(source)
    # The catalog reads no manifest from a hidden folder, and the parts of a document can look like one.
    if len(document.files) > 1:
        folder, root = free_path(plan.folder, f".{name}.openapi", ""), plan.source.parent.resolve()
        # A part that cannot be read has already cost its operations, and `check` names it.
        parts = [file.resolve() for file in document.files if file.is_file() and os.access(file, os.R_OK)]
        copies = {file: folder / file.relative_to(root) for file in parts}
    else:
        # Under any name but .json, both JSON and YAML are read.
        copies = {source: free_path(plan.folder, f"{name}.openapi", plan.source.suffix.lower())}
    copy = copies[source]
    plan.attached |= {target: file.read_bytes() for file, target in copies.items()}
    plan.notices += [
        f"The manifest reads a copy of the document, {copy}. Replace it when the service changes."
    ]
    return plan.relative(copy)


def _credential(plan: Plan, draft: Draft, document: Document) -> Json:
    """The header for the most used security scheme that a header can carry."""
    schemes = [
        document.security_schemes[name] for name in document.security if name in document.security_schemes
    ]
    for scheme in schemes:
        if scheme.type == "apiKey" and scheme.security_scheme_in == "header" and scheme.name:
            header, prefix, word, meaning = scheme.name, "", "KEY", f"the key for the header {scheme.name}"
        elif scheme.type == "http" and (scheme.scheme or "").lower() == "basic":
            header, prefix, word, meaning = "Authorization", "Basic ", "LOGIN", "user:password, in base64"
        elif scheme.type in ("oauth2", "openIdConnect") or (scheme.scheme or "").lower() == "bearer":
            header, prefix, word, meaning = "Authorization", "Bearer ", "TOKEN", "the service's bearer token"
        else:
            continue
        variable = plan.add_variable(draft, OWN_VARIABLES + variable_name(draft.name, word), meaning)
        draft.notices.append("All users share one credential. For each user's own, add identityProviders.")
        return {"headers": {header: f"{prefix}${{{variable}}}"}}
    if schemes:
        draft.notices.append("Its security scheme is unsupported: only a header can carry a credential.")
    return {}
