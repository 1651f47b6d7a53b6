"""An SDK's retry joins a turn only if it could be a retry of it."""

import threading

import openai
import pytest

from e2e.harness.replies import Reply
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique

RETRY = {"x-stainless-retry-count": "1"}


def by_chat(user, text, session, headers=None):
    return user.complete(text, session, extra_headers=headers or {}).id


def by_responses(user, text, session, headers=None):
    headers = {"X-Session-Id": session, **(headers or {})}
    return user.openai.responses.create(model=MODEL, input=text, extra_headers=headers).id


def by_invoke(user, text, session, headers=None):
    return user.ask(text, session, headers=headers)["id"]


@pytest.mark.parametrize("send", [by_chat, by_responses, by_invoke])
def test_a_retry_does_not_join_a_turn_that_its_sender_has_moved_on_from(stack, send):
    user, session = stack.customer, unique()
    first = send(user, "yes", session)
    assert send(user, "yes", session, RETRY) == first
    send(user, "something else", session)

    second = send(user, "yes", session, RETRY)

    assert second != first and send(user, "yes", session, RETRY) == second
    assert len(user.get(f"/conversations/{session}")["turns"]) == 3


def test_a_message_sent_while_a_turn_ran_does_not_part_it_from_its_retry(stack):
    user, session, answer = stack.customer, unique(), threading.Event()
    script = stack.model.script(Reply("Done once.", hold=answer))
    first = user.invoke(f"Go {script}", session)
    eventually(lambda: script.requests, "the model call")
    other = user.invoke("Meanwhile", session)
    answer.set()
    user.wait(other)

    assert user.invoke(f"Go {script}", session, headers=RETRY) == first


def test_the_same_message_again_is_a_turn_of_its_own_if_an_outage_refused_it(engine, new_stack, own_servers):
    stack = new_stack(engine, servers=own_servers, postgres=True)
    user, session = stack.customer, unique()
    first = by_chat(user, "yes", session)
    own_servers.postgres.kill()
    with pytest.raises(openai.InternalServerError) as refused:
        by_chat(user, "yes", session)
    own_servers.postgres.start()

    second = by_chat(user, "yes", session, RETRY)

    assert (refused.value.status_code, refused.value.code) == (503, "store_unavailable")
    assert refused.value.response.headers["retry-after"] == "1"
    assert second != first and by_chat(user, "yes", session, RETRY) == second
