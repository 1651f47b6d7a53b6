"""The `a2a` runner: an agent on another server, which speaks the Agent2Agent protocol.

launcher    loads the rest, and with it the SDK, at the first call
call        one launch: sends the goal or the answer once, follows the task, and says how it ended
task        the remote task as its events build it up, and its text
remote      the agent's card and its methods, on a connection that reaches one origin
"""

from collections.abc import Iterator
from importlib.util import find_spec

from pydantic import Field
from pydantic.alias_generators import to_camel

from engines.ports import Launcher
from orchestrator.catalog.entries import Agent, Scalar, StrictModel, Text
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.runners.headers import unfilled, validate_headers, validate_url, validate_without_caller
from orchestrator.wording import missing_extra

_UNUSED = (
    *("agent_prompt", "model_ref", "max_iterations", "tool_refs", "skill_refs", "approval_default"),
    *("env", "secret_env", "init_containers", "resources", "service_account_name"),
)


class Address(StrictModel):
    url: Text
    headers: dict[str, Scalar] = Field(default_factory=dict)


class A2aAgent(Agent, Runner):
    selected_by = ("a2a",)
    launcher = "a2a"
    from_cluster = True
    in_process = False
    tags = ("A2A",)
    takes_instance_key = True
    # The alias that is generated would be "a2A".
    a2a: Address = Field(alias="a2a")

    def validate_spec(self) -> Iterator[str]:
        yield from (f"a2a.{each}" for each in validate_url(self.a2a.url, "https://agent.example.com"))
        yield from validate_headers(self.a2a.headers, self.identity_providers)
        if not self.identity_providers:
            yield from validate_without_caller(self.a2a.headers.values())
        for field in _UNUSED:
            if getattr(self, field):
                yield f"{to_camel(field)} has no effect on an agent that runs on another server. Remove it."

    def notices(self) -> Iterator[str]:
        yield from unfilled(self.a2a.headers.values(), [self.a2a.url])
        if not is_installed():
            yield missing_extra("a2a")

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.a2a.launcher import A2aLauncher

        return A2aLauncher(context)


def is_installed() -> bool:
    return find_spec("a2a") is not None
