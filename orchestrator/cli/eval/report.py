"""What `eval` prints, and its JUnit file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.cli.eval.judging import Attempt, written
from orchestrator.cli.eval.running import Result
from orchestrator.cli.terminal import printable
from orchestrator.wording import counted, in_dollars

_SHOWN_RESULT_CHARS = 300
_JUNIT_TAGS = {"failed": "failure", "error": "error", "not run": "skipped"}


def heading(result: Result) -> str:
    share = f" ({result.passes} of {result.repeats})" if result.repeats > 1 else ""
    return f"{result.case.title}{share}"


def details(result: Result) -> str:
    """What happened in the attempts that did not pass, or else in all. Those alike are shown once."""
    shown = [each for each in result.attempts if not each.passed] or result.attempts
    stories = Counter("\n".join(_story(each)) for each in shown)
    if result.repeats == 1:
        return "".join(stories)
    return "\n".join(f"In {counted(count, 'attempt')}:\n{story}" for story, count in stories.items())


def summary(results: Sequence[Result], seconds: float) -> str:
    counts = Counter(result.verdict for result in results)
    verdicts = [f"{counts['passed']} of {counted(len(results), 'case')} passed"]
    for verdict, words in (("failed", "failed"), ("error", "could not be judged"), ("not run", "not run")):
        verdicts += [f"{counts[verdict]} {words}"] if counts[verdict] else []
    tokens, cost = spent(results)
    price = "at no known price" if cost is None else in_dollars(cost)
    return f"{', '.join(verdicts)}. {tokens:,} tokens, {price}, in {seconds:.0f} s."


def spent(results: Sequence[Result]) -> tuple[int, float | None]:
    turns = [turn for result in results for attempt in result.attempts for turn in attempt.turns]
    costs = [turn.cost for turn in turns if turn.cost is not None]
    return sum(turn.tokens for turn in turns), sum(costs) if costs else None


def junit(path: Path, results: Sequence[Result], seconds: float) -> bytes:
    counts = Counter(result.verdict for result in results)
    totals = {"tests": len(results), "failures": counts["failed"], "errors": counts["error"]}
    common = {"name": _legal(path.name), "time": f"{seconds:.3f}"} | {k: str(v) for k, v in totals.items()}
    root = Element("testsuites", common)
    suite = SubElement(root, "testsuite", common, skipped=str(counts["not run"]))
    properties, (tokens, cost) = SubElement(suite, "properties"), spent(results)
    SubElement(properties, "property", name="tokens", value=str(tokens))
    if cost is not None:
        SubElement(properties, "property", name="cost", value=f"{cost:.6f}")
    for result in results:
        place = {"classname": _legal(path.stem), "file": _legal(str(path)), "line": str(result.line)}
        took = sum(each.seconds for each in result.attempts)
        case = SubElement(suite, "testcase", place, name=_legal(result.case.title), time=f"{took:.3f}")
        if tag := _JUNIT_TAGS.get(result.verdict):
            SubElement(case, tag, message=_legal(_cause(result))).text = _legal(details(result))
        else:
            SubElement(case, "system-out").text = _legal(details(result))
    indent(root)
    xml: bytes = tostring(root, "utf-8", xml_declaration=True)
    return xml


def _cause(result: Result) -> str:
    errors = [each.error for each in result.attempts if each.error]
    faults = [fault for each in result.attempts for fault in each.faults]
    return "The run was stopped before this case." if result.verdict == "not run" else (errors or faults)[0]


def _story(attempt: Attempt) -> Iterator[str]:
    yield from filter(None, (attempt.error, *attempt.faults))
    yield from (f"  call: {written(call)}" for call in attempt.calls)
    for run in attempt.runs:
        result = " ".join(run.result.split())
        cut = f"{result[:_SHOWN_RESULT_CHARS]}..." if len(result) > _SHOWN_RESULT_CHARS else result
        yield f"  {'failure' if run.error else 'result'} of {run.name}: {cut}"
    for turn in attempt.turns:
        if turn.reply:
            # A wait's id differs each time, and would make attempts that went alike look different.
            yield f"  reply: {re.sub(r' [(]id: wait-[0-9a-f]+[)]', '', turn.reply)}".replace("\n", "\n    ")


def _legal(text: str) -> str:
    """The text without the characters that XML cannot hold."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
