"""What each engine still has in flight, and so whether Temporal can be turned off."""

from collections.abc import Iterator

from engines import clock
from orchestrator.cli.doctor.findings import Finding, Level
from orchestrator.settings.core import CoreSettings
from orchestrator.store.stats import StoreStats
from orchestrator.wording import counted

TOPIC = "engines"
UNCLAIMED_SECONDS = 30


def uses_temporal(core: CoreSettings) -> bool:
    """The default address is somebody's only if the engine is Temporal."""
    return core.agent_engine == "temporal" or "temporal_address" in core.model_fields_set


def report_work(core: CoreSettings, census: StoreStats) -> Iterator[Finding]:
    for engine in ("langgraph", "temporal"):
        turns = counted(census.in_flight.get(engine, 0), "turn")
        conversations = counted(census.conversations.get(engine, 0), "open conversation")
        yield _note(f"{engine} has {turns} in flight, and {conversations}.")
    kinds = ", ".join(f"{kind}: {number}" for kind, number in sorted(census.waits.items()))
    waits = counted(sum(census.waits.values()), "open wait") + (f" ({kinds})" if kinds else "")
    queued, runs = counted(census.queued, "queued turn"), counted(census.runs, "unfinished run")
    yield _note(f"The store has {queued}, {runs} and {waits}.")
    if census.unclaimed_since and (waited := clock.now() - census.unclaimed_since) > UNCLAIMED_SECONDS:
        needs = "a worker, Temporal and `serve` are" if core.agent_engine == "temporal" else "`serve` is"
        stuck = f"A turn has waited {waited:.0f} s for an engine to begin it."
        yield Finding(Level.WARNING, stuck, f"Check that {needs} running.", TOPIC)
    if uses_temporal(core) or "temporal" in (*census.in_flight, *census.conversations):
        yield _verdict(core, census)


def _verdict(core: CoreSettings, census: StoreStats) -> Finding:
    if core.agent_engine == "temporal":
        return _note("Temporal must stay on: AGENT_ENGINE is temporal.")
    if left := census.in_flight.get("temporal"):
        return _note(
            f"Temporal must stay on for its {counted(left, 'turn')} in flight. If it is gone, langgraph "
            f"takes over after {core.agent_handover_seconds:g} s."
        )
    # Other conversations that still name Temporal are resting, and langgraph adopts each when it is due.
    if census.latest_engine == "temporal":
        return _note(
            "Temporal must stay on: the latest turn went to it. Restart every `serve` with "
            "AGENT_ENGINE=langgraph. If that is done, this clears with the next turn."
        )
    return Finding(Level.OK, "Temporal can be turned off once every `serve` is on langgraph.", topic=TOPIC)


def _note(text: str) -> Finding:
    return Finding(Level.NOTE, text, topic=TOPIC)
