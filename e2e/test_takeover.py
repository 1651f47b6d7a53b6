"""An operator pauses the agent, answers as a person, and hands back."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.inbox import Inbox
from e2e.harness.messages import spoken
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.takeovers import NOTICE, Desk, away, from_a_person
from e2e.harness.waiting import eventually, unique

MANIFESTS = [
    count_tool("refund", approval="always"),
    count_tool("reserve", compensatedBy="release", command=None, python="ledger_tools:count"),
    count_tool("release", parameters=None, allowedRoles=[]),
]


@pytest.fixture(scope="module")
def inbox(engine):
    with Inbox() as server:
        yield server


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, inbox):
    """One database for each engine, so that both are covered."""
    return new_module_stack(
        engine,
        env={**inbox.settings, "AGENT_ASK_FOR_PERSON": "true"},
        manifests=MANIFESTS,
        identities={"operator-2": ["operator"], "operator-3": ["operator"]},
        postgres=engine == "temporal",
    )


def conflict(response) -> str:
    assert response.status_code == 409, response.text
    return response.json()["error"]


def test_a_takeover_outlasts_a_kill_and_the_agent_then_knows_what_was_said(stack, inbox):
    user, label = stack.customer, unique()
    script = stack.model.script(Call("refund", label=label), "Refunded.", "Anything else?")
    desk = Desk.begun(stack, f"Refund me. {script}")
    [approval] = user.get(f"/conversations/{desk.session}")["waits"]

    assert desk.take()["held_by"] == "operator-1"
    # A chat's answer also means that the reply before it is marked as seen, which the kill could prevent.
    yes = user.complete("yes", desk.session)
    assert (yes.choices[0].message.content, yes.awaits_person) == (NOTICE, True)
    assert user.get(f"/conversations/{desk.session}")["waits"] == [approval]
    decided = user.http.post(f"/approvals/{approval['id']}", json={"approve": True}).json()["turn_id"]
    first = desk.reply("I am Sam. Which card?", headers={"Idempotency-Key": label})
    stack.kill()
    stack.start()

    assert desk.reply("I am Sam. Which card?", headers={"Idempotency-Key": label}) == first
    assert user.chat("The blue one", desk.session) == away("I am Sam. Which card?") + NOTICE
    last = desk.reply("Noted.")
    record = user.get(f"/conversations/{desk.session}")
    assert record["takeover"] == "held" and "operator-1" not in str(record)
    assert user.get(f"/invoke/{decided}")["status"] == "pending"
    assert (len(script.requests), stack.runs(label)) == (1, [])
    metrics = stack.metrics()
    assert "held_conversations 1.0" in metrics and not re.search(r"queued_turns.* [1-9]", metrics)

    assert desk.hand_back() == {"unanswered": False}
    assert user.wait(decided)["result"] == "Refunded."
    reply = user.chat("Thanks", desk.session)
    assert reply == f"While you were away:\n\n{from_a_person('Noted.')}\n\nRefunded.\n\n---\n\nAnything else?"
    said = ["yes", NOTICE, from_a_person("I am Sam. Which card?"), "The blue one", NOTICE]
    assert spoken(script.requests[1])[3:9] == [*said, from_a_person("Noted.")]
    assert "human colleague" in script.requests[1].system and "colleague" not in script.requests[0].system
    assert len(stack.runs(label)) == 1
    turns = user.get(f"/conversations/{desk.session}")["turns"]
    assert [turn["id"] for turn in turns if turn.get("from_person")] == [first, last]
    assert [turn["id"] for turn in turns[-3:-1]] == [last, decided]
    messages = user.get(f"/conversations/{desk.session}/messages")["data"]
    by_the_person = [each["content"] for each in messages if each.get("name") == "operator"]
    assert by_the_person == [said[2], from_a_person("Noted.")]
    assert desk.audited() == [(each, "operator-1") for each in ("started", "replied", "replied", "ended")]

    def sent():
        return [data for _, data in inbox.about(desk.session, "turn.finished") if data["turn_id"] == last]

    told = eventually(sent, "the reply's notification")[0]
    assert (told["result"], told["from_person"]) == ("Noted.", True)


def test_a_reply_that_is_being_written_is_cut_short(stack):
    desk, rest = Desk.begun(stack), threading.Event()
    script = stack.model.script(Reply("Certainly not, go away.", [Call("count", label=desk.id)], hold=rest))
    chunks = iter(stack.customer.complete(f"Help. {script}", desk.session, stream=True))
    next(chunk for chunk in chunks if chunk.choices[0].delta.content)
    queued = stack.customer.invoke("Hello?", desk.session)

    desk.take()
    rest.set()

    later = list(chunks)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in later).strip() == NOTICE
    assert later[-1].awaits_person and stack.customer.wait(queued)["awaits_person"]
    assert (len(script.requests), stack.runs(desk.id)) == (1, [])
    assert desk.hand_back() == {"unanswered": True}
    assert len(stack.customer.get(f"/conversations/{desk.session}")["turns"]) == 3


def test_a_run_finishes_and_holds_up_nobody(stack, tmp_path):
    user, desk, go_on = stack.customer, Desk.begun(stack), tmp_path / "go-on"
    script = stack.model.script(Call("reserve", label=desk.id, until=str(go_on)), "It is reserved.")
    running = user.invoke(f"Reserve it. {script}", desk.session)
    eventually(lambda: stack.runs(desk.id), "the run")

    desk.take()
    assert user.ask("Is it stuck?", desk.session, on_busy="interrupt")["result"] == NOTICE
    assert user.get(f"/invoke/{desk.reply('It is only slow.')}")["result"] == "It is only slow."
    desk.hand_back()
    after = user.invoke("And now?", desk.session)
    assert user.get(f"/invoke/{running}")["status"] == "pending"
    go_on.touch()

    assert (user.wait(running)["result"], user.wait(after)["result"]) == (NOTICE, "It is reserved.")
    [result, *said] = spoken(script.requests[1])[4:]
    assert result.endswith(f"ran {desk.id}") and len(stack.runs(desk.id)) == 1
    assert said == [NOTICE, "Is it stuck?", NOTICE, from_a_person("It is only slow."), "And now?"]
    assert stack.runs(tool="release") == []


def test_a_turn_that_gives_way_says_when_its_approval_can_be_decided(stack, tmp_path):
    user, desk, go_on, label = stack.customer, Desk.begun(stack), tmp_path / "go-on", unique()
    calls = [Call("refund", label=label), Call("reserve", label=desk.id, until=str(go_on))]
    running = user.invoke(str(stack.model.script(calls, "Refunded.")), desk.session)
    eventually(lambda: stack.runs(desk.id), "the run")
    desk.take()
    go_on.touch()

    notice, when, how = user.wait(running)["result"].split("\n\n")
    assert notice == NOTICE and "once the person has handed" in when and "followed by the id" in how
    [approval] = user.get(f"/conversations/{desk.session}")["waits"]
    approve = f"approve {approval['id']}"
    assert user.chat(approve, desk.session) == NOTICE and stack.runs(label) == []

    desk.hand_back()
    assert user.chat(approve, desk.session) == "Refunded."
    assert len(stack.runs(label)) == 1


def test_the_agent_asks_for_a_person_and_goes_on_until_one_comes(stack, inbox):
    asking = asking_for(Call("ask_for_person", reason="They want a manager."))
    desk = Desk.begun(stack, asking)
    entry = desk.in_queue()
    stack.customer.chat(asking, desk.session)

    assert entry["held_by"] is None and desk.in_queue() == entry
    assert stack.customer.chat("Hello?", desk.session) == "echo: Hello?"
    assert stack.customer.get(f"/conversations/{desk.session}")["takeover"] == "requested"
    assert "orchestrator_conversations_awaiting_person 1.0" in stack.metrics()
    [(_, data)] = eventually(lambda: inbox.about(desk.session, "takeover.requested"), "the notification")
    assert data["reason"] == "They want a manager." and data["url"].endswith(f"/all/{desk.id}")

    assert desk.hand_back() == {"unanswered": True} and desk.in_queue() is None
    assert desk.audited() == [("requested", None), ("dismissed", "operator-1")]


def test_of_two_operators_one_holds_it(stack):
    desk, operators = Desk.begun(stack), [stack.operator, stack.user("operator-2")]
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda each: desk.send("POST", "takeover", each), operators))
    assert sorted(each.status_code for each in answers) == [200, 409]
    holder, other = operators if answers[0].status_code == 200 else reversed(operators)

    assert holder.subject in conflict(desk.send("POST", "replies", other, json={"text": "Hi"}))
    assert holder.subject in conflict(desk.send("DELETE", "takeover", other))
    desk.take(by=holder)
    assert desk.take(by=other, params={"force": True})["held_by"] == other.subject
    desk.hand_back(by=other)
    desk.hand_back(by=other)
    assert desk.audited() == [
        ("started", holder.subject),
        *((e, other.subject) for e in ("started", "ended")),
    ]


def test_what_is_refused(stack):
    desk, reply = Desk.begun(stack), {"json": {"text": "Hi"}}
    routes = [("POST", "takeover", {}), ("DELETE", "takeover", {}), ("POST", "replies", reply)]

    assert "Take it over first" in conflict(desk.send("POST", "replies", **reply))
    assert {desk.send(method, what, stack.customer, **body).status_code for method, what, body in routes} == {
        403
    }
    assert stack.customer.http.get("/takeovers").status_code == 403
    desk.take()
    for text in (" ", "x" * 20_001, None):
        assert desk.send("POST", "replies", json={"text": text}).status_code == 400
    desk.reply("One", headers={"Idempotency-Key": desk.id})
    again = desk.send("POST", "replies", headers={"Idempotency-Key": desk.id}, **reply)
    assert "Idempotency-Key" in conflict(again)
    assert stack.customer.http.delete(f"/conversations/{desk.session}").status_code == 200
    assert {desk.send(method, what, **body).status_code for method, what, body in routes} == {404}
    assert desk.in_queue() is None


def test_a_session_id_may_end_like_the_route(stack):
    stack.customer.chat("Hello", session := f"{unique()}/takeover")

    assert stack.customer.http.delete(f"/conversations/{session}").json() == {"conversations": 1}
    assert stack.customer.http.get(f"/conversations/{session}").status_code == 404


def test_erasing_the_operator_hands_back_and_leaves_the_user_in_the_queue(stack):
    desk = Desk.begun(stack, asking_for(Call("refund", label=(label := unique()))))
    [approval] = stack.customer.get(f"/conversations/{desk.session}")["waits"]
    desk.take(by=stack.user("operator-3"))
    decided = stack.customer.http.post(f"/approvals/{approval['id']}", json={"approve": True}).json()
    stack.customer.chat("Hello?", desk.session)

    assert stack.operator.http.delete("/subjects/operator-3").status_code == 200

    assert stack.customer.wait(decided["turn_id"])["result"] == f"refund ran {label}"
    assert desk.in_queue()["held_by"] is None and "operator-3" not in str(desk.audited())
    assert desk.audited()[-1] == ("lapsed", None)
    desk.hand_back()


def test_the_queue_has_the_longest_wait_first_and_comes_in_pages(stack):
    answered, second, first = desks = [Desk.begun(stack) for _ in range(3)]
    for desk in desks:
        desk.take()
    for desk in (first, second):
        stack.customer.ask("Hello?", desk.session)

    listed, page = [], {"has_more": True}
    while page["has_more"]:
        page = stack.operator.get("/takeovers", limit=1, **({"after": listed[-1]} if listed else {}))
        listed += [each["conversation_id"] for each in page["data"]]

    assert listed == [first.id, second.id, answered.id]
    for desk in desks:
        desk.hand_back()
