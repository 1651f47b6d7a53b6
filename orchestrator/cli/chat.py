"""`orchestrator chat`: a conversation in the terminal."""

import secrets
import sys
from typing import Annotated

import typer

from orchestrator.errors import OrchestratorError


def chat(
    url: Annotated[
        str | None, typer.Option(help="The server. By default, where `serve` listens on this machine.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="AGENT_TOKEN", help="A bearer token. By default, the one generated for `customer`."
        ),
    ] = None,
    session: Annotated[
        str | None, typer.Option(help="The conversation to continue. By default, a new one.")
    ] = None,
) -> None:
    """Talk to a running server. When input is piped, each line is one message."""
    import asyncio

    from orchestrator.cli.chat_client import ChatClient, parse_url
    from orchestrator.cli.chat_screen import ChatScreen
    from orchestrator.settings.accounts import is_loopback

    address = parse_url(url or _local_url())
    if not token and not is_loopback(address.host or ""):
        raise OrchestratorError(f"The generated token is not sent to {address}. Give one with --token.")
    session = session or f"chat-{secrets.token_hex(4)}"
    client = ChatClient(address, token or _local_token(), session)
    asyncio.run(client.connect())
    if sys.stdin.isatty():
        ChatScreen(client).converse()
    else:
        ChatScreen(client).answer_each(sys.stdin.buffer)


def _local_url() -> str:
    from orchestrator.settings.core import CoreSettings

    settings = CoreSettings.load()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.agent_http_host, settings.agent_http_host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.agent_http_port}"


def _local_token() -> str:
    from orchestrator.identity.local import CUSTOMER, local_identities
    from orchestrator.settings.core import CoreSettings

    [token] = local_identities(CoreSettings.load().agent_data_dir, [CUSTOMER])
    return token
