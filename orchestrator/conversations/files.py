"""The files service: uploads, the attachments of messages, and what tools return."""

import asyncio
import hmac
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from engines import clock
from engines.loop.files import label, parts_in, ref_in
from engines.loop.runs import Run
from engines.loop.values import Caller, FileRef, Json, Message
from orchestrator.conversations import attachments
from orchestrator.errors import NotFound, RequestError
from orchestrator.files import File
from orchestrator.keys import derived, digest_of
from orchestrator.settings.files import FileSettings
from orchestrator.store import files, queue
from orchestrator.store.database import Database
from orchestrator.store.files import RETURNED, StoredFile
from orchestrator.store.retries import RETRY_WINDOW_SECONDS

ATTACHED = "user_data"
"""The purpose of a file that was sent inline."""
FILE_ID = re.compile(r"file-[0-9a-f]{40}")
"""Longer than Azure's, whose ids would otherwise look like ours."""
MAX_ATTACHMENTS = 1000
SIGNED_SECONDS = 7 * 86400
NO_FILE = "There is no such file."
GONE = {"type": "text", "text": "(A file was attached here. It has been deleted, or cannot be read.)"}
EXPIRY_BATCH = 50
EXPIRY_SECONDS = 60


class UnknownFile(RequestError):
    status, code = 404, "file_not_found"


@dataclass(frozen=True, slots=True)
class Attached:
    """Messages in which each attachment has become a reference, and the files to keep with them."""

    messages: Sequence[Message]
    files: Sequence[StoredFile] = ()
    contents: Mapping[str, bytes] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Files:
    database: Database
    limits: FileSettings

    async def upload(
        self, caller: Caller, file: File, purpose: str, *, seconds: int | None = None, is_retry: bool = False
    ) -> StoredFile:
        """Keep a file, for `seconds` if given. A retry is given the file that its first attempt stored."""
        self.limits.check_size(len(file.content))
        new = await asyncio.to_thread(_described, caller.subject, file, purpose)
        new = replace(
            new, id=f"file-{secrets.token_hex(20)}", expires_at=seconds and new.created_at + seconds
        )

        def add(connection: Connection) -> StoredFile:
            if is_retry and (first := files.same_upload(connection, new, clock.now() - RETRY_WINDOW_SECONDS)):
                return first
            files.check_room(connection, new, self.limits.agent_max_file_bytes_per_subject)
            self.keep(connection, None, Attached((), [new], {new.digest: file.content}))
            return new

        return await self.database.write(add)

    async def get(self, caller: Caller, file_id: str) -> StoredFile:
        if file := (await self._find(caller.subject, [file_id])).get(file_id):
            return file
        raise NotFound(NO_FILE)

    async def existing(self, caller: Caller, ids: Iterable[str]) -> set[str]:
        return set(await self._find(caller.subject, ids))

    async def read(self, caller: Caller, file_id: str) -> tuple[StoredFile, bytes]:
        """One of the caller's files, and its content."""
        return await self._with_content(await self.get(caller, file_id))

    async def signatures(self, caller: Caller, ids: Sequence[str]) -> dict[StoredFile, str]:
        """For those of the files that are the caller's, a secret with which anyone can read it for a time."""
        found, until = await self._find(caller.subject, ids), str(int(clock.now()) + SIGNED_SECONDS)
        wanted = [found[each] for each in ids if each in found]
        keys = await self.database.read(files.link_keys, wanted) if wanted else {}
        return {file: _signature(file, key, until) for file, key in keys.items()}

    async def read_signed(self, file_id: str, signature: str) -> tuple[StoredFile, bytes]:
        until = signature.partition(".")[0]
        file = await self.database.read(files.by_id, file_id) if FILE_ID.fullmatch(file_id) else None
        if file and (key := (await self.database.read(files.link_keys, [file])).get(file)):
            is_genuine = hmac.compare_digest(signature.encode(), _signature(file, key, until).encode())
            if is_genuine and clock.now() < int(until):
                return await self._with_content(file)
        raise NotFound("This link has expired, or its file has been deleted.")

    async def page(
        self, caller: Caller, purpose: str | None, after: str | None, limit: int, *, newest_first: bool
    ) -> list[StoredFile]:
        found = None
        if f"{purpose}{after}".isprintable():
            found = await self.database.read(files.page, caller.subject, purpose, after, limit, newest_first)
        if found is None:
            raise NotFound("after: there is no such file.", param="after")
        return found

    async def delete(self, caller: Caller, file_id: str) -> None:
        is_id = bool(FILE_ID.fullmatch(file_id))
        if not (is_id and await self.database.write(files.remove_file, caller.subject, file_id)):
            raise NotFound(NO_FILE)

    async def expire(self, retention: float | None) -> None:
        """Delete the files that have expired, and the unused uploads that are older than the retention."""
        since = retention and clock.now() - retention
        while await self.database.write(files.expire, since, EXPIRY_BATCH) == EXPIRY_BATCH:
            pass

    async def attached(
        self, caller: Caller, messages: Sequence[Message], new_from: int = 0, *, or_providers: bool = False
    ) -> Attached:
        """Make references of the messages' attachments. `keep` stores their files, in the caller's commit.

        From the message at `new_from` on, a broken attachment is refused. Before it, one becomes a note,
        since the user of a chat cannot mend its history. With `or_providers`, a provider's id is passed on.
        """
        parts = parts_in(messages)
        if all(part["type"] == "text" for part in parts):
            return Attached(messages)
        ids = {key for key in map(attachments.file_id_in, parts) if key and FILE_ID.fullmatch(key)}
        if len(ids) > MAX_ATTACHMENTS:
            raise RequestError(f"The request names {len(ids)} files; the limit is {MAX_ATTACHMENTS}.")
        intake = _Intake(caller.subject, self.limits, await self._find(caller.subject, ids), or_providers)
        changed = await asyncio.to_thread(
            lambda: [intake.message(each, is_new=at >= new_from) for at, each in enumerate(messages)]
        )
        return Attached(changed, [*intake.files.values()], intake.contents)

    async def as_sent(self, conversation_id: str, messages: Sequence[Message], *, own: bool) -> list[Message]:
        """The messages with their attachments as the client sent them, for their owner and within a limit."""
        room, sizes = self.limits.agent_context_file_bytes, dict[str, int]()
        for part in reversed(parts_in(messages)):
            if (file := ref_in(part)) and "inline" in part["file"] and own and file.size <= room:
                sizes[file.id], room = file.size, room - file.size
        contents = await self.database.read(files.contents_in, conversation_id, sizes) if sizes else {}

        def restored(part: Json) -> Json:
            if (file := ref_in(part)) is None:
                return part
            if file.id in contents:
                return attachments.inline(part, file, contents[file.id])
            if own and file.id not in sizes:
                return {"type": "file", "file": {"file_id": file.id}}
            return {"type": "text", "text": label(file)}

        return [
            each if isinstance(each.content, str) else replace(each, content=[*map(restored, each.content)])
            for each in messages
        ]

    def keep(self, connection: Connection, conversation_id: str | None, attached: Attached) -> None:
        if attached.files:
            files.add(connection, conversation_id, attached.files, attached.contents)

    async def add_output(self, run: Run, file: File) -> FileRef:
        """Keep a file that a run returned, or raise `TooLarge`. A repeat keeps no second one."""
        self.limits.check_size(len(file.content))
        new = await asyncio.to_thread(_described, run.caller.subject, file, RETURNED)

        def add(connection: Connection) -> None:
            conversation = queue.lock(connection, run.conversation_id)
            if conversation and conversation.subject == new.subject:  # Or it is being erased.
                files.check_room(connection, new, self.limits.agent_max_file_bytes_per_subject)
                self.keep(connection, conversation.id, Attached((), [new], {new.digest: file.content}))

        await self.database.write_with_retry(add)
        return new.ref

    def read_input(self, run: Run, file: FileRef) -> bytes | None:
        """The content of a file of the run's conversation, or None if it was deleted. This blocks."""
        found = self.database.read_blocking(files.contents_in, run.conversation_id, {file.id: file.size})
        return found.get(file.id)

    async def _with_content(self, file: StoredFile) -> tuple[StoredFile, bytes]:
        if (content := await self.database.read(files.content_of, file)) is None:
            raise NotFound(NO_FILE)
        return file, content

    async def _find(self, subject: str, ids: Iterable[str]) -> dict[str, StoredFile]:
        wanted = set(filter(FILE_ID.fullmatch, ids))
        return await self.database.read(files.find, subject, wanted) if wanted else {}


