"""The `temporal` engine with no more rights than an API key of Temporal Cloud has."""

import pytest

from e2e.harness.replies import Call, asking_for
from e2e.harness.temporal_cloud import API_KEY, TemporalCloud
from e2e.harness.waiting import eventually, unique
from engines.temporal.connection import connect

NO_MODEL = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}


@pytest.fixture
def cloud(servers, tmp_path):
    with TemporalCloud(servers.temporal.address, tmp_path) as cloud:
        yield cloud


def test_an_api_key_is_enough_for_turns_readiness_the_sweep_and_doctor(new_stack, cloud):
    env = cloud.settings | {"AGENT_SEARCH_ATTRIBUTES": "true"}
    stack, label = new_stack("temporal", env=env | {"TEMPORAL_API_KEY": "wrong"}), unique()
    # Its signal is never sent, so only the sweep can start it.
    turn = stack.customer.invoke(asking_for(Call("count", label=label)), unique())
    eventually(lambda: "is not usable" in stack.logs(), "the complaint")

    stack.env["TEMPORAL_API_KEY"] = API_KEY
    stack.restart()

    assert stack.customer.wait(turn)["result"] == f"count ran {label}"
    assert stack.customer.chat("hello") == "echo: hello"
    assert stack.customer.http.get("/readyz").json()["checks"]["temporal"] == "ok"
    assert "1 worker polled" in stack.cli("doctor", env=NO_MODEL).stdout
    assert stack.terminate() == [0] and API_KEY not in stack.logs()
    # The worker tries that one in case it may, and goes on.
    assert cloud.refused == {"AddSearchAttributes"}


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (
            {"TEMPORAL_TLS_SERVER_CA_CERT_PATH": "missing/ca.pem"},
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH names missing/ca.pem, which cannot be read",
        ),
        ({"TEMPORAL_NAMESPACE": "another"}, "Request unauthorized. Check TEMPORAL_NAMESPACE"),
    ],
)
def test_a_wrong_setting_is_named_in_the_log_and_by_doctor(new_stack, cloud, wrong, cause):
    stack = new_stack("temporal", env=cloud.settings | wrong)

    eventually(lambda: cause in stack.logs(), "the cause")

    assert "Traceback" not in stack.logs()
    assert stack.customer.http.get("/readyz").json()["checks"]["temporal"] == "down"
    assert cause in stack.cli("doctor", env=NO_MODEL).stdout


async def test_a_key_that_is_given_in_place_of_its_path_is_not_quoted(monkeypatch):
    monkeypatch.setenv("TEMPORAL_TLS_CLIENT_KEY_PATH", "-----BEGIN PRIVATE KEY-----\nhunter2\n")

    with pytest.raises(RuntimeError, match="TEMPORAL_TLS_CLIENT_KEY_PATH") as refused:
        await connect("", "default")

    assert "hunter2" not in str(refused.value)
