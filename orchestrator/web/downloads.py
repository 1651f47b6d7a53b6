"""Serves a file so that no browser runs it: anyone can give a user a file, and our pages share its origin."""

import re
from urllib.parse import quote

from fastapi import Response

from engines.loop.files import AUDIO, IMAGES, PDF
from orchestrator.conversations.values import StoredFile
from orchestrator.files import UNKNOWN_TYPE

_PASSIVE = (*IMAGES, *AUDIO, PDF, "text/plain", "text/csv", "text/markdown", "application/json")
_HEADERS = {
    "content-security-policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def download(file: StoredFile, content: bytes) -> Response:
    plain, exact = re.sub(r"[^A-Za-z0-9 ._()-]", "_", file.name), quote(file.name, safe="")
    headers = {
        "content-type": file.media_type if file.media_type in _PASSIVE else UNKNOWN_TYPE,
        "content-disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}",
    }
    return Response(content, headers=_HEADERS | headers)
