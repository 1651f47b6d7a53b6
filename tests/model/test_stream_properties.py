"""However a stream is cut, split or repeated, a call runs only if the model finished it, and then once."""

import asyncio
import json
import random
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from e2e.harness import replies
from e2e.harness.providers import KINDS, running
from e2e.providers.answer import Cue, sse
from engines.loop.arguments import parse_arguments
from engines.loop.values import Message, ModelError, Prompt, ToolSpec
from orchestrator.model.building import build
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.registry import NO_CAPS

ANY = {"type": "object", "properties": {"to": {"type": "string"}}}
PROMPT = Prompt((Message("user", "Go."),), (ToolSpec("pay", "Pays.", ANY), ToolSpec("list", "Lists.", ANY)))
ARGUMENTS = [{}, {"to": "é😀"}, {"to": "a", "cents": 1000}, {"to": '}{"', "more": {"deep": [{}, {}]}}]
JUNK = [None, True, -1, 1e308, "", "x", "{}", "²", [], [None], [{}], {}, {"type": None}, {"type": "text"}]
DONE = b"data: [DONE]\n\n"


async def runs_of(model, prompt=PROMPT):
    """The calls that would run. Any failure but a `ModelError` fails the test."""
    try:
        reply = await model.reply(prompt, len, len)
    except ModelError:
        return []
    assert len({call.id for call in reply.calls}) == len(reply.calls)
    parsed = [(call.name, parse_arguments(call)) for call in reply.calls]
    return [(name, arguments) for name, arguments in parsed if isinstance(arguments, dict)]


def is_part_of(found, meant):
    return all(found.count(call) <= meant.count(call) for call in found)


def in_pieces(rng, whole):
    cuts = sorted(rng.sample(range(1, len(whole)), rng.randint(0, min(len(whole) - 1, 12)))) if whole else []
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]


