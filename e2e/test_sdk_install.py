"""`bridge/` as a distribution of its own: what it holds, what it brings, and an agent that has only that."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml

from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import unique
from orchestrator.cli.doctor.nats import SDK, check_nats
from scripts.servers import ROOT

EXAMPLE = ROOT / "examples/pod-agent"
MODULES = {f"bridge/{path.name}" for path in (ROOT / "bridge").glob("*.py")} | {"bridge/py.typed"}


def run(*command, **options) -> str:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def uv(*arguments) -> str:
    return run(Path(sys.executable).with_name("uv"), *arguments)


def environment_with(source: str | Path, folder: Path) -> Path:
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, "--constraints", ROOT / "requirements.txt", source)
    return folder / "bin/python"


def files_in(folder: Path) -> set[str]:
    [wheel] = folder.glob("*.whl")
    return set(zipfile.ZipFile(wheel).namelist())


@pytest.fixture(scope="module")
def python(tmp_path_factory) -> Path:
    """That of an agent's author, who has installed the SDK from a git URL."""
    repository = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "bridge", repository / "bridge", ignore=shutil.ignore_patterns("__pycache__"))
    git = ("git", "-C", repository, "-c", "user.name=tests", "-c", "user.email=tests@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy the SDK"]):
        run(*git, *arguments, env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"})
    source = f"{SDK} @ git+{repository.as_uri()}#subdirectory=bridge"
    return environment_with(source, tmp_path_factory.mktemp("author"))


def test_it_brings_only_nats_and_pydantic_and_every_module_imports(python):
    installed = {each["name"] for each in json.loads(uv("pip", "list", "--python", python, "--format=json"))}
    of_nats = {"nats-py", "nkeys", "pynacl", "cffi", "pycparser"}
    of_pydantic = {"pydantic", "pydantic-core", "annotated-types", "typing-extensions", "typing-inspection"}
    assert installed == {SDK} | of_nats | of_pydantic

    modules = ", ".join(f"bridge.{Path(name).stem}" for name in MODULES if name.endswith(".py"))
    assert run(python, "-Ic", f"import {modules}; print(bridge.__file__)").startswith(str(python.parents[1]))


def test_the_example_runs_with_the_sdk_alone(new_stack, engine, python):
    opener, open_port = yaml.safe_load_all((EXAMPLE / "catalog.yaml").read_text())
    opener["spec"]["command"] = [str(python), "-I", str(EXAMPLE / "agent.py")]
    customer, session = new_stack(engine, nats=True, manifests=[opener, open_port]).customer, unique()

    assert "Which port?" in customer.chat(asking_for(Call("port-opener", input="Open one.")), session)
    assert "open-port" in customer.chat("8080", session)
    assert "Port 8080 is open. Opened so far: 8080." in customer.chat("approve", session)


def test_its_wheel_and_the_services_have_the_same_modules_and_no_stray_file(tmp_path):
    # The first builds an sdist, and the wheel from that.
    uv("build", "--python", sys.executable, "--out-dir", tmp_path / "sdk", ROOT / "bridge")
    uv("build", "--python", sys.executable, "--out-dir", tmp_path / "service", "--wheel", ROOT)
    sdk, service = files_in(tmp_path / "sdk"), files_in(tmp_path / "service")

    assert {name for name in sdk if ".dist-info/" not in name} == MODULES
    assert {name for name in service if name.startswith("bridge/")} == MODULES
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in sdk)


def test_it_keeps_in_step_with_the_service():
    service, sdk = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "bridge")
    )

    for field in ("version", "license", "requires-python"):
        assert sdk[field] == service[field]
    assert set(sdk["dependencies"]) < set(service["dependencies"])
    assert (ROOT / "bridge/LICENSE").read_text() == (ROOT / "LICENSE").read_text()


async def test_doctor_warns_when_it_is_installed_beside_the_service(python, servers, monkeypatch):
    async def warnings() -> list[str]:
        return [each.remedy async for each in check_nats(servers.nats.url) if SDK in each.text]

    assert await warnings() == []
    [its_packages] = python.parents[1].glob("lib/*/site-packages")
    monkeypatch.setattr(sys, "path", [*sys.path, str(its_packages)])
    assert await warnings() == [f"Uninstall {SDK}, and then reinstall the service."]
