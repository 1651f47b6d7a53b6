"""The kinds of manifest as values, with the fields that all runners share. A field is its key in snake_case.

Only types are checked here. The rules that span fields or entries are in `rules` and `references`.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from engines.loop.values import Json
from orchestrator.catalog.templates import fill_text

if TYPE_CHECKING:
    from orchestrator.catalog.sources import Sources

Text = Annotated[str, StringConstraints(pattern=r"\S")]
Scalar = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
"""Text that people leave unquoted when it is a whole number, as in `[sleep, 5]`."""
Names = tuple[Scalar, ...]
Count = Annotated[int, Field(ge=1, le=2**31 - 1, strict=True)]
EnvName = Annotated[str, StringConstraints(pattern=r"^[^=\s\x00]+$")]
Quantity = Annotated[str, Field(coerce_numbers_to_str=True)]
Approval = Literal["never", "always", "auto"]
T = TypeVar("T")
NotInDigest = Annotated[T, Field(exclude=True)]
"""Marks a field that may change while an approval is open. A change to any other field voids the approval."""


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
    resources: NotInDigest[Resources | None] = None


class Observability(StrictModel):
    capture: Literal["metadata", "content"] = "metadata"


class Resource(StrictModel):
    """One manifest. A runner's subclass sets the class variables, as `orchestrator.runners.contract` says."""

    kind: ClassVar[str]
    selected_by: ClassVar[tuple[str, ...]] = ()
    from_cluster: ClassVar[bool] = True

    name: NotInDigest[str]
    renamed_from: NotInDigest[str] = ""
    """The manifest's name, if the catalog has had to give it another."""
    folder: NotInDigest[Path | None] = None
    """The manifest's folder; None if it came from a cluster."""
    derived: NotInDigest[frozenset[str]] = frozenset()
    """The fields whose values come from the entry's code, and not from its manifest."""
    text_argument: NotInDigest[str] = ""
    """The argument of a derived schema that a caller may also give as one string, `input`."""

    @property
    def manifest_name(self) -> str:
        """The name by which a cluster, and the manifest's author, know it."""
        return self.renamed_from or self.name

    @property
    def code(self) -> str:
        """The `module:attribute` that it runs in this process, if any."""
        return ""

    def validate_spec(self) -> Iterable[str]:
        """The mistakes in the fields that this class adds, each as a cause and a remedy."""
        return ()

    def notices(self) -> Iterable[str]:
        """What keeps it from working here, though its manifest is right."""
        return ()

    def resolve(self, sources: "Sources") -> Self:
        """Read the code or document that it names, and give the finished entry. Raises `BrokenEntry`."""
        return self

    def with_derived(self, **fields: Any) -> Self:
        return self.model_copy(update=fields | {"derived": self.derived.union(fields)})


class Described(Resource):
    description: NotInDigest[Text]
    input: NotInDigest[str] = ""
    output: NotInDigest[str] = ""


class Runnable(Described):
    allowed_roles: NotInDigest[Names] = ()
    tier: NotInDigest[Scalar | None] = None
    service_account_name: str | None = None
    env: tuple[EnvVar, ...] = ()
    secret_env: tuple[SecretEnvVar, ...] = ()
    resources: NotInDigest[Resources | None] = None
    timeout_seconds: NotInDigest[Count | None] = None
    identity_providers: Names = ()
    approval_timeout_seconds: NotInDigest[Count | None] = None
    return_direct: NotInDigest[bool | None] = None


class Tool(Runnable):
    kind: ClassVar[str] = "Tool"
    takes_instance_key: ClassVar[bool] = False
    """Whether, without `parameters`, it can keep a continuation for each `tool_instance_key`."""

    agent_ref: Text | None = None
    args: tuple[Scalar, ...] = ()
    parameters: NotInDigest[Json | None] = None
    approval: NotInDigest[Approval | None] = None
    approval_when: NotInDigest[Json | None] = None
    approver_roles: NotInDigest[Names] = ()
    compensated_by: NotInDigest[Text | None] = None
    on_failure: NotInDigest[Literal["continue", "compensate"]] = "continue"
    idempotent: NotInDigest[bool] = False


class Agent(Runnable):
    kind: ClassVar[str] = "Agent"
    is_launched: ClassVar[bool] = True
    """Whether the agent is a program that is launched, and not a frame in our loop."""
    keeps_thread: ClassVar[bool] = False
    """Whether it keeps its own record of a conversation, and can go on from that, as a graph does."""
    takes_instance_key: ClassVar[bool] = False
    """The same as on a tool, for a tool that wraps this agent."""

    init_containers: tuple[InitContainer, ...] = ()
    agent_prompt: NotInDigest[str] = ""
    orchestrator_prompt: NotInDigest[str] = ""
    model: NotInDigest[str | None] = None
    """A field that is accepted for the sake of existing manifests, and not used."""
    model_ref: NotInDigest[Scalar | None] = None
    max_iterations: NotInDigest[Count | None] = None
    tool_refs: NotInDigest[Names] = ()
    skill_refs: NotInDigest[Names] = ()
    approval_default: NotInDigest[Approval | None] = None
    observability: NotInDigest[Observability | None] = None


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
RunnerTypes = Sequence[type[Resource]]
"""The classes of `orchestrator.runners.table`, which the catalog is given and never imports."""
