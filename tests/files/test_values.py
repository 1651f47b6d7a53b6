"""Names, types, encodings, and what one prompt carries."""

import pytest

from engines.loop.files import Allowance, for_the_model, part_of, refs_in
from engines.loop.values import FileRef, Message
from orchestrator.conversations.attachments import file_in, with_content
from orchestrator.files import File
from orchestrator.runners.python.calling import Returned, returned


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\ana\\a.txt", "a.txt"),
        ("a\r\nb\0\ud800\u202e.txt", "a  b.txt"),
        ("..", "file"),
        ("", "file"),
        ("é" * 500 + ".csv", "é" * 98 + ".csv"),
    ],
)
def test_a_name_is_one_short_line_with_no_path(given, name):
    assert File(given, b"").name == name


@pytest.mark.parametrize(
    ("name", "content", "declared", "media_type"),
    [
        ("a.png", b"\xff\xd8\xff", "image/png", "image/jpeg"),
        ("a.csv", b"", "application/octet-stream", "text/csv"),
        ("a.CSV", b"", "application/vnd.ms-excel", "text/csv"),
        ("Dockerfile", b"FROM python\n", None, "text/plain"),
        ("a", b"", "Text/Plain; charset=utf-8", "text/plain"),
        ("a.bin2", b"", "text/plain\r\nset-cookie: a", "application/octet-stream"),
    ],
)
def test_the_type_is_from_the_content_or_else_as_declared_or_else_from_the_name(
    name, content, declared, media_type
):
    assert File(name, content, declared).media_type == media_type


@pytest.mark.parametrize(
    "data", ["+/8=", "+/8", "-_8", "+/\r\n8=", "DATA:a/b;x=y;base64,%2B/8%3D", "data:a/b,%FB%FF"]
)
def test_content_is_read_however_a_client_spells_it(data):
    assert file_in({"type": "file", "file": {"file_data": data}}, 1).content == b"\xfb\xff"


def test_a_function_returns_a_file_alone_beside_text_or_inside_data():
    file = File("a.txt", "a")

    assert returned(file) == Returned("", False, (file,))
    assert returned(("Done.", file)) == Returned("Done.", True, (file,))
    assert returned([{"it": file}]) == Returned('[{"it":"a.txt"}]', False, (file,))
    assert returned(["a"]) == Returned('["a"]', False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_is_read_whole_or_the_model_is_told_that_it_is_not(encoding):
    content = "Zoë,80".encode(encoding)
    file = FileRef("a", "a.csv", "text/csv", len(content))

    text = with_content(part_of(file), file, content)["text"]

    assert "not UTF-8" in text if encoding == "cp1252" else text == "Zoë,80"


def carried(messages):
    return [file.id for message in messages for file in refs_in(message.content)]


def test_a_prompt_carries_the_newest_files_that_fit_and_names_the_others():
    old, new, drawn = (FileRef(key, f"{key}.png", "image/png", 40) for key in "acd")
    large = FileRef("b", "b.png", "image/png", 101)
    messages = [
        Message("user", [part_of(old), part_of(large), part_of(new)]),
        Message("tool", files=(drawn,)),
    ]

    shown = for_the_model(messages, Allowance(100, 0))

    assert carried(shown) == ["c", "d"] and shown[0].text.count("not shown") == 2
    assert carried(for_the_model(messages, Allowance(1000, 0, count=1))) == ["d"]


def test_long_text_files_are_cut_and_share_the_room_for_text():
    parts = [part_of(FileRef(key, key, "text/csv", 5000)) for key in "abc"]

    [shown] = for_the_model([Message("user", parts)], Allowance(10**6, 1000))

    assert carried([shown]) == ["b", "c"] and shown.content[-1]["file"]["cut_at"] == 500
