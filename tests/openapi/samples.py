"""Builders for the parts of an OpenAPI document."""

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def parameter(name, place="query", schema=None, **more):
    return {"name": name, "in": place, "schema": schema or {}, **more}


def body(schema, media_type="application/json", required=True, **more):
    return {"required": required, "content": {media_type: {"schema": schema, **more}}}


def fields(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def components(**schemas):
    return {"components": {"schemas": schemas}}