@dataclass(frozen=True)
class _Intake:
    """Makes references of one request's attachments, and collects their files."""

    subject: str
    limits: FileSettings
    known: Mapping[str, StoredFile]
    or_providers: bool
    files: dict[str, StoredFile] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict, repr=False)

    def message(self, message: Message, *, is_new: bool) -> Message:
        if isinstance(message.content, str):
            return message
        parts, number = [], 0
        for part in message.content:
            number += part["type"] != "text"
            key = attachments.file_id_in(part)
            try:
                parts.append(self._inline(part, number) if key is None else self._by_id(part, key))
            except RequestError:
                if is_new:
                    raise
                parts.append(GONE)
        return replace(message, content=parts)

    def _by_id(self, part: Json, key: str) -> Json:
        if stored := self.known.get(key):
            self.files[key] = stored
            return attachments.reference(part, stored.ref, inline=False)
        if self.or_providers and attachments.could_be_a_providers(key):
            return attachments.passed_on(part)
        raise UnknownFile(f"There is no such file: {key!r:.100}. Upload it to /v1/files first.")

    def _inline(self, part: Json, number: int) -> Json:
        try:
            # Past the limit it stays in its message, since a client that resends its history cannot stop.
            file = attachments.file_in(part, number) if len(self.files) < MAX_ATTACHMENTS else None
        except ValueError:
            if part["type"] == "file":
                raise RequestError(f"Attachment {number} is neither base64 nor a data URL.") from None
            file = None  # An image's or a recording's encoding is for the model to judge.
        if file is None:
            return attachments.passed_on(part)
        self.limits.check_size(len(file.content), is_inline=True)
        stored = _described(self.subject, file, ATTACHED)
        self.files[stored.id] = stored
        self.contents.setdefault(stored.digest, file.content)
        return attachments.reference(part, stored.ref, inline=True)


def _signature(file: StoredFile, key: str, until: str) -> str:
    return f"{until}.{derived(key, f'download {file.id} {until}')}"


def _described(subject: str, file: File, purpose: str) -> StoredFile:
    """The file's record. Its id is derived, so a resent history or a repeated step adds nothing."""
    digest = digest_of(repr((subject, file.digest)))
    key = "file-" + digest_of(repr((digest, file.name, file.media_type, purpose)))[:40]
    return StoredFile(
        key, subject, file.name, file.media_type, len(file.content), purpose, clock.now(), None, digest
    )
