"""The `python` tools. Who is calling comes from the run, never from an argument that the model wrote."""

from typing import Any

from order_book import open_book

from orchestrator.tools import current_run


def list_orders() -> list[dict[str, Any]]:
    run = current_run()
    with open_book(run.data_dir, run.subject) as book:
        return book.orders()


def look_up_order(order_id: str) -> dict[str, Any]:
    run = current_run()
    with open_book(run.data_dir, run.subject) as book:
        return book.order(order_id)


def write_to_customer(order_id: str, message: str) -> str:
    run = current_run()
    with open_book(run.data_dir, run.subject) as book:
        book.write(run.id, order_id, message)
    return f"The message about {order_id} is in the outbox."
