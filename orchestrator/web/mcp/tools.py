"""The tools that a caller is offered: four of our own, and the catalog's tools and agents."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from typing import Annotated, ClassVar

from mcp import MCPError, types
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from engines.loop.values import Caller, Json
from orchestrator.catalog.entries import Entry, Skill, Tool
from orchestrator.catalog.snapshot import Catalog, agent_behind
from orchestrator.model.schemas import fit
from orchestrator.web.context import check_session_id

PAGE = 500
"""The catalog's tools on one page. It is large, since some hosts read only the first."""
_AFTER = "after:"
_INSTRUCTIONS = (
    "These tools act as the signed-in user. A call that is long, or that needs a person, says that it is not "
    "finished and gives an id. It goes on by itself: do not repeat it, but call `{get_result}` with that id. "
    "Only a person can approve a call. If no tool fits a task, try `{ask_agent}`."
)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank")
    return text


NotBlank = Annotated[str, AfterValidator(_not_blank)]


class OwnTool(BaseModel):
    """The arguments of one of our own tools."""

    model_config = ConfigDict(extra="forbid")

    name: ClassVar[str]
    description: ClassVar[str]
    hints: ClassVar[types.ToolAnnotations | None] = None


class AskAgent(OwnTool):
    name = "ask_agent"
    description = (
        "Ask this service's own agent, which answers with every tool, skill and agent that the user may use. "
        "It cannot see your conversation, so give it every fact that it needs."
    )

    message: NotBlank
    session_id: Annotated[str, AfterValidator(lambda text: text and check_session_id(text))] = Field(
        "", description="The session_id of an earlier reply, to go on in that conversation."
    )


class GetResult(OwnTool):
    name = "get_result"
    description = (
        "Get the result of a call that was not finished. This waits for it a while, and runs nothing."
    )
    hints = types.ToolAnnotations(read_only_hint=True)

    id: str = Field(description="The id that the unfinished call gave.")


class AnswerQuestion(OwnTool):
    name = "answer_question"
    description = "Give the user's answer to the question for which a call waits. This cannot approve a call."
    hints = types.ToolAnnotations(idempotent_hint=True)

    question_id: str
    answer: NotBlank


class CancelCall(OwnTool):
    name = "cancel_call"
    description = "Stop a call that is not finished, and undo its work where that can be done."
    hints = types.ToolAnnotations(idempotent_hint=True)

    id: str = Field(description="The id that the unfinished call gave.")


@dataclass(frozen=True)
class Toolbox:
    catalog: Catalog
    caller: Caller

    @cached_property
    def own(self) -> dict[str, type[OwnTool]]:
        """Our own tools, by the names that they have for this caller. The catalog keeps its names."""
        return {self._free(tool.name): tool for tool in (AskAgent, GetResult, AnswerQuestion, CancelCall)}

    @cached_property
    def names(self) -> dict[str, str]:
        """The same names, by the usual ones."""
        return {tool.name: name for name, tool in self.own.items()}

    @property
    def instructions(self) -> str:
        return _INSTRUCTIONS.format_map(self.names)

    def entry(self, name: str) -> Entry | None:
        entry = self.catalog.entries.get(name)
        return entry if entry and self.catalog.admits(entry, self.caller.roles) else None

    def schema_of(self, name: str) -> Json | None:
        return _for_hosts(self.catalog.spec(name).parameters) if self.entry(name) else None

    def page(self, cursor: str | None) -> types.ListToolsResult:
        """One page of the list. A cursor is a name, so it holds on any replica and across a reload."""
        if cursor and not cursor.startswith(_AFTER):
            raise MCPError(types.INVALID_PARAMS, "The cursor is not one that tools/list gave.")
        after = (cursor or "").removeprefix(_AFTER)
        later = (each for each in self.catalog.visible(self.caller.roles) if each.name > after)
        entries = list(islice(filter(self._is_callable, later), PAGE + 1))
        own = [] if cursor else [_own_tool(name, tool) for name, tool in self.own.items()]
        return types.ListToolsResult(
            tools=[*own, *map(self._catalog_tool, entries[:PAGE])],
            next_cursor=_AFTER + entries[PAGE - 1].name if len(entries) > PAGE else None,
        )

    def _free(self, name: str) -> str:
        return self._free(f"{name}_") if self.entry(name) else name

    def _is_callable(self, entry: Entry) -> bool:
        if isinstance(entry, Tool) and entry.agent_ref:
            return agent_behind(self.catalog, entry) is not None
        # A skill instructs our own model. The tools that it brings are listed by themselves.
        return not isinstance(entry, Skill)

    def _catalog_tool(self, entry: Entry) -> types.Tool:
        # No hints. A tool that is `idempotent` may be so for one run's id, and still pay twice for two calls.
        description = self.catalog.spec(entry.name).description
        if isinstance(entry, Tool) and entry.approval not in (None, "never"):
            description += "\nA call may wait for approval."
        return types.Tool(
            name=entry.name, description=description, input_schema=self.schema_of(entry.name) or {}
        )


def _for_hosts(schema: Json) -> Json:
    """The schema as it is, unless a host or its model's provider would refuse it, and all tools with it."""
    # The TypeScript SDK takes neither `true` as a property's schema nor draft 3's `required: true`.
    is_taken = (
        all(isinstance(each, dict) for each in schema["properties"].values())
        and isinstance(schema.get("required", []), list)
        and schema.keys().isdisjoint(("anyOf", "oneOf", "allOf"))
    )
    return schema | {"type": "object"} if is_taken else fit(schema)


@cache
def _own_tool(name: str, tool: type[OwnTool]) -> types.Tool:
    schema = tool.model_json_schema()
    return types.Tool(name=name, description=tool.description, input_schema=schema, annotations=tool.hints)
