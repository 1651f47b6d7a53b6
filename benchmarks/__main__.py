import argparse
import re
import resource
import sys
import tempfile
from pathlib import Path

import aiohttp
import uvloop

from benchmarks import chart
from benchmarks.field import BARE, MODULES, Field
from benchmarks.measures import at_limits, at_scale, beside_peers, growth, oversight, search, side_by_side
from benchmarks.results import Results
from scripts.servers import ROOT

BESIDE_PEERS = (beside_peers.latency, beside_peers.throughput, beside_peers.streaming, beside_peers.graph)
ALONE = (
    growth.growth,
    at_scale.crowd,
    at_scale.idle,
    at_limits.limits,
    search.search,
    oversight.oversight,
    side_by_side.sub_agents,
)
MEASURES = {each.__name__: each for each in (*BESIDE_PEERS, *ALONE)}
PAGE, CHART = ROOT / "docs/performance.md", ROOT / "docs/images/benchmark.svg"
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


async def measure(names: list[str], peers: list[str]) -> Results:
    results, connector = Results(), aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as http:
        for name in names:
            print(f"Measuring {name}", file=sys.stderr, flush=True)
            # New servers each time, so that no measure inherits another's load.
            with (
                tempfile.TemporaryDirectory(prefix="bench-") as folder,
                Field(Path(folder), http, peers) as field,
            ):
                await MEASURES[name](field, results)
    return results


def main() -> None:
    parser = argparse.ArgumentParser("make bench", description="Measures this service beside its peers.")
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; by default all")
    parser.add_argument("--one-peer", action="store_true", help=f"compare with {BARE} alone")
    parser.add_argument("--publish", action="store_true", help="write the figures and the chart into docs/")
    options = parser.parse_args()
    if unknown := set(options.measures) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}; choose from {', '.join(MEASURES)}")
    if options.publish and (options.measures or options.one_peer):
        parser.error("--publish takes a whole run, so that all the figures on the page come from one")
    # A thousand streams need two thousand sockets in the service, which inherits this.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    results = uvloop.run(
        measure(options.measures or list(MEASURES), [BARE] if options.one_peer else list(MODULES))
    )
    print(results.tables())
    if options.publish:
        PAGE.write_text(FIGURES.sub(lambda _: f"\n{results.tables()}\n\n", PAGE.read_text()))
        CHART.write_text(chart.draw(results))


main()
