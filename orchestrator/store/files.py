"""Keeps, finds and deletes files. Content goes in the same commit as the last row that needs it."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    LargeBinary,
    Select,
    case,
    cast,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    tuple_,
    update,
)

from engines import clock
from engines.loop.values import FileRef
from orchestrator.errors import TooLarge
from orchestrator.keys import digest_of
from orchestrator.store.audit import ERASED
from orchestrator.store.database import take_time
from orchestrator.store.file_tables import file_contents, files
from orchestrator.store.rows import insert_all

RETURNED = "assistants_output"
"""The purpose of a file that a tool has returned."""
LEAST_BYTES = 4096
"""What a smaller file counts as, so that the quota bounds the number of files too."""
BATCH = 500
MANY_BYTES = 64 * 1024 * 1024
"""To delete more than this may outlast the database's deadline."""


@dataclass(frozen=True, slots=True)
class StoredFile:
    id: str
    subject: str
    name: str
    media_type: str
    size: int
    purpose: str
    created_at: float
    expires_at: float | None
    digest: str

    @property
    def ref(self) -> FileRef:
        return FileRef(self.id, self.name, self.media_type, self.size)


_FIELDS = files.c[tuple(StoredFile.__dataclass_fields__)]


def add(
    connection: Connection,
    conversation_id: str | None,
    new: Sequence[StoredFile],
    contents: Mapping[str, bytes],
) -> None:
    """Give one subject's files to a conversation, or keep them as uploads. A repeat changes nothing.

    `contents` is by digest. A file whose content is neither there nor stored was deleted, and is left out.
    """
    subject, digests = new[0].subject, {file.digest for file in new}
    _lock(connection, subject)
    stored = set[str]()
    for some in _batches(digests):
        # Held, so that nobody deletes the content before the rows that need it are there.
        held = _digests(file_contents.c.digest.in_(some)).with_for_update(read=True, key_share=True)
        stored.update(connection.scalars(held))
    missing = {digest: contents[digest] for digest in digests - stored if digest in contents}
    for digest, content in missing.items():
        row = {"digest": digest, "subject": subject, "size": len(content), "content": content}
        connection.execute(insert(file_contents), row | {"link_key": secrets.token_hex(32)})
    rows = [
        asdict(file) | {"key": f"{file.id} {conversation_id or ''}", "conversation_id": conversation_id}
        for file in new
        if file.digest in stored or file.digest in missing
    ]
    insert_all(connection, files, rows, "ON CONFLICT DO NOTHING")


def check_room(connection: Connection, new: StoredFile, most_bytes: int) -> None:
    """Refuse a file past the quota. Inline attachments are apart from it, as the rest of a message is."""
    _lock(connection, new.subject)
    counts = files.c.conversation_id.is_(None) | (files.c.purpose == RETURNED)
    others = files.c.subject == new.subject, files.c.id != new.id, counts, _is_live()
    each = select(files.c.id, files.c.size).where(*others).distinct().subquery()
    charged = case((each.c.size > LEAST_BYTES, each.c.size), else_=LEAST_BYTES)
    used = int(connection.scalar(select(func.sum(charged))) or 0)
    if used + (size := max(new.size, LEAST_BYTES)) > most_bytes:
        raise TooLarge(
            f"Your files take {used} bytes, and {size} more would pass the limit of {most_bytes} "
            "(AGENT_MAX_FILE_BYTES_PER_SUBJECT). Delete some files or conversations.",
            code="file_quota_exceeded",
        )


def by_id(connection: Connection, file_id: str) -> StoredFile | None:
    """A file, whoever its owner is, as long as it has one."""
    owned = files.c.id == file_id, ~files.c.subject.startswith(ERASED), _is_live()
    row = connection.execute(select(*_FIELDS).where(*owned).limit(1)).first()
    return StoredFile(*row) if row else None


def find(connection: Connection, subject: str, ids: Collection[str]) -> dict[str, StoredFile]:
    """Those of the files that are the subject's, by id."""
    queries = (_of(subject).where(files.c.id.in_(some)) for some in _batches(ids))
    return {row.id: StoredFile(*row) for query in queries for row in connection.execute(query)}


def page(
    connection: Connection,
    subject: str,
    purpose: str | None,
    after: str | None,
    limit: int,
    newest_first: bool,
) -> list[StoredFile] | None:
    """Some of a subject's files, in order. None if `after` is not one of them."""
    query, place = _of(subject), tuple_(files.c.created_at, files.c.id)
    if purpose is not None:
        query = query.where(files.c.purpose == purpose)
    if after is not None:
        if (last := find(connection, subject, [after]).get(after)) is None:
            return None
        start = tuple_(last.created_at, last.id)
        query = query.where(place < start if newest_first else place > start)
    order = (column.desc() if newest_first else column for column in files.c["created_at", "id"])
    return [StoredFile(*row) for row in connection.execute(query.order_by(*order).limit(limit))]


