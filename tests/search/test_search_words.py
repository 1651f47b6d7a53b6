"""What a snippet shows and marks."""

import pytest

from orchestrator.store.search.words import SNIPPET_CHARS, snippet, terms_of


@pytest.mark.parametrize(
    ("text", "query", "marked"),
    [
        ("Refunds for order A-1001, not A-2001.", "refund a-1001", ["Refund", "A-1001"]),
        ("Straße, then CAFÉ crème", "strasse cafe", ["Straße", "CAFÉ"]),
        ("Write to ada@example.com now", "ada@example.com", ["ada@example.com"]),
        ("我想申请退款，谢谢", "申请退款", ["申请退款"]),  # noqa: RUF001
        ("no nose, but a casino", "no", ["no"]),
        ("Thanks 👍🏽!", "👍", ["👍"]),
    ],
)
def test_the_matches_are_marked_as_they_were_written(text, query, marked):
    pieces = snippet(text, terms_of(query))

    assert [piece for piece, is_match in pieces if is_match] == marked
    assert "".join(piece for piece, _ in pieces) == text


@pytest.mark.parametrize("filler", ["hay ", "Straße ﬃ ", "干草"])
def test_a_long_text_is_cut_around_its_match(filler):
    pieces = snippet(f"{filler * 2000} needle {filler * 2000}", terms_of("NEEDLE"))

    assert ("needle", True) in pieces and pieces[0] == pieces[-1] == ("…", False)
    assert sum(len(piece) for piece, _ in pieces) == SNIPPET_CHARS + 2
