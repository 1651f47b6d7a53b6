import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engines.loop.events import Narration, TextDelta
from engines.loop.progress import Quote
from engines.loop.relay import Relay

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
pieces = st.lists(st.text("ab ", min_size=1, max_size=4), max_size=8)


def tokens(texts):
    return [TextDelta(len("".join(texts[:index])), text) for index, text in enumerate(texts)]


@quick
@given(pieces, st.data())
def test_the_listener_gets_exactly_the_reply_however_tokens_are_lost_or_attempts_repeated(texts, data):
    relay, sent = Relay(), ""
    for _ in range(data.draw(st.integers(0, 3))):
        attempt = tokens(texts)[: data.draw(st.integers(0, len(texts)))]
        sent += "".join(relay.token(token) for token in attempt if data.draw(st.integers(0, 5)))
    assert sent + relay.finish("".join(texts)) == "".join(texts)


@quick
@given(pieces, pieces)
def test_a_retry_that_says_something_else_ends_with_what_it_added(first, second):
    relay, reply = Relay(), "".join(second)
    before = "".join(relay.token(token) for token in tokens(first))
    after = "".join(relay.token(token) for token in tokens(second)) + relay.finish(reply)
    new = after.removeprefix("\n\n")
    assert reply.endswith(new) and before.startswith(reply.removesuffix(new))


def test_a_narrated_reply_is_not_sent_again_but_its_footer_is():
    relay = Relay()
    assert relay.narration(Narration("run", "Fixed it")) == "Fixed it"
    assert relay.finish("I fixed it.\n\n---\nPR 7") == "\n\n---\nPR 7"


def test_the_models_words_are_set_apart_from_narration():
    relay = Relay()
    sent = (
        relay.narration(Narration("run", "Working"))
        + relay.token(TextDelta(0, "Done"))
        + relay.finish("Done.")
    )
    assert sent == "Working\n\nDone."


def test_of_several_narrated_messages_only_the_last_is_taken_for_the_reply():
    relay = Relay()
    sent = [relay.narration(Narration("run", text, begins_message=True)) for text in ("Looking.", "Found")]
    assert "".join(sent) + relay.finish("Found it.") == "Looking.\n\nFound it."


@pytest.mark.parametrize(
    ("narrated", "results", "sent"),
    [
        ([("a", "Fix")], {"a": "Fixed."}, "Fixed."),
        ([("a", "Looking. Fixed.\n")], {"a": "Fixed."}, "Looking. Fixed.\n"),
        ([("a", "Looking.")], {"a": "Fixed."}, "Looking.\n\nFixed."),
        ([("a", "Looking.")], {"b": "Pie\n\n---\nSaved."}, "Looking.\n\nPie\n\n---\nSaved."),
        ([("b", "I did.")], {"a": "Pie", "b": "Done.\n\n---\nPR 7"}, "I did.\n\n---\nPR 7\n\nPie"),
        ([("a", "Fix"), ("b", "Done.")], {"a": "Fixed.", "b": "Done."}, "FixDone.\n\nFixed."),
        ([("inner", "Fix")], {"sub-agent": "Fixed."}, "Fixed."),
        ([("a", "Done.")], {"a": "Done.", "b": "Done. Too."}, "Done.\n\nDone. Too."),
        ([("a", "1"), ("b", "3"), ("a", "2")], {"a": "12", "b": "3"}, "132\n\n12\n\n3"),
    ],
)
@pytest.mark.parametrize("before", ["", "Asking."])
def test_a_quoted_result_reaches_the_listener_once(before, narrated, results, sent):
    relay, reply = Relay(), "\n\n".join(filter(None, (before, *results.values())))
    quotes = [Quote(run, reply.index(text), reply.index(text) + len(text)) for run, text in results.items()]
    pieces = [relay.token(TextDelta(0, before)), *(relay.narration(Narration(*each)) for each in narrated)]
    assert "".join(pieces) + relay.finish(reply, quotes) == "\n\n".join(filter(None, (before, sent)))
