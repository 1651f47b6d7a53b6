"""A thread's rows: appending, finding, pruning and deleting them. Nothing here decodes a graph's state.

A thread is all that one agent's graph has saved in one conversation. In it, the graph and each subgraph have
a chain of checkpoints of their own. A checkpoint holds every channel's value, except a delta channel's. That
is rebuilt from the nearest ancestor that holds it, and from the writes since.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, delete, select, update

from orchestrator.store.graphs.tables import checkpoints
from orchestrator.store.journal import AnyRow
from orchestrator.store.rows import insert_all

BATCH = 5000
"""How many rows one statement names, which is well within what both databases take."""

_c = checkpoints.c
_BLANK = {column.name: None for column in _c if not column.primary_key}
_THREAD = _c.conversation_id == bindparam("conversation"), _c.agent == bindparam("agent_name")
_CHAIN = *_THREAD, _c.thread_id == bindparam("thread"), _c.namespace == bindparam("ns")
_CHOSEN = _c.position.in_(bindparam("positions", expanding=True))

_LATEST = select(_c.checkpoint_id).where(*_CHAIN, _c.task_id.is_(None)).order_by(_c.position.desc()).limit(1)
_ROWS = select(checkpoints).order_by(_c.position)
_LATEST_ROWS = _ROWS.where(*_CHAIN, _c.checkpoint_id == _LATEST.correlate(None).scalar_subquery())
_NAMED_ROWS = _ROWS.where(*_CHAIN, _c.checkpoint_id == bindparam("checkpoint"))
_OUTLINE = (
    select(*(column for column in _c if column.name != "body"), _c.body.is_not(None).label("whole"))
    .where(*_THREAD)
    .order_by(_c.position)
)
_DELETE = delete(checkpoints).where(_CHOSEN)


@dataclass(frozen=True, slots=True)
class Chain:
    """Names the checkpoints of one graph or subgraph."""

    thread_id: str
    namespace: str = ""


@dataclass(slots=True)
class Saved:
    """A checkpoint's row, and the rows of the writes that were made after it."""

    row: AnyRow
    writes: list[AnyRow]


@dataclass(slots=True)
class History:
    """The rows that a delta channel is rebuilt from. The lists are oldest first."""

    seed: AnyRow | None = None
    writes: list[AnyRow] = field(default_factory=list)
    ancestors: list[AnyRow] = field(default_factory=list)


def thread_id(conversation_id: str, agent: str) -> str:
    """Name the thread of an agent's graph in a conversation."""
    return f"{conversation_id}/{agent}"


def append(connection: Connection, thread: str, rows: Sequence[Mapping[str, Any]]) -> None:
    conversation_id, _, agent = thread.partition("/")
    blank = {**_BLANK, "conversation_id": conversation_id, "agent": agent}
    insert_all(connection, checkpoints, [{**blank, **row} for row in rows])


def load(connection: Connection, thread: str, chain: Chain, checkpoint_id: str | None) -> Saved | None:
    """Read a checkpoint, or else the chain's newest, in one statement."""
    query = _NAMED_ROWS if checkpoint_id else _LATEST_ROWS
    rows = connection.execute(query, _naming(thread, chain, checkpoint_id))
    saved = next(iter(_by_chain(rows)[chain].values()), None)
    return saved if saved and saved.row.body is not None else None


def outline(connection: Connection, thread: str) -> dict[Chain, dict[str, Saved]]:
    """Every checkpoint of a thread by its chain and id, without the bodies."""
    return _by_chain(connection.execute(_OUTLINE, _naming(thread)))


def newest(chain: Mapping[str, Saved]) -> Saved | None:
    return max(chain.values(), key=lambda saved: saved.row.position, default=None)


def bodies(connection: Connection, rows: Iterable[AnyRow]) -> dict[int, bytes]:
    """The bodies of some rows of an outline, by position."""
    query = select(_c.position, _c.body).where(_CHOSEN)
    batches = _batches({row.position for row in rows})
    return {row.position: row.body for batch in batches for row in connection.execute(query, batch)}


