"""The `orchestrator rotate-key` command."""

import typer

from orchestrator.errors import OrchestratorError


def rotate_key() -> None:
    """Encrypt every linked credential anew, under the current key. A generated key is replaced first."""
    import asyncio

    from orchestrator.app.accounts import rotate_key

    rotated = asyncio.run(rotate_key())
    typer.echo(f"Values encrypted anew: {rotated.resealed}.")
    if rotated.unreadable:
        raise OrchestratorError(
            f"Values that could not be read: {rotated.unreadable}. Add the key that encrypted them to "
            "IDENTITY_LINK_DECRYPTION_KEYS, and run this again."
        )
    typer.echo("No other key is needed any more.")
