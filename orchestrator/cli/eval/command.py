"""The command's options and its exit status."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError, SetupError

FAILED, BROKEN_SETUP, NOT_JUDGED, INTERRUPTED = 1, 2, 3, 130
MAX_CONCURRENCY = 64
MAX_REPEATS = 1000


def evaluate(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The cases, in YAML.")],
    repeat: Annotated[int, typer.Option(min=1, max=MAX_REPEATS, help="The attempts at each case.")] = 1,
    pass_rate: Annotated[
        float, typer.Option(min=0.001, max=1, help="The share of a case's attempts that must pass.")
    ] = 1,
    concurrency: Annotated[int, typer.Option(min=1, max=MAX_CONCURRENCY, help="The attempts at once.")] = 4,
    only: Annotated[
        str, typer.Option(metavar="TEXT", help="Run only the cases whose name contains this.")
    ] = "",
    junit: Annotated[Path | None, typer.Option(metavar="XML", help="Also write a JUnit report.")] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="Show the cases that pass in full, too.")
    ] = False,
) -> None:
    """Run cases against the configured model. Tools are stubbed, unless the file lists them as real."""
    import asyncio
    import logging
    import time
    import traceback

    from orchestrator.cli.eval import progress, report, running
    from orchestrator.cli.eval.reading import read_cases

    logging.basicConfig(handlers=[progress.EachWarningOnce()], format="%(message)s")
    began, interrupted = time.monotonic(), False
    try:
        # First, so that no earlier report is taken for this run's, and no run is paid for and then lost.
        _write(junit, b"", path)
        file = read_cases(path)
        results = [
            running.Result(case, line, repeat, pass_rate)
            for case, line in zip(file.suite.cases, file.case_lines(), strict=True)
            if only.casefold() in case.title.casefold()
        ]
        if not results:
            raise SetupError(f'{path} has no case whose name contains "{only}".')
        asyncio.run(running.check(file))
        try:
            progress.run_and_show(file, results, concurrency, verbose)
        except KeyboardInterrupt:
            interrupted = True
        typer.echo(f"\n{report.summary(results, time.monotonic() - began)}")
        _write(junit, report.junit(path, results, time.monotonic() - began), path)
    except OrchestratorError as error:
        typer.echo(printable(str(error)), err=True)
        raise typer.Exit(BROKEN_SETUP) from None
    except Exception:  # Python's own status, 1, would say that a case failed.
        typer.echo(printable(traceback.format_exc()), err=True)
        raise typer.Exit(NOT_JUDGED) from None
    verdicts = {result.verdict for result in results}
    status = NOT_JUDGED if "error" in verdicts else FAILED if "failed" in verdicts else 0
    raise typer.Exit(INTERRUPTED if interrupted else status)


def _write(path: Path | None, xml: bytes, cases: Path) -> None:
    if path is None:
        return
    if path.resolve() == cases.resolve() or path.suffix.lower() in (".yaml", ".yml"):
        raise SetupError(f"--junit would overwrite {path}. Name a file for the report, such as report.xml.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(xml)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None
