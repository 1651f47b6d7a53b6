"""Registers the workflow's search attributes. A workflow that set an unknown one would be stuck for ever."""

import logging
from contextlib import suppress
from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.client import Client
from temporalio.service import RPCError

from engines.temporal.workflow import AGENT, STATE, WAITING_FOR

log = logging.getLogger(__name__)
KEYS = (STATE, WAITING_FOR, AGENT)
TIMEOUT = timedelta(seconds=10)


async def prepare(client: Client) -> bool:
    """Add the attributes if this client may, which in Temporal Cloud it may not. True if they can be used."""
    wanted = {key.name: IndexedValueType.ValueType(key.indexed_value_type) for key in KEYS}
    with suppress(RPCError):
        request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=wanted)
        await client.operator_service.add_search_attributes(request, timeout=TIMEOUT)
    try:
        await client.count_workflows(" AND ".join(f"{name} = 'none'" for name in wanted), rpc_timeout=TIMEOUT)
    except RPCError as error:
        log.warning(
            "AGENT_SEARCH_ATTRIBUTES has no effect until this worker restarts: %s. The namespace needs "
            "AgentState and AgentName (Keyword), and AgentWaitingFor (KeywordList).",
            error.message,
        )
        return False
    return True
