"""Files under `orchestrator.testing` and `orchestrator tool run`, and as time passes."""

import shutil
import sqlite3
from base64 import b64encode
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from sqlalchemy import event
from typer.testing import CliRunner

from e2e.harness import file_tools
from e2e.harness.catalog import Catalog, tool
from e2e.harness.waiting import eventually
from engines.loop.files import Allowance, for_the_model, refs_in
from engines.loop.values import Message
from orchestrator.cli import tool as tool_command
from orchestrator.conversations.files import MAX_ATTACHMENTS, Files
from orchestrator.conversations.sweep import enforce_retention
from orchestrator.errors import NotFound
from orchestrator.settings.files import FileSettings
from orchestrator.testing import Call, Caller, Harness
from orchestrator.tools import File

CUSTOMER = Caller("customer", ("customer",))
DAY = 86400
LEAK = 'echo "key: $SHOP_TOKEN" >"$AGENT_OUTPUT_DIR/$SHOP_TOKEN.log"'
MANY = 'cd "$AGENT_OUTPUT_DIR"; for n in $(seq 10 40); do echo $n >$n.txt; done'


@pytest.fixture
def catalog(tmp_path):
    manifests = [tool(name, python=f"file_tools:{name}") for name in ("checksum", "write", "chart")]
    manifests += [tool("leak", command=["sh", "-c", LEAK], identityProviders=["shop"])]
    manifests += [tool("many", command=["sh", "-c", MANY])]
    manifests += [tool("copy", command=["sh", "-c", 'cp "$AGENT_FILES_DIR"/* "$AGENT_OUTPUT_DIR"'])]
    folder = Catalog(tmp_path / "catalog", manifests).folder
    shutil.copy(file_tools.__file__, folder)
    return folder


@pytest.fixture
def desk(catalog):
    with Harness(catalog) as desk:
        yield desk


def stored(desk):
    with closing(sqlite3.connect(desk.data_dir.parent / "orchestrator.sqlite")) as database:
        return sorted(row[0] for row in database.execute("SELECT content FROM file_contents"))


def test_a_test_attaches_files_and_gets_those_of_tools_and_of_stubs(desk):
    desk.stub("chart", ["Drawn.", File("stub.txt", "s")])
    desk.script([Call("copy", input="x"), Call("chart")], "Done.")

    turn = desk.say("Copy it.", files=[File("a.csv", "1,2")])

    assert turn.files == [File("a.csv", "1,2"), File("stub.txt", "s")]
    assert "1,2" in desk.prompts[0].text


def test_a_credential_is_masked_in_a_text_file_and_in_its_name(desk):
    desk.link("shop", "s3cret-token-4711")
    desk.script(Call("leak", input="x"), "Done.")

    [file] = desk.say("Go.").files

    assert file.content.startswith(b"key: ") and "4711" not in f"{file.name} {file.content}"


def test_only_the_first_twenty_files_of_a_call_are_kept(desk):
    desk.script(Call("many", input="x"), "Done.")

    assert len(desk.say("Go.").files) == 20 and "first 20" in desk.runs[0].result


def test_a_turn_with_no_files_asks_the_database_nothing_about_them(desk):
    statements, database = [], desk._sandbox.services.database
    desk._run(desk._sandbox.services.conversations.files.expire(None))  # Past the loop's first round.
    event.listen(database.engine, "before_cursor_execute", lambda _, __, sql, *___: statements.append(sql))
    desk.script([Call("count"), Call("count-python")], "Done.", Call("chart"), "Drawn.")

    desk.say("Count.")
    assert statements and not [each for each in statements if "file_contents" in each or "files.id" in each]
    desk.say("Draw.")
    assert [each for each in statements if "file_contents" in each]


def test_expiry_and_retention_take_files_but_not_an_upload_that_is_in_use(desk):
    conversations, run = desk._sandbox.services.conversations, desk._run
    files = conversations.files
    brief = run(files.upload(CUSTOMER, File("a", "brief"), "user_data", seconds=3600))
    run(files.upload(CUSTOMER, File("a", "unused"), "user_data"))
    desk.script(Call("write", name="a", text="returned"), "Done.")
    desk.say("Go.", files=[File("a", "used")])

    desk.advance(hours=2)
    with pytest.raises(NotFound):
        run(files.read(CUSTOMER, brief.id))
    run(files.expire(DAY))
    assert stored(desk) == [b"returned", b"unused", b"used"]

    desk.advance(days=2)
    run(files.expire(DAY))
    assert stored(desk) == [b"returned", b"used"]

    [used] = run(files.page(CUSTOMER, "user_data", None, 9, newest_first=True))
    [signature] = run(files.signatures(CUSTOMER, [used.id])).values()
    assert run(files.read_signed(used.id, signature)) == (used, b"used")

    desk.advance(days=20)
    with pytest.raises(NotFound):
        run(files.read_signed(used.id, signature))
    eventually(
        lambda: run(enforce_retention(conversations.database, DAY)) or stored(desk) == [b"used"], "retention"
    )
    run(files.expire(DAY))
    assert stored(desk) == []


def test_tool_run_takes_files_and_saves_those_returned_without_replacing_any(catalog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("one")
    app = typer.Typer()
    app.command()(tool_command.run)
    env = {"AGENT_CATALOG": str(catalog), "AGENT_DATA_DIR": str(tmp_path / "data")}

    result = CliRunner().invoke(app, ["copy", "x", "--file", "a.txt"], env=env, catch_exceptions=False)

    assert result.stderr == "Saved a (2).txt\n" and Path("a (2).txt").read_text() == "one"


async def test_only_the_body_bounds_what_a_client_sends_inline():
    def image(content):
        return {
            "type": "image_url",
            "image_url": {"url": f"data:image/png;base64,{b64encode(content).decode()}"},
        }

    parts = [image(bytes(17 * 2**20)), *(image(b"%d" % n) for n in range(MAX_ATTACHMENTS))]

    attached = await Files(None, FileSettings()).attached(CUSTOMER, [Message("user", parts)])

    assert len(attached.files) == MAX_ATTACHMENTS and attached.messages[0].content[-1] == parts[-1]
    [earlier, newest] = for_the_model(
        [*attached.messages, replace(attached.messages[0])], Allowance(2**24, 100)
    )
    assert newest == attached.messages[0] and not refs_in(earlier.content)


def test_a_link_cannot_be_worked_out_from_a_files_content(desk):
    files, run = desk._sandbox.services.conversations.files, desk._run

    def write_and_sign():
        desk.script(Call("write", name="a", text="known"), "Done.")
        desk.say("Go.")
        [file] = run(files.page(CUSTOMER, None, None, 9, newest_first=True))
        return file, run(files.signatures(CUSTOMER, [file.id]))[file]

    file, signature = write_and_sign()
    run(files.delete(CUSTOMER, file.id))
    again, _ = write_and_sign()

    assert (again.id, again.digest) == (file.id, file.digest)
    with pytest.raises(NotFound):
        run(files.read_signed(file.id, signature))
