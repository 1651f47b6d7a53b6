"""`make image` with stand-ins for the builders, and the Dockerfiles against what they copy."""

import os
import re
import shutil
import subprocess
import tomllib
from fnmatch import fnmatch

import pytest
import yaml

from scripts.servers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
TAG = f"agent-orchestrator:{PROJECT['project']['version']}"
BUILDER = """#!/bin/sh
[ "$1" = info ] && exit {info}
printf '%s\\n' "${{0##*/}}" "$@"
exit {build}
"""
WORKS, NO_ENGINE, FAILS = {"info": 0, "build": 0}, {"info": 1, "build": 1}, {"info": 0, "build": 1}


@pytest.fixture
def make_image(tmp_path):
    """Runs it on a machine that has only the builders named, and no Python. A builder prints its call."""
    for program in ("make", "sed", "tr", "echo"):
        (tmp_path / program).symlink_to(shutil.which(program))

    def run(*variables, **builders):
        for name, statuses in builders.items():
            (tmp_path / name).write_text(BUILDER.format(**statuses))
            (tmp_path / name).chmod(0o755)
        command = ["make", "--silent", "image", *variables]
        return subprocess.run(command, cwd=ROOT, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("builders", "chosen"),
    [
        ({"docker": WORKS, "podman": WORKS, "buildah": WORKS}, "docker"),
        ({"docker": NO_ENGINE, "podman": WORKS, "buildah": WORKS}, "podman"),
        ({"docker": NO_ENGINE, "buildah": WORKS}, "buildah"),
    ],
)
def test_the_first_builder_that_works_builds_with_every_extra(make_image, builders, chosen):
    call = make_image(**builders).stdout.splitlines()

    assert call == [chosen, "build", "--tag", TAG, "--build-arg", "EXTRAS=all", "."]


@pytest.mark.parametrize(
    ("extras", "passed"), [("a2a,google", "a2a,google"), ("a2a, google", "a2a,google"), ("", "")]
)
def test_the_builder_tag_extras_base_and_arguments_can_be_named(make_image, extras, passed):
    variables = ["BUILDER=buildah", "IMAGE=example.com:5000/a:b", f"EXTRAS={extras}", "BASE=ours@sha256:0f"]

    made = make_image(*variables, "ARGS=--pull-never --label 'team=help desk'", docker=WORKS, buildah=WORKS)

    assert made.stdout.splitlines() == [
        *("buildah", "build", "--tag", "example.com:5000/a:b"),
        *("--build-arg", f"EXTRAS={passed}", "--build-arg", "BASE=ours@sha256:0f"),
        *("--pull-never", "--label", "team=help desk", "."),
    ]


def test_a_failed_build_fails_make(make_image):
    assert make_image(docker=FAILS).returncode


def test_with_no_builder_that_works_it_says_what_to_install(make_image):
    made = make_image(docker=NO_ENGINE)

    assert made.returncode and not made.stdout
    assert "Start Docker's engine, or install podman or buildah" in made.stderr


def test_an_unknown_extra_is_refused_before_the_build(make_image):
    made = make_image("EXTRAS=a2a,antropic", docker=WORKS)

    assert made.returncode and not made.stdout
    known = " ".join(PROJECT["project"]["optional-dependencies"])
    assert f"no extra named antropic. EXTRAS takes: {known}." in made.stderr


def copied(dockerfile: str) -> set[str]:
    lines = re.findall(r"^COPY (?!--from)(.*) \S+$", (ROOT / dockerfile).read_text(), re.MULTILINE)
    return {source for line in lines for source in line.split()}


def reaches_the_builder(path: str) -> bool:
    """Docker's rule: the last line that matches the path, or a folder above it, decides."""
    parts, sent = path.split("/"), True
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        pattern = line.removeprefix("!").split("/")
        if pattern[0] == "**":
            matches = any(fnmatch(part, pattern[1]) for part in parts)
        else:
            matches = len(pattern) <= len(parts) and all(map(fnmatch, parts, pattern))
        sent = line.startswith("!") if matches else sent
    return sent


def test_the_dockerfile_copies_all_that_the_package_is_made_of():
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", "requirements.txt", "LICENSE", PROJECT["project"]["readme"], *packages}

    assert copied("Dockerfile") == needed


@pytest.mark.parametrize(
    ("dockerfile", "context"),
    [
        ("Dockerfile", "."),
        ("examples/pod-agent/Dockerfile", "."),
        ("examples/cluster-catalog/Dockerfile", "examples"),
        ("examples/custom-image/Dockerfile", "examples/custom-image"),
    ],
)
def test_what_a_dockerfile_copies_is_in_its_context(dockerfile, context):
    sources = [ROOT / context / source for source in copied(dockerfile)]

    assert sources and all(source.exists() for source in sources)
    if context == ".":
        files = [os.path.relpath(path, ROOT) for source in sources for path in (source, *source.rglob("*"))]
        left_out = [path for path in files if not reaches_the_builder(path)]
        assert [path for path in left_out if not re.search("__pycache__|^bridge/dist", path)] == []


@pytest.mark.parametrize("path", [".env", "orchestrator/example/.env", ".git/config", "examples/key.pem"])
def test_nothing_private_reaches_the_builder(path):
    assert not reaches_the_builder(path)


def test_the_chart_and_the_examples_name_the_image_that_is_built():
    chart = ROOT / "charts/agent-orchestrator"
    name = yaml.safe_load((chart / "values.yaml").read_text())["image"]["repository"]
    version = yaml.safe_load((chart / "Chart.yaml").read_text())["appVersion"]
    examples = "".join(path.read_text() for path in ROOT.glob("examples/*/Dockerfile"))

    assert {f"{name}:{version}"} == set(re.findall(r"agent-orchestrator:\S+", examples)) == {TAG}
