"""A graph that waits goes on after a backup, a move to PostgreSQL and an outage, and needs no DDL."""

import operator
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

import psycopg
import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from e2e.harness.waiting import unique
from engines.ports import StoreUnavailable
from orchestrator.store import database
from orchestrator.store.backup import back_up
from orchestrator.store.copying import copy_store
from orchestrator.store.database import parse_url
from orchestrator.store.graphs.threads import prune
from orchestrator.store.schema import migrate


class State(TypedDict):
    log: Annotated[list, operator.add]


def ask(state):
    return {"log": [interrupt("Sure?")]}


BUILDER = StateGraph(State).add_node(ask).add_edge(START, "ask")


@pytest.mark.parametrize("target", ["postgres"])
def test_a_backup_is_copied_to_postgresql_and_used_by_a_role_with_no_ddl(graph_services, tmp_path, target):
    first = graph_services.at(graph_services.new_url("sqlite"))
    first.write(migrate)
    thread = first.new_thread()
    first.compile(BUILDER, thread).invoke({"log": ["\0 before"]})
    first.store("alice").put(("notes",), "1", {"text": "\0 kept"})
    backup, url, role = (
        Path(tmp_path, "backup"),
        graph_services.new_url(target),
        f"r{unique()}".replace("-", ""),
    )

    back_up(first.database.url, tmp_path, backup)
    copy_store(parse_url(f"sqlite:///{backup}"), parse_url(url))
    with closing(psycopg.connect(url, autocommit=True)) as owner:
        owner.execute(
            f"CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC;"
            f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role};"
            f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role}"
        )
    second = graph_services.at(url.replace("postgres@", f"{role}@"))
    second.write(migrate)

    assert second.compile(BUILDER, thread).invoke(Command(resume="yes")) == {"log": ["\0 before", "yes"]}
    second.write(prune, thread)
    assert second.compile(BUILDER, thread).invoke({"log": ["after"]})["log"] == ["\0 before", "yes", "after"]
    assert second.store("alice").get(("notes",), "1").value == {"text": "\0 kept"}


def test_a_graph_outlasts_an_outage_in_which_every_first_answer_is_lost(local, monkeypatch):
    thread, transact, attempts = local.new_thread(), local.database._transact, []

    def losing_answers(*arguments):
        attempts.append(transact(*arguments))
        if len(attempts) % 2:
            raise StoreUnavailable("the connection was lost")
        return attempts[-1]

    monkeypatch.setattr(local.database, "_transact", losing_answers)
    monkeypatch.setattr(database.random, "uniform", lambda *bounds: 0)
    graph = local.compile(BUILDER, thread)

    graph.invoke({"log": ["once"]})

    assert graph.invoke(Command(resume="yes")) == {"log": ["once", "yes"]}
    assert len(list(graph.checkpointer.list(None))) == 3
    monkeypatch.setattr(database, "RETRY_SECONDS", -1)
    attempts.clear()
    with pytest.raises(StoreUnavailable):
        graph.invoke({"log": []})
