"""The table that a soak ends with."""

from collections import Counter
from datetime import datetime
from itertools import pairwise

from e2e.soak.plan import GRAPHS, POISONS
from e2e.soak.run import Outcome
from e2e.soak.verdict import Verdict


def report(outcome: Outcome, verdict: Verdict) -> str:
    evidence, played, flood = outcome.evidence, outcome.played, outcome.flood
    faults = [fault for each in played for fault in each.faults]
    ordinary = {each.label for each in evidence.messages if each.kind not in POISONS}
    to_graph = {each.label for each in evidence.messages if each.kind in GRAPHS} & evidence.accepted.keys()
    answers = len(to_graph & evidence.decided.keys())
    kinds = Counter(each.kind for each in evidence.messages if each.label in evidence.accepted)
    records = filter(None, evidence.conversations.values())
    steered = sum(bool(turn.get("read_by")) for record in records for turn in record["turns"])
    poison = len(evidence.messages) - len(ordinary)

    def of_kind(name: str, kind: str) -> tuple[str, int, str]:
        victims = Counter(each.victim.partition("-")[0] for each in faults if each.kind == kind)
        return name, victims.total(), ", ".join(f"{part} {count}" for part, count in sorted(victims.items()))

    rows = [
        ("Messages accepted", len(ordinary & evidence.accepted.keys()), "from ordinary users"),
        ("  to the graph", len(to_graph), f"{answers} of its questions answered"),
        ("  that steer", kinds["steering"], f"{steered} read by a turn that was running"),
        ("  after a takeover", kinds["takeover"], ""),
        ("  for sub-agents", kinds["sub-agents"] + kinds["sub-agents saga"], "side by side"),
        ("Approvals given", len(evidence.decided) - answers, f"{kinds['edited approval']} with an edit"),
        ("Schedules' firings", sum(len(each.turns) for each in evidence.firings), ""),
        ("Side effects", verdict.effects, ""),
        ("Faults", len(faults), f"{outcome.busy_faults} with work under way"),
        *map(of_kind, ("  kills", "  freezes", "  black holes"), ("kill", "freeze", "black hole")),
        ("Changes of engine", sum(a.engine != b.engine for a, b in pairwise(played)), ""),
        ("Poison messages", poison, f"{outcome.segfaults} segfaults"),
        ("Flooding requests", flood.total(), f"{flood[202]} accepted, {flood[429]} refused with 429"),
        ("Requests sent again", outcome.retries, ""),
        (
            "Outcomes unknown",
            len(ordinary.intersection(verdict.unknown)),
            "of python tools; the reply says so",
        ),
        ("Idempotent repeats", verdict.repeated, "under the same run id"),
        ("Given up", len(ordinary.intersection(verdict.given_up)), "after three starts; the turn says so"),
        ("", "", ""),
        *_waits(outcome, ordinary),
        ("", "", ""),
        ("Accepted turns lost", len(verdict.lost), ""),
        ("Side effects doubled", len(verdict.doubled), ""),
        ("Out of order", len(verdict.out_of_order), ""),
        ("Stuck", len(verdict.stuck), ""),
    ]
    return "\n".join(f"{name:<22}{count:>6}  {note}".rstrip() for name, count, note in rows)


def _waits(outcome: Outcome, labels: set[str]) -> list[tuple[str, str, str]]:
    """How long ordinary users waited, from when they wrote a message."""
    evidence = outcome.evidence
    turns = [turn for record in filter(None, evidence.conversations.values()) for turn in record["turns"]]
    ended = {
        t["id"]: datetime.fromisoformat(t["finished_at"]).timestamp() for t in turns if t.get("finished_at")
    }
    answered_at = {label: ended[turn] for label, turn in evidence.accepted.items() if turn in ended}
    rows = []
    for name, times in (("Wait to be accepted", outcome.accepted_at), ("Wait for the reply", answered_at)):
        if waits := sorted(at - outcome.sent_at[label] for label, at in times.items() if label in labels):
            median, p95, p99, worst = (waits[int(share * (len(waits) - 1))] for share in (0.5, 0.95, 0.99, 1))
            rows.append(
                (name, f"{median:.1f}", f"s at the median; p95 {p95:.1f}, p99 {p99:.1f}, worst {worst:.1f}")
            )
    return rows
