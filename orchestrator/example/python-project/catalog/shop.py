from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from orchestrator.tools import ToolError, current_run

PRICES = {"A-1": 30.0, "A-2": 240.0}


class Order(BaseModel):
    price: float
    refunds: list[float]


def look_up_order(order_id: str) -> Order:
    """Give an order's price and its refunds so far.

    Args:
        order_id: The order's id, such as A-1.
    """
    if order_id not in PRICES:
        raise ToolError(f"There is no order {order_id}.")
    lines = _ledger(order_id).read_text().split()
    return Order(price=PRICES[order_id], refunds=[float(line) for line in lines])


def refund(order_id: str, amount: Annotated[float, Field(gt=0)], reason: Literal["broken", "late"]) -> str:
    """Pay back some or all of an order, in dollars."""
    order = look_up_order(order_id)
    if amount > order.price - sum(order.refunds):
        raise ToolError("That is more than is left of the order.")
    with _ledger(order_id).open("a") as ledger:
        print(amount, file=ledger)
    return f"Refunded ${amount:.2f} of {order_id}, which was {reason}."


def _ledger(order_id: str) -> Path:
    path = current_run().data_dir / f"refunds-{order_id}.txt"
    path.touch()
    return path
