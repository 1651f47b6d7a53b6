"""The catalog's vectors, in memory, from a server with OpenAI's `/embeddings`. No turn fails for it."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import aiohttp
import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json
from yarl import URL

from engines.background import Outage, repeat
from orchestrator.catalog.snapshot import Catalog, CatalogSource
from orchestrator.http_client import authorization, read_up_to, session_for
from orchestrator.settings.model import OPENAI_URL, ModelSettings
from orchestrator.settings.ranking import RankingSettings

log = logging.getLogger(__name__)

Vectors = NDArray[np.float32]

MAX_ANSWER_BYTES = 16 * 1024 * 1024
_BATCH = 32
_BATCH_SECONDS = 120
_REQUESTS_REMEMBERED = 1024
_CATALOG_POLL_SECONDS = 0.5
_PROBE = "Is the server back?"


class Unavailable(Outage):
    """The embedding server failed. The text never quotes the server or its URL."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"Ranking by words alone until the embedding server is back: {cause}.")


class _Refused(Unavailable):
    """The server is up, but will not take this input."""


class Embeddings:
    def __init__(self, settings: RankingSettings, chat: ModelSettings) -> None:
        url, key = settings.agent_embedding_base_url, settings.agent_embedding_api_key
        if url is None:
            url, key = chat.openai_base_url, key or chat.openai_api_key
        base = URL(url.get_secret_value() if url else OPENAI_URL)
        path = base.raw_path.rstrip("/").removesuffix("/chat/completions").removesuffix("/embeddings")
        self._url = base.with_user(None).with_path(f"{path}/embeddings", encoded=True, keep_query=True)
        self._headers = authorization(base, key.get_secret_value() if key else None)
        self._http = session_for(base, aiohttp.ClientTimeout())
        self._settings = settings
        self._by_text: dict[str, Vectors] = {}
        self._requests: OrderedDict[str, Vectors] = OrderedDict()
        self._names: tuple[str, ...] = ()
        self._matrix: Vectors = np.empty((0, 0), np.float32)
        self._indexed: Catalog | None = None
        self._down = False

    async def close(self) -> None:
        await self._http.close()

    async def scores(self, request: str) -> dict[str, float] | None:
        """Each entry's cosine similarity, or None. After one failure no turn asks until `watch` succeeds."""
        if self._down or not self._names:
            return None
        if (vector := self._requests.pop(request, None)) is None:
            try:
                [vector] = await self._embed([request], self._settings.agent_embedding_timeout_seconds)
            except _Refused:
                return None  # One user's text must not turn it off for all.
            except Unavailable as cause:
                if not self._down:
                    log.warning("%s", cause)
                self._down = True
                return None
        if len(vector) != self._matrix.shape[1]:
            return None
        self._requests[request] = vector
        if len(self._requests) > _REQUESTS_REMEMBERED:
            self._requests.popitem(last=False)
        # Not `@`, whose threads would spin on every core after each call.
        return dict(zip(self._names, np.einsum("ij,j->i", self._matrix, vector).tolist(), strict=True))

    async def watch(self, source: CatalogSource) -> None:
        """Keep the vectors up to date with the catalog, until cancelled."""
        await repeat("embeddings", partial(self._update, source), _CATALOG_POLL_SECONDS, longest_retry=30)

    async def _update(self, source: CatalogSource) -> None:
        catalog = source.current
        large = len(catalog.entries) > self._settings.agent_offer_all_up_to
        if not large or (catalog is self._indexed and not self._down):
            return
        try:
            if self._down:
                await self._embed([_PROBE], self._settings.agent_embedding_timeout_seconds)
            await self.index(catalog)
        except Unavailable:
            self._down = True
            raise
        log.info("Ranking %d entries by meaning as well as by words.", len(catalog.entries))
        self._indexed, self._down = catalog, False

    async def index(self, catalog: Catalog) -> None:
        """Embed the entries whose text is new."""
        texts = list(catalog.texts.values())
        new = [text for text in dict.fromkeys(texts) if text not in self._by_text]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            self._by_text.update(zip(batch, await self._embed(batch, _BATCH_SECONDS), strict=True))
        self._by_text = {text: self._by_text[text] for text in texts}
        self._names, self._matrix = tuple(catalog.texts), np.stack([self._by_text[text] for text in texts])

    async def _embed(self, texts: Sequence[str], seconds: float) -> Vectors:
        body = {"model": self._settings.agent_embedding_model, "input": texts}
        try:
            request = self._http.post(self._url, json=body, headers=self._headers, allow_redirects=False)
            async with asyncio.timeout(seconds), request as response:
                if (content := await read_up_to(response, MAX_ANSWER_BYTES)) is None:
                    raise Unavailable(f"its answer is larger than {MAX_ANSWER_BYTES} bytes")
        except TimeoutError:
            raise Unavailable(f"it did not answer within {seconds:g} s") from None
        except aiohttp.ClientError as error:
            raise Unavailable(f"the request failed with {type(error).__name__}") from None
        if response.status >= 300:
            failure = _Refused if response.status in (400, 413, 422) else Unavailable
            raise failure(f"it answered HTTP {response.status}")
        vectors = _read(content, len(texts))
        known = next(iter(self._by_text.values()), None)
        if known is not None and len(known) != vectors.shape[1]:
            self._by_text, self._names = {}, ()
            self._requests.clear()
            raise Unavailable("its vectors have changed their size, so the catalog is embedded again")
        return vectors


def _read(body: bytearray, count: int) -> Vectors:
    try:
        items = sorted(from_json(body)["data"], key=lambda item: item.get("index", 0))
        vectors = np.array([item["embedding"] for item in items], np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if vectors.ndim == 2 and len(vectors) == count and np.isfinite(lengths).all():
            vectors /= np.where(lengths, lengths, 1)
            return vectors
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise Unavailable("its answer is not a list of embeddings")
