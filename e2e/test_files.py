"""Files, from an upload or an attachment through tools and the model to a download and an erasure."""

import base64
import hashlib
import json
import os
import re
import shutil
import sqlite3
from contextlib import closing

import httpx
import openai
import psycopg
import pytest

from e2e.harness import file_tools
from e2e.harness.browsing import Reader, chromium, signed_in_tab
from e2e.harness.catalog import agent, tool
from e2e.harness.file_tools import png
from e2e.harness.replies import Call, Fail, asking_for
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user
from e2e.harness.waiting import eventually, unique
from e2e.test_docs import examples
from orchestrator.store.introspection import all_tables

one_engine = pytest.mark.parametrize("engine", ["langgraph"], indirect=True, scope="module")
MAX_BYTES = 100_000
PAGE = b"<script>document.title = 'ran'</script>"
SHOUT = """
cd "$AGENT_FILES_DIR" && for name in *; do tr a-z A-Z <"$name" >"$AGENT_OUTPUT_DIR/loud-$name"; done
ln -s "$AGENT_FILES_DIR/$name" "$AGENT_OUTPUT_DIR/link"; mkfifo "$AGENT_OUTPUT_DIR/pipe"
touch "$1.began"; until [ -e "$1" ]; do sleep 0.05; done; echo x >>"$1.ran"; ls
"""


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    """Each engine gets one of the two databases."""
    manifests = [tool(name, python=f"file_tools:{name}") for name in ("checksum", "write", "chart")]
    manifests += [
        tool("shout", command=["sh", "-c", SHOUT, "shout"]),
        agent("viewer", graph="file_tools:viewer"),
    ]
    manifests += [agent("clerk", agentPrompt="You write.", toolRefs=["write"])]
    env = {"AGENT_MAX_FILE_BYTES": MAX_BYTES, "AGENT_MAX_FILE_BYTES_PER_SUBJECT": 3 * MAX_BYTES}
    identities = {name: ["customer"] for name in ("lister", "hoarder", "leaver")}
    stack = new_module_stack(
        engine,
        manifests=manifests,
        env=env | VOUCHING,
        identities=identities | OPEN_WEBUI,
        postgres=engine == "temporal",
        start=False,
    )
    shutil.copy(file_tools.__file__, stack.catalog.folder)
    return stack.start()


def upload(user, name, content, **options):
    return user.openai.files.create(file=(name, content), **{"purpose": "user_data", **options})


def said(text, *parts):
    return {"role": "user", "content": [{"type": "text", "text": text}, *parts]}


def by_id(file):
    return {"type": "file", "file": {"file_id": file.id}}


def image(content):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(content)}"}}


def encoded(content):
    return base64.b64encode(content).decode()


def noise():
    """An image that nothing else contains."""
    return png() + os.urandom(3000)


def key_of(stack, session):
    turn = stack.customer.get(f"/conversations/{session}")["turns"][0]["id"]
    return stack.operator.get(f"/turns/{turn}/prompts")["data"][0]["conversation_id"]


def copies(stack, content):
    """The table of each row that holds this content, whether as it is or as base64."""
    path = stack.data_dir / "orchestrator.sqlite"
    forms = content[-64:], encoded(content)[-90:-8].encode()
    with closing(psycopg.connect(stack.database_url) if stack.database_url else sqlite3.connect(path)) as db:
        return [
            table.name
            for table in all_tables()
            for row in db.execute(f"SELECT * FROM {table.name}").fetchall()
            for cell in row
            if any(form in (cell if isinstance(cell, bytes) else str(cell).encode()) for form in forms)
        ]


def test_the_sdk_uploads_lists_reads_and_deletes_and_nobody_else_can(stack):
    user, content = stack.user("lister"), noise()
    first = upload(user, "Übersicht 1.png", content, purpose="vision")
    second = upload(user, "b.txt", b"", expires_after={"anchor": "created_at", "seconds": 3600})
    retried = upload(
        user, "Übersicht 1.png", content, purpose="vision", extra_headers={"x-stainless-retry-count": "1"}
    )
    third = upload(user, "again.png", content)
    files = user.openai.files

    assert (first.filename, first.bytes, first.purpose) == ("Übersicht 1.png", len(content), "vision")
    assert retried == first == files.wait_for_processing(first.id)
    assert second.expires_at == second.created_at + 3600 and files.content(second.id).read() == b""
    assert [*files.list(limit=1)] == [third, second, first] == [*files.list(order="asc", limit=2)][::-1]
    assert [*files.list(purpose="vision")] == [first] and copies(stack, content) == ["file_contents"]
    for other in (stack.other_customer, stack.operator):
        assert first.id not in [each.id for each in other.openai.files.list()]
        for call in (other.openai.files.retrieve, other.openai.files.content, other.openai.files.delete):
            with pytest.raises(openai.NotFoundError):
                call(first.id)
    with pytest.raises(openai.NotFoundError, match=first.id):
        stack.other_customer.chat([said("Show me.", by_id(first))])

    assert files.delete(third.id).deleted and files.content(first.id).read() == content
    files.delete(first.id)
    assert [*files.list()] == [second] and copies(stack, content) == []


