"""Tools, skills and sub-agents from a folder, and who may use them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import psutil
import pytest
import yaml

from e2e.harness.catalog import agent, count_tool, skill, tool
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique

BOTH_KINDS = pytest.mark.parametrize("name", ["count", "count-python"])


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    stack.add(
        count_tool("for-managers", allowedRoles=["manager"]),
        count_tool("impatient", timeoutSeconds=2),
        count_tool("impatient-python", timeoutSeconds=1, command=None, python="ledger_tools:count"),
        count_tool("plain", parameters=None),
        tool("show-env", command=["sh", "-c", "env", "--"], env=[{"name": "COLOUR", "value": "green"}]),
        count_tool("weigh"),
        skill("shipping", markdown="Weigh the parcel first.", toolRefs=["weigh"]),
        skill("auditing", markdown="Trust nobody.", toolRefs=["count", "for-managers"]),
        agent("researcher", agentPrompt="You research.", toolRefs=["count"]),
        *(agent(f"level-{n}", agentPrompt="You delegate.", skillRefs=[f"to-{n + 1}"]) for n in (1, 2, 3)),
        agent("level-4", agentPrompt="You are too deep."),
        *(skill(f"to-{n}", agentRefs=[f"level-{n}"]) for n in (2, 3, 4)),
    )


def offer(stack, user) -> dict:
    script = stack.model.script()
    user.chat(f"hi {script}")
    return script.requests[0].tools


def result_of(stack, *calls: Call) -> str:
    """What the model is told of these calls."""
    return stack.customer.chat(asking_for(*calls))


def test_a_tool_is_offered_with_its_description_and_parameters(stack):
    spec, offered = count_tool("count")["spec"], offer(stack, stack.customer)["count"]
    assert offered["parameters"] == spec["parameters"]
    assert spec["description"] in offered["description"]


def test_the_model_is_offered_only_what_the_callers_roles_admit(stack):
    ours = {"count", "for-managers", "shipping", "auditing", "researcher"}
    assert ours & set(offer(stack, stack.customer)) == {"count", "shipping", "researcher"}
    assert ours & set(offer(stack, stack.manager)) == {"for-managers"}
    assert ours & set(offer(stack, stack.visitor)) == set()


def test_the_gate_refuses_a_tool_that_the_model_was_not_offered(stack):
    label = unique()
    request = asking_for(Call("for-managers", label=label))

    assert stack.customer.chat(request).startswith("Error")
    assert stack.runs(label) == []
    assert stack.manager.chat(request) == f"for-managers ran {label}"


@BOTH_KINDS
def test_a_tool_gets_its_arguments_untouched(stack, name):
    label = f"{unique()} $(touch x) `id` 'a' \"b\" \\ ; é🙂"
    assert result_of(stack, Call(name, label=label)) == f"{name} ran {label}"


def test_a_tool_without_parameters_takes_one_string(stack):
    assert list(offer(stack, stack.customer)["plain"]["parameters"]["properties"]) == [
        "input",
        "tool_instance_key",
    ]
    assert result_of(stack, Call("plain", input="two words")) == "plain ran two words"


def test_a_command_gets_its_own_environment_and_none_of_ours(stack):
    variables = dict(
        line.split("=", 1) for line in result_of(stack, Call("show-env", input="x")).splitlines()
    )
    assert (variables["COLOUR"], variables["AGENT_SUBJECT"]) == ("green", "customer-1")
    assert variables["AGENT_RUN_ID"]
    assert not {"OPENAI_API_KEY", "AGENT_STATIC_IDENTITIES"} & set(variables)


@BOTH_KINDS
def test_calls_run_side_by_side_and_their_results_keep_their_order(stack, name, tmp_path):
    labels, release = [unique() for _ in range(4)], tmp_path / "release"

    turn = stack.customer.invoke(asking_for(*(Call(name, label=x, until=str(release)) for x in labels)))
    eventually(lambda: all(map(stack.runs, labels)), "all four to be running at once")
    release.touch()

    assert stack.customer.wait(turn)["result"].splitlines() == [f"{name} ran {label}" for label in labels]


def test_two_identical_calls_are_two_runs(stack):
    call = Call("count", label=(label := unique()))
    result_of(stack, call, call)
    assert len({run["run_id"] for run in stack.runs(label)}) == 2


@BOTH_KINDS
def test_a_failed_tool_is_a_result_that_the_model_sees(stack, name):
    result = result_of(stack, Call(name, fail="the printer is on fire"), Call("count", label="a"))
    assert result.startswith("Error") and "the printer is on fire" in result
    assert result.endswith("count ran a")


BAD_CALLS = {
    "an unknown tool": (Call("teleport"), "teleport"),
    "a wrong type": (Call("count", seconds="soon"), "seconds"),
    "broken JSON": (Call("count", '{"label": '), "JSON"),
    "not an object": (Call("count", "[1]"), "object"),
    "an input that reads as an option": (Call("plain", input="--help"), "-"),
}


@pytest.mark.parametrize(("call", "cause"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_bad_call_runs_nothing_and_the_model_is_told_why(stack, call, cause):
    before = stack.runs()
    result = result_of(stack, call)
    assert result.startswith("Error") and cause in result
    assert stack.runs() == before


def test_a_command_past_its_time_out_is_stopped(stack):
    label = unique()
    assert result_of(stack, Call("impatient", label=label, seconds=600)).startswith("Error (timeout)")

    def ended() -> bool:
        try:
            return psutil.Process(stack.runs(label)[0]["pid"]).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(ended, "the command to end")


def test_a_function_past_its_time_out_does_not_hold_the_turn(stack, tmp_path):
    release = tmp_path / "release"
    result = result_of(stack, Call("impatient-python", until=str(release)))
    release.touch()
    assert result.startswith("Error (timeout)")


@BOTH_KINDS
def test_a_long_result_is_cut_with_a_note(stack, name):
    script = stack.model.script(Call(name, size=3_000_000), "Read.")

    assert stack.customer.chat(f"Go {script}") == "Read."

    [result] = script.requests[1].results
    assert result.startswith(f"{name} ran")
    assert 40_000 < len(result) < 51_000
    assert "Cut: only the first" in result


def test_a_skills_instructions_load_only_when_the_model_picks_it(stack):
    label = unique()
    script = stack.model.script(Call("shipping"), Call("weigh", label=label))

    assert stack.customer.chat(f"Ship it. {script}") == f"weigh ran {label}"

    before, after, _ = script.requests
    assert "Weigh the parcel first." not in str(before.body)
    assert "Weigh the parcel first." in after.text
    assert "weigh" in after.tools


def test_a_skill_is_refused_to_a_caller_who_lacks_one_of_its_tools(stack):
    script = stack.model.script(Call("auditing"))
    assert stack.customer.chat(f"Audit. {script}").startswith("Error")
    assert "Trust nobody." not in script.requests[1].text


def test_a_sub_agent_works_apart_and_its_answer_is_the_calls_result(stack):
    label = unique()
    inner = stack.model.script(Call("count", label=label), "Found it.")
    outer = stack.model.script(Call("researcher", input=f"Look it up. {inner}"))
    session = unique()

    stream = stack.customer.complete(f"A private remark. {outer}", session, stream=True)
    answer = "".join(chunk.choices[0].delta.content or "" for chunk in stream)

    assert answer == "Found it."  # once: only the parent's words are streamed
    assert "You research." in inner.requests[0].system
    assert "A private remark." not in inner.requests[0].text
    assert set(inner.requests[0].tools) & {"count", "sleep"} == {"count"}
    assert outer.requests[1].results == ["Found it."]
    assert [run["subject"] for run in stack.runs(label)] == ["customer-1"]


def test_a_sub_agent_cannot_reach_past_its_own_tools(stack):
    label = unique()
    result = result_of(stack, Call("researcher", input=asking_for(Call("sleep", label=label))))
    assert result.startswith("Error")
    assert stack.runs(label) == []


def test_sub_agents_nest_at_most_three_deep(stack):
    fourth = stack.model.script()
    third = stack.model.script(Call("to-4"), Call("level-4", input=str(fourth)))
    second = stack.model.script(Call("to-3"), Call("level-3", input=str(third)))
    first = stack.model.script(Call("to-2"), Call("level-2", input=str(second)))

    result = stack.customer.chat(str(stack.model.script(Call("level-1", input=str(first)))))

    assert (len(third.requests), len(fourth.requests)) == (3, 0)
    assert result.startswith("Error (too_deep)")


def test_an_edit_to_the_catalog_takes_effect_without_a_restart(stack):
    name = unique("new")
    path = stack.add(count_tool(name))
    assert result_of(stack, Call(name)) == f"{name} ran"

    path.unlink()

    eventually(lambda: name not in offer(stack, stack.customer), "the tool to go")
    assert result_of(stack, Call(name)).startswith("Error")


def test_a_broken_edit_keeps_the_last_good_catalog(stack):
    name = unique("kept")
    path = stack.add(count_tool(name))
    try:
        stack.catalog.write(path.stem, count_tool(name, compensatedBy="cuont"))
        eventually(
            lambda: f"{path.name}" in stack.logs() and "cuont" in stack.logs(), "the mistake in the log"
        )
        assert result_of(stack, Call(name)) == f"{name} ran"
    finally:
        stack.catalog.write(path.stem, count_tool(name, description="Mended."))
    eventually(lambda: "Mended." in offer(stack, stack.customer)[name]["description"], "the mended tool")


def test_manifests_work_as_people_save_them(stack):
    first, second = unique("first"), unique("second")
    text = (
        f"\ufeff# tools\n---\n{yaml.dump(count_tool(first))}---\n\n---\n{yaml.dump(count_tool(second))}---\n"
    )
    path = stack.catalog.folder / "Saved On Windows.YML"
    path.write_bytes(text.replace("\n", "\r\n").encode())
    try:
        eventually(lambda: {first, second} <= set(offer(stack, stack.customer)), "both tools")
    finally:
        path.unlink()


def test_every_agent_is_told_the_day_in_the_services_time_zone(new_stack, engine):
    # Of these two, one is always on another day than UTC. Take one that is not about to change its own.
    zone = ZoneInfo("Etc/GMT+12" if datetime.now(UTC).hour < 11 else "Etc/GMT-14")
    helper = agent("dated", agentPrompt="Help.")
    stack = new_stack(engine, env={"AGENT_TIME_ZONE": zone.key}, manifests=[helper])
    inner = stack.model.script()
    outer = stack.model.script(Call("dated", input=f"When? {inner}"))

    stack.customer.chat(f"When? {outer}")

    for script in (outer, inner):
        assert f"{datetime.now(zone):%A, %Y-%m-%d} (time zone: {zone.key})." in script.requests[0].system
