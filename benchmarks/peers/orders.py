"""The tool that every contender runs."""


async def look_up_order(order_id: str) -> str:
    """Look up an order by its id."""
    return f"{order_id} has shipped."
