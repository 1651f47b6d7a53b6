"""The `orchestrator` command. Each command imports what it needs when it runs."""

import sys

import typer

from orchestrator.cli import chat, check, controller, db, init, serve, tool
from orchestrator.cli.doctor.command import doctor
from orchestrator.cli.eval.command import evaluate
from orchestrator.cli.importing.command import import_file
from orchestrator.cli.replay.command import replay
from orchestrator.errors import OrchestratorError, SetupError


def build_cli() -> typer.Typer:
    # Plain tracebacks: the pretty ones can show local variables, and so credentials.
    app = typer.Typer(
        help="A durable, tool-using agent behind an OpenAI-compatible API.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_trust_private_authorities)
    for command in (serve.serve, serve.worker, controller.controller, chat.chat, init.init, check.check):
        app.command()(command)
    app.command("import")(import_file)
    app.command()(doctor)
    app.command("eval")(evaluate)
    app.command()(replay)
    app.command()(db.rotate_key)
    tools = typer.Typer(help="Try the catalog's tools.", no_args_is_help=True)
    tools.command()(tool.run)
    app.add_typer(tools, name="tool")
    store = typer.Typer(help="Migrate, back up or move the store.", no_args_is_help=True)
    for action in (db.migrate, db.backup, db.copy):
        store.command()(action)
    app.add_typer(store, name="db")
    return app


def _trust_private_authorities(context: typer.Context) -> None:
    # `init` connects to nothing, and the controller only to its cluster.
    if context.invoked_subcommand in ("init", "controller"):
        return
    from orchestrator.settings import base, certificates

    try:
        if certificates.PRIVATE in map(str.upper, base.variables()):
            from orchestrator.settings.core import CoreSettings

            if (settings := CoreSettings.load()).agent_ca_file:
                certificates.trust(settings.agent_ca_file, settings.agent_data_dir)
    except SetupError:
        if context.invoked_subcommand != "doctor":  # It reports a wrong setting among its findings.
            raise


def main() -> None:
    try:
        build_cli()(prog_name="orchestrator")
    except OrchestratorError as error:
        sys.exit(str(error))
