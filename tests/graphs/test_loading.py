"""Projects as their authors lay them out, and the mistakes in them."""

import os
import sys

import pytest

from orchestrator.runners.graph.loading import target_of
from orchestrator.testing import Harness
from tests.catalog.manifest_samples import saved, tool
from tests.graphs.projects import HEAD, graph, write

WITH_CONTEXT = """
import dataclasses
@dataclasses.dataclass
class Context:
    shop: str
graph = of(lambda state: says(1), context_schema=Context)
"""


@pytest.mark.parametrize(
    ("code", "spec", "said"),
    [
        ("import no_such_package", {}, "mine.py:9: ModuleNotFoundError: No module named 'no_such_package'"),
        ("def broken(:", {}, "SyntaxError"),
        ("raise SystemExit(2)", {}, "mine.py:9: SystemExit"),
        ("grahp = of(says)", {}, 'mine.py does not define. Did you mean "grahp"?'),
        ("graph = 5", {}, "of the type int, and not a LangGraph graph"),
        ("graph = StateGraph(MessagesState)", {}, "must have an entrypoint"),
        ("def graph(model): ...", {}, 'needs the argument "model"'),
        ("", {"graph": "src/mine.py:graph"}, "src/mine.py, which does not exist"),
        ("", {"graph": "theirs:graph"}, "No module named 'theirs'"),
        (WITH_CONTEXT, {}, "'shop'"),
        (WITH_CONTEXT, {"context": {"shop": "a", "shp": "b"}}, "'shp'"),
    ],
)
def test_a_graph_that_cannot_run_is_left_out_with_its_cause(tmp_path, code, spec, said):
    write(tmp_path, "mine.py", HEAD + code)

    loaded = saved(tmp_path, graph(**spec), tool())

    [mistake] = map(str, loaded.mistakes)
    assert said in mistake and "catalog.yaml" in mistake
    assert not loaded.fatal and list(loaded.catalog.entries) == ["count"]


@pytest.mark.parametrize(
    "spec", [{"graph": "mine"}, {"graph": "mine:"}, {"agentPrompt": "Hi."}, {"image": "a"}]
)
def test_a_manifest_that_makes_no_sense_is_refused(tmp_path, spec):
    write(tmp_path, "mine.py", HEAD + "graph = of(says)")

    assert saved(tmp_path, graph(**spec)).fatal


def test_a_package_under_src_gets_its_siblings_and_its_variables(tmp_path):
    write(tmp_path, "src/shop/__init__.py", "")
    write(tmp_path, "src/shop/words.py", "import os\nWORD = os.environ['SHOP_WORD'] + os.environ['SHOP_SET']")
    code = '"""Sells.\n\nMore."""\nfrom . import words\nfrom shop.words import WORD\n'
    write(tmp_path, "src/shop/graph.py", code + HEAD + "graph = of(lambda _: says(WORD + __name__))")
    env = '# keys\nexport SHOP_WORD="Grüß "\n\nSHOP_SET=theirs\nSHOP_EMPTY=\n'
    write(tmp_path, ".env", env, encoding="utf-8-sig", newline="\r\n")
    os.environ["SHOP_SET"] = "from "
    (folder := tmp_path / "catalog").mkdir()

    loaded = saved(
        folder, graph(graph="../src/shop/graph.py:graph", pythonPath=["..", "../src"], envFile="../.env")
    )

    assert loaded.catalog.entries["mine"].description == "Sells." and "SHOP_EMPTY" not in os.environ
    with Harness(folder) as harness:
        assert harness.say("Hi.", agent="mine").reply == "Grüß from shop.graph"


def test_two_projects_and_the_standard_library_may_share_a_name(tmp_path):
    for name in ("a/agent", "b/agent", "c/json"):
        write(tmp_path, f"{name}.py", HEAD + f"graph = of(lambda _: says('{name}'))")
    saved(tmp_path, *(graph(name[0], graph=f"{name}.py:graph") for name in ("a/agent", "b/agent", "c/json")))

    with Harness(tmp_path) as harness:
        assert [harness.say("Hi.", agent=name).reply for name in "abc"] == ["a/agent", "b/agent", "c/json"]


def test_an_edit_of_any_of_its_modules_is_seen_and_nothing_else_imports_it_again(tmp_path):
    write(tmp_path, "mine.py", "import words\n__doc__ = words.DOC\n" + HEAD + "graph = of(says)")
    write(tmp_path, "words.py", "DOC = 1 / 0")
    broken = saved(tmp_path, graph())
    write(tmp_path, "words.py", "DOC = 'One.'")
    first, module = saved(tmp_path, graph()), sys.modules["mine"]
    again = saved(tmp_path, graph())
    assert broken.dependencies.have_changed() and not again.dependencies.have_changed()
    assert sys.modules["mine"] is module

    write(tmp_path, "words.py", "DOC = 'Two.'")

    assert first.dependencies.have_changed()
    assert target_of(saved(tmp_path, graph()).catalog.entries["mine"]).description == "Two."
