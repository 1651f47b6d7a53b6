"""Recall on 500 tools: by words, and also by meaning if AGENT_EMBEDDING_MODEL is set."""

import argparse
import asyncio
import math

from benchmarks.recall.samples import descriptions, requests
from orchestrator.catalog.entries import Tool
from orchestrator.catalog.snapshot import Catalog
from orchestrator.selection.embeddings import Embeddings
from orchestrator.selection.ranking import rank
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.ranking import RankingSettings

DEPTHS = (1, 5, 10, 20)


async def measure(catalog: Catalog, embeddings: Embeddings | None, labelled: list[tuple[str, str]]) -> str:
    everything = {name: name for name in catalog.entries}
    hits = dict.fromkeys(DEPTHS, 0)
    for tool, request in labelled:
        assert tool in everything, f"{tool} is not among the tools"
        if embeddings and not await embeddings.scores(request):
            raise SystemExit("The embedding server failed, so there is nothing to report.")
        ranked = await rank(catalog, embeddings, request, everything, DEPTHS[-1])
        for depth in DEPTHS:
            hits[depth] += tool in ranked[:depth]
    shares = [count / len(labelled) for count in hits.values()]
    margin = 1.96 * math.sqrt(shares[-1] * (1 - shares[-1]) / len(labelled))
    return " | ".join(f"{share:.0%}" for share in shares) + f" ± {margin * 100:.0f}"


async def main(tuning: bool) -> None:
    catalog = Catalog(Tool(name=name, description=text) for name, text in descriptions().items())
    labelled, settings = requests(tuning=tuning), RankingSettings.load()
    print(f"{len(catalog.entries)} tools, {len(labelled)} model-labelled requests\n")
    print("| Ranking | " + " | ".join(f"Top {depth}" for depth in DEPTHS) + " |")
    print("|---" * (len(DEPTHS) + 1) + "|")
    print(f"| Words | {await measure(catalog, None, labelled)} |")
    if model := settings.agent_embedding_model:
        embeddings = Embeddings(settings, ModelSettings.load())
        await embeddings.index(catalog)
        print(f"| Words and `{model}` | {await measure(catalog, embeddings, labelled)} |")
        await embeddings.close()


parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
parser.add_argument("--tuning", action="store_true", help="use the requests that are set aside for tuning")
asyncio.run(main(parser.parse_args().tuning))
