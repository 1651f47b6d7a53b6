"""Opens the database and NATS, and builds the bus and the webhooks on them."""

from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy.exc import DatabaseError

from engines.ports import StoreUnavailable
from orchestrator.app.process import Process
from orchestrator.conversations.bus import TurnBus
from orchestrator.conversations.sweep import enforce_retention
from orchestrator.errors import SetupError
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.store.database import Database, database_url
from orchestrator.store.journal import Journal
from orchestrator.store.schema import upgrade

if TYPE_CHECKING:
    from bridge.broker import Broker


async def open_database(settings: CoreSettings) -> Database:
    """Open and migrate the database. The caller closes it."""
    try:
        settings.agent_data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database(database_url(settings))
    except OSError as error:
        raise SetupError(f"Cannot make {error.filename}: {error.strerror}. Set AGENT_DATA_DIR.") from None
    try:
        await upgrade(database)
    except (StoreUnavailable, DatabaseError) as error:
        database.close()
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise SetupError(f"Cannot use the database: {cause}. Check AGENT_DATABASE_URL.") from None
    return database


async def open_store(process: Process) -> Database:
    database = await open_database(process.settings)
    process.resources.callback(database.close)
    process.checks["store"] = database.is_ready
    if (kept := process.settings.agent_retention_seconds) and process.role == "serve":
        process.repeat("retention", partial(enforce_retention, database, kept), min(kept, 60))
    return database


async def open_broker(process: Process) -> "Broker | None":
    if not (url := process.settings.agent_nats_url):
        return None
    from bridge.broker import Broker
    from bridge.login import BadCredentials

    try:
        broker = Broker(url.get_secret_value(), BridgeSettings.load().agent_nats_credentials_dir)
    except BadCredentials as error:
        raise SetupError(f"{error}.") from None
    return await process.resources.enter_async_context(broker)


def build_bus(process: Process, database: Database, broker: "Broker | None") -> TurnBus:
    bus = TurnBus(database, broker)
    process.repeat("bus", bus.run)
    return bus


def build_notifiers(process: Process, database: Database) -> list[Journal]:
    settings = process.settings
    if not (settings.agent_notify_url and settings.agent_notify_secret):
        return []
    from orchestrator.conversations.notifications import Notifier

    secret = settings.agent_notify_secret.get_secret_value()
    notifier = Notifier(database, settings.agent_notify_url, secret, settings.public_url, process.registry)
    process.add_loop("notifications", notifier.run)
    return [notifier]
