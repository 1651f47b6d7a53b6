import gc

from e2e.harness.waiting import eventually
from orchestrator.runners.graph.invocation import Invocation
from orchestrator.runners.graph.launch import Launch
from orchestrator.testing import Harness
from tests.catalog.manifest_samples import saved, tool
from tests.graphs.projects import HEAD, graph, write

ASKING = "graph = of(lambda state: says(interrupt('Which?')))"
CALLING = "def graph(tools):\n    return of(lambda state: says(tools[0].invoke({'input': 'x'})))"
BRANCHES = """
def fail(state):
    raise ValueError(interrupt("First?"))
graph = of(fail).add_node("other", lambda state: says(interrupt("Second?"))).add_edge(START, "other")
"""


def project(folder, code, **spec):
    write(folder, "mine.py", HEAD + code)
    saved(folder, graph(**spec), tool(command=["echo"], approval="always"))
    return Harness(folder)


def held():
    gc.collect()
    return [each for each in gc.get_objects() if type(each) in (Launch, Invocation)]


def test_nothing_of_a_graph_is_held_while_it_waits_for_an_answer_or_an_approval(tmp_path):
    for code in (ASKING, CALLING):
        with project(tmp_path, code, toolRefs=["count"]) as harness:
            assert harness.say("Go.", agent="mine").waits

            eventually(lambda: not held(), "the launch to be let go", 10)


def test_waiting_does_not_count_as_running_and_an_unanswered_question_fails_the_run(tmp_path):
    with project(tmp_path, ASKING, timeoutSeconds=60) as harness:
        harness.say("Go.", agent="mine")
        harness.advance(days=2)
        assert harness.say("This.", agent="mine").reply == "This."

        harness.say("Again.", agent="mine")
        [lapsed] = harness.advance(days=8)

        assert lapsed.error.startswith("question_expired") and harness.waits == []


def test_when_one_branch_fails_the_others_question_is_withdrawn(tmp_path):
    with project(tmp_path, BRANCHES) as harness:
        assert [wait.text for wait in harness.say("Go.", agent="mine").waits] == ["First?", "Second?"]

        assert "ValueError: so" in harness.say("so", agent="mine").error
        assert harness.waits == []


def test_a_graph_that_never_ends_is_stopped(tmp_path):
    code = "graph = of(lambda state: {}).add_edge('node', 'node')"
    with project(tmp_path, code, maxIterations=5) as harness:
        assert harness.say("Go.", agent="mine").error.startswith("step_budget_spent")
