"""`orchestrator doctor`, against real servers that are well, down, silent or set up wrongly."""

import re
import socket
from contextlib import ExitStack

import pytest
import yaml

from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.cluster import cluster_of, documented_roles
from e2e.harness.providers import running
from e2e.harness.replies import Call, Fail, Reply, asking_for
from e2e.harness.services import Nats
from e2e.harness.waiting import eventually, unique
from orchestrator.cli.doctor.cluster import permissions
from orchestrator.settings.cluster import ClusterSettings
from orchestrator.settings.core import CoreSettings
from scripts.process import free_port
from scripts.servers import ROOT

PASSWORD = "hush-hush-4711"
UNUSED = {"TEMPORAL_ADDRESS": ""}
# Which also saves loading its libraries.
NO_MODEL = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}


class Report:
    def __init__(self, stack, timeout=60, options=(), **env):
        done = stack.cli("doctor", "--timeout", timeout, *options, env={k: str(v) for k, v in env.items()})
        self.status, self.text = done.returncode, done.stdout
        self.findings = re.findall(
            r"^(ok|-|warning|fault) +(\w+) +(.*(?:\n +.*)?)", done.stdout, re.MULTILINE
        )
        print(done.stdout)
        assert done.stderr == ""
        for credential in (PASSWORD, "key-of-the-scripted-model", "token-of-"):
            assert credential not in done.stdout

    def topics(self, level):
        return {topic for each, topic, _ in self.findings if each == level}

    def says(self, level, topic, *words):
        """Whether one finding, with its remedy, has them all."""
        texts = [text for *kind, text in self.findings if kind == [level, topic]]
        return any(all(word in text for word in words) for text in texts)


@pytest.fixture(autouse=True)
def well_behaved_model(model, monkeypatch):
    def choose(request, otherwise=model.choose):
        return tool_round(request) if "get-code" in request.tools else otherwise(request)

    monkeypatch.setattr(model, "choose", choose)


def tool_round(request, *, calls=True, then=None):
    if request.results:
        return then or Reply(request.results[0])
    return Reply(calls=[Call("get-code", door="front")]) if calls and request.tools else Reply("Hello.")


@pytest.fixture
def idle(new_stack):
    """Settings and a catalog, with no service."""
    return new_stack("langgraph", start=False)


def test_it_follows_a_roll_back_until_temporal_can_be_turned_off(new_stack):
    refund = count_tool("refund", approval="always")
    stack = new_stack(
        "temporal", postgres=True, nats=True, manifests=[refund], env={"AGENT_DRAIN_SECONDS": 0}
    )
    release = stack.folder / "release"
    stack.customer.ask(asking_for(Call("refund")), "parked")
    turn = stack.customer.invoke(asking_for(Call("sleep", label="slow", until=str(release))), "busy")
    stack.customer.invoke("And then?", "busy")
    eventually(lambda: stack.runs("slow"), "the tool to start")

    well = Report(stack)
    assert well.status == 0 and well.text.endswith("0 faults, 0 warnings.\n")
    assert well.topics("ok") == {"settings", "catalog", "model", "nats", "temporal", "workers", "store"}
    assert well.says("ok", "workers", "1 worker", stack.task_queue, str(stack.api.pid))
    assert well.says("ok", "nats", 'and the stream "agent-orchestrator"')
    assert well.says("-", "engines", "temporal has 1 turn in flight, and 2 open conversations")
    assert well.says("-", "engines", "1 queued turn, 1 unfinished run and 1 open wait (approval: 1)")
    assert well.says("-", "engines", "must stay on: AGENT_ENGINE is temporal")

    stack.change_engine("langgraph")
    draining = Report(stack, **NO_MODEL, AGENT_NATS_STREAM="renamed")
    assert draining.says("fault", "model", "No model is configured")
    assert draining.says("warning", "nats", '"agent-orchestrator" has our subjects', "AGENT_NATS_STREAM")
    assert draining.says("-", "engines", "must stay on for its 1 turn in flight")
    assert "can be turned off" not in draining.text

    release.touch()
    assert stack.customer.wait(turn)["status"] == "succeeded"
    assert Report(stack, **NO_MODEL).says("ok", "engines", "Temporal can be turned off")


