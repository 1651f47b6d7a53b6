import gc

from e2e.harness.waiting import eventually
from orchestrator.runners.graph.invocation import Invocation
from orchestrator.runners.graph.launch import Launch
from orchestrator.testing import Call, Harness
from tests.catalog.manifest_samples import saved, tool
from tests.graphs.projects import HEAD, graph, write

ASKING = "graph = of(lambda state: says(interrupt('Which?')))"
CALLING = "def graph(tools):\n    return of(lambda state: says(tools[0].invoke({'input': 'x'})))"
BRANCHES = """
def fail(state):
    raise ValueError(interrupt("First?"))
graph = of(fail).add_node("other", lambda state: says(interrupt("Second?"))).add_edge(START, "other")
"""
BOTH_TOOLS = (
    "def graph(tools):\n    return of(lambda state: says([each.invoke({'input': ''}) for each in tools]))"
)
CHANGING = """
numbers = iter(range(9))
def pay(state):
    interrupt({"type": "tool_approval", "name": "pay", "args": {"n": next(numbers)}})
graph = of(pay).add_node("other", lambda state: says(interrupt("Which?"))).add_edge(START, "other")
"""
RENAMING = """
names = iter("ab")
def graph():
    name = next(names)
    return StateGraph(MessagesState).add_node(name, lambda state: interrupt("Which?")).add_edge(START, name)
"""


def project(folder, code, **spec):
    write(folder, "mine.py", HEAD + code)
    saved(folder, graph(**spec), tool(command=["echo"], approval="always"))
    return Harness(folder)


def held():
    gc.collect()
    return {id(each): each for each in gc.get_objects() if type(each) in (Launch, Invocation)}


def test_nothing_of_a_graph_is_held_while_it_waits_for_an_answer_or_an_approval(tmp_path):
    others = held()  # A model client's connection keeps the context of the run that opened it.
    for code in (ASKING, CALLING):
        with project(tmp_path, code, toolRefs=["count"]) as harness:
            assert harness.say("Go.", agent="mine").waits

            eventually(lambda: held().keys() <= others.keys(), "the launch to be let go", 10)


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


def test_a_failed_call_that_is_to_be_compensated_stops_the_graph_and_undoes_its_calls(tmp_path):
    write(tmp_path, "mine.py", HEAD + BOTH_TOOLS)
    book, pay = tool("book", command=["true"], compensatedBy="unbook"), tool("pay", onFailure="compensate")
    saved(tmp_path, graph(toolRefs=["book", "pay"]), book, pay, tool("unbook", command=["true"]))
    with Harness(tmp_path) as harness:
        harness.stub("*book")
        harness.stub("pay", ValueError("No funds."))
        harness.script(Call("mine", input="Go."), lambda prompt: prompt.messages[-1]["content"])

        told = harness.say("Go.").reply

        assert all(part in told for part in ("call_failed", "No funds.", "`book` was undone by `unbook`"))
        assert [run.name for run in harness.runs] == ["mine", "book", "pay", "unbook"]


def test_a_graph_and_its_call_wait_for_their_accounts_and_a_reminder_has_no_instructions(tmp_path):
    write(tmp_path, "mine.py", HEAD + CALLING)
    saved(tmp_path, graph(toolRefs=["count"], identityProviders=["a"]), tool(identityProviders=["b"]))
    with Harness(tmp_path) as harness:
        harness.stub("count", "Counted.", linked=False)
        assert harness.say("Go.", agent="mine").waits[0].kind == "link"
        [[wait]] = [turn.waits for turn in harness.link("a")]

        reminder = harness.say("Any news?", agent="mine").reply

        assert wait.id in reminder and wait.text not in reminder
        assert [turn.reply for turn in harness.link("b")] == ["Counted."]


def test_an_approval_does_not_pass_to_a_call_that_has_changed(tmp_path):
    with project(tmp_path, CHANGING) as harness:
        question, shown = sorted(harness.say("Go.", agent="mine").waits, key=lambda wait: wait.kind)[::-1]
        [changed] = harness.say("This.", agent="mine").waits

        assert (question.kind, shown.call, changed.call) == ("question", Call("pay", n=0), Call("pay", n=1))
        assert changed.id in harness.approve(shown).reply


def test_an_answer_to_a_node_that_is_gone_fails_the_run(tmp_path):
    with project(tmp_path, RENAMING) as harness:
        harness.say("Go.", agent="mine")

        assert "no longer has the node" in harness.say("This.", agent="mine").error


def test_a_graph_takes_no_config_from_the_engines_own(tmp_path):
    code = "graph = of(lambda state, config: says(config.get('recursion_limit', 0) < 10**6))"
    with project(tmp_path, code) as harness:
        assert harness.say("Go.", agent="mine").reply == "True"
