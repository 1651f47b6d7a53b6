from tests.catalog.manifest_samples import manifest

HEAD = """\
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

def of(node, **options):
    return StateGraph(MessagesState, **options).add_node("node", node).add_edge(START, "node")

def says(text):
    return {"messages": [("ai", str(text))]}
"""


def write(folder, name, code, **options):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(code, **options)


def graph(name="mine", **spec):
    return manifest("Agent", name, **{"graph": "mine:graph", "allowedRoles": ["customer"]} | spec)