def test_what_is_too_large_or_malformed_is_refused_with_its_cause(stack):
    user = stack.user("hoarder")

    def refusal(status, **request):
        response = user.http.post(request.pop("path", "/v1/files"), **request)
        assert response.status_code == status, response.text
        return response.text

    form, multipart = {"purpose": "user_data"}, {"content-type": "multipart/form-data; boundary=b"}
    head = b'--b\r\ncontent-disposition: form-data; name="file"; filename="a"\r\n\r\n'
    large = {"filename": "a", "file_data": encoded(bytes(MAX_BYTES + 1))}
    assert "AGENT_MAX_FILE_BYTES)" in refusal(413, data=form, files={"file": ("a", bytes(MAX_BYTES + 1))})
    assert "limit" in refusal(413, content=iter([head, bytes(2 * MAX_BYTES)]), headers=multipart)
    assert "limit" in refusal(413, path="/invoke", json={"files": [large]})
    assert "purpose" in refusal(400, data={"purpose": "fun"}, files={"file": ("a", b"a")})
    assert "missing" in refusal(400, data=form, files={"other": ("a", b"a")})
    assert "missing" in refusal(400, content=head + b"cut off", headers=multipart)
    assert "cannot be read" in refusal(400, content=b"nonsense", headers=multipart)
    assert "multipart" in refusal(400, json=form)
    assert "base64" in refusal(400, path="/invoke", json={"files": [{"file_data": "not base64!"}]})
    assert "either" in refusal(400, path="/invoke", json={"files": [{"filename": "a"}]})
    assert user.get("/conversations")["data"] == user.get("/v1/files")["data"] == []

    kept = [upload(user, "a", os.urandom(MAX_BYTES - 3000)) for _ in range(3)]
    kept += [upload(user, "empty", b"") for _ in range(2)]
    assert "PER_SUBJECT" in refusal(413, data=form, files={"file": ("empty", b"")})
    # A full quota stops no chat, and what a chat sends inline takes nothing from it.
    script, photo = stack.model.script("Seen."), png() + os.urandom(MAX_BYTES - 1000)
    assert user.chat([said(str(script), image(photo))]) == "Seen."
    assert image(photo) in script.requests[0].messages[-1]["content"]
    # The tool has done its work, so it does not fail.
    turn = user.ask(asking_for(Call("write", name="a.txt", text="a")))
    assert "Written." in turn["result"] and "PER_SUBJECT" in turn["result"] and "files" not in turn
    user.openai.files.delete(kept[0].id)
    assert "not kept" in user.chat(asking_for(Call("write", name="a.txt", text="a", times=MAX_BYTES + 1)))
    assert upload(user, "a", bytes(MAX_BYTES - 3000))


@pytest.mark.parametrize("name", ["a.svg", "a.png", '../"x\r\n](y) <b>\u202e.html'])
@one_engine
def test_a_file_is_served_as_a_download_that_cannot_run(stack, name):
    turn = stack.customer.ask(str(stack.model.script(Call("write", name=name, text=PAGE.decode()), "Done.")))
    [file], reader = turn["files"], Reader(stack.url)
    reader.sign_in(stack.customer.token)

    link = f"{stack.url}/sessions/files/{file['id']}"
    shown = name if name.startswith("a.") else r'"x  \](y) \<b\>.html'
    assert turn["result"] == f"Done.\n\nDownload: [{shown}]({link})"
    assert stack.operator.http.get(link).status_code == 404
    assert httpx.get(link, headers={"authorization": "Bearer wrong"}, trust_env=False).status_code == 401
    by_token = map(stack.customer.http.get, (link, f"/v1/files/{file['id']}/content"))
    for response in (reader.http.get(link), *by_token):
        headers = response.headers
        assert response.content == PAGE and headers["content-disposition"].count('"') == 2
        assert headers["content-type"] == ("image/png" if name == "a.png" else "application/octet-stream")
        assert headers["content-disposition"].startswith("attachment;")
        assert headers["x-content-type-options"] == "nosniff"
        assert headers["content-security-policy"].startswith("sandbox;")


