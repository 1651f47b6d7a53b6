"""The `orchestrator doctor` command."""

from typing import Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.wording import counted

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}
LEVEL_WIDTH, TOPIC_WIDTH = 9, 10
TIMEOUT_SECONDS = 20


def doctor(
    timeout: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long to wait for answers, in all.")
    ] = TIMEOUT_SECONDS,
    replacing: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(
            metavar="FILE",
            help="Read the settings of agent-controller's orchestrator from FILE, or from - for standard "
            "input, and name what would behave differently.",
        ),
    ] = None,
) -> None:
    """Check the settings and all that they name, and show what each engine has in flight."""
    import logging
    import os
    from collections import Counter

    from orchestrator.cli.doctor.checks import compare, run_doctor
    from orchestrator.cli.doctor.findings import Level
    from orchestrator.cli.doctor.migration.env_file import read_variables

    # Findings are masked, and what a library logs is not.
    logging.disable()
    levels = Counter[Level]()
    for finding in compare(read_variables(replacing), timeout) if replacing else run_doctor(timeout):
        levels[finding.level] += 1
        label = typer.style(f"{finding.level:{LEVEL_WIDTH}}", fg=COLOURS.get(finding.level), bold=True)
        typer.echo(f"{label}{finding.topic:{TOPIC_WIDTH}}{printable(finding.text)}")
        if finding.remedy:
            typer.echo(f"{'':{LEVEL_WIDTH + TOPIC_WIDTH}}{printable(finding.remedy)}")
    faults, warnings = levels[Level.FAULT], levels[Level.WARNING]
    typer.echo(f"\n{counted(faults, 'fault')}, {counted(warnings, 'warning')}.")
    # An ordinary exit would wait for a thread that is stuck on a silent server. `echo` has flushed.
    os._exit(1 if faults else 0)