def same_upload(connection: Connection, file: StoredFile, since: float) -> StoredFile | None:
    same = (files.c[name] == getattr(file, name) for name in ("digest", "name", "purpose"))
    query = select(*_FIELDS).where(*same, files.c.conversation_id.is_(None), files.c.created_at > since)
    row = connection.execute(query.where(_is_live()).order_by(files.c.created_at.desc()).limit(1)).first()
    return StoredFile(*row) if row else None


def content_of(connection: Connection, file: StoredFile) -> bytes | None:
    query = select(file_contents.c.content).where(file_contents.c.digest == file.digest)
    content: bytes | None = connection.scalar(query)
    return content


def link_keys(connection: Connection, wanted: Iterable[StoredFile]) -> dict[StoredFile, str]:
    """The keys that sign links to these files. One that has been deleted is left out."""
    key = select(file_contents.c.link_key)
    found = {file: connection.scalar(key.where(file_contents.c.digest == file.digest)) for file in wanted}
    return {file: key for file, key in found.items() if key}


def contents_in(connection: Connection, conversation_id: str, sizes: Mapping[str, int]) -> dict[str, bytes]:
    """The first so many bytes of each of these files that the conversation still has, by id."""
    start = func.substr(file_contents.c.content, 1, case(dict(sizes), value=files.c.id), type_=LargeBinary)
    ours = files.c.conversation_id == conversation_id, files.c.id.in_(sizes), _is_live()
    return {
        key: data or b""
        for key, data in connection.execute(select(files.c.id, start).join(file_contents).where(*ours))
    }


def remove(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    """Delete these rows of `files`, and the content that no other row needs. Gives the number of rows."""
    # Or two requests that delete the last two rows would each see the other's, and leave the content.
    theirs = file_contents.c.digest.in_(select(files.c.digest).where(*conditions))
    connection.execute(_digests(theirs).with_for_update()).all()
    digests = connection.scalars(delete(files).where(*conditions).returning(files.c.digest)).all()
    for some in _batches(set(digests)):
        _remove_unused(connection, file_contents.c.digest.in_(some))
    return len(digests)


def remove_file(connection: Connection, subject: str, file_id: str) -> bool:
    return remove(connection, files.c.subject == subject, files.c.id == file_id, _is_live()) > 0


def disown(connection: Connection, conversation_id: str, nobody: str) -> None:
    """Take a conversation's files from their owner as its erasure begins. An undoing can still read them."""
    connection.execute(update(files).where(files.c.conversation_id == conversation_id).values(subject=nobody))


def erase_conversations(connection: Connection, conversation_ids: list[str]) -> None:
    remove(connection, files.c.conversation_id.in_(conversation_ids))


def erase_subject(connection: Connection, subject: str, ordered_at: float) -> None:
    """Erase what the subject had at the time of the order, beside its conversations."""
    remove(
        connection,
        files.c.subject == subject,
        files.c.created_at <= ordered_at,
        files.c.conversation_id.is_(None),
    )
    # An earlier release, after a rollback, erases a conversation and leaves its files' content.
    _remove_unused(connection, file_contents.c.subject == subject)


def expire(connection: Connection, unused_since: float | None, most: int) -> int:
    """Delete some files that have expired, and some uploads from before a time that no conversation has."""
    over = [files.c.expires_at <= clock.now()]
    if unused_since is not None:
        other = files.alias()
        is_used = exists().where(other.c.id == files.c.id, other.c.conversation_id.is_not(None))
        over.append(files.c.conversation_id.is_(None) & (files.c.created_at < unused_since) & ~is_used)
    keys = connection.scalars(select(files.c.key).where(or_(*over)).limit(most)).all()
    return remove(connection, files.c.key.in_(keys)) if keys else 0


def _remove_unused(connection: Connection, which: ColumnElement[bool]) -> None:
    unused = which & ~exists().where(files.c.digest == file_contents.c.digest)
    if (connection.scalar(select(func.sum(file_contents.c.size)).where(unused)) or 0) > MANY_BYTES:
        take_time(connection)
    connection.execute(delete(file_contents).where(unused))


def _lock(connection: Connection, subject: str) -> None:
    """Or requests at the same time could each take the last room, or each add the same content."""
    if connection.dialect.name == "postgresql":
        key = int(digest_of(f"files {subject}")[:15], 16)
        connection.execute(select(func.pg_advisory_xact_lock(cast(key, BigInteger))))


def _digests(which: ColumnElement[bool]) -> Select[str]:
    """In one order, so that those who lock them cannot deadlock."""
    return select(file_contents.c.digest).where(which).order_by(file_contents.c.digest)


def _of(subject: str) -> Select[*tuple[Any, ...]]:
    """A subject's files, each by the oldest of its rows."""
    older = files.alias()
    is_older = tuple_(older.c.created_at, older.c.key) < tuple_(files.c.created_at, files.c.key)
    is_first = ~exists().where(older.c.id == files.c.id, older.c.subject == subject, is_older)
    return select(*_FIELDS).where(files.c.subject == subject, _is_live(), is_first)


def _is_live() -> ColumnElement[bool]:
    return or_(files.c.expires_at.is_(None), files.c.expires_at > clock.now())


def _batches(keys: Iterable[str]) -> list[list[str]]:
    ordered = sorted(keys)
    return [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
