"""What becomes of a tool's result, and of a server's instructions."""

import base64
import json

import pytest

from e2e.harness.catalog import manifest
from engines.loop.gate import Effect, Permit
from orchestrator.catalog.documents import Document
from orchestrator.catalog.loading import load
from orchestrator.runners.mcp.content import read_result
from orchestrator.runners.mcp.listing import Listed, read_listing
from orchestrator.runners.table import RUNNERS
from orchestrator.runners.tool_set import DATA_FOLLOWS, arguments_of
from orchestrator.selection.instructions import instructions_of

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"\xfb\xff" * 40).decode()


def text(*texts):
    return [{"type": "text", "text": each} for each in texts]


@pytest.mark.parametrize(
    ("content", "data"),
    [
        (text('{\n "b": "\\u00e9", "a": 1}'), {"a": 1, "b": "é"}),
        (text("Found.", '{"a": 1, "b": 2}'), {"a": 1, "b": 2}),
        (text('Found:\n```json\n{"a": 1, "b": 2}\n```'), {"a": 1, "b": 2}),
        (text("5"), {"result": 5}),
        (text("5"), {"result": "5"}),
        (text('{"a": 1}', '{"a": 2}'), {"result": [{"a": 1}, {"a": 2}]}),
        (text("[1, 2]"), [1, 2]),
    ],
)
def test_data_that_the_text_holds_is_not_said_again(content, data):
    found = read_result({"content": content, "structuredContent": data}, {})

    assert found.text == "\n".join(block["text"] for block in content)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": text('{"a": 1}'), "structuredContent": {"a": 2}}, f'{{"a": 1}}{DATA_FOLLOWS}{{"a": 2}}'),
        ({"content": [], "structuredContent": {"result": []}}, '{"result": []}'),
        ({"content": [], "structuredContent": {"result": ""}}, '{"result": ""}'),
        ({"structuredContent": 0}, "0"),
        ({"content": "plain"}, "plain"),
        ({"content": [None, 7, {"type": "text", "text": {"a": 1}}]}, '7\n{"a": 1}'),
        ({"content": [{"type": "resource", "resource": {"uri": "a:b", "text": "Inside."}}]}, "Inside."),
        ({"content": [{"resource": {"blob": "YSxi", "mimeType": "text/csv"}}]}, "a,b"),
        ({"content": [{"type": "html", "text": "<b>"}]}, "<b>"),
        ({"content": [{"type": "image", "data": "é"}, *text("Rest.")]}, "base64.]\nRest."),
        ({"toolResult": 3}, '{"toolResult": 3}'),
    ],
)
def test_whatever_is_readable_arrives(result, expected):
    assert read_result(result, {}).text.endswith(expected)


@pytest.mark.parametrize(
    "data", [PNG, f"data:image/png;base64,{PNG}", PNG.rstrip("=").replace("/", "_"), f"{PNG[:9]}\n{PNG[9:]}"]
)
def test_an_image_is_a_file_and_never_text(data):
    image = {"type": "image", "data": data, "mimeType": "image/jpeg"}

    found = read_result({"content": [image], "structuredContent": {"shot": data, "width": 1}}, {})

    assert [(file.name, file.content) for file in found.files] == [("image-1.png", base64.b64decode(PNG))]
    assert json.loads(found.text) == {"shot": "[attached]", "width": 1}


def catalog_of(names, instructions="", **spec):
    bodies = [manifest("McpServer", name, url="https://a.example", allowedRoles=[], **spec) for name in names]
    catalog = load((Document(body, "here") for body in bodies), RUNNERS).catalog
    listed = Listed([{"name": "book"}, {"name": "cancel"}], instructions)
    listings = [read_listing(catalog, server, listed, str) for server in catalog.servers.values()]
    return catalog.with_tools(tool for listing in listings for tool in listing.tools)


@pytest.mark.parametrize(("said", "whole"), [("Booked.", "Booked."), ('{"n": 1}', {"n": 1})])
def test_a_compensation_reads_both_the_text_and_the_structured_content(said, whole):
    undoing = {
        "compensatedBy": "a__cancel",
        "compensationArguments": {"id": "{{result.id}}", "all": "{{result}}"},
    }
    undo = catalog_of("a", tools=[{"name": "book", **undoing}]).entries["a__book--undo"]
    result = read_result({"content": text(said), "structuredContent": {"id": 7, "nights": 2}}, {}).text

    found = arguments_of(undo, Permit(Effect.RUN, undo.name, {"input": {}, "result": result}, undo))

    assert found == {"id": 7, "all": whole}


@pytest.mark.parametrize(("offered", "chars"), [("", 0), ("a", 4000), ("abcdefgh", 16_000 - 8 * len("> "))])
def test_instructions_are_bounded_and_only_for_the_tools_on_offer(offered, chars):
    catalog = catalog_of("abcdefgh", "§" * 100_000)
    tools = [catalog.spec(f"{name}__{tool}") for name in offered for tool in ("book", "cancel")]

    assert instructions_of(catalog, tools).count("§") == chars
    assert instructions_of(catalog, tools) == instructions_of(catalog, reversed(tools))
