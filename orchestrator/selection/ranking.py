"""Orders the entries that a caller may use by how well they fit a request."""

import heapq
from collections.abc import Mapping
from typing import TYPE_CHECKING

from orchestrator.catalog.snapshot import Catalog

if TYPE_CHECKING:
    from orchestrator.selection.embeddings import Embeddings

_END_CHARS = 500
"""How much of each end of a request is ranked. What is wanted is seldom said inside a pasted document."""
_WEIGHT_OF_WORDS = 0.06
"""What the best match by words adds to a cosine similarity."""


async def rank(
    catalog: Catalog, embeddings: "Embeddings | None", request: str, choices: Mapping[str, str], count: int
) -> list[str]:
    """Rank the entries, best first. `choices` maps each that may match to the one that is then offered."""
    if len(request) > 2 * _END_CHARS:
        request = f"{request[:_END_CHARS]} {request[-_END_CHARS:]}"
    scores = {name: score for name, score in catalog.index.scores(request).items() if name in choices}
    if embeddings and request.strip() and (meanings := await embeddings.scores(request)):
        most, far, near = max(scores.values(), default=1), min(meanings.values()), max(meanings.values())
        words = {name: scores.get(name, 0) / most for name in choices}
        # An entry with no vector, such as a tool that is listed for one user, goes by its words alone. They
        # place it within the others' range, which for many models is far from 0.
        scores = {
            name: meanings.get(name, far + (near - far) * fit if fit else 0) + _WEIGHT_OF_WORDS * fit
            for name, fit in words.items()
        }
    best: dict[str, float] = {}
    for name, score in scores.items():
        best[choices[name]] = max(score, best.get(choices[name], score))
    return heapq.nlargest(count, best, key=best.__getitem__)
