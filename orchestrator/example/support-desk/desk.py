"""The `python` tools. Who is calling comes from the run, never from an argument that the model wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from order_book import OrderBook, Refused, open_book
from pydantic import Field

from orchestrator.tools import ToolError, current_run


@contextmanager
def _callers_book() -> Iterator[OrderBook]:
    run = current_run()
    try:
        with open_book(run.data_dir, run.subject) as book:
            yield book
    except Refused as refusal:
        raise ToolError(refusal) from None


def list_orders(only: str = "all") -> list[dict[str, Any]]:
    with _callers_book() as book:
        orders = book.orders()
    if only == "open":
        return [order for order in orders if order["status"] != "delivered"]
    return [order for order in orders if only in ("all", order["status"])]


def look_up_order(order_id: str) -> dict[str, Any]:
    """Find out where an order or an item is: its delivery status, shipping, tracking, contents and total.

    Args:
        order_id: The order's id, such as A-1001, or the name of the item.
    """
    with _callers_book() as book:
        return book.order(order_id)


def write_to_customer(order_id: str, message: Annotated[str, Field(min_length=1, max_length=1000)]) -> str:
    """Email a receipt for a refund that has been paid.

    Args:
        order_id: The order's id.
    """
    with _callers_book() as book:
        book.write(current_run().id, order_id, message)
    return f"The message about {order_id} is in the outbox."