def history(chain: Mapping[str, Saved], saved: Saved | None, channel: str) -> History:
    """Walk back from a checkpoint to the nearest ancestor that holds the channel's value."""
    found = History()
    # The bound is for a checkpoint that was saved as its own ancestor.
    while saved and (saved := chain.get(saved.row.parent_id)) and len(found.ancestors) < len(chain):
        found.ancestors.append(saved.row)
        found.writes += (write for write in reversed(saved.writes) if write.channel == channel)
        if channel in json.loads(saved.row.held):
            found.seed = saved.row
            break
    found.ancestors.reverse()
    found.writes.reverse()
    return found


def forget(connection: Connection, thread: str, only: str | None = None) -> None:
    """Delete a thread, or `only` what it has under one of LangGraph's thread ids."""
    query = delete(checkpoints).where(*_THREAD)
    connection.execute(query if only is None else query.where(_c.thread_id == only), _naming(thread))


def prune(connection: Connection, thread: str) -> None:
    """Delete whatever the graph does not need to go on from its newest checkpoint. It must not be running."""
    rows = connection.execute(_OUTLINE, _naming(thread)).all()
    chains = _by_chain(rows)
    if (head := newest(chains[Chain(thread)])) is None:
        return
    needed: set[int] = set()
    links: set[int] = set()
    for chain, members in chains.items():
        if (saved := newest(members)) and not _is_over(chain, saved.row, head.row):
            needed.update(row.position for row in (saved.row, *saved.writes))
            for channel in json.loads(saved.row.replayed):
                past = history(members, saved, channel)
                needed.update(row.position for row in (past.seed, *past.writes) if row)
                links.update(row.position for row in past.ancestors)
    spare = [row for row in rows if row.position not in needed]
    _for_each(connection, _DELETE, [row.position for row in spare if row.position not in links])
    # An ancestor that only joins a delta channel's writes need not keep the other channels.
    hollow = update(checkpoints).where(_CHOSEN).values(body=None, details=None, held="[]")
    _for_each(connection, hollow, [row.position for row in spare if row.position in links and row.whole])


def _is_over(chain: Chain, last: AnyRow, head: AnyRow) -> bool:
    """Whether a chain is one call of a subgraph, made before the graph's newest checkpoint.

    Such a namespace has a task's id after a colon; a subgraph with a memory of its own has none. Both
    orders must agree, since clocks differ between workers and LangGraph may save in the background.
    """
    return (
        ":" in chain.namespace and last.position < head.position and last.checkpoint_id < head.checkpoint_id
    )


def _by_chain(rows: Iterable[AnyRow]) -> dict[Chain, dict[str, Saved]]:
    """Group rows that are in order, and settle repeats by LangGraph's rules."""
    chains: dict[Chain, dict[str, Saved]] = defaultdict(dict)
    writes: dict[tuple[Chain, str], dict[tuple[str, int], AnyRow]] = defaultdict(dict)
    for row in rows:
        chain = Chain(row.thread_id, row.namespace)
        if row.task_id is None:
            chains[chain][row.checkpoint_id] = Saved(row, [])
            continue
        # A task's first results stand. Its errors, interrupts and answers, numbered below 0, are replaced.
        made = writes[chain, row.checkpoint_id]
        if row.number < 0 or (row.task_id, row.number) not in made:
            made[row.task_id, row.number] = row
    for (chain, checkpoint_id), made in writes.items():
        if saved := chains[chain].get(checkpoint_id):
            saved.writes = sorted(made.values(), key=lambda row: (row.task_path, row.task_id, row.number))
    return chains


def _naming(thread: str, chain: Chain | None = None, checkpoint_id: str | None = None) -> dict[str, Any]:
    conversation_id, _, agent = thread.partition("/")
    chain = chain or Chain(thread)
    return {
        "conversation": conversation_id,
        "agent_name": agent,
        "thread": chain.thread_id,
        "ns": chain.namespace,
        "checkpoint": checkpoint_id,
    }


def _for_each(connection: Connection, statement: Executable, positions: Iterable[int]) -> None:
    for batch in _batches(positions):
        connection.execute(statement, batch)


def _batches(positions: Iterable[int]) -> Iterator[dict[str, list[int]]]:
    ordered = sorted(positions)
    return ({"positions": ordered[start : start + BATCH]} for start in range(0, len(ordered), BATCH))
