import pytest

from orchestrator.catalog.folder import load_folder
from orchestrator.runners.table import RUNNERS
from tests.catalog.manifest_samples import API_VERSION, agent, manifest, saved, tool

RUN_AS = {"subject": "reports", "roles": ["customer"]}


def schedule(name="mornings", **spec):
    return manifest("Schedule", name, **{"cron": "0 9 * * 1-5", "request": "Report.", "runAs": RUN_AS} | spec)


def test_a_schedule_has_names_of_its_own_and_the_services_zone_by_default(tmp_path):
    loaded = saved(tmp_path, tool("mornings"), schedule(), schedule("paris", timeZone="Europe/Paris"))

    assert loaded.problems == () and loaded.catalog.summary() == "2 schedules, 1 tool"
    zones = [each.in_zone("Asia/Tokyo").time_zone for each in loaded.catalog.with_tools(()).schedules]
    assert zones == ["Asia/Tokyo", "Europe/Paris"]
    assert not loaded.catalog.same_as(saved(tmp_path, tool("mornings"), schedule()).catalog)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"cron": "at nine"}, "cron: wrong number of fields"),
        ({"cron": "0 25 * * *"}, "cron: bad hour"),
        ({"timeZone": "Paris"}, "timeZone: 'Paris' is not a time zone"),
        ({"request": " "}, "request is blank"),
        ({"request": "x" * 10_001}, "request: it is at most 10,000"),
        ({"runAs": None}, "runAs is missing"),
        ({"runAs": {"subject": "reports"}}, "runAs.roles is missing"),
        ({"runAs": {"subject": "", "roles": []}}, "runAs.subject must be 1 to"),
        ({"runAs": RUN_AS | {"role": "x"}}, '"runAs.role" is not a field here. Did you mean "roles"?'),
        ({"sessionId": "a\nb"}, "sessionId must be 1 to"),
        ({"agentRef": "helpr"}, 'Did you mean "helper"?'),
        ({"agentRef": "count"}, "is of kind Tool"),
    ],
)
def test_a_mistake_names_its_field(tmp_path, spec, message):
    loaded = saved(tmp_path, agent(), tool(), schedule(**spec))

    assert [message in each.message for each in loaded.fatal] == [True], loaded.problems
    assert loaded.catalog.schedules == ()


def test_two_schedules_cannot_share_a_name(tmp_path):
    [mistake] = saved(tmp_path, schedule(), schedule(cron="@daily")).fatal

    assert "has this name too" in mistake.message


def test_taking_a_role_from_an_agent_ends_its_schedule_and_keeps_the_rest_of_the_folder(tmp_path):
    loaded = saved(tmp_path, agent(allowedRoles=["manager"]), schedule(agentRef="helper"))

    assert (loaded.fatal, loaded.catalog.schedules) == ([], ())
    assert "admits none of the roles of runAs" in loaded.mistakes[0].message


def test_the_orchestrator_does_not_answer_for_an_agent_that_is_left_out(tmp_path):
    loaded = saved(tmp_path, agent(readOnly=True), schedule(agentRef="helper"))

    assert (loaded.mistakes, loaded.catalog.schedules) == ([], ())


def test_a_schedule_that_counts_in_seconds_loads_with_a_notice(tmp_path):
    loaded = saved(tmp_path, schedule(cron="*/5 * * * * *"))

    assert len(loaded.catalog.schedules) == 1 and "more than once a minute" in loaded.notices[0].message


@pytest.mark.parametrize(
    "typed", ["0  9 * * MON-FRI  # weekdays", "'0 9 * * mon-fri '", ">\n    0 9 * * 1-5"]
)
def test_an_expression_is_read_as_people_type_it(tmp_path, typed):
    text = (
        f"apiVersion: {API_VERSION}\nkind: Schedule\nmetadata: {{name: mornings}}\nspec:\n  cron: {typed}\n"
    )
    (tmp_path / "a.yaml").write_text(text + "  request: Report.\n  runAs: {subject: 1042, roles: []}\n")

    loaded = load_folder(tmp_path, RUNNERS)

    assert loaded.problems == () and loaded.catalog.schedules[0].run_as.subject == "1042"


@pytest.mark.parametrize("typed", ["* * * * *", "*/5 * * * *", "@daily"])
def test_an_expression_that_yaml_cannot_read_is_to_be_quoted(tmp_path, typed):
    (tmp_path / "a.yaml").write_text(f"kind: Schedule\nspec:\n  cron: {typed}\n")

    assert "Put quotes around a cron" in load_folder(tmp_path, RUNNERS).fatal[0].message
