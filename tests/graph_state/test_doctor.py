"""What `doctor` says of graphs."""

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from orchestrator.cli.doctor.store import check_store
from orchestrator.settings.core import CoreSettings
from orchestrator.store.schema import migrate


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
async def test_doctor_counts_threads_and_items_if_there_are_any(graph_services, kind, tmp_path, monkeypatch):
    service = graph_services.at(url := graph_services.new_url(kind))
    service.write(migrate)
    monkeypatch.setenv("AGENT_DATABASE_URL", url)
    monkeypatch.setenv("AGENT_DATA_DIR", str(tmp_path))

    async def said():
        return str([finding async for finding in check_store(CoreSettings.load())])

    assert "Graphs" not in await said()
    saver = service.saver(thread := service.new_thread())
    for key in "ab":
        saver.put({"configurable": {"thread_id": thread}}, empty_checkpoint(), {}, {})
        service.store("alice").put(("notes",), key, {})
    assert "Graphs keep 1 thread, and 2 items in their store." in await said()
