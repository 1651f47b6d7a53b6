"""The 500 tools, and the requests that are labelled with them."""

from pathlib import Path

HERE = Path(__file__).parent


def _lines(name: str) -> list[str]:
    return [line for line in (HERE / name).read_text().splitlines() if not line.startswith("#")]


def descriptions() -> dict[str, str]:
    found, service = {}, ""
    for line in _lines("tools.txt"):
        if line.startswith("["):
            service = line.strip("[]")
        else:
            action, description = line.split(": ", 1)
            found[f"{service}-{action}"] = description
    return found


def requests(*, tuning: bool) -> list[tuple[str, str]]:
    """Pairs of the tool that fits and the request."""
    pairs = (line.split(" | ") for line in _lines("requests.txt"))
    return [(tool, text) for number, (tool, text) in enumerate(pairs) if (number % 4 == 3) == tuning]
