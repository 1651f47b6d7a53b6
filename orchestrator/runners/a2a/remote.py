"""A remote agent's card and methods. Each request goes to the manifest's origin, and answers are bounded."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import httpx2
import yarl
from a2a import types
from a2a.client import A2AClientError, ClientCallContext, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.compat.v0_3.versions import is_legacy_version
from a2a.utils.errors import A2AError
from a2a.utils.telemetry import disable_tracing

from orchestrator.http_client import proxy_for, trusted_certificates
from orchestrator.runners.capped import cap

CONNECT_SECONDS = 30
READ_SECONDS = 60
"""How long anything but a message may go unanswered. A quiet subscription is then made anew."""
CARD_PATH = "/.well-known/agent-card.json"
BINDINGS = ["JSONRPC", "HTTP+JSON"]
PAGE_SIZE = 20
MAX_PAGES = 10
_READING = ClientCallContext(timeout=READ_SECONDS)
_BEFORE_SENDING = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)

disable_tracing()  # Its spans quote a server's errors, which may quote a credential.


class Fault(Exception):
    """A request failed. The message completes "it could not be called: ", and is not yet masked."""


class NotTaken(Fault):
    """The request had no effect."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Refused(Fault):
    """The agent answered with one of the protocol's errors."""

    def __init__(self, error: A2AError) -> None:
        super().__init__(f"{type(error).__name__}: {error}")
        self.error = error


class Lost(Fault):
    """The request may have taken effect, and its answer did not come or cannot be read."""


class TooLarge(Fault):
    """An answer is past the limit."""


class RemoteAgent:
    def __init__(self, http: httpx2.AsyncClient, card: types.AgentCard) -> None:
        self.streams = card.capabilities.streaming
        # The SDK's servers of 0.3 store an appended piece once for each subscriber, which doubles the text.
        is_old = all(is_legacy_version(each.protocol_version) for each in card.supported_interfaces)
        self.can_subscribe = self.streams and not is_old
        # Told to return at once, a server that cannot stream names its task before the work is done.
        config = ClientConfig(
            polling=not self.streams, httpx_client=http, supported_protocol_bindings=BINDINGS
        )
        try:
            self._client = ClientFactory(config).create(card)
        except ValueError:
            raise NotTaken(
                "its card offers neither JSON-RPC nor HTTP+JSON, in version 0.3 or later"
            ) from None

    def send(self, message: types.Message) -> AsyncGenerator[types.StreamResponse]:
        return _events(self._client.send_message(types.SendMessageRequest(message=message)))

    def subscribe(self, task_id: str) -> AsyncGenerator[types.StreamResponse]:
        return _events(self._client.subscribe(types.SubscribeToTaskRequest(id=task_id), context=_READING))

    async def get(self, task_id: str) -> types.Task:
        with _as_faults():
            return await self._client.get_task(
                types.GetTaskRequest(id=task_id, history_length=1), context=_READING
            )

    async def cancel(self, task_id: str) -> types.Task:
        with _as_faults():
            return await self._client.cancel_task(types.CancelTaskRequest(id=task_id), context=_READING)

    async def task_with(self, message_id: str, context_id: str) -> str | None:
        """The id of the recent task that has this message in its history."""
        request = types.ListTasksRequest(context_id=context_id, page_size=PAGE_SIZE, history_length=100)
        for _ in range(MAX_PAGES):
            with _as_faults():
                page = await self._client.list_tasks(request, context=_READING)
            for task in page.tasks:
                if any(message.message_id == message_id for message in task.history):
                    return task.id
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return None


@asynccontextmanager
async def connect(url: str, headers: Mapping[str, str], max_bytes: int) -> AsyncIterator[RemoteAgent]:
    """Read the agent's card, on a client of this call's own, so that no caller gets another's cookie."""

    async def bound(response: httpx2.Response) -> None:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise Lost("it compressed an answer, which it was asked not to")
        cap(response, max_bytes, TooLarge)

    # Uncompressed, so that the limit on what is read also limits memory.
    sent = httpx2.Headers(headers)
    sent["Accept-Encoding"] = "identity"
    sent.setdefault("A2A-Version", "1.0")
    proxy = proxy_for(yarl.URL(url))
    async with httpx2.AsyncClient(
        headers=sent,
        verify=trusted_certificates(),
        proxy=str(proxy) if proxy else None,
        trust_env=False,
        follow_redirects=False,
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        event_hooks={"response": [bound]},
    ) as http:
        try:
            card = await _discover(http, httpx2.URL(url))
        except Fault as fault:
            status = fault.status if isinstance(fault, NotTaken) else 0
            raise NotTaken(f"its card could not be read, since {fault}", status) from None
        yield RemoteAgent(http, card)


async def _discover(http: httpx2.AsyncClient, url: httpx2.URL) -> types.AgentCard:
    """The card at the URL, or under it; or the origin's, if the URL is an endpoint that this card names."""
    path = _path_of(url)
    try:
        return await _card_at(http, url if path.endswith(".json") else url.copy_with(path=path + CARD_PATH))
    except NotTaken as fault:
        if fault.status not in (404, 405) or not path or path.endswith(".json"):
            raise
        card = await _card_at(http, url.copy_with(path=CARD_PATH))
        named = [each for each in card.supported_interfaces if _path_of(httpx2.URL(each.url)) == path]
        if not named:
            raise
        card.ClearField("supported_interfaces")
        card.supported_interfaces.extend(named)
        return card


def _path_of(url: httpx2.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")


async def _card_at(http: httpx2.AsyncClient, url: httpx2.URL) -> types.AgentCard:
    with _as_faults():
        response = await http.get(url, timeout=CONNECT_SECONDS)
        card = parse_agent_card(response.raise_for_status().json())
        # Only the path is the card's to say. Many name the address at which their own container listens.
        for interface in card.supported_interfaces:
            path = httpx2.URL(interface.url).raw_path if interface.protocol_binding in BINDINGS else b""
            interface.url = str(url.copy_with(raw_path=b"/" + path.lstrip(b"/")))
        return card


async def _events(stream: AsyncIterator[types.StreamResponse]) -> AsyncGenerator[types.StreamResponse]:
    assert isinstance(stream, AsyncGenerator)
    try:
        while True:
            with _as_faults():
                event = await anext(stream, None)
            if event is None:
                return
            yield event
    finally:
        await stream.aclose()


@contextmanager
def _as_faults() -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except NotImplementedError:
        raise NotTaken("its version of the protocol lacks the method", 405) from None
    except Exception as error:  # What the SDK raises for a malformed answer has no common class.
        raise _fault_for(error) from None


def _fault_for(error: Exception) -> Fault:
    if isinstance(error, A2AError) and not isinstance(error, A2AClientError):
        return Refused(error)
    cause = error.__cause__ if isinstance(error, A2AClientError) else error
    if isinstance(cause, httpx2.HTTPStatusError):
        status = cause.response.status_code
        said = f"it answered HTTP {status}" + (", and redirects are not followed" if status < 400 else "")
        # A server redirects with 302 or 303 once it has acted.
        return Lost(said) if status >= 500 or status in (302, 303) else NotTaken(said, status)
    if isinstance(cause, _BEFORE_SENDING):
        return NotTaken(f"no connection was made ({str(cause) or type(cause).__name__})")
    if isinstance(cause, httpx2.RequestError):
        return Lost("the connection broke, or went silent")
    return Lost(f"it answered: {error}" if cause is None else "its answer is not A2A")
