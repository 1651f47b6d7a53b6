"""A connection to Temporal that notices when it has gone silent."""

import asyncio
import os
from datetime import timedelta
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.service import KeepAliveConfig, RPCError, RPCStatusCode

RPC_TIMEOUT = timedelta(seconds=3)
CHECK_SECONDS = 3
KEEP_ALIVE = KeepAliveConfig(interval_millis=4000, timeout_millis=4000)
"""A server hangs up on a client that pings more often than every 10 s while it has nothing to answer. The
engine's checks are more frequent than these pings, so one is sent only once the answers have stopped."""
_REFUSALS = (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED)


async def connect(address: str, namespace: str) -> Client:
    """Connect. TLS and the API key come from the SDK's own settings, such as TEMPORAL_API_KEY."""
    try:
        config = ClientConfig.load_client_connect_config()
    except OSError as error:
        named = (name for name, value in os.environ.items() if Path(value) == Path(error.filename))
        setting = next((name for name in named if name.startswith("TEMPORAL_")), "Temporal's config file")
        if "-----BEGIN" in str(error.filename):
            raise RuntimeError(f"{setting} should name a file, but holds a key or a certificate.") from None
        raise RuntimeError(
            f"{setting} names {error.filename}, which cannot be read: {error.strerror}."
        ) from None
    config["target_host"], config["namespace"] = address, namespace
    try:
        async with asyncio.timeout(RPC_TIMEOUT.total_seconds()):
            return await Client.connect(**config, keep_alive_config=KEEP_ALIVE, connect_timeout=RPC_TIMEOUT)
    except ValueError as error:
        raise RuntimeError(f"Check the TEMPORAL_TLS settings: {error}") from None


async def check(client: Client) -> None:
    """Raise unless the namespace can be used. Temporal Cloud refuses gRPC's health check to an API key."""
    try:
        async with asyncio.timeout(RPC_TIMEOUT.total_seconds()):
            request = DescribeNamespaceRequest(namespace=client.namespace)
            await client.workflow_service.describe_namespace(request)
    except RPCError as error:
        # A server that is limiting our rate is there.
        if error.status is not RPCStatusCode.RESOURCE_EXHAUSTED:
            raise


def explain(error: Exception) -> str:
    """The cause of a failure to connect or to call, for an operator."""
    if isinstance(error, TimeoutError):
        return "It does not answer."
    if isinstance(error, RPCError) and error.status in _REFUSALS:
        # Temporal Cloud says the same of a namespace that does not exist.
        return f"{error.message} Check TEMPORAL_NAMESPACE, and that these credentials may write to it."
    return str(error)