def test_the_model_sees_files_and_tools_read_them_and_each_is_stored_once(stack):
    user, session, photo, notes = stack.customer, unique(), noise(), f"{unique()} ".encode() * 20
    pdf, archive = b"%PDF-" + os.urandom(99), b"PK" + os.urandom(99)
    uploads = [upload(user, *each) for each in (("notes.txt", notes), ("a.pdf", pdf), ("a.zip", archive))]
    reads = [Call("checksum", name=name) for name in ("image-4.png", "a.zip", uploads[1].id, "b.zip")]
    script = stack.model.script([*reads, Call("chart")], "Look.", Call("checksum", name="chart.png"), "Same.")

    stream = user.complete([said(str(script), *map(by_id, uploads), image(photo))], session, stream=True)
    reply = "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)
    assert user.chat("And the chart?", session) == "Same."

    first, second, _, last = script.requests
    assert notes.decode() in first.text and "image-4.png" in first.system and '"a.zip"' in first.last
    assert [part for part in first.messages[-1]["content"] if part["type"] != "text"] == [
        {
            "type": "file",
            "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{encoded(pdf)}"},
        },
        image(photo),
    ]
    *sums, missing, chart = (each["content"] for each in second.messages if each["role"] == "tool")
    assert sums == [hashlib.sha256(each).hexdigest() for each in (photo, archive, pdf)]
    assert "no file 'b.zip'" in missing and "a.zip" in missing and '"picture":"chart.png"' in chart
    assert second.messages[-1]["content"][-1] == image(png()) and first.system == last.system
    assert last.results == [hashlib.sha256(png()).hexdigest()]
    assert reply.startswith("Look.\n\nDownload: [chart.png](")
    assert copies(stack, photo) == copies(stack, notes) == copies(stack, pdf) == ["file_contents"]

    own = user.get(f"/conversations/{session}/messages")["data"][0]
    assert own == said(str(script), *map(by_id, uploads), image(photo))
    key = key_of(stack, session)
    seen = json.dumps(stack.operator.get(f"/conversations/{key}/messages"))
    assert "image-4.png" in seen and "base64" not in seen

    user.openai.files.delete(uploads[0].id)
    later = stack.model.script(Call("checksum", name="notes.txt"), "Gone.")
    assert user.chat(str(later), session) == "Gone."
    assert "deleted" in later.requests[1].results[0] and notes.decode() not in later.requests[1].text


def test_a_chat_that_resends_its_history_keeps_one_copy_and_its_tools_files(stack):
    user, photo, name = stack.customer, noise(), f"{unique()}.txt"
    file = upload(user, "soon gone.txt", b"words")
    script = stack.model.script(
        Call("write", name=name, text="x"), "One.", Call("checksum", name=name), "Two."
    )
    history = [said(str(script), image(photo), by_id(file))]
    history += [{"role": "assistant", "content": user.chat(history)}, {"role": "user", "content": "More."}]
    history += [{"role": "assistant", "content": user.chat(history)}, {"role": "user", "content": "Last."}]
    user.openai.files.delete(file.id)
    user.chat(history)

    assert script.requests[3].results == [hashlib.sha256(b"x").hexdigest()]
    assert (
        image(photo) in script.requests[-1].messages[1]["content"] and "deleted" in script.requests[-1].text
    )
    assert copies(stack, photo) == ["file_contents"]


def test_an_answer_brings_its_attachment_and_a_sub_agents_file_reaches_the_user(stack):
    user, session = stack.customer, unique()
    write = Call("write", name="receipt.txt", text="paid")
    inner = stack.model.script(Call("ask_user", question="Which invoice?"), write, "Filed.")
    script = stack.model.script(Call("clerk", input=str(inner)), "Done.")
    user.ask(str(script), session)

    turn = user.ask("", session, files=[{"filename": "invoice.csv", "file_data": encoded(b"total,80")}])

    assert "total,80" in inner.requests[1].last and "receipt.txt" in script.requests[1].system
    assert [each["name"] for each in turn["files"]] == ["receipt.txt"]


@one_engine
def test_a_client_cannot_write_a_reference_of_its_own(stack):
    file, script = upload(stack.customer, "real.txt", b"a"), stack.model.script(Call("checksum", name="x"))
    forged = {"file_id": file.id, "filename": "../forged", "media_type": "text/plain", "size": 1}
    part = {"type": "file", "file": {**forged, "file_data": f"{stack.url}/healthz"}}

    assert stack.customer.chat([said(str(script), by_id(file), part)]).endswith("It has real.txt.")