def test_a_shell_that_says_langgraph_is_not_told_to_turn_off_a_temporal_that_serves(shared_stack_on):
    stack = shared_stack_on("temporal")
    stack.customer.chat("Hello")

    report = Report(stack, **UNUSED, **NO_MODEL, AGENT_ENGINE="langgraph")

    assert report.says("-", "engines", "Temporal must stay on") and "turned off" not in report.text


def test_it_changes_nothing_and_passes_over_what_is_not_in_use(idle):
    (idle.folder / ".env").write_text(f"TEMPORAL_API_KEY={PASSWORD}\nAGENT_MAX_STEP=3\n")
    idle.catalog.write("remote", tool("job", image="tool"), agent("pod", image="agent"))

    report = Report(idle, **UNUSED, AGENT_STATIC_IDENTITIES="", AGENT_ORCHESTRATOR_SERVICE_PORT=80)

    assert report.status == 0 and report.text.endswith("0 faults, 4 warnings.\n")
    assert report.topics("-") == {"cluster", "nats", "temporal", "store"}
    assert report.says("warning", "settings", "AGENT_MAX_STEP is not", "Did you mean AGENT_MAX_STEPS?")
    assert report.says("warning", "settings", "TEMPORAL_API_KEY is in .env")
    assert report.says("warning", "catalog", "job, pod", "AGENT_LAUNCHER=kubernetes")
    assert report.says("warning", "catalog", "pod", "AGENT_NATS_URL")
    assert not idle.data_dir.exists()


def test_every_group_with_a_bad_setting_is_named_without_its_value(idle):
    report = Report(idle, AGENT_ENGINE="tempral", AGENT_STATIC_IDENTITIES=f'{{"{PASSWORD}": 1}}')

    assert report.status == 1
    assert report.says("fault", "settings", "AGENT_ENGINE")
    assert report.says("fault", "settings", "AGENT_STATIC_IDENTITIES")


def everything_at(port, cluster):
    return {
        "AGENT_ENGINE": "temporal",
        "TEMPORAL_ADDRESS": f"me:{PASSWORD}@127.0.0.1:{port}",
        "TEMPORAL_API_KEY": PASSWORD,
        "OPENAI_BASE_URL": f"http://me:{PASSWORD}@127.0.0.1:{port}/v1",
        "AGENT_DATABASE_URL": f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/agents?connect_timeout=600",
        "AGENT_NATS_URL": f"nats://me:{PASSWORD}@127.0.0.1:{port}",
        "AGENT_LAUNCHER": "kubernetes",
        "AGENT_CLUSTER_TIMEOUT_SECONDS": 600,
        "KUBECONFIG": cluster.kubeconfig(PASSWORD, url=f"https://127.0.0.1:{port}"),
    }


@pytest.mark.parametrize("silent", [False, True], ids=["down", "silent"])
def test_each_dead_dependency_is_a_fault_with_a_remedy(idle, servers, silent):
    port = free_port()
    with ExitStack() as held:
        if silent:  # It takes connections, and never answers.
            held.enter_context(socket.create_server(("127.0.0.1", port)))
        report = Report(idle, timeout=2 if silent else 60, **everything_at(port, cluster_of(servers)))

    assert report.status == 1
    cause = "No answer within 2 s" if silent else str(port)
    assert report.says("fault", "store", cause, "AGENT_DATABASE_URL")
    assert report.says("fault", "model", cause, "OPENAI_BASE_URL")
    assert report.says("fault", "temporal", cause, "TEMPORAL_ADDRESS")
    assert report.says("fault", "cluster", cause, "KUBECONFIG")
    assert report.says("fault", "nats", "AGENT_NATS_URL")


