"""Splits text into words, and a query into terms, in one way for both databases.

A word has no ASCII but letters and digits, so it is never syntax to FTS5, to `tsquery` or to LIKE.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate, islice, pairwise

from orchestrator.keys import digest_of

LONGEST_WORD = 64
SHORTEST_PREFIX = 3
SNIPPET_CHARS = 200
_LEAD_CHARS = 50

# Scripts without spaces: Thai, Lao, Burmese, Khmer, kana, Han, and Hangul, which joins its particles on.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af"
)
_EMOJI = "\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # Python counts their vowel signs as no letters.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_INDIC}])"
_JOINER = r"[-.@_/'+]"
_split_joined = re.compile(_JOINER).split
# Accents, Hebrew and Arabic vowels, invisible joiners, variation selectors and skin tones.
_IGNORED = (
    "[\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u200c\u200d\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]"
)
_PLAINER = str.maketrans("øłđı\u2010\u2011\u2019", "oldi--'")

Snippet = tuple[tuple[str, bool], ...]
"""Pieces of text, each with whether it is a match."""


@dataclass(frozen=True, slots=True)
class Term:
    word: str
    is_prefix: bool = False


def owner_word(subject: str) -> str:
    """A word that no text has, and that no query can ask for."""
    return f"§{digest_of(subject)[:24]}"


def words_in(text: str) -> set[str]:
    """The words to index. `A-1001` is also `a1001`, which lets a query ask for its parts in that order."""
    pieces = set(text.split())
    # Most are plain words already, and the patterns cost ten times as much.
    plain = {each for each in pieces if each.isascii() and each.isalnum()}
    found = set(map(str.lower, plain))
    for parts, _ in _runs(" ".join(pieces - plain)):
        found.update(parts, map("".join, pairwise(parts)))
    return {word[:LONGEST_WORD] for word in found}


def terms_of(query: str) -> list[Term]:
    """The terms that a text must all have, the longest first."""
    found = set[Term]()
    # Two plain words mean the same with a hyphen as with a space.
    for parts, is_spaced in _runs(re.sub(r"(?<=[^\W\d_]{2})-(?=[^\W\d_]{2})", " ", query)):
        for word in [*map("".join, pairwise(parts))] or parts:
            found.add(Term(word[:LONGEST_WORD], is_spaced and len(word) >= SHORTEST_PREFIX))
    return sorted(found, key=lambda term: (-len(term.word), term.word))


def snippet(text: str, terms: Sequence[Term]) -> Snippet:
    """The part of a text around its first match of the longest term."""
    folded = _fold(text)
    ends = range(1, len(text) + 1) if text.isascii() else [*accumulate(len(_fold_char(c)) for c in text)]
    first = next(filter(None, (_pattern(term).search(folded) for term in terms)), None)
    start = max(bisect_right(ends, first.start()) - _LEAD_CHARS, 0) if first else 0
    start = max(text.find(" ", start, start + _LEAD_CHARS // 2) + 1, start) if start else 0
    shown = text[start : start + SNIPPET_CHARS]
    marked, offset = [False] * len(shown), ends[start - 1] if start else 0
    for term in terms:
        for match in islice(_pattern(term).finditer(folded, offset), SNIPPET_CHARS):
            if (begin := bisect_right(ends, match.start()) - start) >= len(shown):
                break
            end = min(bisect_right(ends, match.end() - 1) + 1 - start, len(shown))
            marked[begin:end] = [True] * (end - begin)
    cuts = [0, *(at for at in range(1, len(shown)) if marked[at] != marked[at - 1]), len(shown)]
    pieces = [(shown[begin:end], marked[begin]) for begin, end in pairwise(cuts) if begin < end]
    more = start + SNIPPET_CHARS < len(text)
    return (*[("…", False)] * bool(start), *pieces, *[("…", False)] * more)


def _runs(text: str) -> Iterator[tuple[Sequence[str], bool]]:
    """Each distinct run of joined words or of unspaced characters, in its parts, and whether it is words."""
    for spaced, unspaced in set(_run_pattern().findall(unicodedata.normalize("NFC", _fold(text)))):
        yield (_split_joined(spaced), True) if spaced else (unspaced, False)


@cache
def _run_pattern() -> re.Pattern[str]:
    # Such wide classes take long to compile, so start-up does not.
    return re.compile(rf"({_LETTER}++(?:{_JOINER}{_LETTER}++)*+)|([{_UNSPACED}]+|[{_EMOJI}])")


def _pattern(term: Term) -> re.Pattern[str]:
    if not re.match(_LETTER, term.word):
        return re.compile(term.word)
    # Not `_LETTER`, which would be compiled again for every word.
    letter = r"[0-9a-z\u0370-\u052f]"
    return re.compile(
        rf"(?<!{letter}){f'{_JOINER}?'.join(term.word)}{'' if term.is_prefix else f'(?!{letter})'}"
    )


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else "".join(map(_fold_char, text))


@lru_cache(8192)
def _fold_char(char: str) -> str:
    """A character without case, accents or width. One at a time, so that a match can be traced back."""
    if unicodedata.category(char) == "So":  # Or a ™ would join the word before it.
        return char
    plain = re.sub(_IGNORED, "", unicodedata.normalize("NFKD", char).casefold())
    return unicodedata.normalize("NFC", plain).translate(_PLAINER)