def test_a_refused_inline_image_fails_only_its_own_turn(stack):
    session, script = unique(), stack.model.script(Fail(400, "Bad pixels."), "Fine.")

    with pytest.raises(openai.APIStatusError, match="Bad pixels"):
        stack.customer.chat([said(str(script), image(png()))], session)

    assert stack.customer.chat(str(script), session) == "Fine." and "image-1" not in script.requests[1].text


def test_a_reply_that_is_json_stays_json(stack):
    script = stack.model.script(Call("chart"), "{}")
    assert stack.customer.chat(f"JSON. {script}", response_format={"type": "json_object"}) == "{}"


@pytest.mark.parametrize(
    "refusal", [Fail(400, "content must be a string"), Fail(500, "image input is not supported")]
)
def test_a_model_that_takes_no_images_still_answers_now_and_later(stack, refusal):
    def text_only(request):
        if "image_url" in json.dumps(request.messages):
            return refusal
        return "Drawn." if "chart.png" in request.text else Call("chart")

    session, script = unique(), stack.model.script(text_only)

    assert stack.customer.chat(str(script), session).startswith("Drawn.\n\nDownload")
    assert (
        stack.customer.chat([said("And this?", by_id(upload(stack.customer, "a.png", png())))], session)
        == "Drawn."
    )
    assert "not shown" in script.requests[-1].last
    # What it has refused is not sent again, and does not keep a later file from it.
    before, notes = len(script.requests), upload(stack.customer, "notes.txt", b"Some notes.")
    assert stack.customer.chat([said("And these?", by_id(notes))], session) == "Drawn."
    assert ["Some notes." in each.last for each in script.requests[before:]] == [True]


@one_engine
def test_an_outage_is_not_answered_without_the_new_attachment(stack):
    def busy(request):
        return Fail(503, "Overloaded.") if "file_data" in json.dumps(request.messages) else "A guess."

    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": encoded(b"%PDF-1.7")}}
    with pytest.raises(openai.APIStatusError, match="Overloaded"):
        stack.customer.chat([said(str(stack.model.script(busy)), pdf)])


@one_engine
def test_what_is_not_a_file_of_ours_goes_on_to_the_provider(stack):
    ids = "file-6F2ksmvXxt4VdoqmHRw6kL", f"file-{'0a' * 16}", "file_011CNha8iCJcU1wXNR6q4V8w"
    parts = [{"type": "file", "file": {"file_id": key, "format": "application/pdf"}} for key in ids]
    parts += [{"type": "image_url", "image_url": {"url": "data:image/png;base64,?"}}]
    script = stack.model.script("Read.")

    assert stack.customer.chat([said(str(script), *parts)]) == "Read."
    assert script.requests[0].messages[-1]["content"][1:] == parts
    assert stack.customer.http.post("/invoke", json={"files": [{"file_id": ids[0]}]}).status_code == 404
    with pytest.raises(openai.NotFoundError):
        stack.customer.chat([said("Read.", {"type": "file", "file": {"file_id": "file-mistyped"}})])


def test_open_webui_gets_a_signed_link_that_nobody_else_sees(stack):
    user, chat, text = open_webui_user(stack, "ann"), {"x-openwebui-chat-id": unique()}, unique()
    script = stack.model.script(Call("write", name="<b>.txt", text=text), "Here.")

    chunks = [*user.complete(str(script), stream=True, extra_headers=chat)]

    events = [each.event for each in chunks if getattr(each, "event", {}).get("type") == "embeds"]
    [[frame]] = [each["data"]["embeds"] for each in events]
    [link] = re.findall('href="(.+?)"', frame)
    plain, _, signature = link.rpartition("/")
    reply, stranger = "".join(each.choices[0].delta.content or "" for each in chunks), Reader(stack.url).http
    assert "<b>" not in frame and reply.endswith(f"({plain})")
    assert stranger.get(link).text == user.http.get(plain).text == text
    assert signature not in stack.logs() and copies(stack, signature.encode()) == []
    other = upload(user, "other.txt", text.encode())
    for forged in (link + "0", f"{plain}/9{signature}", f"{stack.url}/sessions/files/{other.id}/{signature}"):
        assert stranger.get(forged).status_code == 404
    assert user.http.delete(f"/conversations/{chat['x-openwebui-chat-id']}").is_success
    assert stranger.get(link).status_code == 404