def test_servers_that_answer_but_are_set_up_wrongly(idle, servers, tmp_path):
    namespace = cluster_of(servers).namespace()
    role = next(role for role in documented_roles() if role["metadata"]["name"] == "orchestrator")
    namespace.add_account("weak", [rule for rule in role["rules"] if rule["resources"] != ["secrets"]])
    idle.catalog.write("broken", count_tool("refund", compensatedBy="cuont"))
    replica = f"{servers.postgres.create_database()}?options=-cdefault_transaction_read_only%3Don"
    with Nats(tmp_path, jetstream=False) as nats:
        report = Report(
            idle,
            AGENT_ENGINE="temporal",
            TEMPORAL_ADDRESS=servers.temporal.address,
            AGENT_EMBEDDED_WORKER="false",
            AGENT_NATS_URL=f"{nats.url},nats://{PASSWORD}@127.0.0.1:{free_port()}",
            AGENT_DATABASE_URL=replica,
            OPENAI_BASE_URL=idle.model.url.removesuffix("/v1"),
            AGENT_LAUNCHER="kubernetes",
            KUBECONFIG=namespace.kubeconfig("weak"),
            AGENT_HTTP_HOST="0.0.0.0",
            AGENT_STATIC_IDENTITIES="",
            IDENTITY_LINK_ENCRYPTION_KEY=PASSWORD,
        )

    assert report.status == 1
    assert report.says("fault", "settings", "not loopback", "AGENT_STATIC_IDENTITIES")
    assert report.says("fault", "settings", "IDENTITY_LINK_ENCRYPTION_KEY", "32 bytes")
    assert report.says("fault", "catalog", "cuont", 'Did you mean "count"?')
    assert report.says("fault", "cluster", "may not create, patch, delete secrets", "Role")
    assert report.says("fault", "model", "404", "/v1")
    assert report.says("warning", "nats", "JetStream", "-js")
    assert report.says("warning", "nats", "Cannot use NATS")
    assert report.says("fault", "workers", idle.task_queue, "orchestrator worker")
    assert report.says("fault", "store", "read-only")


def test_the_documented_role_is_enough_and_a_clusters_catalog_is_read(idle, servers):
    namespace, missing = cluster_of(servers).namespace(), unique("missing")
    namespace.create(tool("job", image="tool"))
    env = {"TEMPORAL_ADDRESS": servers.temporal.address, "TEMPORAL_NAMESPACE": missing}

    report = Report(idle, **namespace.environment(), **env)

    assert report.says("ok", "cluster", namespace.name)
    assert report.says("ok", "catalog", "1 tool")
    # No turn depends on Temporal yet.
    assert report.says("warning", "temporal", f"temporal operator namespace create -n {missing}")
    assert report.status == 0


def test_the_old_orchestrators_settings_are_compared_with_the_catalog_in_its_namespace(idle, servers):
    namespace, samples = cluster_of(servers).namespace(), ROOT / "tests/doctor"
    for item in yaml.safe_load((samples / "old-catalog/export.yaml").read_text())["items"]:
        namespace.create(item)
    old = idle.folder / "old.env"
    old.write_text((samples / "old-orchestrator.env").read_text().replace("=platform", f"={namespace.name}"))

    report = Report(idle, options=["--replacing", old], AGENT_CATALOG="", KUBECONFIG=namespace.kubeconfig())

    assert report.status == 0 and "hush" not in report.text
    assert report.topics("ok") == {"cluster", "catalog"}
    assert report.says("warning", "migration", "AGENT_MODEL=gpt-4.1")
    assert report.says("warning", "migration", "returnDirect", "publisher")
    assert report.says("warning", "callers", "403", "AGENT_GATEWAY_SUBJECTS")
    assert report.says("warning", "catalog", 'LocalTool "units"')


