import shutil
from pathlib import Path

from engines.loop.values import Caller
from orchestrator.catalog.folder import load_folder
from orchestrator.runners.graph import GraphAgent
from orchestrator.runners.graph.catalog_tools import tools_for
from orchestrator.runners.table import RUNNERS


def test_its_catalog_loads_whole_and_a_model_alone_is_offered_the_instance_key(tmp_path):
    shutil.copy(Path(__file__).with_name("existing_platform.yaml"), tmp_path)
    loaded = load_folder(tmp_path, RUNNERS, thorough=True)
    catalog = loaded.catalog

    assert (loaded.problems, catalog.summary()) == ((), "4 tools, 2 skills, 1 agent, 1 route")
    keyed = [name for name in catalog.entries if "tool_instance_key" in str(catalog.spec(name))]
    assert keyed == ["coder-tool", "github", "page-publisher", "page-reader"]
    graph = GraphAgent(name="graph", graph="a:b", tool_refs=("page-reader",))
    assert [list(each.args) for each in tools_for(catalog, graph, Caller("c", ("reader",)))] == [["input"]]
