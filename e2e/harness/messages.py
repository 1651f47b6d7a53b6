"""Messages and client-run functions, as clients write them."""

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def flat_function(name: str = "weather", **more) -> dict:
    return {"type": "function", "name": name, "parameters": CITY, **more}


def function(name: str = "weather", **more) -> dict:
    return {"type": "function", "function": {"name": name, "parameters": CITY, **more}}


def user(content) -> dict:
    return {"role": "user", "content": content}


def assistant(content) -> dict:
    return {"role": "assistant", "content": content}


def spoken(request) -> list[str]:
    """The text of each message that the model was sent, but the system's."""
    return [message["content"] for message in request.messages if message["role"] != "system"]
