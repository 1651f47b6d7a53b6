import contextvars
import json
import runpy
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from orchestrator.catalog.folder import load_folder
from orchestrator.catalog.importer import Importer
from orchestrator.example import EXAMPLE_DIR
from orchestrator.runners.table import RUNNERS
from orchestrator.tools import ToolRun, running

open_book = runpy.run_path(str(EXAMPLE_DIR / "order_book.py"))["open_book"]


@pytest.fixture
def command(tmp_path):
    def run(script, run_id, subject="customer", **arguments):
        env = {"AGENT_TOOL_DATA_DIR": str(tmp_path), "AGENT_RUN_ID": run_id, "AGENT_SUBJECT": subject}
        argv = [sys.executable, "-B", script, json.dumps(arguments)]
        return subprocess.run(argv, cwd=EXAMPLE_DIR, env=env, capture_output=True, text=True)

    return run


def refundable(data_dir, order_id):
    with open_book(data_dir, "customer") as book:
        return book.order(order_id)["refundable"]


def test_the_route_gives_the_credit_tool_valid_arguments_and_large_ones_need_approval():
    loaded = load_folder(EXAMPLE_DIR, RUNNERS)
    catalog, event = (
        loaded.catalog,
        {"source": "helpdesk", "event": "refund", "order_id": "A-2002", "amount": 120},
    )
    route = catalog.route(event)
    credit, arguments = catalog.entries[route.target], catalog.route_arguments(route, event)
    assert loaded.problems == ()
    assert catalog.check_arguments("issue-credit", arguments) is None
    assert catalog.matches_approval_when(credit, arguments)
    assert not catalog.matches_approval_when(credit, arguments | {"amount": 50})
    assert not catalog.admits(catalog.entries[credit.compensated_by], ("customer", "manager", "operator"))


def test_any_subject_finds_orders_of_its_own_and_local_ids_are_fixed(tmp_path):
    firsts = []
    for subject in ("'; DROP TABLE orders; --", "gateway", "customer", "customer-2", "customer-2"):
        with open_book(tmp_path, subject) as book:
            assert len(book.orders()) == 3
            firsts.append(book.orders()[0]["order_id"])
    assert firsts == ["A-4001", "A-2001", "A-1001", "A-5001", "A-5001"]


def test_an_order_is_found_by_its_item_if_one_alone_is_named(tmp_path):
    with open_book(tmp_path, "customer") as book:
        found = [book.order(name)["order_id"] for name in ("Mugs", "my coffee grinder", " a-1003 ")]
        assert found == ["A-1001", "A-1002", "A-1003"]
        for name in ("the mugs and the kettle", "espresso machine"):
            with pytest.raises(Exception, match="has no order"):
                book.order(name)


@pytest.mark.parametrize("amount", [0, -5, 0.001, 24.01, 1e308])
def test_an_amount_that_is_not_left_on_the_order_is_refused(command, tmp_path, amount):
    run = command("issue_credit.py", "run-1", order_id="A-1001", amount=amount)
    assert run.stderr.endswith("cannot be refunded: $24.00 is left on A-1001.\n")
    assert refundable(tmp_path, "A-1001") == 24


def test_a_run_that_is_repeated_pays_once(command, tmp_path):
    answers = [command("issue_credit.py", "run-1", order_id="A-1001", amount=24).stdout for _ in range(2)]
    assert answers[0] == answers[1]
    assert refundable(tmp_path, "A-1001") == 0


def test_credits_at_the_same_moment_never_exceed_the_total(command, tmp_path):
    with ThreadPoolExecutor(5) as pool:
        runs = list(pool.map(lambda n: command("issue_credit.py", n, order_id="A-1001", amount=10), "abcde"))
    assert [run.stderr for run in runs if run.returncode] == [
        "$10.00 cannot be refunded: $4.00 is left on A-1001.\n"
    ] * 3
    assert refundable(tmp_path, "A-1001") == 4


def test_anothers_order_is_refused(command, tmp_path):
    run = command("issue_credit.py", "run-1", "customer-2", order_id="A-1001", amount=5)
    assert (run.returncode, run.stdout) == (1, "")
    assert "has no order A-1001" in run.stderr
    assert refundable(tmp_path, "A-1001") == 24


def test_a_credit_is_reversed_only_for_its_owner_and_only_once(command, tmp_path):
    result = command("issue_credit.py", "run-1", order_id="a-1001", amount=19.99).stdout
    assert command("reverse_credit.py", "run-2", "customer-2", result=result).returncode == 1
    assert refundable(tmp_path, "A-1001") == 4.01
    for run_id in ("run-3", "run-4"):
        assert json.loads(command("reverse_credit.py", run_id, result=result).stdout)["status"] == "reversed"
    assert refundable(tmp_path, "A-1001") == 24


def test_the_python_tools_act_for_the_runs_subject_and_write_once(tmp_path):
    entries, importer, context = (
        load_folder(EXAMPLE_DIR, RUNNERS).catalog.entries,
        Importer(),
        contextvars.Context(),
    )
    context.run(running.set, ToolRun("run-1", "gateway", ("customer",), tmp_path))

    def call(name, **arguments):
        return context.run(importer.load(EXAMPLE_DIR, entries[name].python), **arguments)

    assert [order["order_id"] for order in call("list-orders")] == ["A-2001", "A-2002", "A-2003"]
    for only, ids in {"delivered": ["A-2001"], "delayed": ["A-2002"], "open": ["A-2002", "A-2003"]}.items():
        assert [order["order_id"] for order in call("list-orders", only=only)] == ids
    with pytest.raises(Exception, match="has no order A-1001"):
        call("look-up-order", order_id="A-1001")
    for _ in range(2):
        call("write-to-customer", order_id="A-2001", message="Refunded.")
    with closing(sqlite3.connect(tmp_path / "orders.sqlite")) as db:
        assert db.execute("SELECT order_id, message FROM outbox").fetchall() == [("A-2001", "Refunded.")]
