"""What a call puts on the wire."""

import json
from email import message_from_bytes
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runners.openapi.endpoint import Binding, Endpoint
from orchestrator.runners.openapi.request import ArgumentError, build_request
from tests.openapi.samples import INTEGER, STRING, body, fields, parameter

LIST, OBJECT = ["blue", "black"], {"R": 100, "G": 200}
FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("place", "style", "explode", "of_list", "of_object"),
    [
        ("path", None, None, "/blue,black", "/R,100,G,200"),
        ("path", "simple", True, "/blue,black", "/R=100,G=200"),
        ("path", "label", False, "/.blue,black", "/.R,100,G,200"),
        ("path", "label", True, "/.blue.black", "/.R=100.G=200"),
        ("path", "matrix", False, "/;c=blue,black", "/;c=R,100,G,200"),
        ("path", "matrix", True, "/;c=blue;c=black", "/;R=100;G=200"),
        ("query", None, None, "/?c=blue&c=black", "/?R=100&G=200"),
        ("query", "form", False, "/?c=blue,black", "/?c=R,100,G,200"),
        ("query", "spaceDelimited", None, "/?c=blue%20black", "/?c=R%20100%20G%20200"),
        ("query", "pipeDelimited", None, "/?c=blue%7Cblack", "/?c=R%7C100%7CG%7C200"),
        ("query", "deepObject", True, "/?c%5B0%5D=blue&c%5B1%5D=black", "/?c%5BR%5D=100&c%5BG%5D=200"),
    ],
)
async def test_each_style_is_written_as_openapi_defines_it(rig, place, style, explode, of_list, of_object):
    path = "/{c}" if place == "path" else "/"
    rig.one(path=path, parameters=[parameter("c", place, style=style, explode=explode)])

    assert (await rig.sent({"c": LIST})).line == f"GET {of_list}"
    assert (await rig.sent({"c": OBJECT})).line == f"GET {of_object}"


async def test_values_are_written_as_a_server_reads_them(rig):
    as_json = {"name": "where", "in": "query", "content": {"application/json": {"schema": {}}}}
    rig.one(parameters=[*map(parameter, "abcd"), as_json], spec={"url": f"{rig.url}/v1/?version=2"})

    sent = await rig.sent({"a": True, "b": 5.0, "c": None, "d": "é +", "where": {"x": [1]}})

    assert sent.line == "GET /v1/things?version=2&a=true&b=5&d=%C3%A9%20%2B&where=%7B%22x%22%3A%5B1%5D%7D"
    assert (sent.body, sent.header("content-type")) == (b"", [])


async def test_a_path_argument_is_one_segment_or_is_refused(rig):
    named = {"/orders/{id}": "it", "/orders/{id}/refund": "refund", "/orders/export": "export"}
    rig.load({path: {"get": {"operationId": name}} for path, name in named.items()})

    for value, segment in {
        "%2e%2e": "%252e%252e",
        "a?b=c#d": "a%3Fb%3Dc%23d",
        "a\r\nHost: b": "a%0D%0AHost%3A%20b",
        "{id}": "%7Bid%7D",
        "1..2": "1..2",
    }.items():
        assert (await rig.sent({"id": value})).line == f"GET /orders/{segment}"
    for value in ("7/unlisted", "7/", "7\\unlisted"):
        assert "cannot hold a slash" in await rig.refusal({"id": value})
    for value in (".", "..", "..;"):
        assert '".." as a segment' in await rig.refusal({"id": value})
    assert "cannot be empty" in await rig.refusal({"id": ""})
    for value in ("export", "Export"):
        assert "/orders/export, which is another operation" in await rig.refusal({"id": value})
    assert (await rig.sent(name="export")).line == "GET /orders/export"


async def test_a_path_argument_cannot_spell_an_earlier_segment_of_another_path(rig):
    named = {"/{team}/settings": "it", "/me/{page}": "mine"}
    rig.load({path: {"get": {"operationId": name}} for path, name in named.items()})

    assert "/me/{page}, which is another operation" in await rig.refusal({"team": "me"})
    assert (await rig.sent({"team": "red"})).line == "GET /red/settings"


