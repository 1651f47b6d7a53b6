import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.catalog.documents import Document
from orchestrator.catalog.loading import load
from orchestrator.runners.table import RUNNERS
from tests.catalog.manifest_samples import agent, manifest, route, saved, skill, tool

AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
CONTAINER = {
    "input": "A URL.",
    "output": "A recipe.",
    "tier": "standard",
    "image": "example:1",
    "serviceAccountName": "runner",
    "env": [{"name": "PORT", "value": 8080}],
    "secretEnv": [{"name": "KEY", "secretRef": {"name": "keys", "key": "api"}}],
    "resources": {"requests": {"cpu": 0.5}, "limits": {"cpu": 1, "memory": "1Gi"}},
    "identityProviders": ["github"],
}
EVERY_FIELD = [
    tool(**CONTAINER, args=["--json"], timeoutSeconds=60, approval="auto", defaultIdentity="delegated"),
    tool("wrapper", agentRef="helper"),
    agent(
        **CONTAINER,
        initContainers=[{"name": "seed", "image": "seed:1", "command": ["sh"], "args": ["-c", "true"]}],
        orchestratorPrompt="Delegate bugs.",
        model="large",
        maxIterations=8,
        skillRefs=["policy"],
        toolRefs=["count"],
        approvalDefault="always",
        approvalTimeoutSeconds=900,
        observability={"capture": "metadata"},
    ),
    skill(input="x", output="y", toolRefs=["count"], agentRefs=["helper"], allowCallerTools=False),
    route(match={"source": "github", "event": "issues", "action": "labeled", "labelName": "triage"}),
]


def from_cluster(*bodies, **options):
    return load([Document(body, "cluster") for body in bodies], RUNNERS, **options)


@pytest.mark.parametrize("group", ["core.controller-agent.dev", "core.aktis.ai"])
def test_every_field_of_the_existing_manifests_loads(tmp_path, group):
    loaded = saved(tmp_path, *(m | {"apiVersion": f"{group}/v1alpha1", "status": {}} for m in EVERY_FIELD))
    [notice] = loaded.problems
    assert notice in loaded.notices and "modelRef" in str(notice)
    count, helper = loaded.catalog.entries["count"], loaded.catalog.entries["helper"]
    assert (count.folder, count.env[0].value, count.resources.requests) == (tmp_path, "8080", {"cpu": "0.5"})
    assert (helper.is_launched, helper.tool_refs, helper.init_containers[0].command) == (
        True,
        ("count",),
        ("sh",),
    )
    assert loaded.catalog.routes[0].match.label_name == "triage"


def model(name="smart", **spec):
    return manifest("Model", name, **{"provider": "openai", "model": "gpt", **spec})


