"""`/v1/files`."""

from collections.abc import AsyncGenerator
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from orchestrator.conversations.values import StoredFile
from orchestrator.errors import RequestError
from orchestrator.files import File
from orchestrator.settings.files import FileSettings
from orchestrator.web.context import ApiContext, CurrentCaller, is_sdk_retry, validation_error
from orchestrator.web.downloads import download

MAX_LISTED = 10_000
FORM_BYTES = 16 * 1024
"""The room in an upload for what is not the file."""
_ANY_BYTES: dict[int | str, dict[str, Any]] = {
    200: {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}
}


class Upload(BaseModel):
    purpose: Literal["user_data", "vision", "assistants", "batch", "fine-tune", "evals"]
    anchor: Literal["created_at"] = Field("created_at", alias="expires_after[anchor]")
    seconds: int | None = Field(None, ge=3600, le=30 * 86400, alias="expires_after[seconds]")


class FileObject(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    created_at: int
    expires_at: int | None
    filename: str
    purpose: str
    status: Literal["processed"] = "processed"

    @classmethod
    def of(cls, file: StoredFile) -> Self:
        return cls(
            id=file.id,
            bytes=file.size,
            created_at=int(file.created_at),
            expires_at=int(file.expires_at) if file.expires_at else None,
            filename=file.name,
            purpose=file.purpose,
        )


class FileList(BaseModel):
    object: Literal["list"] = "list"
    data: list[FileObject]
    first_id: str | None
    last_id: str | None
    has_more: bool


class FileDeleted(BaseModel):
    id: str
    object: Literal["file"] = "file"
    deleted: bool = True


def router(api: ApiContext) -> APIRouter:
    routes, files = APIRouter(tags=["openai"]), api.conversations.files
    form = Upload.model_json_schema()
    form["properties"]["file"] = {"type": "string", "format": "binary"}
    form["required"].append("file")
    body = {"required": True, "content": {"multipart/form-data": {"schema": form}}}

    @routes.post("/v1/files", openapi_extra={"requestBody": body})
    async def create_file(request: Request, caller: CurrentCaller) -> FileObject:
        """Upload a file, which the caller's messages can then name by its id."""
        file, terms = await _read_upload(request, files.limits)
        is_retry = is_sdk_retry(request)
        stored = await files.upload(caller, file, terms.purpose, seconds=terms.seconds, is_retry=is_retry)
        return FileObject.of(stored)

    @routes.get("/v1/files")
    async def list_files(
        caller: CurrentCaller,
        purpose: str | None = None,
        after: str | None = None,
        limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = MAX_LISTED,
        order: Literal["asc", "desc"] = "desc",
    ) -> FileList:
        """The caller's files: uploads, attachments, and what tools have returned."""
        found = await files.page(caller, purpose, after, limit + 1, newest_first=order == "desc")
        data = [FileObject.of(each) for each in found[:limit]]
        first, last = (data[0].id, data[-1].id) if data else (None, None)
        return FileList(data=data, first_id=first, last_id=last, has_more=len(found) > limit)

    @routes.get("/v1/files/{file_id}")
    async def read_file(caller: CurrentCaller, file_id: str) -> FileObject:
        return FileObject.of(await files.get(caller, file_id))

    @routes.get("/v1/files/{file_id}/content", response_class=Response, responses=_ANY_BYTES)
    async def download_file(caller: CurrentCaller, file_id: str) -> Response:
        return download(*await files.read(caller, file_id))

    @routes.delete("/v1/files/{file_id}")
    async def delete_file(caller: CurrentCaller, file_id: str) -> FileDeleted:
        """Delete a file, from every conversation that has it too."""
        await files.delete(caller, file_id)
        return FileDeleted(id=file_id)

    return routes


async def _read_upload(request: Request, limits: FileSettings) -> tuple[File, Upload]:
    form = await _read_form(request, limits)
    try:
        if not isinstance(sent := form.get("file"), UploadFile):
            raise RequestError("file: it is missing, or has no file name.", param="file")
        terms = Upload.model_validate(dict(form))
        return File(sent.filename or "", await sent.read(), sent.content_type), terms
    except ValidationError as error:
        raise validation_error(error.errors(include_input=False)[0]) from None
    finally:
        await form.close()


async def _read_form(request: Request, limits: FileSettings) -> FormData:
    async def bounded() -> AsyncGenerator[bytes]:
        size = 0
        async for chunk in request.stream():
            limits.check_size((size := size + len(chunk)) - FORM_BYTES)
            yield chunk

    limits.check_size(int(request.headers.get("content-length", 0)) - FORM_BYTES)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise RequestError("Send multipart/form-data, with the fields `file` and `purpose`.")
    parser = MultiPartParser(request.headers, bounded(), max_files=1, max_fields=10, max_part_size=1024)
    parser.spool_max_size = 0  # No limit, so that nothing of a file is ever on this disk.
    try:
        return await parser.parse()
    except (MultiPartException, ValueError, LookupError) as error:
        cause = error.message if isinstance(error, MultiPartException) else "It is not multipart/form-data."
        raise RequestError(f"The form cannot be read. {cause}") from None
