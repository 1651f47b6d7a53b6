"""`/v1/chat/completions`."""

import secrets
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json

from engines.loop.events import StatusLine
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Message
from orchestrator.conversations.following import KeepAlive, ReasoningText, ReplyText, TurnEnded
from orchestrator.conversations.values import Accepted
from orchestrator.errors import NotFound, TooManyTurns
from orchestrator.web import transcripts
from orchestrator.web.agents import addressed, agent_named
from orchestrator.web.client_tools import checked_size, select_tools
from orchestrator.web.context import (
    TURN_HEADERS,
    ApiContext,
    CurrentCaller,
    JsonBody,
    header_docs,
    request_info,
    session_of,
)
from orchestrator.web.errors import failure_of, openai_error
from orchestrator.web.openai.chat import downloads, open_webui
from orchestrator.web.openai.chat.housekeeping import Housekeeper
from orchestrator.web.openai.chat.reply import ChatCompletion, ChunkEncoder, completion
from orchestrator.web.openai.chat.request import ChatRequest
from orchestrator.web.sse import OR_EVENTS, EventStream, frame
from orchestrator.web.transcripts import Transcript

_HEADERS = header_docs(TURN_HEADERS | open_webui.HEADERS)


def router(api: ApiContext, housekeeper: Housekeeper, kept_tools: Collection[str]) -> APIRouter:
    routes = APIRouter(tags=["openai"])
    housekeeping = Counter[tuple[str, str | None]]()

    @contextmanager
    def counted(caller: Caller) -> Iterator[None]:
        """Hold housekeeping to the cap on turns. It stores nothing, so each process counts its own."""
        person = caller.subject, caller.sender
        if housekeeping[person] >= api.settings.agent_max_turns_per_subject:
            raise TooManyTurns(housekeeping[person])
        housekeeping[person] += 1
        try:
            yield
        finally:
            housekeeping[person] -= 1
            if not housekeeping[person]:
                del housekeeping[person]

    @routes.post(
        "/v1/chat/completions", response_model=ChatCompletion, responses=OR_EVENTS, openapi_extra=_HEADERS
    )
    async def create_chat_completion(
        request: Request, caller: CurrentCaller, body: JsonBody[ChatRequest]
    ) -> Response:
        """Run a turn, and give its reply whole or as a stream."""
        if body.response_format and body.response_format.json_schema:
            await body.response_format.json_schema.check("response_format.json_schema.schema")
        agent = agent_named(api.catalog.current, caller, body.model)
        transcript = Transcript.of([message.message() for message in body.messages], "messages")
        if open_webui.is_housekeeping(request.headers, transcript, bool(body.stream), bool(body.tools)):
            with counted(caller):
                return await _housekeeping_reply(housekeeper, caller, body, transcript)
        functions = [tool.function for tool in body.tools or ()]
        if functions and open_webui.is_sender(request.headers):
            functions = open_webui.without_built_ins(functions, kept_tools)
        tools, choice = select_tools(functions, body.tool_choice, api.catalog.current.entries)
        options, metadata = body.options() | choice, body.metadata or {}
        setup = RequestOptions(transcript.instructions, options, tools, metadata=metadata)
        setup = checked_size(replace(setup, streamed=bool(body.stream)))
        submission = addressed(_submission(request, caller, transcript, setup), agent)
        info = request_info(request, caller, submission.session_id, has_record=False)
        if fingerprint := submission.request.fingerprint:
            info = replace(info, fingerprint=fingerprint)
        submission = replace(submission, request=info, on_busy=body.on_busy, names_provider_files=True)
        accepted = await api.conversations.submit(submission, following=True)
        # The turn has its own copy of the messages, and can last for minutes.
        del body.messages[:], transcript, submission
        if setup.wants_json:
            accepted = replace(accepted, unseen_replies=False, queued_behind=False)
        if body.stream:
            return EventStream(_stream(api, request, caller, accepted, ChunkEncoder(accepted.turn_id, body)))
        ended = await whole_reply(api, request, accepted)
        return json_response(completion(accepted.turn_id, body.model, ended.ending, ended.missed))

    return routes


async def whole_reply(api: ApiContext, request: Request, accepted: Accepted) -> TurnEnded:
    """Wait for a turn to end, and raise its failure if it has one."""
    ended = await api.follower.result(accepted, request)
    if failure := failure_of(ended.record, ended.ending, ended.missed):
        raise failure
    return ended


def json_response(body: object) -> Response:
    return Response(to_json(body, inf_nan_mode="null"), media_type="application/json")


def _submission(
    request: Request, caller: Caller, transcript: Transcript, setup: RequestOptions
) -> Submission:
    if session_id := session_of(request):
        return transcripts.in_session(transcript, caller, setup, session_id)
    if chat_id := session_of(request, open_webui.CHAT_ID):
        return open_webui.submission(transcript, caller, setup, chat_id)
    return transcripts.stateless(transcript, caller, setup)


async def _stream(
    api: ApiContext, request: Request, caller: Caller, accepted: Accepted, chunks: ChunkEncoder
) -> AsyncIterator[bytes]:
    yield chunks.opening()
    wants_buttons, shown = open_webui.is_sender(request.headers), list[str]()
    try:
        async with aclosing(api.follower.follow(accepted, request)) as updates:
            async for update in updates:
                match update:
                    case ReplyText(pieces):
                        shown += pieces if wants_buttons else ()
                        yield chunks.text(pieces)
                    case ReasoningText(text):
                        yield chunks.reasoning(text)
                    case StatusLine(text):
                        yield chunks.status(text)
                    case KeepAlive():
                        yield chunks.keep_alive()
                    case TurnEnded(record, ending):
                        text = "".join(shown)
                        if wants_buttons and (event := await downloads.buttons(api, caller, text, ending)):
                            yield chunks.event(event)
                        failure = failure_of(record, ending)
                        yield chunks.failure(openai_error(failure)) if failure else chunks.closing(ending)
    except NotFound as error:
        yield frame(openai_error(error))


async def _housekeeping_reply(
    housekeeper: Housekeeper, caller: Caller, body: ChatRequest, transcript: Transcript
) -> Response:
    messages = [Message("system", transcript.instructions)] if transcript.instructions else []
    messages += transcripts.drop_unpaired(transcript.earlier)
    messages += [Message("user", transcript.content)] if transcript.content else []
    ending, key = await housekeeper.answer(caller, messages, body.options()), secrets.token_hex(16)
    if not body.stream:
        return json_response(completion(key, body.model, ending))
    chunks = ChunkEncoder(key, body)
    frames = chunks.opening() + chunks.text([ending.result]) + chunks.closing(ending)
    return Response(frames, media_type="text/event-stream")