MISTAKES = [
    ([tool(aproval="always")], '"aproval" is not a field here. Did you mean "approval"?'),
    ([tool(approver_roles=["x"])], 'Did you mean "approverRoles"?'),
    ([tool(folder="/")], '"folder" is not a field'),
    ([tool(env=[{"name": "A", "valeu": "1"}])], '"env[0].valeu" is not a field here. Did you mean "value"?'),
    ([tool(resources={"limit": {}})], 'Did you mean "limits"?'),
    ([route(match={"source": "a", "event": "b", "label_name": "c"})], 'Did you mean "labelName"?'),
    ([tool() | {"approval": "always"}], "Indent it under spec"),
    ([tool() | {"metadata": {"name": "count", "approval": "always"}}], "Move it under spec"),
    ([tool() | {"kind": "tool"}], 'Did you mean "Tool"?'),
    ([tool() | {"apiVersion": "v1"}], 'apiVersion "v1" is unknown'),
    ([tool() | {"metadata": None}], "metadata.name is missing"),
    ([[tool()]], "with --- between two"),
    ([tool(description=" ")], "description is blank"),
    ([tool(description=None)], "description is missing"),
    ([tool(allowedRoles="customer")], "allowedRoles must be a list"),
    ([tool(approval=True)], "approval must be 'never', 'always' or 'auto'"),
    ([tool(timeoutSeconds="30s")], "timeoutSeconds must be a whole number"),
    ([tool(timeoutSeconds=0)], "timeoutSeconds must be greater than or equal to 1"),
    ([tool(env=[{"name": "A", "value": 1.10}])], "env[0].value must be text. Put it in quotes."),
    ([tool("issue credit")], "A model cannot call this name"),
    ([tool("x" * 65)], "A model cannot call this name"),
    ([tool(image=None)], "nothing to run"),
    ([tool(image="a", command=["python"])], "It has command and image. Keep one."),
    ([agent(agentPrompt=None)], "nothing to run"),
    ([tool(), agent("count")], "has this name too"),
    ([tool("a.b"), tool("a_b")], 'This and the Tool "a_b" at'),
    ([agent(), tool("helper", agentRef="helper"), skill("helper_tool")], 'to a model as "helper_tool"'),
    ([tool("web.get"), skill(toolRefs=["web.gt"])], 'Did you mean "web.get"?'),
    ([agent("a.b"), skill(toolRefs=["a.b"])], '"a.b", which is of kind Agent'),
    ([tool(), route(), route()], "has this name too"),
    ([tool(compensatedBy="revrse"), tool("reverse")], 'does not exist. Did you mean "reverse"?'),
    ([skill(toolRefs=["helper"]), agent()], "which is of kind Agent"),
    ([route()], 'toolRef names "count", which does not exist'),
    ([tool(compensatedBy="count")], "compensated by itself: count -> count"),
    ([tool(agentRef="helper"), agent(toolRefs=["count"])], "count -> helper -> count"),
    ([tool(compensatedBy="undo"), tool("undo", parameters=AMOUNT)], "given only input and result"),
    ([tool(parameters=AMOUNT), route(promptTemplate='{"amount": {{amount}}}')], "in double quotes"),
    ([tool(parameters={"type": "string"})], "must describe an object"),
    (
        [tool(parameters={"properties": {"a": {"type": "float"}}})],
        "not a valid JSON Schema: properties.a.type",
    ),
    ([tool(parameters={"properties": {"a": {"pattern": "("}}})], "not a valid JSON Schema"),
    ([tool(parameters={"properties": {"a": {"maximun": 5}}})], 'Did you mean "maximum"?'),
    ([tool(parameters={"amount": {"type": "number"}})], "Put an argument under properties"),
    ([tool(parameters={"properties": {"a": {"$ref": "other.json"}}})], "Nothing is fetched"),
    ([tool(approverRoles=["manager"])], "approverRoles has no effect"),
    ([tool(parameters=AMOUNT, approvalWhen={"required": ["amount"]})], "approvalWhen has no effect"),
    ([tool(parameters=AMOUNT, approval="always", approvalWhen={"required": ["amonut"]})], 'mean "amount"?'),
    ([tool(command=["python", "shops.py"])], 'does not exist. Did you mean "shop.py"?'),
    ([tool(command=["python shop.py"])], "No shell splits it"),
    ([tool(command=["./shop.py"])], "not executable"),
    ([tool(command=["no-such-program"])], "not on PATH"),
    ([tool(python="shop.pay")], 'Write "module:function"'),
    ([tool(python="tools.store:pay")], "Create tools/store.py"),
    ([tool(python="shop:pays")], 'shop.py does not define. Did you mean "pay"?'),
    ([tool(python="broken:pay")], "broken.py, which cannot be imported"),
    ([model(provider="antropic")], "provider must be"),
    ([model(provider=None)], "provider is missing"),
    ([model(model=None)], "model is missing"),
    ([model(apiKey="sk-in-the-clear")], "apiKey must name a variable that starts with MODEL_"),
    ([model(apiKey="${DATABASE_URL}")], "Put the key there"),
    ([model(baseUrl="localhost:8000")], "baseUrl is not an http(s) URL"),
    ([model(baseUrl="http://me:secret@localhost")], "no variable or password"),
    ([model(options={"maxTokens": 5})], 'write "max_tokens"'),
    ([model(options={"temperature": "0.2"})], "options.temperature must be a number"),
    ([model(options={"tools": []})], "not for a manifest to set"),
    ([model(contextTokens="128k")], "contextTokens must be a whole number"),
    ([model(fallbacks=["smart"])], "names the model itself"),
    ([model(fallbacks=["chaep"]), model("cheap")], 'Did you mean "cheap"?'),
    ([model(), agent(modelRef="smrat")], 'Did you mean "smart"?'),
    ([model(factory="shop:pay")], "model has no effect with a factory"),
]


