"""The kinds of manifest, as values. A field is its `spec` key in snake_case.

Only shapes are checked here. The rules that span fields or entries are in `rules` and `references`.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from engines.loop.values import Json
from orchestrator.catalog.templates import fill_text

Text = Annotated[str, StringConstraints(pattern=r"\S")]
Scalar = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""Text that people leave unquoted when it is a whole number, as in `[sleep, 5]`."""
Names = tuple[Scalar, ...]
Count = Annotated[int, Field(ge=1, le=2**31 - 1, strict=True)]
EnvName = Annotated[str, StringConstraints(pattern=r"^[^=\s\x00]+$")]
Quantity = Annotated[str, Field(coerce_numbers_to_str=True)]
Approval = Literal["never", "always", "auto"]


class StrictModel(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", alias_generator=to_camel, validate_by_name=True, defer_build=True
    )


class EnvVar(StrictModel):
    name: EnvName
    value: Scalar = ""


class SecretRef(StrictModel):
    name: Text
    key: Text


class SecretEnvVar(StrictModel):
    name: EnvName
    secret_ref: SecretRef


class Resources(StrictModel):
    requests: dict[str, Quantity] = Field(default_factory=dict)
    limits: dict[str, Quantity] = Field(default_factory=dict)


class InitContainer(StrictModel):
    name: Text
    image: Text
    command: tuple[Scalar, ...] = ()
    args: tuple[Scalar, ...] = ()
    env: tuple[EnvVar, ...] = ()
    secret_env: tuple[SecretEnvVar, ...] = ()


class Observability(StrictModel):
    capture: Literal["metadata", "content"] = "metadata"


class Resource(StrictModel):
    kind: ClassVar[str]

    name: str
    folder: Path | None = None
    """The manifest's folder; None if it came from a cluster."""


class Described(Resource):
    description: Text
    input: str = ""
    output: str = ""


_WHAT_RUNS = {
    "agent_ref",
    "args",
    "command",
    "env",
    "identity_providers",
    "image",
    "init_containers",
    "python",
    "secret_env",
    "service_account_name",
}


class Runnable(Described):
    allowed_roles: Names = ()
    tier: Scalar | None = None
    command: tuple[Scalar, ...] = ()
    image: Text | None = None
    service_account_name: str | None = None
    env: tuple[EnvVar, ...] = ()
    secret_env: tuple[SecretEnvVar, ...] = ()
    resources: Resources | None = None
    timeout_seconds: Count | None = None
    identity_providers: Names = ()
    approval_timeout_seconds: Count | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of what this runs. An approval holds only while it stays the same."""
        # Defaults are left out, so that a release that adds a field voids no open approval.
        runs = self.model_dump(mode="json", include=_WHAT_RUNS, exclude_defaults=True, by_alias=True)
        return hashlib.sha256(json.dumps(runs, sort_keys=True).encode()).hexdigest()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("digest", None)  # A changed copy must not inherit the cached hash.
        return copy


class Tool(Runnable):
    kind: ClassVar[str] = "Tool"

    python: Text | None = None
    agent_ref: Text | None = None
    args: tuple[Scalar, ...] = ()
    parameters: Json | None = None
    approval: Approval | None = None
    approval_when: Json | None = None
    approver_roles: Names = ()
    compensated_by: Text | None = None
    on_failure: Literal["continue", "compensate"] = "continue"
    idempotent: bool = False


class Agent(Runnable):
    kind: ClassVar[str] = "Agent"

    init_containers: tuple[InitContainer, ...] = ()
    agent_prompt: str = ""
    orchestrator_prompt: str = ""
    model: str | None = None
    """Accepted for the sake of existing manifests, and not used."""
    model_ref: Scalar | None = None
    max_iterations: Count | None = None
    tool_refs: Names = ()
    skill_refs: Names = ()
    approval_default: Approval | None = None
    observability: Observability | None = None

    @property
    def bridged(self) -> bool:
        """Whether it is a program of its own, and not a frame in our loop."""
        return bool(self.image or self.command)


class Skill(Described):
    kind: ClassVar[str] = "Skill"

    markdown: Text
    tool_refs: Names = ()
    agent_refs: Names = ()
    allow_caller_tools: bool = True


class Match(StrictModel):
    source: Text
    event: Text
    action: str | None = None
    label_name: Scalar | None = None


class Route(Resource):
    kind: ClassVar[str] = "IntegrationRoute"

    match: Match
    skill_ref: Text | None = None
    agent_ref: Text | None = None
    tool_ref: Text | None = None
    prompt_template: Text

    @property
    def target(self) -> str:
        return self.skill_ref or self.agent_ref or self.tool_ref or ""

    def render(self, event: Mapping[str, Any]) -> str:
        return fill_text(self.prompt_template, event)


Entry = Tool | Skill | Agent
