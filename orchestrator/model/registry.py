"""The models of the catalog and the settings, by name. Nothing is contacted until the first call."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from engines.loop.values import NOT_CONFIGURED, Chain, ModelChoices, ModelError, ModelInfo, Prompt, Reply
from engines.ports import Listener, ignore
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.models import Model
from orchestrator.catalog.snapshot import Catalog, CatalogSource
from orchestrator.catalog.threads import LoopBlocked, UserThreads
from orchestrator.errors import SetupError
from orchestrator.model import endpoints
from orchestrator.model.endpoints import Endpoint
from orchestrator.settings.model import ModelSettings

if TYPE_CHECKING:
    from orchestrator.model.building import ReadyModel

log = logging.getLogger(__name__)

DEFAULT = ""
BUILD_SECONDS = 120
CLOSE_SECONDS = 2
NO_MODEL = (
    "No model is configured. Set OPENAI_API_KEY to use OpenAI, OPENAI_BASE_URL to use another "
    "chat-completions server, or AGENT_MODEL to a Model of the catalog or to one such as anthropic:NAME."
)
_NO_CATALOG = Catalog()


@dataclass(frozen=True, slots=True)
class Caps:
    """The budgets that are set. A cap would never be reached if calls could go uncounted."""

    tokens: bool = False
    cost: bool = False


NO_CAPS = Caps()


class Description(NamedTuple):
    name: str
    """The name that the model is reported under."""
    provider: str
    model: str | None
    """The provider's name for the model."""


