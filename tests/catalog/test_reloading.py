import asyncio
import shutil
from contextlib import asynccontextmanager, suppress

import pytest

from orchestrator.catalog import folder
from orchestrator.catalog.folder import FolderCatalog
from orchestrator.runners.table import RUNNERS
from tests.catalog.manifest_samples import text_of, tool


@asynccontextmanager
async def watched(path):
    source = FolderCatalog(path, RUNNERS)
    task = asyncio.create_task(source.watch())
    try:
        yield source
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def until(condition, nudge=lambda: None):
    async with asyncio.timeout(20):
        while not condition():
            nudge()
            await asyncio.sleep(0.2)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "_RECHECK_SECONDS", 0.05)
    path = tmp_path / "catalog" / "tools.yaml"
    path.parent.mkdir()
    path.write_text(text_of(tool("first")))
    return path


async def test_an_edit_is_noticed_without_polling(file, monkeypatch):
    monkeypatch.setattr(folder, "_RECHECK_SECONDS", 3600)
    async with watched(file.parent) as source:
        for name in ("second", "third"):
            text = text_of(tool(name))
            await until(lambda n=name: n in source.current.entries, lambda t=text: file.write_text(t))
        assert list(source.current.entries) == ["third"]


async def test_a_broken_edit_keeps_the_last_good_catalog_until_its_script_is_saved(file, caplog):
    async with watched(file.parent) as source:
        good = source.current
        file.write_text(text_of(tool("second", command=["python", "second.py"])))
        await until(lambda: "second.py" in caplog.text)
        assert source.current is good
        (file.parent / "second.py").write_text("")
        await until(lambda: "second" in source.current.entries)
    assert caplog.text.count("Keeping the last good catalog") == 1


async def test_files_that_tools_write_cause_no_reload(file, monkeypatch):
    looks, loads = [], []
    fingerprint = folder.fingerprint
    async with watched(file.parent):
        monkeypatch.setattr(folder, "load_folder", lambda *given: loads.append(given))
        monkeypatch.setattr(folder, "fingerprint", lambda path: looks.append(path) or fingerprint(path))
        await until(lambda: len(looks) > 5, lambda: (file.parent / "ledger.jsonl").write_text("{}"))
    assert loads == []


async def test_a_folder_that_is_removed_and_made_again_is_followed(file, caplog):
    async with watched(file.parent) as source:
        shutil.rmtree(file.parent)
        await until(lambda: "does not exist" in caplog.text)
        assert list(source.current.entries) == ["first"]
        file.parent.mkdir()
        file.write_text(text_of(tool("second")))
        await until(lambda: "second" in source.current.entries)


async def test_a_mounted_configmap_is_read_once_and_followed(tmp_path):
    def publish(name):
        (tmp_path / f"..{name}").mkdir()
        (tmp_path / f"..{name}" / "tools.yaml").write_text(text_of(tool(name)))
        (tmp_path / "..data_tmp").symlink_to(f"..{name}")
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish("first")
    (tmp_path / "tools.yaml").symlink_to("..data/tools.yaml")
    async with watched(tmp_path) as source:
        publish("second")
        await until(lambda: "second" in source.current.entries)
        assert source.current.entries["second"].folder == tmp_path
