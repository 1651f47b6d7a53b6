"""The `python` runners: a function or LangChain tool, or a module of them, called in this process."""

import shlex
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Self

from engines.ports import Launcher
from orchestrator.catalog.entries import NotInDigest, Text, Tool
from orchestrator.catalog.programs import validate_module, validate_target
from orchestrator.catalog.servers import ServerTool
from orchestrator.catalog.sources import BrokenEntry, Sources
from orchestrator.model.schemas import UnfitSchema
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.runners.tool_set import Offered, Offers, ToolSet, usable_schema

if TYPE_CHECKING:
    from orchestrator.runners.python.signatures import Signature

_RETURN_DIRECT = (
    "{} has return_direct, which has no effect here. To make its result the reply, give it `returnDirect: "
    "true` in the manifest; otherwise write false."
)


class PythonTool(Tool, Runner):
    selected_by = ("python",)
    launcher = "python"
    standalone = True
    description: NotInDigest[Text] = ""
    python: Text

    def validate_spec(self) -> Iterable[str]:
        return validate_target(self.python)

    def resolve(self, sources: Sources) -> Self:
        from orchestrator.runners.python import describing

        sources.find(self.python)
        # If the manifest says all, the import waits for the first call.
        is_whole = self.description and (
            self.parameters is not None or describing.visibly_takes_input(sources.folder, self.python)
        )
        if is_whole and not sources.thorough:
            return self
        signature = sources.load(self.python, describing.signature_of)
        if signature.unusable:
            raise self._broken(signature.unusable)
        if signature.return_direct and self.return_direct is None:
            sources.notices.append(_RETURN_DIRECT.format(self.python))
        if self.parameters is not None:
            found = list(describing.disagreements(self.parameters, signature))
            sources.notices += [message for message, is_fatal in found if not is_fatal]
            if fatal := [message for message, is_fatal in found if is_fatal]:
                raise BrokenEntry(f"No call to {self.python} could succeed. {' '.join(fatal)}")
        elif not (
            is_whole or (describing.stays_plain(signature) if self.description else signature.is_plain)
        ):
            typed = self._with_schema(signature)._with_description(signature)
            if self.description and signature.text_argument:
                # Such a manifest has always given it one string, and its callers still may.
                return typed.with_derived(text_argument=signature.text_argument)
            return typed
        return self._with_description(signature)

    def _with_schema(self, signature: "Signature") -> Self:
        if signature.schema is None:
            raise self._broken(signature.no_schema)
        try:
            return self.with_derived(parameters=usable_schema(signature.schema))
        except UnfitSchema as cause:
            raise self._broken(f"{cause}. Give it simpler arguments") from None

    def _with_description(self, signature: "Signature") -> Self:
        if not (self.description or signature.description):
            raise self._broken("it has no docstring. Add one, or give the manifest a description")
        return self if self.description else self.with_derived(description=signature.description)

    def _broken(self, cause: str) -> BrokenEntry:
        return BrokenEntry(f'python names "{self.python}", but {cause}.')

    @property
    def code(self) -> str:
        return self.python

    @property
    def program(self) -> str:
        return shlex.join([self.python, *self.args])

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.python.launcher import PythonLauncher

        return PythonLauncher(context)


class PythonSetTool(ServerTool, PythonTool):
    """One of a module's tools. It is launched as any other `python` tool is."""


class PythonSet(ToolSet):
    selected_by = ("python",)
    launcher = PythonTool.launcher
    tool_type = PythonSetTool
    python: Text

    def validate_spec(self) -> Iterable[str]:
        return validate_module(self.python)

    def offered(self, sources: Sources) -> Offers:
        from orchestrator.runners.python.describing import signatures_in

        if not (tools := sources.load(self.python, signatures_in)):
            remedy = "Define a function whose name does not start with _, or list imported ones in __all__."
            raise BrokenEntry(f'python names "{self.python}", which has no tools. {remedy}')
        for name, (_, signature) in tools.items():
            override = self.override_of(self.name_of(name))
            is_undecided = override.return_direct is None if override else not self.only_listed
            if signature.return_direct and is_undecided:
                sources.notices.append(_RETURN_DIRECT.format(f'The tool "{name}"'))
        return {name: partial(self._offer, *found) for name, found in tools.items()}

    def _offer(self, attribute: str, signature: "Signature") -> Offered:
        if cause := signature.unusable or signature.no_schema:
            raise UnfitSchema(cause)
        fields = {"python": f"{self.python}:{attribute}"}
        if signature.is_plain:
            return Offered(signature.description, None, fields=fields)
        derived = {"derived": frozenset({"parameters"})}
        return Offered(signature.description, signature.schema, fields=fields | derived)