@pytest.mark.parametrize(
    ("marks", "spec"),
    [({}, {"allowSlashes": ["id"]}), ({"allowReserved": True}, {}), ({"x-multi-segment": True}, {})],
)
async def test_the_manifest_or_the_document_can_allow_slashes_in_one_parameter(rig, marks, spec):
    it = {"operationId": "it", "parameters": [parameter("id", "path", **marks)]}
    rig.load({"/{shop}/{id}": {"get": it}, "/{shop}/{id}/refund": {"get": {}}}, **spec)

    assert (await rig.sent({"shop": "a", "id": "b/c"})).line == "GET /a/b%2Fc"
    assert "shop is one segment of the path" in await rig.refusal({"shop": "a/b", "id": "c"})
    for value in ("../admin", "a/../..", "..\\admin", "..;/admin"):
        assert '".." as a segment' in await rig.refusal({"shop": "a", "id": value})
    assert 'only "/"' in await rig.refusal({"shop": "a", "id": "/"})
    assert "/refund, which is another operation" in await rig.refusal({"shop": "a", "id": "7/refund"})


async def test_a_misspelt_name_in_allow_slashes_is_a_mistake(rig):
    rig.load({"/files/{path}": {"get": {}}}, allowSlashes=["paht"])

    assert 'allowSlashes names "paht"' in rig.problems


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.text("./\\%2eE?#&=@:;+ \r\n\0é{}", max_size=8) | st.text(max_size=4))
def test_any_text_arrives_as_it_was_given_or_not_at_all(text):
    bindings = Binding("id", "path", "id", "simple", False), Binding("q", "query", "q")
    endpoint = Endpoint("GET", "/a/{id}/b", bindings, None)
    try:
        url = urlsplit(str(build_request(endpoint, "http://127.0.0.1/v1", {"id": text, "q": text}).url))
    except ArgumentError:
        assert "." in text or "/" in text or "\\" in text or not text
        return

    assert (url.netloc, url.fragment) == ("127.0.0.1", "")
    assert [unquote(each) for each in url.path.split("/")] == ["", "v1", "a", text, "b"]
    assert parse_qsl(url.query) == [("q", text)]


async def test_an_objects_keys_cannot_set_another_parameter(rig):
    listed = parameter("page", schema=fields(size=INTEGER))
    deep = parameter("deep", style="deepObject")
    rig.one(
        parameters=[parameter("free"), parameter("owner"), listed, deep], spec={"url": f"{rig.url}?tenant=1"}
    )

    assert (await rig.sent({"free": {"a&b": "c"}, "page": {"size": 2}})).line.endswith("1&a%26b=c&size=2")
    for key in ("owner", "tenant", "Owner", "tenant[]", "deep[a]", "_method"):
        assert f"cannot have the key {key!r}" in await rig.refusal({"free": {key: "bob"}})
    assert "'admin' was unexpected" in await rig.refusal({"page": {"admin": True}})
    assert "square bracket" in await rig.refusal({"deep": {"a][b": 1}})
    assert "'admin' was unexpected" in await rig.refusal({"admin": True})


@pytest.mark.parametrize("media_type", ["application/json", FORM, "multipart/form-data"])
async def test_an_extra_field_cannot_pass_for_a_named_one_or_change_the_method(rig, media_type):
    rig.one("post", requestBody=body(fields(amount=INTEGER) | {"additionalProperties": True}, media_type))

    for name in ("Amount", "amount[]", "_method"):
        assert f"no argument {name!r}" in await rig.refusal({name: 900})


async def test_an_object_in_a_form_cannot_set_a_field_that_was_left_out_or_the_method(rig):
    spread = {"note": {"style": "form", "explode": True}}
    rig.one("post", requestBody=body(fields(amount=INTEGER, note={}), FORM, encoding=spread))
    assert "cannot have the key 'amount'" in await rig.refusal({"note": {"amount": 900}})

    rig.one("post", requestBody=body({}, FORM))
    assert "cannot have the key '_method'" in await rig.refusal({"body": {"_method": "DELETE"}})


