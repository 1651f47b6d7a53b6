"""Calls to an agent on the SDK's server: each binding, and what a faulty or hostile server can do."""

import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response

from e2e.agents.a2a_agent import CARD, WAYS, RemoteAgent
from e2e.harness.waiting import unique
from engines.loop.events import Narration, StatusLine
from engines.loop.runs import Checkpoint, Run, RunState
from engines.loop.values import Caller
from orchestrator.masking import Masker
from orchestrator.runners.a2a import A2aAgent, call
from orchestrator.runners.a2a.launcher import _WithOwnSecrets
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.runners.saved_run import SavedRun
from orchestrator.settings.tools import ToolSettings
from scripts.process import free_port

KEY = "key-0123456789abcdef"


@pytest.fixture(scope="module")
def remote():
    with RemoteAgent() as remote:
        yield remote


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name, seconds in {"FIRST_PAUSE": 0.01, "LONGEST_PAUSE": 0.02, "SEARCH": 0.1, "UNREAD": 0.1}.items():
        monkeypatch.setattr(call, f"{name}_SECONDS", seconds)


class Launches:
    """The launches of one run, with its store, its bus and its caller's secrets in memory."""

    def __init__(self, url, goal, continuation=None, max_bytes=100_000):
        self.goal, self.events, self.questions, self.checkpoint = goal, [], [], None
        self.key = KEY
        self.agent = A2aAgent(name="clerk", description="Books.", a2a={"url": url})
        self.run = Run(
            unique(), "", "", "", Caller("ann"), "clerk", {}, "a2a", "", 0, continuation=continuation
        )
        limits = ToolSettings(agent_tool_max_output_bytes=max_bytes)
        self.context = RunnerContext(limits, None, None, self, self, None, None, None, self)

    async def launch(self, answer=None):
        if answer is not None:
            self.checkpoint = replace(self.checkpoint, answer=answer)
        saved = SavedRun(self.context, replace(self.run, checkpoint=self.checkpoint), lambda _: None)
        try:
            return await self.call().make(self.goal, saved)
        except LaunchRefused as refusal:
            return refusal.outcome

    def call(self):
        async def headers():
            return {"Authorization": f"Bearer {self.key}"}

        secrets, state = (
            _WithOwnSecrets(self, Masker([KEY], "[masked]")),
            (self.checkpoint or Checkpoint()).state,
        )
        return call.Call(self.context, secrets, self.agent, self.run, headers, state)

    def shown(self, kind):
        return [event.text for event in self.events if isinstance(event, kind)]

    async def save(self, run, known, checkpoint, question):
        self.checkpoint = checkpoint
        self.questions += [question] if question else []

    def publish(self, turn_id, event):
        self.events.append(event)

    async def refresh(self, run):
        self.key = "a-newer-key"

    async def mask(self, run, text):
        return text

    async def mask_piece(self, run, text):
        return text, ""


async def until(check):
    while not check():
        await asyncio.sleep(0.01)


def answering(method, response, *, acts=False, times=1):
    """Give this response to a method's first requests, after the agent has acted on them or not."""
    left = SimpleNamespace(times=times)

    async def lose(message):
        pass

    async def intercept(app, body, scope, receive, send):
        if method not in scope["path"] + body or left.times == 0:
            return await app(scope, receive, send)
        left.times -= 1
        if acts:
            await app(scope, receive, lose)
        return await response(scope, receive, send)

    return intercept


def rpc_error(code):
    return JSONResponse({"jsonrpc": "2.0", "id": "1", "error": {"code": code, "message": f"No, {KEY}."}})


def card_naming(url, binding="JSONRPC"):
    interface = {"url": url, "protocolBinding": binding, "protocolVersion": "1.0"}
    return JSONResponse({"name": "Clerk", "supportedInterfaces": [interface]})


@pytest.mark.parametrize("way", WAYS)
async def test_each_answer_goes_to_the_task_that_asked(remote, way):
    label = unique()
    run = Launches(f"{remote.url}/{way}", f"ask {label} day room")

    assert await run.launch() is await run.launch("Monday") is RunState.ELSEWHERE
    assert (await run.launch("Attic")).text == "Booked: Monday, Attic"
    assert run.questions == ["Which day? Bearer [masked]", "Which room? Bearer [masked]"]
    assert len({task for _, task, _ in remote.heard[label]}) == 1 and len(remote.heard[label]) == 3


