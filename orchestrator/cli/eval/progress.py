"""Runs the cases under a progress bar, and prints each verdict as it is reached."""

import asyncio
import logging
import sys
import textwrap
from collections.abc import Sequence

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from orchestrator.cli.eval import report
from orchestrator.cli.eval.reading import CaseFile
from orchestrator.cli.eval.running import Result, run_all
from orchestrator.cli.terminal import printable
from orchestrator.wording import in_dollars

_COLOURS = {"passed": "green", "failed": "red", "error": "magenta"}


class EachWarningOnce(logging.Handler):
    """Every attempt loads the catalog anew, and would repeat its notices."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := printable(self.format(record))) not in self._seen:
            self._seen.add(text)
            print(text, file=sys.stderr)


def run_and_show(file: CaseFile, results: Sequence[Result], concurrency: int, verbose: bool) -> None:
    console, unshown = Console(stderr=True, soft_wrap=True), {id(result): result for result in results}
    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    bar = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task("", total=sum(result.repeats for result in results))

    def show(result: Result) -> None:
        del unshown[id(result)]
        label = typer.style(f"{result.verdict:<6}", fg=_COLOURS[result.verdict], bold=True)
        place = "" if result.verdict == "passed" else f"  ({file.path}:{result.line})"
        text = f"{label} {printable(report.heading(result) + place)}"
        if verbose or result.verdict != "passed":
            text += "\n" + textwrap.indent(printable(report.details(result)), " " * 7)
        # On a terminal, the bar has replaced `sys.stdout`, so as to stay below what is printed.
        typer.echo(text, file=sys.stdout if sys.stdout.isatty() else None)

    def on_attempt(result: Result) -> None:
        tokens, cost = report.spent(results)
        bar.update(task, advance=1, description=f"{tokens:,} tokens" if cost is None else in_dollars(cost))
        if len(result.attempts) == result.repeats:
            show(result)

    try:
        with bar:
            asyncio.run(run_all(file, results, concurrency, on_attempt))
    finally:
        for result in [*unshown.values()]:
            if result.verdict == "error":
                show(result)
