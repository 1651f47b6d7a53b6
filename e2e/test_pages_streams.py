"""A stream ends with the right to it, and nobody can hold streams or links without limit."""

import contextlib

import httpx
import pytest

from e2e.harness.browsing import Reader
from e2e.harness.waiting import eventually, unique
from orchestrator.store.shares import MAX_LINKS
from orchestrator.web.sse import MAX_STREAMS


@pytest.fixture
def owner(stack):
    reader = Reader(stack.url)
    reader.sign_in(stack.customer.token)
    yield reader
    reader.http.close()


def shared(stack, owner):
    """A new conversation's session id, its owner's page, and the page of a link to it."""
    stack.customer.ask("Hello", session := unique())
    page = owner.get(f"/c/{session}")
    return session, page, owner.get(owner.submit(page, "/share", seconds=600).values("value")[-1])


@pytest.mark.parametrize("ending", ["/unshare", "/sign-out"])
def test_nothing_that_is_written_after_a_revocation_reaches_an_open_page(stack, owner, ending):
    session, page, link = shared(stack, owner)
    watched, secret = link if ending == "/unshare" else page, unique("secret")
    form = owner.get(page.path)

    with owner.follow(watched.values("data-events")[0]) as stream:
        assert next(stream)[0] == "parts"
        owner.submit(form, ending)
        stack.customer.invoke(secret, session)
        rest = list(stream)

    assert secret not in str(rest) and rest[-1][0] == "over"


def test_a_link_has_a_limit_on_open_pages_that_leaves_its_owner_alone(stack, owner):
    _, page, link = shared(stack, owner)
    path, unlimited = link.values("data-events")[0], httpx.Limits(max_connections=None)

    def first_event(path):
        with owner.follow(path) as stream:
            return next(stream, ("", {}))

    with httpx.Client(base_url=stack.url, limits=unlimited, timeout=60, trust_env=False) as crowd:
        with contextlib.ExitStack() as held:
            # With what they have seen, so that nothing is rendered for them.
            for _ in range(MAX_STREAMS):
                held.enter_context(crowd.stream("GET", f"{path}&seen={link.values('data-seen')[0]}"))
            name, data = first_event(path)
            assert name == "over" and f"{MAX_STREAMS} streams" in data["reason"]
            assert first_event(page.values("data-events")[0])[0] == "parts"
        eventually(lambda: first_event(path)[0] == "parts", "closed streams to stop counting")


def test_a_form_that_is_sent_twice_makes_one_link_and_never_brings_back_a_revoked_one(stack, owner):
    _, page, _ = shared(stack, owner)

    def link():
        return owner.submit(page, "/share", seconds=600).values("value")[-1]

    first = link()
    assert link() == first and "1 link in use" in owner.get(page.path).text
    owner.submit(owner.get(page.path), "/unshare")
    assert link() != first and owner.get(first).status == 404


def test_a_conversation_has_a_limit_on_links(stack, owner):
    _, page, _ = shared(stack, owner)

    statuses = [owner.submit(page, "/share", seconds=600, nonce=n).status for n in range(MAX_LINKS)]

    assert statuses == [200] * (MAX_LINKS - 1) + [429]
    form = owner.get(page.path)
    for _ in range(2):
        owner.submit(form, "/unshare")
    key = form.form("/unshare")[0].split("/")[-2]
    assert len(stack.operator.get("/audit", conversation_id=key, outcome="revoked")["data"]) == 1
    assert owner.submit(page, "/share", seconds=600).status == 200
