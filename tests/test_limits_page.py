"""Every figure on docs/limits.md is the code's.

A constant is a link to its file, with its name as the title. A setting's default is followed by its name.
"""

import re
from datetime import timedelta
from importlib import import_module
from operator import attrgetter

import pytest

from orchestrator.settings.groups import all_groups
from scripts.servers import ROOT

PAGE = (ROOT / "docs/limits.md").read_text()
SETTINGS_PAGE = (ROOT / "docs/settings.md").read_text()
CONSTANT = re.compile(r'\[([^\]]+)\]\(\.\./([\w/]+)\.py "([\w.]+)"\)')
SETTING = re.compile(r"(\d[\d,.]*(?: \w+)?) \(`([A-Z_]+)`\)")
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "minute": 60, "hour": 3600, "day": 86400}
DEFAULTS = {name.upper(): each.default for group in all_groups() for name, each in group.model_fields.items()}


def stated(text: str) -> list[float]:
    """The figures of a text such as "1, 2 and 4 MiB", in bytes or seconds."""
    unit = UNITS.get(text.split()[-1].removesuffix("s"), 1)
    return [float(figure.replace(",", "")) * unit for figure in re.findall(r"\d+(?:[,.]\d+)*", text)]


def actual(value) -> list[float]:
    values = value if isinstance(value, tuple | list) else [value]
    return [each.total_seconds() if isinstance(each, timedelta) else each for each in values]


def mistakes(page: str) -> list[str]:
    found = [
        f"{name} is {value}, not {text}"
        for text, path, name in CONSTANT.findall(page)
        if stated(text) != actual(value := attrgetter(name)(import_module(path.replace("/", "."))))
    ]
    found += [
        f"{name} is {DEFAULTS[name]}, not {text}"
        for text, name in SETTING.findall(page)
        if stated(text) != actual(DEFAULTS[name])
    ]
    found += [
        f"{name} is no setting" for name in re.findall(r"`AGENT_\w+`", page) if name not in SETTINGS_PAGE
    ]
    limits = re.findall(r"^\|.+? \| (.+?) \|.+\|$", page, re.MULTILINE)
    unchecked = [each for each in limits if re.search(r"\d", SETTING.sub("", CONSTANT.sub("", each)))]
    return found + [f"{each} has a figure with no source" for each in unchecked]


def test_every_figure_is_the_codes():
    assert len(CONSTANT.findall(PAGE)) > 100
    assert mistakes(PAGE) == []


@pytest.mark.parametrize(
    "limit",
    [
        "9 MiB (`AGENT_MAX_BODY_BYTES`)",
        '[99](../engines/loop/arguments.py "DEEPEST_JSON")',
        "`AGENT_NO`",
        "7 s",
    ],
)
def test_a_wrong_figure_or_one_with_no_source_is_found(limit):
    assert len(mistakes(f"| A thing | {limit} | 400 |")) == 1
