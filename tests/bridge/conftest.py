import asyncio
import inspect

import pytest

from bridge.broker import Broker
from e2e.harness.services import Nats


@pytest.fixture
def server(tmp_path):
    with Nats(tmp_path) as server:
        yield server


@pytest.fixture
async def broker(server):
    async with Broker(server.url) as broker:
        await broker.connection()
        yield broker


@pytest.fixture
def until():
    async def until(condition, timeout=30):
        async with asyncio.timeout(timeout):
            while True:
                value = condition()
                if value := await value if inspect.isawaitable(value) else value:
                    return value
                await asyncio.sleep(0.02)

    return until