class Models:
    """The `Model` port. A factory's `with_fallbacks` gives several models: `name`, `name#1` and so on."""

    def __init__(self, settings: ModelSettings, catalog: CatalogSource | None, caps: Caps) -> None:
        self._settings = settings
        self._source = catalog
        self._caps = caps
        self._in_settings: dict[str, Endpoint | None] = {}
        if settings.agent_model_factory:
            self._in_settings[DEFAULT] = endpoints.from_factory_setting(settings)
            self.default = DEFAULT
        else:
            self.default = self._named_by("AGENT_MODEL", settings.agent_model)
        summary = settings.agent_summary_model
        self._summary = self._named_by("AGENT_SUMMARY_MODEL", summary) if summary else None
        self._built: dict[str, tuple[Model | None, list[ReadyModel]]] = {}
        self._open: list[ReadyModel] = []
        self._building: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._choices: tuple[Catalog, ModelChoices] | None = None

    @property
    def names(self) -> list[str]:
        """The models' names, those in the settings first. The default is left out if it is not set."""
        unset = self.default == DEFAULT and self._in_settings[DEFAULT] is None
        given = [*([] if unset else [self.default]), *filter(None, [self._summary])]
        return list(dict.fromkeys((*given, *self._catalog.models)))

    async def start(self) -> None:
        """Build every model. A bad setting stops start-up, and a bad manifest only fails its turns."""
        if self.default not in self.names:
            log.warning(NO_MODEL)
        for name in self.names:
            try:
                await self.ready(name)
            except SetupError as error:
                if name not in self._catalog.models and self._in_settings.get(name):
                    raise
                log.warning("%s", error)

    async def close(self) -> None:
        for building in self._building.values():
            building.cancel()
        with suppress(TimeoutError, LoopBlocked):
            async with asyncio.timeout(CLOSE_SECONDS):
                await asyncio.gather(*(model.close() for model in self._open))

    def choices(self) -> ModelChoices:
        catalog = self._catalog
        if self._choices is None or self._choices[0] is not catalog:
            agents = {
                entry.name: self._chain(catalog, entry.model_ref)
                for entry in catalog.entries.values()
                if isinstance(entry, Agent) and entry.model_ref
            }
            summary = self._chain(catalog, self._summary) if self._summary else ()
            self._choices = catalog, ModelChoices(self._chain(catalog, self.default), summary, agents)
        return self._choices[1]

    def only_summarises(self, name: str) -> bool:
        """Whether the model is never offered tools."""
        choices = self.choices()
        answering = (model for chain in (choices.default, *choices.agents.values()) for model in chain)
        return any(m.name == name for m in choices.summary) and all(m.name != name for m in answering)

    def describe(self, name: str) -> Description:
        own, place = self._split(name)
        if (built := self._built.get(own)) and place < len(built[1]):
            model = built[1][place]
            return Description(model.name, model.provider.name, model.provider.model_name)
        return Description(own or "default", "unknown", None)

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        name, place = self._split(prompt.model)
        try:
            ready = await self.ready(name)
        except SetupError as error:
            problem = str(error)
        else:
            return await ready[min(place, len(ready) - 1)].reply(prompt, on_text, on_reasoning)
        raise ModelError(NOT_CONFIGURED, problem, retryable=False)

    async def ready(self, name: str) -> "list[ReadyModel]":
        manifest = self._catalog.models.get(name)
        while not self._is_built(name, manifest):
            if (key := (name, repr(manifest))) not in self._building:
                self._building[key] = asyncio.create_task(self._set_up(name, manifest))
            building = self._building[key]
            # One attempt at a time, which no caller cancels: a factory that hangs keeps a single thread.
            await asyncio.wait([building], timeout=BUILD_SECONDS)
            if not building.done():
                source = self._endpoint(name, manifest).source
                raise SetupError(f"{source}: the model was not set up within {BUILD_SECONDS} s.")
            building.result()
            manifest = self._catalog.models.get(name)
        return self._built[name][1]

    async def _set_up(self, name: str, manifest: Model | None) -> None:
        try:
            # In a thread, since a provider's package takes seconds to import, and a factory may take longer.
            built = await UserThreads().call(self._build, self._endpoint(name, manifest))
            self._built[name], self._choices = (manifest, built), None
            self._open += built
        finally:
            del self._building[name, repr(manifest)]

    @property
    def _catalog(self) -> Catalog:
        return self._source.current if self._source else _NO_CATALOG

    def _named_by(self, setting: str, given: str | None) -> str:
        name = (given or DEFAULT).strip()
        self._in_settings.setdefault(name, endpoints.from_settings(self._settings, name or None, setting))
        return name

    def _split(self, name: str) -> tuple[str, int]:
        own, mark, place = name.rpartition("#")
        if mark and place.isdecimal() and name not in self._in_settings:
            return own, int(place)
        return name or self.default, 0

    def _is_built(self, name: str, manifest: Model | None) -> bool:
        return name in self._built and (self._built[name][0] is manifest or self._built[name][0] == manifest)

    def _endpoint(self, name: str, manifest: Model | None) -> Endpoint:
        if manifest:
            # Should it leave the catalog, its conversations must not go to the server of the settings.
            self._in_settings.pop(name, None)
            return endpoints.from_manifest(self._settings, manifest)
        if endpoint := self._in_settings.get(name):
            return endpoint
        unknown = f'The catalog has no Model "{name}", or has left it out.'
        raise SetupError(
            f"{NO_MODEL} {unknown if name else ''}".strip() if name in self._in_settings else unknown
        )

    def _build(self, endpoint: Endpoint) -> "list[ReadyModel]":
        # LangChain is slow to import, and most commands of the CLI never ask a model.
        from orchestrator.model.building import build

        return build(endpoint, self._settings.agent_model_max_reply_chars, self._caps)

    def _chain(self, catalog: Catalog, first: str) -> Chain:
        names, chain = [first], list[ModelInfo]()
        for name in names:
            manifest = catalog.models.get(name)
            tokens = manifest.context_tokens if manifest else None
            count = len(self._built[name][1]) if self._is_built(name, manifest) else 1
            chain += [ModelInfo(f"{name}#{place}" if place else name, tokens) for place in range(count)]
            fallbacks = dict.fromkeys(manifest.fallbacks if manifest else ())
            names += [each for each in fallbacks if each not in names]
        return tuple(chain)


@asynccontextmanager
async def open_model(
    settings: ModelSettings, catalog: CatalogSource | None = None, caps: Caps = NO_CAPS
) -> AsyncIterator[Models]:
    models = Models(settings, catalog, caps)
    try:
        await models.start()
        yield models
    finally:
        await models.close()
