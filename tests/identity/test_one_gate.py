"""A new launch path cannot skip the gate: a launcher needs a `Permit`, and only the gate makes one.

mypy holds every caller to the launchers' signatures. This holds the source to the rest.
"""

import ast
from collections.abc import Iterator

import pytest

from scripts.servers import ROOT

GATE = "orchestrator/gate/gate.py"
MAY_MAKE = {
    "Permit": {GATE},
    "GateRequest": {"engines/loop/launching.py", "orchestrator/app/run_tool.py"},
    # It gets a run's credentials as a permit does.
    "Cancellation": {"orchestrator/runners/resumable.py"},
}
MAY_LAUNCH = {"engines/steps/tools.py", "orchestrator/app/run_tool.py"}


def named(node) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def breaches(path: str, source: str) -> Iterator[str]:
    tree, passing_on = ast.parse(source), set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name="launch") | ast.AsyncFunctionDef(name="launch"):
                if [named(each.annotation) for each in node.args.args[1:2]] != ["Permit"]:
                    yield "a launcher takes no Permit"
                passing_on.update(ast.walk(node))
            case ast.Attribute(attr="launch") if path not in MAY_LAUNCH and node not in passing_on:
                yield "launches by itself"
            case ast.Call(func) if path not in MAY_MAKE.get(named(func), {path}):
                yield f"makes a {named(func)}"
            case ast.Call(func, [first, *_]) if path != GATE and named(func) in ("replace", "cast"):
                if named(first).lower() in ("permit", "decision"):
                    yield "alters a Permit"
            case ast.alias(name, asname) if asname and name in MAY_MAKE:
                yield f"renames {name}"
            case ast.ClassDef(bases=bases) if any(named(base) in MAY_MAKE for base in bases):
                yield "extends a Permit or GateRequest"


def test_only_the_gate_makes_a_permit_and_nothing_launches_without_one():
    paths = [
        path for package in ("orchestrator", "engines", "bridge") for path in (ROOT / package).rglob("*.py")
    ]
    sources = {str(path.relative_to(ROOT)): path.read_text() for path in paths}

    assert [(path, breach) for path, source in sources.items() for breach in breaches(path, source)] == []
    assert "makes a Permit" in breaches("elsewhere.py", sources[GATE])
    assert all("launches by itself" in breaches("elsewhere.py", sources[path]) for path in MAY_LAUNCH)


@pytest.mark.parametrize(
    "shortcut",
    [
        "gate.Permit(Effect.RUN, name, {}, entry)",
        "replace(permit, name='another')",
        "cast(Permit, anything)",
        "from engines.loop.gate import Permit as Pass",
        "class Pass(Permit): pass",
        "GateRequest(caller, call, CallOrigin.COMPENSATION, '', '', '')",
        "secrets.reveal(Cancellation(entry, links), run)",
        "start = services.launcher.launch",
        "async def launch(self, run: Run): pass",
    ],
)
def test_a_planted_shortcut_is_found(shortcut):
    assert list(breaches("orchestrator/web/api/new.py", shortcut))