@pytest.mark.parametrize("way", WAYS)
async def test_a_later_launch_follows_the_task_and_sends_nothing(remote, way):
    label = unique()
    run = Launches(f"{remote.url}/{way}", f"hold {label}")
    first = asyncio.create_task(run.launch())
    await until(lambda: run.shown(Narration))
    first.cancel()
    run.events.clear()

    second = asyncio.create_task(run.launch())
    await until(lambda: run.shown(Narration))
    remote.released.add(label)

    assert (await second).text == "".join(run.shown(Narration)) == "Found it."
    assert run.shown(StatusLine) == ["Looking it up"] and len(remote.heard[label]) == 1
    assert not any("tasks/resubscribe" in body for _, _, body in remote.requests)


@pytest.mark.parametrize("way", WAYS)
async def test_a_cancel_reaches_the_task_and_tells_of_one_that_had_succeeded(remote, way):
    asking, done = (Launches(f"{remote.url}/{way}", f"{goal} {unique()} day") for goal in ("ask", "report"))
    await asking.launch()
    result = await done.launch()

    assert await asking.call().cancel() is None and asking.goal.split()[1] in remote.cancelled
    assert await done.call().cancel() == result
    assert result.text == 'Two rooms.\n\n{"rooms": 2}\n\nAnything else?'


@pytest.mark.parametrize(
    ("goal", "code", "text"),
    [
        ("greet {}", None, "Hello."),
        ("end {} failed", "agent_failed", "failed. Not today."),
        ("end {} reject", "agent_rejected", "rejected the task. Not today."),
        ("end {} cancel", "agent_cancelled", "cancelled the task. Not today."),
        ("end {} requires_auth", "auth_required", "Not today."),
        ("crash {}", "agent_failed", 'The agent "clerk"'),
        ("flood {}", "output_too_large", "larger than 100000 bytes"),
    ],
)
async def test_each_ending_has_its_code(remote, goal, code, text):
    label = unique()
    outcome = await Launches(f"{remote.url}/streaming", goal.format(label)).launch()

    assert outcome.code == code and text in outcome.text
    assert (label in remote.cancelled) == (code == "auth_required")


async def test_a_credential_is_masked_though_it_comes_in_pieces(remote):
    run = Launches(f"{remote.url}/streaming", f"whoami {unique()}")

    assert (await run.launch()).text == "".join(run.shown(Narration)) == "You are Bearer [masked]."
    assert run.shown(StatusLine) == ["Checking Bearer [masked]"]


async def test_a_context_goes_only_to_the_server_that_made_it(remote):
    label = unique()
    first = await Launches(f"{remote.url}/streaming", f"greet {label}").launch()
    for way in ("streaming", "polled"):
        await Launches(f"{remote.url}/{way}", f"greet {label}", first.continuation).launch()

    made, same, other = (context for _, _, context in remote.heard[label])
    assert made == same != other


@pytest.mark.parametrize(
    ("response", "code", "text"),
    [
        (Response(status_code=401), "auth_required", "HTTP 401"),
        (Response(status_code=429), "server_unavailable", "HTTP 429"),
        (RedirectResponse("/polled/rpc"), "server_unavailable", "redirects are not followed"),
        (rpc_error(-32602), "agent_failed", "InvalidParamsError: No, [masked]."),
        (rpc_error(-1), "outcome_unknown", "No, [masked]."),
        (Response(status_code=502), "outcome_unknown", "HTTP 502"),
        (Response("<html>"), "outcome_unknown", "not A2A"),
        (Response("[" * 50_000), "outcome_unknown", "not A2A"),
        (Response(b"\x1f\x8b", headers={"Content-Encoding": "gzip"}), "outcome_unknown", "compressed"),
    ],
)
async def test_a_goal_that_fails_is_not_sent_again(remote, response, code, text):
    label = unique()
    with remote.intercepted(answering(label, response)):
        outcome = await Launches(f"{remote.url}/streaming", f"report {label}").launch()

    assert outcome.code == code and text in outcome.text
    assert sum(label in body for _, _, body in remote.requests) == 1


@pytest.mark.parametrize(("way", "code"), [("streaming", None), ("rest", None), ("old", "outcome_unknown")])
async def test_a_task_whose_id_was_lost_is_found_if_the_server_lists_tasks(remote, way, code):
    label = unique()
    with remote.intercepted(answering(label, Response(status_code=504), acts=True)):
        outcome = await Launches(f"{remote.url}/{way}", f"report {label}").launch()

    assert outcome.code == code and len(remote.heard[label]) == 1
    assert outcome.text.startswith("Two rooms.") == (code is None)


@pytest.mark.parametrize(
    ("response", "acts", "texts", "asked"),
    [
        (Response(status_code=504), True, ["Monday"], 1),
        (Response(status_code=429), False, ["Monday"], 1),
        (Response(status_code=504), False, [], 2),
        (Response(status_code=413), False, [], 2),
        (rpc_error(-32602), False, [], 2),
    ],
)
async def test_an_answer_arrives_once_or_the_question_is_put_again(remote, response, acts, texts, asked):
    label = unique()
    run = Launches(f"{remote.url}/streaming", f"ask {label} day")
    await run.launch()
    with remote.intercepted(answering("Monday", response, acts=acts)):
        await run.launch("Monday")

    assert remote.texts(label)[1:] == texts and len(run.questions) == asked


