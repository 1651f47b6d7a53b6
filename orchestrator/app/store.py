"""The database, the bus, and the conversations on top of them."""

from functools import partial

from sqlalchemy import Connection, select
from sqlalchemy.exc import DatabaseError

from engines.ports import StoreUnavailable
from orchestrator.app.services import Services
from orchestrator.conversations.bus import TurnBus
from orchestrator.conversations.run_reports import RunReports
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.sweep import enforce_retention
from orchestrator.errors import SetupError
from orchestrator.settings.core import CoreSettings
from orchestrator.store.database import Database, database_url
from orchestrator.store.intake import Intake
from orchestrator.store.schema import migrate


async def open_database(settings: CoreSettings) -> Database:
    """Migrated, and the caller's to close."""
    try:
        settings.agent_data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database(database_url(settings))
    except OSError as error:
        raise SetupError(f"Cannot make {error.filename}: {error.strerror}. Set AGENT_DATA_DIR.") from None
    try:
        await database.write(migrate)
    except (StoreUnavailable, DatabaseError) as error:
        database.close()
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise SetupError(f"Cannot use the database: {cause}. Check AGENT_DATABASE_URL.") from None
    return database


async def wire(services: Services) -> None:
    settings = services.settings
    services.database = database = await open_database(settings)
    services.resources.callback(database.close)
    services.checks["store"] = partial(database.read, _answers)
    if settings.agent_nats_url:
        from bridge.broker import Broker

        services.broker = await services.resources.enter_async_context(
            Broker(settings.agent_nats_url.get_secret_value())
        )
    services.bus = TurnBus(database, services.broker)
    services.jobs.append(services.bus.run)
    intake = Intake(
        services.journals,
        settings.agent_engine,
        settings.agent_session_ttl_seconds,
        settings.agent_max_queued_turns,
    )
    services.conversations = Conversations(database, intake)
    services.reports = RunReports(services.conversations)
    if settings.agent_notify_url and settings.agent_notify_secret:
        from orchestrator.conversations.notifications import Notifier

        secret = settings.agent_notify_secret.get_secret_value()
        notifier = Notifier(
            database, settings.agent_notify_url, secret, settings.public_url, services.registry
        )
        services.journals.members.append(notifier)
        services.jobs.append(notifier.run)
    if settings.agent_retention_seconds and services.role == "serve":
        services.jobs.append(partial(enforce_retention, database, settings.agent_retention_seconds))


def _answers(connection: Connection) -> bool:
    return connection.execute(select(1)).scalar() == 1
