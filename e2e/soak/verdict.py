"""Compares what was promised to the clients with the tools' own ledger."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import pairwise

from e2e.soak.plan import GRAPHS, Message
from e2e.soak.schedules import Firings
from e2e.soak.shop import effect_of

MOST_STARTS = 3


@dataclass(frozen=True)
class Evidence:
    messages: list[Message]
    """In the order in which they were sent."""
    accepted: dict[str, str]
    decided: dict[str, str]
    heard: dict[str, str]
    conversations: dict[str, dict | None]
    ledger: list[dict]
    unfinished_flood: Sequence[str] = ()
    during_takeovers: Set[str] = frozenset()
    """The turns of what users and the operator said while the agent was paused."""
    firings: Sequence[Firings] = ()

    @property
    def asked_for(self) -> set[str]:
        return {*self.accepted.values(), *self.decided.values(), *self.during_takeovers}


@dataclass
class Verdict:
    lost: list[str] = field(default_factory=list)
    doubled: list[str] = field(default_factory=list)
    out_of_order: list[str] = field(default_factory=list)
    stuck: list[str] = field(default_factory=list)
    effects: int = 0
    unknown: list[str] = field(default_factory=list)
    """Python tools that died with their process, and whose reply says so."""
    given_up: list[str] = field(default_factory=list)
    """Idempotent tools and graphs whose process died under them three times, and whose turn says so."""
    repeated: int = 0
    """Further attempts at an idempotent tool, under the same run id."""

    @property
    def faults(self) -> list[str]:
        return [*self.lost, *self.doubled, *self.out_of_order, *self.stuck]


def judge(evidence: Evidence) -> Verdict:
    verdict = Verdict()
    for each in evidence.firings:
        verdict.doubled += each.too_many()
        verdict.stuck += [] if each.goes_on else [f"The schedule of {each.message.session} no longer fires"]
        evidence = _with_firings(evidence, each)
    records = [each for each in evidence.conversations.values() if each]
    turns = {turn["id"]: turn for record in records for turn in record["turns"]}
    runs: dict[tuple[str, str], list[str]] = defaultdict(list)
    for entry in evidence.ledger:
        runs[effect_of(entry)].append(entry["run_id"])
    verdict.effects = len(runs)

    for message in evidence.messages:
        _check_answer(verdict, evidence, message, turns, runs)
    _check_doubles(verdict, evidence, turns, runs)
    _check_order(verdict, evidence, turns, list(runs))
    verdict.stuck += [f"{turn['id']} never ended" for turn in turns.values() if turn["status"] == "pending"]
    verdict.stuck += [f"{wait['id']} is still open" for record in records for wait in record["waits"]]
    verdict.stuck += [f"The flooder's {turn_id} never ended" for turn_id in evidence.unfinished_flood]
    return verdict


def _with_firings(evidence: Evidence, firings: Firings) -> Evidence:
    """Each firing is judged as a message that was accepted."""
    messages, record = firings.as_messages(), {"turns": firings.turns, "waits": []}
    return replace(
        evidence,
        messages=[*evidence.messages, *messages.values()],
        accepted=evidence.accepted | {message.label: turn_id for turn_id, message in messages.items()},
        conversations=evidence.conversations | {firings.message.session: record},
    )


def _check_doubles(verdict: Verdict, evidence: Evidence, turns: dict, runs: dict) -> None:
    for (label, tool), run_ids in runs.items():
        if tool in ("upsert", "crash") and len(set(run_ids)) == 1 and len(run_ids) <= MOST_STARTS:
            verdict.repeated += len(run_ids) - 1
        elif len(run_ids) > 1:
            verdict.doubled.append(f"{tool} ran {len(run_ids)} times for {label}")
    wanted = {(message.label, effect) for message in evidence.messages for effect in message.effects}
    wanted |= {(label, "release") for label in verdict.given_up}  # A turn that fails is undone.
    verdict.doubled += [f"Nobody asked for {tool} of {label}" for label, tool in runs.keys() - wanted]
    verdict.doubled += [f"Nobody asked for {turn_id}" for turn_id in turns.keys() - evidence.asked_for]
    verdict.lost += [
        f"There is no record of {turn_id}" for turn_id in evidence.during_takeovers - turns.keys()
    ]


def _check_answer(verdict: Verdict, evidence: Evidence, message: Message, turns: dict, runs: dict) -> None:
    label = message.label
    if label not in evidence.accepted:
        verdict.stuck.append(f"{label} was never accepted")
        return
    promised = [ids[label] for ids in (evidence.accepted, evidence.decided) if label in ids]
    if missing := [turn_id for turn_id in promised if turn_id not in turns]:
        verdict.lost.append(f"{label} became {missing[0]}, of which there is no record")
        return
    turn = turns[promised[-1]]
    reply = turn.get("result") or ""
    # The model repeats every result since the last message, which by now can be another's.
    own = reply.rpartition("\n")[2] if message.kind.endswith("approval") else reply
    if turn["status"] == "pending" or turn["waits"]:
        return
    is_relaunched = message.kind in ("idempotent", "crashing", *GRAPHS)
    if is_relaunched and str(turn.get("error")).startswith("tool_crashed"):
        verdict.given_up.append(label)
    elif turn["status"] != "succeeded":
        verdict.lost.append(f"{label} failed: {turn['error']}")
    elif evidence.heard.get(turn["id"], reply) != reply:
        verdict.lost.append(f"The listener to {label} was told something other than its record")
    elif message.kind == "blocking" and "(timeout)" in reply:
        pass
    elif message.kind in ("python", "blocking") and "outcome_unknown" in reply:
        verdict.unknown.append(label)
    elif absent := [tool for tool in message.effects if (label, tool) not in runs]:
        verdict.lost.append(f"{absent[0]} never ran for {label}")
    elif f"ran {label}" not in reply or "outcome_unknown" in own:
        verdict.lost.append(f"{label} was answered with {reply!r}")


def _check_order(verdict: Verdict, evidence: Evidence, turns: dict, effects: list[tuple[str, str]]) -> None:
    """Turns are numbered as they were sent, and their effects come in the ledger as they are numbered."""
    messages = {each.label: each for each in evidence.messages if evidence.accepted.get(each.label) in turns}
    sent, done = defaultdict(list), defaultdict(list)
    for label, message in messages.items():
        sent[message.session].append((turns[evidence.accepted[label]]["number"], label))
    # A tool whose outcome is unknown can still take effect, once its process thaws.
    for label, tool in (each for each in effects if each[0] not in (*verdict.unknown, *verdict.given_up)):
        # An approved call takes its place from the decision, and a graph's calls from the answer.
        message = messages.get(label)
        turn = message and turns.get(evidence.decided.get(label) or evidence.accepted[label])
        if turn and tool in message.effects:
            done[message.session].append(((turn["number"], message.place_of(tool)), f"{tool} of {label}"))
    for sequence in (*sent.values(), *done.values()):
        verdict.out_of_order += [
            f"{first} and {second} changed places" for (a, first), (b, second) in pairwise(sequence) if a > b
        ]