def event(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def some_calls(rng):
    """Often two of them are identical."""
    return [(rng.choice(["pay", "pay", "list"]), rng.choice(ARGUMENTS)) for _ in range(rng.randint(1, 3))]


def events_for(rng, calls, *, shifts=True):
    """The calls in a random dialect, with whatever servers are known to send twice."""
    indexes, has_ids = rng.choice(["own", "own", "zero", "none"]), rng.random() < 0.7
    has_ids |= indexes != "own"
    announces, repeats_head = rng.random() < 0.3, rng.random() < 0.3
    streams, wholes = [], []
    for place, (name, arguments) in enumerate(calls):
        where = {"own": {"index": place}, "zero": {"index": 0}, "none": {}}[indexes]
        head = where | ({"id": f"id{place}"} if has_ids else {})

        def fragment(text, named, head=head, where=where, name=name):
            function = {"name": name, "arguments": text} if named else {"arguments": text}
            return event(tool_calls=[(head if named else where) | {"function": function}])

        text = json.dumps(arguments, ensure_ascii=False)
        opening = [fragment("{}" if announces else "", True)] * rng.randint(1, 2)
        streams.append(opening + [fragment(piece, repeats_head) for piece in in_pieces(rng, text)])
        respelt = json.dumps(dict(reversed(arguments.items())), separators=(",", ":"))
        wholes.append(fragment(rng.choice([text, respelt]), True))
        if shifts and has_ids and indexes == "own" and rng.random() < 0.3:
            wholes[-1]["choices"][0]["delta"]["tool_calls"][0]["index"] += len(calls)
    events = [stream.pop(0) for stream in streams] if indexes == "own" and rng.random() < 0.5 else []
    events += [each for stream in streams for each in stream]
    return events + rng.choice([[], [], wholes, wholes[-1:]])


@pytest.fixture
def ours(monkeypatch):
    """Gives our own client these pieces of an answer, each in one read. A socket would join them."""

    def answering(pieces, json_calling=False):
        @asynccontextmanager
        async def response():
            async def readany():
                return pieces.pop(0) if pieces else b""

            content = SimpleNamespace(readany=readany, is_eof=lambda: True)
            yield SimpleNamespace(status=200, headers={"Content-Type": "text/event-stream"}, content=content)

        async def post(_):
            return response()

        monkeypatch.setattr(models[json_calling].provider.server, "_post", post)
        return models[json_calling]

    where = {"provider": "openai-compatible", "model": "m", "base_url": "http://127.0.0.1/v1"}
    models = [build(Endpoint("", **where, json_calling=each), 10_000, NO_CAPS)[0] for each in (False, True)]
    return answering


async def test_a_whole_stream_gives_each_call_once_however_it_is_split_and_repeated(ours):
    for seed in range(1000):
        calls = some_calls(rng := random.Random(seed))
        stream = b"".join(map(sse, [*events_for(rng, calls), *[event("tool_calls")] * rng.randint(1, 2)]))
        stream += rng.choice([b"", DONE, DONE + stream, DONE + b"data: {junk\n\n"])
        assert await runs_of(ours(in_pieces(rng, stream))) == calls, seed


@pytest.mark.parametrize("ending", [b"", DONE, sse(event("length")) + DONE], ids=["none", "done", "length"])
async def test_a_stream_that_is_cut_gives_only_finished_calls(ours, ending):
    for seed in range(500):
        calls = some_calls(rng := random.Random(seed))
        frames = list(map(sse, events_for(rng, calls)))
        stream = b"".join(frames[: rng.randrange(len(frames))])
        stream = stream[: rng.choice([None, rng.randint(0, len(stream))])] + ending
        assert is_part_of(await runs_of(ours(in_pieces(rng, stream))), calls), seed


async def test_a_chunk_that_comes_twice_adds_no_call(ours):
    """A repeated piece of a string or a number is still JSON, so here only the count can be known."""
    for seed in range(500):
        calls = some_calls(rng := random.Random(seed))
        events = events_for(rng, calls, shifts=False)
        start = rng.randrange(len(events))
        events[start:start] = events[start : start + rng.randint(1, 3)]
        stream = b"".join(map(sse, [*events, event("tool_calls")]))
        assert is_part_of([name for name, _ in await runs_of(ours([stream]))], [n for n, _ in calls]), seed


async def test_json_calling_gives_its_call_only_when_it_is_whole(ours):
    for seed in range(300):
        call = some_calls(rng := random.Random(seed))[0]
        whole = json.dumps({"tool": call[0], "arguments": call[1]})
        text = rng.choice([whole, whole * 2, whole[: rng.randrange(len(whole))]])
        events = [
            *(event(content=piece) for piece in in_pieces(rng, text)),
            event(rng.choice(["stop", "length"])),
        ]
        model = ours(in_pieces(rng, b"".join(map(sse, events))), json_calling=True)
        assert await runs_of(model) == [call] * (text == whole), seed


def garbled(rng, value):
    if rng.random() < 0.04:
        return rng.choice(JUNK)
    if isinstance(value, dict):
        return {name: garbled(rng, each) for name, each in value.items()}
    return [garbled(rng, each) for each in value] if isinstance(value, list) else value


async def test_garbage_gives_a_reply_or_is_called_nonsense(ours):
    details = [{"type": "reasoning.text", "text": "Hm", "index": 0}]
    rich = event(content=[{"type": "text", "text": "Hi"}], reasoning="Hm", reasoning_details=details)
    usage = {"usage": {"prompt_tokens": 1, "prompt_tokens_details": {"cached_tokens": 1}}}
    for seed in range(1500):
        calls = some_calls(rng := random.Random(seed))
        events = garbled(rng, {"all": [rich, rich, *events_for(rng, calls)[:3], event("stop"), usage]})
        stream = bytearray(
            b"".join(map(sse, events["all"] if str(events).startswith("{'all': [") else [events]))
        )
        if rng.random() < 0.2 and stream:
            stream[rng.randrange(len(stream))] = rng.randrange(256)
        try:
            await ours([bytes(stream)]).reply(PROMPT, len, len)
        except ModelError as error:
            assert (error.code, error.retryable) == ("model_nonsense", True), seed


@pytest.fixture(params=["openai", "anthropic", "google", "bedrock", "ChatOpenAI"])
async def sdk(request, monkeypatch, factory):
    """A real SDK and its stand-in. It gives the calls that would run, once `change` has had the frames."""
    name = request.param if request.param in KINDS else "groq"
    with running(name) as (found, env):
        server = found[name].server
        monkeypatch.setenv("AWS_CA_BUNDLE", env["AWS_CA_BUNDLE"])
        endpoint = Endpoint(
            "", KINDS[name][1], server.model, base_url=server.url, api_key=server.key, own_url=True
        )
        if name != request.param:
            made = f"ChatOpenAI(model={server.model!r}, base_url={server.url!r}, api_key={server.key!r})"
            settings = factory(f"from langchain_openai import ChatOpenAI\nmodel = {made}")
            endpoint = Endpoint("", None, factory=settings["agent_model_factory"])
        [model], frames = build(endpoint, 10_000, NO_CAPS), server.frames

        async def ask(calls, change):
            def changed(*arguments):
                return iter(change([each for each in frames(*arguments) if not isinstance(each, Cue)]))

            server.frames = changed
            script = server.script(
                replies.Reply("", [replies.Call(n, **given) for n, given in calls], reasoning="")
            )
            return await runs_of(model, Prompt((Message("user", f"Go. {script}"),), PROMPT.tools))

        ask.name, ask.model, ask.server = request.param, model, server
        yield ask
        await model.close()


async def test_through_an_sdk_a_stream_that_is_cut_gives_only_finished_calls(sdk):
    twins = [("pay", ARGUMENTS[2])] * 2 + [("list", {})]
    assert await sdk(twins, lambda frames: frames) == twins
    for seed in range(25):
        calls = some_calls(rng := random.Random(seed))

        def cut(frames, rng=rng):
            at = rng.randrange(len(frames))
            return [*frames[:at], frames[at][: rng.choice([0, rng.randrange(len(frames[at]))])]]

        assert is_part_of(await sdk(calls, cut), calls), seed


async def test_through_an_sdk_frames_that_come_twice_add_no_call(sdk):
    for seed in range(25):
        calls = some_calls(rng := random.Random(seed))

        def repeat(frames, rng=rng):
            at = rng.randrange(len(frames))
            return frames[: at + rng.randint(1, 6)] + frames[at:]

        found = await sdk(calls, repeat)
        if sdk.name == "openai":  # Its last event has the calls whole.
            assert found == calls, seed
        assert is_part_of([name for name, _ in found], [name for name, _ in calls]), seed


async def test_through_an_sdk_a_call_can_be_given_up_in_silence_or_in_a_drip(sdk):
    """The loop's one deadline is a cancel, which no SDK may outlast."""
    for reply in (replies.Reply("Late.", delay=600), replies.Reply("drip " * 10_000, pace=0.05)):
        script, heard = sdk.server.script(reply), []
        call = asyncio.create_task(
            sdk.model.reply(Prompt((Message("user", f"Go. {script}"),)), heard.append, len)
        )
        async with asyncio.timeout(30):
            while not (script.requests and (heard or reply.delay)):
                await asyncio.sleep(0.01)
            call.cancel()
            await asyncio.wait([call])
            # AWS's SDK waits in a thread, which only the next chunk or its own time-out ends.
            while not (script.requests[0].abandoned or sdk.name == "bedrock"):
                await asyncio.sleep(0.01)
        assert call.cancelled()
