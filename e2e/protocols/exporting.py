"""A tool that returns files."""

from orchestrator.tools import File

SMALL = b"\x89PNG\r\n\x1a\n" + bytes(100)
LARGE = SMALL + bytes(1024 * 1024)


def export():
    """Export the orders."""
    return [
        "Exported.",
        File("small.png", SMALL),
        File("large.png", LARGE),
        File("orders.csv", "id\nA-1001\n"),
    ]