@pytest.mark.parametrize(("manifests", "words"), MISTAKES, ids=[words for _, words in MISTAKES])
def test_a_mistake_is_named_once_with_its_file_and_remedy(tmp_path, manifests, words):
    (tmp_path / "shop.py").write_text("def pay(): ...")
    (tmp_path / "broken.py").write_text("def pay(:")
    [mistake] = saved(tmp_path, *manifests).mistakes
    assert words in mistake.message
    assert str(mistake).startswith(f"{tmp_path}/catalog.yaml:")


def test_all_mistakes_are_reported_at_once(tmp_path):
    (tmp_path / "a.yaml").write_text("spec: [")
    loaded = saved(
        tmp_path, tool(aproval="always", compensatedBy="gone"), skill(markdown=None, description="")
    )
    assert [m.entry for m in loaded.mistakes] == ["", *['Tool "count"'] * 2, *['Skill "policy"'] * 2]


def test_valid_but_unusual_entries_are_accepted_and_none_of_their_code_runs(tmp_path):
    (tmp_path / "shop.py").write_text("\ufeffraise SystemExit('imported')\nfrom os import getcwd as pay")
    local = {
        "$defs": {"n": {"type": "number"}},
        "properties": {"maximun": {"$ref": "#/$defs/n", "x-unit": "$"}},
    }
    loaded = saved(
        tmp_path,
        tool("a", python="shop:pay", parameters=local),
        tool("b", python="email.mime.text:MIMEText", allowedRoles=[]),
        tool("c", command=["python", "-m", "json.tool", "out.py"]),
        tool("d", command=["sleep", 5]),
    )
    assert loaded.problems == ()
    assert "not of type 'number'" in loaded.catalog.check_arguments("a", {"maximun": "x"})


@pytest.mark.parametrize(
    ("unsupported", "words"),
    [
        (manifest("LocalTool", "x", runtime="node"), "LocalTool is unsupported"),
        (manifest("EventSource", "x"), "EventSource is unsupported"),
        (manifest("EventTrigger", "x"), "EventTrigger is unsupported"),
        (tool("x", allowedPrincipals=["github:user-1"]), "allowedPrincipals"),
        (tool("x", defaultIdentity="agent"), "identity modes"),
        (tool("x", readOnly=True), "read-only"),
        (agent("x", allowedIdentities=["delegated"]), "identity modes"),
        (agent() | {"metadata": {"name": "x", "annotations": {"durable-agents.dev/step-tool": "t"}}}, "step"),
        ({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "x"}}, "no part of a catalog"),
    ],
)
def test_what_is_unsupported_is_named_and_left_out(tmp_path, unsupported, words):
    loaded = saved(tmp_path, unsupported, tool())
    [notice] = loaded.notices
    assert (loaded.mistakes, list(loaded.catalog.entries)) == ([], ["count"])
    assert notice.entry.endswith('"x"')
    assert words in notice.message


def test_what_depends_on_an_unsupported_entry_fails_closed(tmp_path):
    dependants = [
        tool("pay", compensatedBy="local"),
        skill(toolRefs=["count", "local"]),
        agent(toolRefs=["pay"]),
    ]
    loaded = saved(tmp_path, manifest("LocalTool", "local"), tool(), *dependants)
    assert (len(loaded.mistakes), len(loaded.notices)) == (0, 4)
    assert [entry.name for entry in loaded.catalog.visible(("customer",))] == ["count", "helper"]
    advised = {each.entry for each in loaded.notices if "Replace the LocalTool by a Tool" in each.message}
    assert advised == {'LocalTool "local"', 'Tool "pay"', 'Skill "policy"'}


