import shutil
from pathlib import Path

from e2e.harness.catalog import agent


def graph(name, attribute=None, **spec):
    return agent(name, graph=f"samples:{attribute or name}", **spec)


def write_graphs(stack, *manifests):
    """Not by `stack.add`, which would import the graphs into the test's own process."""
    shutil.copy(Path(__file__).with_name("samples.py"), stack.catalog.folder)
    stack.catalog.write("added-graphs", *manifests)


def waits(user, session):
    return user.get(f"/conversations/{session}")["waits"]


def decide(user, wait, approve=True, owner=None, **more):
    """The turn that follows a decision."""
    response = user.http.post(f"/approvals/{wait['id']}", json={"approve": approve, **more})
    assert response.status_code == 200, response.text
    return (owner or user).wait(response.json()["turn_id"])


def tools_run(stack, label):
    return [run["tool"] for run in stack.catalog.runs() if label in run["arguments"].get("label", "")]
