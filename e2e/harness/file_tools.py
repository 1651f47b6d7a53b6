"""Tools and a graph that read and return files. A test copies this module into its catalog."""

import hashlib
import struct
import zlib

from orchestrator.tools import File, current_run


def png(width=120, height=60, colour=b"\x46\x55\xd4"):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    head = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + colour * width) * height)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", head) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def checksum(name: str) -> str:
    """Gives a file's checksum."""
    return hashlib.sha256(current_run().file(name).read()).hexdigest()


async def write(name: str, text: str, times: int = 1):
    """Writes a file."""
    return ["Written.", File(name, text * times)]


def chart():
    """Draws a chart."""
    return {"rows": 3, "picture": File("chart.png", png())}


def viewer():
    """A graph that describes the parts of all its messages, and the files that it can read."""
    from langgraph.graph import START, MessagesState, StateGraph

    def look(state):
        parts = [
            part for each in state["messages"] if isinstance(each.content, list) for part in each.content
        ]
        urls = [len(part["image_url"]["url"]) for part in parts if part["type"] == "image_url"]
        sizes = [len(file.read()) for file in current_run().files if "deleted" not in str(parts)]
        return {"messages": [("ai", f"urls {urls}, files {sizes}")]}

    return StateGraph(MessagesState).add_node(look).add_edge(START, "look")
