"""The metrics of one process. No caller can add a label's value, and the catalog only so many."""

from collections import defaultdict

from prometheus_client import CollectorRegistry, Counter, Histogram

from engines.loop.values import Reply

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 900, 3600)
TURN_OUTCOMES = ("succeeded", "failed", "cancelled")
MOST_NAMES = 200
TOKEN_TYPES = ("input", "output", "cached", "cache_write", "reasoning")
OTHER = "_OTHER"


class Metrics:
    def __init__(self, registry: CollectorRegistry, engine: str) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"orchestrator_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(
                f"orchestrator_{name}_seconds", meaning, labels, registry=registry, buckets=SECONDS
            )

        self.turns = counter("turns", "Turns that ended.", "engine", "outcome")
        self.firings = counter("schedule_firings", "Turns of schedules that ended.", "outcome")
        self.turn_duration = histogram("turn_duration", "From a turn's acceptance to its end.", "engine")
        self.first_token = histogram(
            "turn_first_token", "From a turn's acceptance to the first token of its reply.", "engine"
        )
        self.model_calls = counter("model_calls", "Attempts at a model call.", "engine", "outcome")
        self.model_duration = histogram("model_call_duration", "The length of an attempt.", "engine")
        self.model_first_token = histogram(
            "model_first_token", "From the start of an attempt to its first text.", "engine"
        )
        self.tokens = counter("model_tokens", "Tokens that the model read or wrote.", "engine", "type")
        self.model_usage = counter(
            "model_usage_tokens",
            "Tokens, by the model and the agent that spent them.",
            "model",
            "agent",
            "type",
        )
        self.model_cost = counter("model_cost_dollars", "What calls cost, in US dollars.", "model", "agent")
        self.model_failures = counter("model_failures", "Attempts that failed, by model.", "model", "outcome")
        self.runs = counter(
            "tool_runs", "Runs of tools and pod agents that ended.", "engine", "tool", "outcome"
        )
        self.run_duration = histogram(
            "tool_run_duration", "From a run's claim to its outcome.", "engine", "launcher"
        )
        self.decisions = counter("gate_verdicts", "The gate's verdicts.", "engine", "verdict")
        self.requests = counter("http_requests", "Requests that were served.", "method", "route", "status")
        self.request_duration = histogram(
            "http_request_duration", "From a request's arrival to its last byte.", "method", "route"
        )
        self._names = defaultdict[str, set[str]](set)
        # `rate` misses the first increase of a series that did not start at zero.
        for outcome in TURN_OUTCOMES:
            self.turns.labels(engine, outcome)
            self.firings.labels(outcome)
        self.model_calls.labels(engine, "ok")

    def label(self, kind: str, name: str) -> str:
        if len(names := self._names[kind]) < MOST_NAMES:
            names.add(name)
        return name if name in names else OTHER

    def count_usage(self, engine: str, agent: str | None, reply: Reply) -> None:
        usage, whose = reply.usage, (self.label("model", reply.model), self.label("agent", agent or ""))
        self.tokens.labels(engine, "input").inc(usage.input_tokens)
        self.tokens.labels(engine, "output").inc(usage.output_tokens)
        for kind in TOKEN_TYPES:
            self.model_usage.labels(*whose, kind).inc(getattr(usage, f"{kind}_tokens"))
        if usage.cost is not None:
            self.model_cost.labels(*whose).inc(usage.cost)
