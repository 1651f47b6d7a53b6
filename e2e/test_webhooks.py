"""The receiver of notifications can ask for a pause, or for an end."""

import pytest

from e2e.harness.catalog import count_tool
from e2e.harness.inbox import Inbox
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique


@pytest.fixture(scope="module")
def inbox(engine):
    with Inbox() as server:
        yield server


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, inbox):
    return new_module_stack(engine, env=inbox.settings, manifests=[count_tool("refund", approval="always")])


def open_a_wait(stack):
    stack.customer.chat(asking_for(Call("refund")), session := unique())
    return session


def metrics(stack):
    return stack.operator.http.get("/metrics").text


def test_retry_after_holds_back_that_notification_and_the_next(stack, inbox):
    inbox.answers.append((429, {"Retry-After": "3"}))
    refused = open_a_wait(stack)
    eventually(lambda: 'notifications_total{outcome="postponed"} 1' in metrics(stack), "the refusal")

    later = open_a_wait(stack)

    eventually(lambda: inbox.about(later, "wait.opened"), "the next notification")
    eventually(lambda: len(inbox.about(refused, "wait.opened")) == 2, "the second attempt")
    assert min(inbox.times[1:]) >= inbox.times[0] + 3


def test_after_a_410_nothing_is_sent_until_a_restart_and_nothing_is_lost(stack, inbox):
    inbox.answers.append((410, {}))
    refused = open_a_wait(stack)
    eventually(lambda: 'background_up{loop="notifications"} 0' in metrics(stack), "the loop to report it")

    later = open_a_wait(stack)
    stack.terminate()

    assert inbox.about(later, "wait.opened") == [] and stack.logs().count("410 Gone") == 1
    stack.start()
    eventually(lambda: inbox.about(later, "wait.opened"), "what was kept")
    eventually(lambda: len(inbox.about(refused, "wait.opened")) == 2, "what was refused")