def test_a_graph_sees_images_that_its_checkpoints_do_not_hold(stack):
    user, session, photo = stack.customer, unique(), noise()
    expected = f"urls [{len(image(photo)['image_url']['url'])}], files [{len(photo)}]"

    assert user.chat([said("Look.", image(photo))], session, model="viewer") == expected
    assert user.chat("Again.", session, model="viewer") == expected
    assert copies(stack, photo) == ["file_contents"]

    user.openai.files.delete(user.openai.files.list(limit=1).data[0].id)
    assert user.chat("Again.", session, model="viewer") == "urls [], files []"


def test_files_go_with_their_conversation_and_uploads_with_their_subject(stack):
    user, photo, shared, uploaded = stack.user("leaver"), noise(), noise(), noise()
    file, text = upload(user, "a.png", uploaded), unique() * 9
    script = stack.model.script(Call("write", name="a.txt", text=text), "Done.")
    user.chat([said(str(script), image(shared), image(photo), by_id(file))], "first")
    user.chat([said("Hi.", image(shared))], "second")
    assert len(user.get("/v1/files")["data"]) == 4

    assert user.http.delete("/conversations/first").is_success
    assert [each.bytes for each in user.openai.files.list()] == [len(shared), len(uploaded)]
    assert copies(stack, photo) == copies(stack, text.encode()) == []

    assert stack.operator.http.delete("/subjects/leaver").is_success
    assert user.get("/v1/files")["data"] == copies(stack, shared) == copies(stack, uploaded) == []


@one_engine
def test_the_page_shows_files_to_their_owner_and_only_names_to_others(stack):
    user, session = stack.customer, unique()
    script = stack.model.script([Call("chart"), Call("write", name="a.html", text=PAGE.decode())], "Here.")
    link = user.chat([said(str(script), image(png(colour=b"\1\2\3")))], session).rpartition("(")[2][:-1]
    key, reader = key_of(stack, session), Reader(stack.url)

    with chromium() as browser:
        tab = signed_in_tab(browser, user, f"/sessions/c/{session}")
        tab.wait_for_function(
            "() => [...document.images].filter(each => each.naturalWidth === 120).length === 2"
        )
        assert "Download:" not in tab.content() and tab.complaints == []
        # As from a chat client: the link leads through signing in.
        tab = browser.new_page()
        tab.goto(link)
        with tab.expect_download() as started:
            tab.get_by_label("Token").fill(user.token)
            tab.keyboard.press("Enter")
        assert (started.value.suggested_filename, started.value.path().read_bytes()) == ("a.html", PAGE)

    shared = reader.submit(reader.sign_in(user.token, f"/c/{session}"), "/share", seconds=3600)
    stranger, operator = Reader(stack.url), Reader(stack.url)
    for visitor, page in (
        (stranger, stranger.get(next(each for each in shared.values("value") if "/shared/" in each))),
        (operator, operator.sign_in(stack.operator.token, f"/all/{key}")),
    ):
        assert "chart.png" in page.text and "image-1.png" in page.text and "/files/" not in page.html
        assert PAGE not in visitor.http.get(link).content


def test_a_commands_files_survive_a_kill_once_each(stack, tmp_path):
    user, gate = stack.customer, tmp_path / "go"
    files = [{"filename": "a.txt", "file_data": encoded(text)} for text in (b"old", b"new")]
    turn_id = user.invoke(asking_for(Call("shout", input=str(gate))), files=files)
    eventually(gate.with_suffix(".began").exists, "the command to begin")

    stack.kill()
    gate.touch()
    stack.start()

    returned = {
        each["name"]: user.openai.files.content(each["id"]).read() for each in user.wait(turn_id)["files"]
    }
    assert returned == {"loud-a (2).txt": b"OLD", "loud-a.txt": b"NEW"}
    assert sum(each.filename.startswith("loud-") for each in user.openai.files.list()) == 2
    assert gate.with_suffix(".ran").read_text() == "x\n"
    eventually(lambda: not [*stack.data_dir.rglob("*a.txt")], "the copies on disk to go")


@one_engine
def test_the_docs_examples_work(stack, monkeypatch, capsys):
    client, reports = examples("docs/files.md", "python")
    (stack.catalog.folder / "reports.py").write_text(reports)
    stack.add(tool("number-lines", python="reports:number_lines"))
    monkeypatch.setenv("AGENT_TOKEN", stack.customer.token)

    exec(client.replace("http://127.0.0.1:8081", stack.url), names := {})
    call = asking_for(Call("number-lines", name="sales.csv"))
    [file] = stack.customer.ask(call, files=[{"file_id": names["file"].id}])["files"]

    assert "May,80" in capsys.readouterr().out
    assert stack.customer.openai.files.content(file["id"]).text == "1 month,total\n2 May,80\n"
