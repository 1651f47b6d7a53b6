"""Open approvals hold digests and stored runs hold launchers' names, so a release may change neither."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from engines.loop.gate import CallOrigin, GateRequest
from engines.loop.values import Call, Caller
from orchestrator.catalog.entries import NotInDigest, Tool
from orchestrator.catalog.snapshot import Catalog
from orchestrator.gate.gate import Gate
from orchestrator.runners.agents import AgentTool
from orchestrator.runners.command import CommandTool
from orchestrator.runners.graph import GraphAgent
from orchestrator.runners.mcp.listing import Listed, read_listing
from orchestrator.runners.python import PythonTool
from orchestrator.runners.remote.job import JobTool
from tests.catalog.manifest_samples import agent, manifest, saved, skill, tool

SHARED = {
    "env": [{"name": "MODE", "value": "live"}, {"name": "EMPTY"}],
    "secretEnv": [{"name": "KEY", "secretRef": {"name": "keys", "key": "api"}}],
    "serviceAccountName": "runner",
    "identityProviders": ["github"],
    "input": "An order.",
    "output": "A receipt.",
    "tier": 1,
    "resources": {"limits": {"cpu": 1}},
    "timeoutSeconds": 5,
    "approvalTimeoutSeconds": 6,
}
ON_A_TOOL = SHARED | {
    "args": ["--für", 5],
    "parameters": {"type": "object"},
    "approval": "always",
    "approvalWhen": {"type": "object"},
    "approverRoles": ["manager"],
    "compensatedBy": "undo",
    "onFailure": "compensate",
    "idempotent": True,
}
ON_AN_AGENT = SHARED | {
    "initContainers": [{"name": "fetch", "image": "git:1", "command": ["git"]}],
    "orchestratorPrompt": "Ask it.",
    "model": "unused",
    "maxIterations": 3,
    "toolRefs": ["undo"],
    "skillRefs": ["policy"],
    "approvalDefault": "always",
    "observability": {"capture": "content"},
}
ON_A_SERVER = {
    "description": "A shop.",
    "identityProviders": ["github"],
    "listingCredentials": {"GITHUB_TOKEN": "${MCP_TOKEN}"},
    "allowedRoles": ["customer"],
    "approval": "always",
    "approverRoles": ["manager"],
    "approvalTimeoutSeconds": 6,
    "timeoutSeconds": 5,
    "tools": [{"name": "pay"}],
    "onlyListed": True,
}
MANIFESTS = [
    tool("bare", command=["true"], approval="always"),
    tool("command", command=["python", "-V"], **ON_A_TOOL),
    tool("python", python="json:dumps", **ON_A_TOOL),
    tool("job", image="pay:1", command=[], **ON_A_TOOL),
    tool("image-agent", agentRef="image", **ON_A_TOOL),
    tool("command-agent", agentRef="process", **ON_A_TOOL),
    tool("prompt-agent", agentRef="prompt", **ON_A_TOOL),
    agent("image", image="agent:1", **ON_AN_AGENT),
    agent("process", command=["true"], **ON_AN_AGENT),
    agent("prompt", modelRef="smart", **ON_AN_AGENT),
    manifest(
        "McpServer", "http", url="https://shop.example", headers={"A": "${GITHUB_TOKEN}"}, **ON_A_SERVER
    ),
    manifest("McpServer", "stdio", command=["true"], env=SHARED["env"], **ON_A_SERVER),
    manifest("Model", "smart", provider="openai", model="gpt"),
    tool("undo"),
    skill("policy"),
]
RELEASED = {
    "bare": ("command", "acc59afc28ccadb878c39a49a8ebc5a7c86f0c11c4a3161cb5ba0cd8c5392eb3"),
    "command": ("command", "e2f0647bf0b7eaa3b82bb952e562fab8c35f4e2837d7a77ca2b6fd3ffc6e3f3b"),
    "command-agent": ("agent", "bb6b54620af99979df260d5e589bce48e7cd43722c261865c9dc5ae3e4aced33"),
    "http__pay": ("mcp", "1bed4d287fa024056cf07d6d1403e8a24ffbd871fb90ee272a7587f8c2eeff3c"),
    "image-agent": ("agent", "c4d4e1c647c27833f2ed88b65ea674c0faec8fc2068cc7f1fe0682b1b205f02b"),
    "job": ("job", "ec014bf51e2cb8331889dcd97aab6f28328a567874cf6d1174e495ee0a730efb"),
    "prompt-agent": ("agent", "939cf1de57eb043bc27d93ccf12e0011e01a928920d488f1067432e36f3ffe98"),
    "python": ("python", "4259ea7deab4152b3b7030046ddc9fe3dcac2de12417b9e75d43f1d8b08b25a6"),
    "stdio__pay": ("mcp", "aed0a42fd4da8d69f80c2db412e812f9ac4c85cd64248b4eaecbcb5d41551f1b"),
}


async def check(catalog, name, approved=None):
    async def linked(*_):
        return ()

    gate = Gate(SimpleNamespace(current=catalog), SimpleNamespace(check=linked))
    caller, call = Caller("ann", ("customer",)), Call("call", name, '{"input": "é"}')
    return await gate.check(GateRequest(caller, call, CallOrigin.MODEL, "", "", "", approved=approved))


@pytest.mark.parametrize("name", RELEASED)
async def test_an_approval_that_a_release_asked_for_still_holds(tmp_path, name):
    written = saved(tmp_path, *MANIFESTS).catalog
    listed = Listed([{"name": "pay"}], "")
    listings = [read_listing(written, server, listed, str) for server in written.servers.values()]
    catalog = written.with_tools(listed for listing in listings for listed in listing.tools)
    launcher, digest = RELEASED[name]

    assert (await check(catalog, name)).digest == digest
    assert (await check(catalog, name, approved=digest)).launcher == launcher


def test_the_digests_of_graphs_workflows_and_sets_stay_as_they_are(tmp_path):
    (tmp_path / "shop.py").write_text('def pay(order: int):\n    """Pays."""')
    paths = {"/orders": {"post": {"operationId": "pay", "responses": {}}}}
    document = {"openapi": "3.1.0", "info": {"title": "Shop", "version": "1"}, "paths": paths}
    entries = saved(
        tmp_path,
        manifest("Tool", "ship", description="Ships.", temporal={"workflow": "Ship", "taskQueue": "ships"}),
        manifest("Agent", "clerk", description="Books.", a2a={"url": "https://clerk.example"}),
        manifest("ToolSet", "code", python="shop"),
        manifest("ToolSet", "rest", openapi=document, url="https://shop.example"),
    ).catalog.entries
    graph = GraphAgent(name="mine", graph="mine:graph", context={"a": 1}, approver_roles=("manager",))

    assert {each.name: (each.launcher, each.digest[:16]) for each in (*entries.values(), graph)} == {
        "clerk": ("a2a", "fa7208e8f0a3c963"),
        "code__pay": ("python", "ea1827cc36285c61"),
        "mine": ("graph", "59648e0851947f9c"),
        "rest__pay": ("openapi", "c90014e1fe898d65"),
        "ship": ("temporal", "55d7aef1c43d000a"),
    }


def test_a_digest_follows_what_runs_and_nothing_else():
    usual = {"name": "pay", "description": "Pays."}
    pay = CommandTool(**usual, command=("python", "pay.py"), folder=Path("/a"))
    same = pay.model_copy(update={"description": "New.", "folder": Path("/b"), "allowed_roles": ("x",)})
    changes = [
        {"command": ("python", "other.py")},
        {"args": ("-f",)},
        {"env": [{"name": "A", "value": "1"}]},
        {"secret_env": [{"name": "A", "secretRef": {"name": "s", "key": "k"}}]},
        {"service_account_name": "admin"},
        {"identity_providers": ("github",)},
    ]
    changed = [CommandTool(**usual | {"command": pay.command} | change) for change in changes]
    for runner, field in ((PythonTool, "python"), (JobTool, "image"), (AgentTool, "agent_ref")):
        changed += [runner(**usual, **{field: value}) for value in ("a", "b")]
    digests = {each.digest for each in changed}
    assert same.digest == pay.digest
    assert len(digests - {pay.digest}) == len(changed)
    assert pay.model_copy(update=changes[0]).digest in digests


def test_a_new_field_is_covered_unless_it_is_marked():
    class Zoned(JobTool):
        zone: str = ""
        note: NotInDigest[str] = ""

    usual = {"name": "pay", "description": "Pays.", "image": "pay:1"}
    assert JobTool(**usual).digest == Zoned(**usual, note="a").digest != Zoned(**usual, zone="a").digest


async def test_a_tool_of_no_declared_kind_gets_no_permit():
    catalog = Catalog([Tool(name="pay", description="Pays.", allowed_roles=("customer",))])
    with pytest.raises(TypeError, match="not declared as a runner"):
        await check(catalog, "pay")


async def test_an_approval_from_a_release_that_dropped_the_instance_key_holds_and_keeps_the_key():
    tool = JobTool(name="pay", description="Pays.", image="pay:1", allowed_roles=("a",), approval="always")
    gate = Gate(SimpleNamespace(current=Catalog([tool])), None)

    def asking(arguments, approved=None):
        call = Call("1", "pay", json.dumps(arguments))
        return gate.check(
            GateRequest(Caller("c", ("a",)), call, CallOrigin.MODEL, "", "", "", None, approved)
        )

    keyed, old = {"input": "x", "tool_instance_key": "k"}, await asking({"input": "x"})
    assert (await asking(keyed, old.digest)).arguments == keyed
    assert (await asking(keyed | {"input": "y"}, old.digest)).outcome.code == "approval_void"
