"""A person's store: LangGraph's behaviour, the same on both databases, and nobody else's items."""

import threading
from datetime import UTC, datetime
from itertools import product
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from e2e.harness.waiting import unique
from orchestrator.store.graphs import items, subject_store
from orchestrator.store.graphs.errors import UnsavableState

LABELS = ["a", "A", "ab", "%", "_", "*", "a%", '"', '", "', "\\", "é", "[a]"]


@pytest.mark.parametrize("service", ["sqlite", "postgres", "pgbouncer"], indirect=True)
async def test_a_graph_remembers_across_conversations_from_sync_and_async_nodes(service):
    class State(TypedDict):
        said: str

    def write(state, runtime):
        runtime.store.put(("notes",), state["said"], {"text": state["said"]})

    async def read(state, runtime):
        return {"said": " ".join(item.value["text"] for item in await runtime.store.asearch(("notes",)))}

    builder, subject = StateGraph(State).add_sequence([write, read]).add_edge(START, "write"), unique()

    await builder.compile(store=service.store(subject)).ainvoke({"said": "one"})

    assert await builder.compile(store=service.store(subject)).ainvoke({"said": "two"}) == {"said": "two one"}


def test_an_item_comes_back_as_it_was_put_until_it_is_deleted(service):
    store, namespace, key = service.store(), ("é", unique() * 500), "a.\0\ud800" + unique() * 500
    store.put(namespace, key, {"old": True})
    first = store.get(namespace, key)
    value = {"text": "\0\ud800🙂", "big": 2**70, "inf": float("inf"), "in": {"list": [1, None]}}

    store.put(namespace, key, {**value, "at": datetime(2030, 1, 2, tzinfo=UTC)})

    item = store.get(namespace, key)
    assert (item.namespace, item.key, item.value) == (namespace, key, {**value, "at": "2030-01-02T00:00:00Z"})
    assert first.created_at == item.created_at < item.updated_at
    assert store.batch([PutOp(namespace, key, None), GetOp(namespace, key)]) == [None, item]
    assert store.get(namespace, key) is None and store.list_namespaces() == []


def test_prefixes_and_wildcards_find_what_they_do_in_langgraphs_own_store(service):
    ours, theirs = service.store(), InMemoryStore()
    namespaces = [(label,) for label in LABELS] + [*product(LABELS[:3], LABELS), ("a", "b", "A")]
    for store in (ours, theirs):
        store.batch([PutOp(namespace, "key", {"n": 1}) for namespace in namespaces])

    for path in [(), *namespaces[: len(LABELS) + 2], ("*", "A"), ("a", "*", "*")]:
        found = [sorted(item.namespace for item in store.search(path, limit=99)) for store in (ours, theirs)]
        assert found[0] == found[1], path
        for asked in (
            {"prefix": path},
            {"suffix": path, "max_depth": 1},
            {"prefix": path, "offset": 2, "limit": 3},
        ):
            assert ours.list_namespaces(**asked) == theirs.list_namespaces(**asked), asked


def test_filters_and_pages(service, monkeypatch):
    monkeypatch.setattr(items, "PAGE", 2)
    store = service.store()
    values = {
        "a": {"n": 9, "day": "2030-01-02", "in": {"x": 1, "y": 2}},
        "b": {"n": 10, "tags": ["x"]},
        "c": {"n": "ten", "day": "2030-03-04"},
        "d": {},
    }
    for key, value in values.items():
        store.put(("things",), key, value)

    def keys(wanted=None, **page):
        return "".join(item.key for item in store.search(("things",), filter=wanted, **page))

    assert (keys(), keys(limit=2, offset=1), keys(query="ignored")) == ("dcba", "cb", "dcba")
    assert (
        keys({"n": 10})
        == keys({"n": {"$eq": 10.0}})
        == keys({"n": {"$gt": 9}})
        == keys({"tags": ("x",)})
        == "b"
    )
    assert keys({"n": {"$gte": 9, "$lt": 10}}) == keys({"in": {"x": 1}}) == keys({"n": {"$lte": 9}}) == "a"
    assert keys({"day": {"$gt": "2030-02"}}) == "c"
    assert keys({"n": {"$ne": 10}}) == "dca" and keys({"n": {"$ne": 10}}, offset=2, limit=5) == "a"
    with pytest.raises(ValueError, match=r"no operator \$in"):
        keys({"n": {"$in": [9]}})


def test_nobody_reaches_anothers_items_whatever_their_names_hold(service):
    name = unique()
    people = [(name + end, None) for end in ("", "a", "A", ".a", "%", "_", "*", '", "a')]
    people += [(name, sender) for sender in ("", "a", "A", "%", "null", "None")]
    stores = [service.store(*person) for person in people]
    for number, store in enumerate(stores):
        store.batch([PutOp(("notes",), "key", {"of": number}), PutOp((str(number),), "key", {"of": number})])

    for number, store in enumerate(stores):
        assert [item.value for item in store.search(())] == [{"of": number}] * 2
        assert store.list_namespaces(prefix=("*",)) == [(str(number),), ("notes",)]
        assert store.get(("notes",), "key").value == {"of": number}
        store.delete(("notes",), "key")
    with pytest.raises(InvalidNamespaceError):
        stores[0].batch([GetOp(("a.notes",), "key")])


def test_a_guard_fences_writes_and_not_reads(service):
    subject = unique()
    service.store(subject).put(("notes",), "1", {"n": 1})

    def guard(connection):
        raise LookupError("fenced")

    store = service.store(subject, guard=guard)
    for value in ({"n": 2}, None):
        with pytest.raises(LookupError, match="fenced"):
            store.batch([PutOp(("notes",), "1", value)])
    assert store.get(("notes",), "1").value == {"n": 1}


def test_what_is_not_json_or_is_past_a_limit_is_refused_and_nothing_is_lost(local, monkeypatch):
    monkeypatch.setattr(subject_store, "MAX_ITEM_BYTES", 100)
    monkeypatch.setattr(items, "MAX_ITEMS", 2)
    monkeypatch.setattr(items, "MAX_BYTES", 150)
    store = local.store()
    store.put(("n",), "1", {"text": "x" * 80})

    with pytest.raises(UnsavableState, match="of type lock"):
        store.put(("n",), "1", {"in": [threading.Lock()]})
    with pytest.raises(UnsavableState, match="at most 100"):
        store.put(("n",), "1", {"text": "x" * 100})
    with pytest.raises(UnsavableState, match="full"):
        store.put(("n",), "2", {"text": "x" * 80})
    with pytest.raises(UnsavableState, match="full"):
        store.batch([PutOp(("n",), key, {}) for key in "23"])

    assert [(item.key, item.value) for item in store.search(())] == [("1", {"text": "x" * 80})]
    store.batch([PutOp(("n",), "2", {}), PutOp(("n",), "1", {"text": "y" * 80})])
    local.store().put(("n",), "3", {"text": "another's store has its own room"})
