from contextlib import closing

import pytest
from sqlalchemy import URL

from orchestrator.store.database import Database
from orchestrator.store.schema import migrate


@pytest.fixture
async def database(tmp_path):
    """SQLite alone, since the loop's rules are the same on both databases."""
    with closing(Database(URL.create("sqlite", database=str(tmp_path / "store.sqlite")))) as database:
        await database.write(migrate)
        yield database