def test_old_settings_in_the_environment_are_named_beside_the_usual_checks(idle):
    old = {"AGENT_CALLBACK_BASE_URL": "http://old:8080", "AGENT_CRD_GROUP": "core.aktis.ai"}

    report = Report(idle, **UNUSED, **NO_MODEL, **old)

    assert report.says("ok", "settings", "All are valid") and "Did you mean" not in report.text
    assert report.says("warning", "migration", "AGENT_API_GROUP=core.aktis.ai")
    assert report.says("warning", "migration", "AGENT_CALLBACK_BASE_URL", "the old orchestrator's")
    assert report.says("-", "migration", "returnDirect", "count")


def test_another_api_group_is_a_fault(idle, servers):
    env = cluster_of(servers).namespace().environment() | {"AGENT_API_GROUP": "core.absent.example"}

    report = Report(idle, **UNUSED, **NO_MODEL, **env)

    assert "may not" not in report.text
    assert report.says("fault", "cluster", "no CRDs of core.absent.example", "AGENT_API_GROUP")


def test_it_asks_for_exactly_the_documented_role():
    role = next(role for role in documented_roles() if role["metadata"]["name"] == "orchestrator")
    core = CoreSettings.model_construct(agent_catalog="kubernetes", agent_launcher="kubernetes")

    asked = {
        (need.name, verb)
        for need in permissions(core, ClusterSettings.model_construct())
        for verb in need.verbs
    }

    assert asked == {
        (name, verb) for rule in role["rules"] for name in rule["resources"] for verb in rule["verbs"]
    }


def test_settings_that_only_serve_would_stumble_on_are_faults(idle):
    assert Report(idle, AGENT_PAGES_CLIENT_ID="pages").says("fault", "settings", "AGENT_OIDC_ISSUER")
    notify = {"AGENT_NOTIFY_URL": idle.url, "AGENT_NOTIFY_SECRET": "whsec_a"}
    assert Report(idle, **notify, **NO_MODEL).says("fault", "settings", "base64")


def test_it_runs_a_round_of_tools_against_each_model_and_names_each_remedy(new_stack):
    def behaving(server, **manner):
        server.choose = lambda request: tool_round(request, **manner)

    with running("anthropic", "google", "kimi", "mistral", "groq", "ollama", "deepseek", "tgi") as (
        found,
        env,
    ):
        for name in ("anthropic", "google", "ollama", "tgi"):
            behaving(found[name].server)
        behaving(found["mistral"].server, calls=False)
        behaving(found["groq"].server, then=Fail(400, "It has no template for that."))
        behaving(found["deepseek"].server, then=found["deepseek"].server.out_of_quota())
        stack = new_stack(
            "langgraph", start=False, manifests=[each.manifests()[0] for each in found.values()]
        )
        settings = {"AGENT_MODEL": "anthropic", "AGENT_SUMMARY_MODEL": "tgi", "MODEL_KIMI": PASSWORD}

        report = Report(stack, **UNUSED, **env | settings)

    assert report.status == 1 and not any(each.server.key in report.text for each in found.values())
    for name in ("anthropic", "google", "ollama"):
        assert report.says("ok", "model", f"{name} called a tool and used its result")
    first, second = found["anthropic"].server.requests
    assert second.returned == [first.reasoning]
    assert report.says("ok", "model", "tgi answered")
    assert report.says("fault", "model", "kimi failed", "Check MODEL_KIMI")
    assert report.says("fault", "model", "groq called a tool, but failed on its result", "toolCalling: json")
    assert report.says("fault", "model", "deepseek", "out of quota", "billing")
    assert report.says("warning", "model", "mistral answered, but did not call", "AGENT_TOOL_CALLING=json")
    assert report.says("warning", "model", "Ollama", "OLLAMA_CONTEXT_LENGTH", "contextTokens")