def test_every_reference_follows_an_entry_that_is_renamed(tmp_path):
    long = "x" * 63
    (tmp_path / "shop.py").write_text('def buy():\n    """Buys."""')
    buying = [{"name": "buy", "compensatedBy": "a.undo", "returnDirect": True}]
    loaded = saved(
        tmp_path,
        *(tool("a.do", compensatedBy="a.undo"), tool("a.undo"), skill("a.do", toolRefs=["a.do"])),
        *(agent("a.b", toolRefs=["a.do"], skillRefs=["a.do"]), tool("a.b", agentRef="a.b")),
        *(skill(toolRefs=["a.b"], agentRefs=["a.b"]), route(toolRef=None, skillRef="a.do")),
        *(agent(long), tool(long, agentRef=long)),
        manifest("ToolSet", "shop", python="shop", allowedRoles=["customer"], tools=buying),
    )
    entries = loaded.catalog.entries

    assert loaded.mistakes == []
    assert entries["a_do"].compensated_by == entries["shop__buy"].compensated_by == "a_undo"
    assert (entries["a_b"].tool_refs, entries["a_b"].skill_refs) == (("a_do",), ("a_do_skill",))
    assert (entries["policy"].tool_refs, entries["policy"].agent_refs) == (("a_b_tool",), ("a_b",))
    assert (entries["a_b_tool"].agent_ref, entries["a_b_tool"].manifest_name) == ("a_b", "a.b")
    assert loaded.catalog.routes[0].target == "a_do_skill" and entries["shop__buy"].return_direct
    assert entries["x" * 59 + "_tool"].agent_ref == long
    assert "Instructions may call it a.do." in loaded.catalog.spec("a_do").description


def test_a_reference_never_leads_to_another_entry_that_has_the_new_name(tmp_path):
    loaded = saved(tmp_path, tool("a.b"), tool("a_b"), skill(toolRefs=["a.b"]))
    assert [entry.manifest_name for entry in loaded.catalog.visible(("customer",))] == ["a_b"]


def test_a_langchain_tools_return_direct_gets_a_notice_until_the_manifest_decides(tmp_path):
    source = (
        'from langchain_core.tools import tool\n@tool(return_direct=True)\ndef show(page: int):\n "Shows."'
    )
    (tmp_path / "pages.py").write_text(source)
    loaded = saved(
        tmp_path,
        tool("undecided", python="pages:show"),
        tool("decided", python="pages:show", returnDirect=False),
        manifest("ToolSet", "set", python="pages", allowedRoles=["customer"]),
    )
    noticed = [each.entry for each in loaded.notices if "returnDirect: true" in each.message]
    assert noticed == ['Tool "undecided"', 'ToolSet "set"']
    assert not any(entry.return_direct for entry in loaded.catalog.entries.values())


def test_an_entry_without_roles_admits_nobody_and_says_so(tmp_path):
    loaded = saved(tmp_path, tool(allowedRoles=None))
    assert "admits nobody" in loaded.notices[0].message
    assert loaded.catalog.visible(("customer",)) == ()


def test_a_list_exported_by_kubectl_is_unwrapped(tmp_path):
    loaded = saved(tmp_path, {"apiVersion": "v1", "kind": "List", "items": [tool(), skill()]})
    assert list(loaded.catalog.entries) == ["count", "policy"]


def test_from_a_cluster_local_code_is_refused_and_the_rest_is_served():
    local = [tool("a", command=["sh"]), tool("b", python="os:system"), agent("c", command=["sh"])]
    loaded = from_cluster(*local, tool("d", approval="maybe"), tool())
    assert list(loaded.catalog.entries) == ["count"]
    assert ["refused from a cluster" in m.message for m in loaded.mistakes] == [True, True, True, False]


def test_a_clusters_api_group_is_a_parameter():
    loaded = from_cluster(
        tool("ours") | {"apiVersion": "tools.example/v1alpha1"}, tool(), groups=["tools.example"]
    )
    assert list(loaded.catalog.entries) == ["ours"]


KEYS = st.sampled_from(["name", "type", "properties", "required", "$ref", "$id", "$schema", "items", "spec"])
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(max_size=4)
    | st.sampled_from(["count", "#", "object"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.data())
def test_any_value_anywhere_gives_an_entry_or_a_problem(tmp_path_factory, data):
    original = data.draw(st.sampled_from([*EVERY_FIELD, tool(approval="always")]))
    ours = ["parameters", "approvalWhen", "command", "python", "compensatedBy"]
    key = data.draw(st.sampled_from([*ours, *original["spec"], *original]))
    value = data.draw(JSON)
    changed = original | ({key: value} if key in original else {"spec": original["spec"] | {key: value}})
    loaded = load([Document(changed, "here", tmp_path_factory.getbasetemp())], RUNNERS)
    assert loaded.problems or loaded.catalog.entries or loaded.catalog.routes
