"""The tools that a document becomes, and what is said of one that is broken."""

import json

import pytest
import yaml

from orchestrator.runners.openapi import files, listing
from orchestrator.runners.openapi.arguments import MAX_SCHEMA_CHARS
from orchestrator.runners.openapi.document import read_document
from tests.openapi.samples import INTEGER, STRING, body, components, fields, parameter, ref

PINNED = "0a681e57e326866c633054889a4e6741ea302d16bab9090f70617078ef333ba9"
YAML = """\
# The shop.
openapi: 3.0
info: {title: Café, version: 1.0}
servers: [{url: "https://{region}.example.com/v1", variables: {region: {default: eu}}}]
security: [{token: []}]
components: {securitySchemes: {token: {type: http, scheme: bearer}}}
paths:
  /things:
    get:
      operationId: 404
      parameters: [{name: country, in: Query, schema: {type: string, enum: [NO, on, 2024-01-01, 1]}}]
      responses: {200: {description: Fine}}
"""


def posting(schema):
    return {"post": {"requestBody": body(schema)}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_yaml_reads_as_json_would_and_is_no_manifest(rig, encoding):
    (rig.folder / "api.YML").write_text(YAML, encoding, newline="\r\n")

    tools = rig.load(openapi="api.YML")

    assert rig.problems == ""
    assert tools["404"].parameters["properties"]["country"]["enum"] == ["NO", "on", "2024-01-01", "1"]
    document = read_document(rig.folder / "api.YML")
    assert (document.title, document.servers) == ("Café", ("https://eu.example.com/v1",))
    assert [document.security_schemes[name].scheme for name in document.security] == ["bearer"]


async def test_every_operation_gets_a_name_and_only_safe_ones_are_idempotent(rig):
    twice = {"operationId": "sync"}
    tools = rig.load(
        {
            "/orders/{id}": {
                "get": {},
                "put": {},
                "delete": {"operationId": "orders/delete one"},
                "head": {},
            },
            "/a": {"get": twice, "post": twice, "trace": {}},
            "/b": {"post": twice, "patch": {"operationId": "x" * 80}},
        }
    )

    assert {name[:20]: tool.idempotent for name, tool in tools.items()} == {
        "get_orders_id": True,
        "head_orders_id": True,
        "put_orders_id": False,
        "orders_delete_one": False,
        "sync_get": True,
        "sync_post_a": False,
        "sync_post_b": False,
        "x" * 20: False,
    }
    assert tools["put_orders_id"].description == "PUT /orders/{id}"
    assert tools["put_orders_id"].program == f"PUT /orders/{{id}}, at {rig.url}"


async def test_an_operations_parameter_replaces_its_paths(rig):
    own = {"operationId": "it", "parameters": [{"$ref": "#/components/parameters/a~1b"}]}
    paths = {"/things": {"parameters": [parameter("a", schema=STRING), parameter("b")], "get": own}}
    shared = {"a/b": parameter("a", schema=INTEGER, required=True, description="How many.")}

    assert rig.load(paths, {"components": {"parameters": shared}})["it"].parameters == {
        "type": "object",
        "properties": {"a": INTEGER | {"description": "How many."}, "b": {}},
        "required": ["a"],
        "additionalProperties": False,
    }


async def test_a_schema_of_3_0_is_checked_as_it_is_meant(rig):
    base = fields(id=ref("Id"), size={"type": "string", "enum": ["S"], "nullable": True})
    more = fields(
        "id",
        "price",
        price={"type": "number", "minimum": 0, "exclusiveMinimum": True},
        owner={"allOf": [ref("Owner")], "nullable": True},
    )
    schemas = components(
        Id=INTEGER | {"readOnly": True}, Owner=fields("id", "name", id=ref("Id"), name=STRING)
    )
    tool = rig.one("post", requestBody=body({"allOf": [base, more]}), top=schemas)

    assert (list(tool.parameters["properties"]), tool.parameters["required"]) == (
        ["size", "price", "owner"],
        ["price"],
    )
    await rig.sent({"price": 1, "size": None, "owner": None})
    await rig.sent({"price": 1, "owner": {"name": "Ann"}})
    assert "price" in await rig.refusal({"price": 0})
    assert "'name' is a required" in await rig.refusal({"price": 1, "owner": {}})


async def test_an_enum_of_the_wrong_type_does_not_refuse_every_value(rig):
    schemas = {
        "a": STRING | {"enum": [True]},
        "b": INTEGER | {"enum": ["1"]},
        "c": {"type": "array", "enum": ["x"]},
    }
    rig.one(parameters=[parameter(name, schema=schema) for name, schema in schemas.items()])

    assert (await rig.sent({"a": "true", "b": 1, "c": ["x"]})).line == "GET /things?a=true&b=1&c=x"


async def test_a_choice_of_objects_lends_all_its_fields(rig):
    cat = fields("kind", "lives", kind={"const": "cat"}, lives=INTEGER)
    dog = fields("kind", kind={"const": "dog"}, tricks={"type": ["array", "null"]})
    tool = rig.one("post", requestBody=body({"oneOf": [cat, dog, {"type": "null"}]}))

    assert tool.parameters["required"] == ["kind"]
    assert (await rig.sent({"kind": "dog", "tricks": None})).body == b'{"kind":"dog","tricks":null}'
    assert "kind" in await rig.refusal({"kind": "cow"})


async def test_a_schema_that_holds_itself_takes_any_depth(rig):
    tree = fields("name", name=STRING, children={"type": "array", "items": ref("Tree")}, loop=ref("Loop"))
    schemas = components(Tree=tree | {"nullable": True}, Loop=ref("Loop"))
    tool = rig.one("post", requestBody=body(ref("Tree")), top=schemas)
    value = {"name": "leaf"}
    for _ in range(12):
        value = {"name": "branch", "children": [value, None]}

    assert tool.parameters["properties"]["children"]["items"]["required"] == ["name"]
    assert json.loads((await rig.sent(value)).body) == value


async def test_a_huge_schema_loses_depth_and_keeps_its_arguments(rig):
    def level(number):
        return fields(**{name: ref(f"L{number + 1}") for name in "abcdefghij"}) | {
            "description": "Long. " * 99
        }

    schemas = components(**{f"L{number}": level(number) for number in range(20)}, L20=STRING)
    tool = rig.one("post", requestBody=body(ref("L0")), top=schemas)

    assert len(json.dumps(tool.parameters, ensure_ascii=False)) <= MAX_SCHEMA_CHARS
    assert list(tool.parameters["properties"]["j"]["properties"]) == list("abcdefghij")
    await rig.sent({"a": {"b": {"c": {"d": {"e": {}}}}}})
    assert "a.b" in await rig.refusal({"a": {"b": 1}})


async def test_references_reach_only_files_in_the_folder(rig):
    outside = rig.folder.parent / "outside.json"
    outside.write_text(json.dumps(fields(secret=STRING)))
    (rig.folder / "link.json").symlink_to(outside)
    (rig.folder / "parts").mkdir()
    (rig.folder / "parts/pet.yaml").write_text(yaml.safe_dump({"Pet": fields(spec={"$ref": "a%20tag.json"})}))
    (rig.folder / "parts/a tag.json").write_text(json.dumps(STRING))
    causes = {
        f"{rig.url}/pet.json": "is remote",
        outside.as_uri(): "is remote",
        str(outside): "is outside the folder",
        "%2e%2e/outside.json": "is outside the folder",
        "link.json": "is outside the folder",
        "absent.json": "does not exist",
        "#/components/schemas/Absent": "refers to nothing",
    }
    paths = {f"/{at}": posting({"$ref": target}) for at, target in enumerate(causes)}

    tools = rig.load(paths | {"/pets": posting({"$ref": "parts/pet.yaml#/Pet"})})

    assert {name: tool.parameters["properties"] for name, tool in tools.items()} == {
        "post_pets": {"spec": STRING}
    }
    assert (rig.loaded.mistakes, rig.wire.received) == ([], [])
    for at, cause in enumerate(causes.values()):
        assert any(f"'post_{at}' is left out" in line and cause in line for line in rig.problems.split("\n"))

    (rig.folder / "parts/a tag.json").write_text(json.dumps(INTEGER))
    assert rig.load()["post_pets"].parameters["properties"] == {"spec": INTEGER}


async def test_a_document_may_be_anywhere_in_the_catalog(rig):
    rig.load({"/a": {"get": {}}})
    (rig.folder / "sets").mkdir()
    manifest = (rig.folder / "set.yaml").read_text().replace('"api"', '"other"')
    (rig.folder / "sets/other.yaml").write_text(manifest.replace("api.json", "../api.json"))

    assert "other__get_a" in rig.load()


async def test_a_broken_operation_is_left_out_alone(rig):
    tools = rig.load(
        {
            "/fine": {"get": {"responses": {"200": {"$ref": "absent.json"}}}},
            "/old": {"post": {"parameters": [parameter("pet", "body")]}},
            "/text": {"get": "Soon."},
            "/../up": {"get": {}},
            "@host": {"get": {}},
        }
    )

    assert list(tools) == ["get_fine"]
    for cause in ("in a parameter, in:", "GET /text is left out", "'get_up' is left", "'get_host' is left"):
        assert cause in rig.problems


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"swagger": "2.0", "paths": {}}', "a.json is Swagger 2. Convert it"),
        ("a.json", '{"openapi": "4.0.0"}', 'a.json is OpenAPI "4.0.0"'),
        ("a.json", '{"openapi": "3.1.0", "paths": []}', "a.json has no usable operation"),
        ("a.json", "[]", "a.json is not an OpenAPI document"),
        ("a.json", '{"openapi":\n', "a.json is not valid JSON: Expecting value: line 2"),
        ("a.json", "[" * 100_000, "a.json is nested too deeply"),
        ("a.yaml", "openapi: 3.1.0\npaths: [", "a.yaml:3: Not valid YAML"),
        ("a.yaml", "openapi: 3.1.0\npaths: " + "[" * 100, "levels deep"),
        ("a.yaml", "openapi: 3.1.0\npaths: &all {/a: *all}", "follows no complete &all"),
        ("b.json", None, "b.json does not exist"),
        ("../a.json", "{}", "is outside the folder"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_broken_document_is_named_and_the_catalog_is_served(rig, name, content, cause):
    if content:
        (rig.folder / name).write_text(content)

    assert rig.load(openapi=name) == {}
    assert [cause in str(each) for each in rig.loaded.mistakes] == [True]
    assert not rig.loaded.fatal


async def test_a_document_past_a_limit_is_refused(rig, monkeypatch):
    monkeypatch.setattr(listing, "MAX_TOOLS", 1)
    assert rig.load({"/a": {"get": {}, "put": {}}}) == {} and "set onlyListed" in rig.problems
    assert list(rig.load(onlyListed=True, tools=[{"name": "put_a"}])) == ["put_a"]

    monkeypatch.setattr(listing, "MAX_CPU_SECONDS", -1)
    assert rig.load(onlyListed=True, tools=[{"name": "get_a"}]) == {} and "s to read" in rig.problems

    monkeypatch.setattr(files, "MAX_BYTES", 10)
    assert rig.load() == {} and "the document is larger than" in rig.problems


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"url": None}, "url is missing"),
        ({"url": "/v1"}, "url is not an http(s) URL"),
        ({"url": "http://ann:secret@127.0.0.1"}, "no variable or password"),
        ({"openapi": "http://127.0.0.1/openapi.json"}, "nothing is fetched"),
        ({"openapi": ["a.json"]}, "must be the name of a file"),
        ({"headers": {"X-Key": "${OPENAI_API_KEY}"}}, "only names that start with MCP_"),
        ({"identityProviders": ["github"]}, "no header carries the credential"),
    ],
)
async def test_a_mistake_in_the_manifest_is_explained(rig, spec, cause):
    assert rig.load({"/a": {"get": {}}}, **spec) == {}
    assert cause in rig.problems


async def test_an_approval_is_void_once_the_request_would_differ(rig):
    def digest(method="post", path="/a", place="query", url="http://127.0.0.1", **more):
        return rig.one(method, path, parameters=[parameter("id", place)], spec={"url": url}, **more).digest

    changed = digest("put"), digest(path="/b"), digest(place="header"), digest(url="http://127.0.0.1/v2")

    # Open approvals hold this digest, so it may never change.
    assert digest() == digest(summary="Reworded.") == PINNED
    assert len({digest(), *changed}) == 5