async def test_an_agent_that_never_takes_the_answer_is_given_up(remote, monkeypatch):
    monkeypatch.setattr(call, "OUTAGE_SECONDS", 0.05)
    run = Launches(f"{remote.url}/polled", f"ask {unique()} day")
    await run.launch()
    with remote.intercepted(answering("Monday", Response(status_code=429), times=-1)):
        assert (await run.launch("Monday")).code == "outcome_unknown"


async def test_an_answer_does_not_go_to_a_question_that_nobody_saw(remote):
    label = unique()
    run = Launches(f"{remote.url}/polled", f"ask {label} day room")
    await run.launch()
    behind = run.checkpoint
    await run.launch("Monday")
    run.checkpoint = behind

    assert await run.launch("Tuesday") is RunState.ELSEWHERE
    assert "was not sent.\n\nWhich room?" in run.questions[-1] and remote.texts(label)[1:] == ["Monday"]

    await run.launch("Attic")
    run.checkpoint = behind
    outcome = await run.launch("No, stop.")
    assert outcome.text.startswith("Booked: Monday, Attic") and outcome.text.endswith("was not sent.")


async def test_the_same_words_with_other_data_are_another_question(remote):
    label = unique()
    run = Launches(f"{remote.url}/polled", f"confirm {label} 10 900")
    await run.launch()
    behind = run.checkpoint
    await run.launch("yes")
    run.checkpoint = behind

    assert await run.launch("yes") is RunState.ELSEWHERE and remote.texts(label)[1:] == ["yes"]


async def test_a_task_is_followed_past_the_end_of_its_token(remote, monkeypatch):
    async def expired(app, body, scope, receive, send):
        is_old = "GetTask" in body and KEY in str(scope["headers"])
        await (Response(status_code=401) if is_old else app)(scope, receive, send)

    monkeypatch.setattr(call, "OUTAGE_SECONDS", 5)
    run = Launches(f"{remote.url}/polled", f"ask {unique()} day")
    await run.launch()
    with remote.intercepted(expired):
        assert (await run.launch("Monday")).text == "Booked: Monday"


@pytest.mark.parametrize(
    ("response", "code"), [(Response(status_code=503), None), (rpc_error(-32001), "outcome_unknown")]
)
async def test_an_outage_is_waited_out_and_a_forgotten_task_is_not(remote, response, code):
    run = Launches(f"{remote.url}/polled", f"ask {unique()} day")
    await run.launch()
    with remote.intercepted(answering("GetTask", response, times=3)):
        assert (await run.launch("Monday")).code == code


@pytest.mark.parametrize("lie", ["card", "redirect"])
async def test_nothing_goes_to_another_origin(remote, lie):
    with RemoteAgent() as other:
        moved = RedirectResponse(f"{other.url}/polled{CARD}")
        response = card_naming(f"{other.url}/polled/rpc") if lie == "card" else moved
        with remote.intercepted(answering(CARD, response)):
            outcome = await Launches(f"{remote.url}/polled", f"greet {unique()}").launch()

    assert other.requests == [] and outcome.code == (None if lie == "card" else "server_unavailable")


@pytest.mark.parametrize(
    ("path", "code"),
    [(f"/polled{CARD}", None), ("/polled/", None), ("/polled/rpc", None), ("/else", "server_unavailable")],
)
async def test_the_url_is_a_card_or_its_base_or_an_endpoint_that_the_origins_card_names(remote, path, code):
    async def with_a_card_at_the_root(app, body, scope, receive, send):
        await (card_naming(f"{remote.url}/polled/rpc") if scope["path"] == CARD else app)(
            scope, receive, send
        )

    with remote.intercepted(with_a_card_at_the_root):
        assert (await Launches(remote.url + path, f"greet {unique()}").launch()).code == code


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (card_naming("127.0.0.1:1", "GRPC"), "neither JSON-RPC nor HTTP+JSON"),
        (Response(json.dumps({"name": "x" * 100_000})), "larger than"),
        (JSONResponse([]), "card could not be read"),
        (None, "no connection was made"),
    ],
)
async def test_without_a_usable_card_nothing_is_sent(remote, response, text):
    run = Launches(f"{remote.url}/polled" if response else f"http://127.0.0.1:{free_port()}", "greet nobody")
    with remote.intercepted(answering(CARD, response)):
        outcome = await run.launch()

    assert outcome.code == "server_unavailable" and text in outcome.text and run.checkpoint is None
