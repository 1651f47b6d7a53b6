"""Reads a file of cases. Each mistake is given with its line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from orchestrator.catalog.documents import MAX_FILE_BYTES, parse_file
from orchestrator.cli.eval.cases import BadField, Place, Suite
from orchestrator.errors import SetupError

_EXPECTED = {
    "missing": "this is missing. Add it.",
    "model_type": "this must be a mapping. Write it as indented `key: value` lines.",
    "dict_type": "this must be a mapping. Write it as indented `key: value` lines.",
    "list_type": "this must be a list. Begin each item with a dash.",
    "string_type": "this must be text. Put it in quotes.",
    "string_pattern_mismatch": "this is blank.",
    "too_short": "this is empty.",
}


@dataclass(frozen=True)
class CaseFile:
    path: Path
    content: bytes
    suite: Suite

    @property
    def catalog(self) -> Path | None:
        return self.path.parent / Path(self.suite.catalog).expanduser() if self.suite.catalog else None

    def case_lines(self) -> list[int]:
        root = _nodes(self.content)
        return [_line(root, ("cases", index)) for index in range(len(self.suite.cases))]

    def refuse(self, mistakes: Iterable[tuple[Place, str]]) -> None:
        if found := list(mistakes):
            raise _refusal(self.path, self.content, found)


def read_cases(path: Path) -> CaseFile:
    try:
        with open(path, "rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SetupError(f"{path}: This cannot be read: {error.strerror}.") from None
    documents, problems = parse_file(content, str(path), path.parent)
    if problems:
        raise SetupError("\n".join(map(str, problems)))
    if len(documents) > 1:
        raise SetupError(
            f"{documents[1].place}: A second document begins here. List all cases under `cases:`."
        )
    if not documents or not isinstance(documents[0].body, dict):
        raise SetupError(f"{path}:1: This has no cases. Begin with `cases:`, and list them under it.")
    try:
        file = CaseFile(path, content, Suite.model_validate(documents[0].body))
    except ValidationError as error:
        raise _refusal(path, content, map(_explained, error.errors())) from None
    file.refuse(_repeated_titles(file.suite))
    if file.catalog and not file.catalog.is_dir():
        file.refuse([(("catalog",), f"{file.catalog} is not a folder. The path is relative to this file.")])
    return file


def _repeated_titles(suite: Suite) -> Iterator[tuple[Place, str]]:
    seen = set()
    for index, case in enumerate(suite.cases):
        if case.title in seen:
            yield ("cases", index), f'an earlier case is also called "{case.title}". Give this one a name.'
        seen.add(case.title)


def _explained(error: ErrorDetails) -> tuple[Place, str]:
    if isinstance(cause := error.get("ctx", {}).get("error"), BadField):
        return (*error["loc"], cause.key), str(cause)
    usual = f"{error['msg'].replace('Input should', 'this must')}."
    return error["loc"], str(cause) if cause else _EXPECTED.get(error["type"], usual)


def _refusal(path: Path, content: bytes, mistakes: Iterable[tuple[Place, str]]) -> SetupError:
    root, lines = _nodes(content), []
    for place, cause in mistakes:
        field = ".".join(key for key in place if isinstance(key, str)).removeprefix("cases.")
        lines.append((_line(root, place), f"{field}: {cause}".strip(": ")))
    return SetupError("\n".join(f"{path}:{line}: {text}" for line, text in sorted(set(lines))))


def _nodes(content: bytes) -> yaml.Node:
    nodes: Iterator[yaml.Node] = yaml.compose_all(content, yaml.CSafeLoader)
    return next(node for node in nodes if isinstance(node, yaml.MappingNode))


def _line(node: yaml.Node, place: Place) -> int:
    """The line of a value, or of the nearest one around it. A step that a shorthand left out is skipped."""
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == step:
                    node, line = value, key.start_mark.line
    return int(line) + 1