async def test_a_header_is_an_argument_unless_it_is_ours(rig):
    ours = [
        "Authorization",
        "Host",
        "Content-Length",
        "X-Forwarded-For",
        "X-HTTP-Method-Override",
        "x_tenant",
        "X-Key",
    ]
    scheme = {"key": {"type": "apiKey", "in": "header", "name": "x-key"}}
    tool = rig.one(
        parameters=[parameter(name, "header") for name in (*ours, "If-Match")]
        + [parameter("lang", "cookie")],
        top={"components": {"securitySchemes": scheme}},
        spec={"headers": {"X-Tenant": "one", "accept": "text/csv"}},
    )

    sent = await rig.sent({"If-Match": '"a%20b"', "lang": "en; admin=1"})

    assert tool.parameters["properties"].keys() == {"If-Match", "lang"}
    assert [sent.header(name) for name in ("if-match", "x-tenant", "accept", "cookie")] == [
        ['"a%20b"'],
        ["one"],
        ["text/csv"],
        ["lang=en%3B%20admin%3D1"],
    ]
    for value in ("a\r\nX-Tenant: two", "a\n", "é"):
        assert "one line of ASCII" in await rig.refusal({"If-Match": value})


async def test_arguments_with_one_name_each_reach_their_place(rig):
    places = [parameter("id", place) for place in ("header", "query", "path")]
    rig.one("put", "/things/{id}", parameters=places, requestBody=body(fields(id={}, body_id={}, note={})))
    arguments = {"id": 1, "query_id": 2, "header_id": 3, "body_body_id": 4, "body_id": 5, "note": None}

    sent = await rig.sent(arguments)

    assert (sent.line, sent.header("id")) == ("PUT /things/1?id=2", ["3"])
    assert json.loads(sent.body) == {"id": 4, "body_id": 5, "note": None}


@pytest.mark.parametrize(
    ("request_body", "arguments", "media_type", "sent_body"),
    [
        (body({"type": "array"}), {"body": [1, "é"]}, "application/json", '[1,"é"]'),
        (body(STRING), {"body": "a"}, "application/json", '"a"'),
        (body({"type": "object"}, "*/*"), {"body": {"a": 1}}, "application/json", '{"a":1}'),
        (body(fields(a={}), "application/xml"), {"body": "<a/>"}, "application/xml", "<a/>"),
        (body(fields(a={}), "application/vnd.api+json"), {}, "application/vnd.api+json", "{}"),
        (body(fields("a", a={}), required=False), {}, None, ""),
        (body(fields(a={}) | {"additionalProperties": True}), {"b": 1}, "application/json", '{"b":1}'),
        (
            body(fields(a={}, b={}), FORM),
            {"a": ["&", 2], "b": {"c": 1}},
            FORM,
            "a=%26&a=2&b=%7B%22c%22%3A1%7D",
        ),
        (body({}, FORM), {"body": {"a": "b=c"}}, FORM, "a=b%3Dc"),
        (
            body(fields(a={}), FORM, encoding={"a": {"style": "deepObject", "explode": True}}),
            {"a": [{"b": 1}]},
            FORM,
            "a%5B0%5D%5Bb%5D=1",
        ),
    ],
)
async def test_a_body_is_sent_in_its_media_type(rig, request_body, arguments, media_type, sent_body):
    rig.one("post", requestBody=request_body)

    sent = await rig.sent(arguments)

    assert (sent.header("content-type"), sent.body.decode()) == ([media_type] * bool(media_type), sent_body)


async def test_a_multipart_body_has_fields_and_files(rig):
    schema = fields(file=STRING | {"format": "binary"}, meta={}, tags={}) | {"additionalProperties": True}
    pasted = {"headers": {"content-type": "application/json"}}
    rig.one("post", requestBody=body(schema, "multipart/form-data"), spec=pasted)

    sent = await rig.sent({"file": "a\r\n--b", "meta": {"c": 1}, "tags": [1, 2]})

    message = message_from_bytes(
        f"Content-Type: {sent.header('content-type')[0]}\r\n\r\n".encode() + sent.body
    )
    assert [
        (part.get_param("name", header="content-disposition"), part.get_filename(), part.get_payload())
        for part in message.get_payload()
    ] == [("file", "file", "a\r\n--b"), ("meta", None, '{"c":1}'), ("tags", None, "1"), ("tags", None, "2")]
    assert "cannot be named" in await rig.refusal({"a\r\nb": 1})


async def test_the_documents_servers_are_not_called(rig):
    elsewhere = [{"url": f"{rig.url}/elsewhere"}]
    rig.one(path="//things?fixed=1#variant", servers=elsewhere, top={"servers": elsewhere})

    assert (await rig.sent()).line == "GET //things?fixed=1"
