"""BM25 over the catalog's entries. Scoring a request reads only the entries that share a word with it."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache

from Stemmer import Stemmer

from orchestrator.catalog.gil import yielding_gil

_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ACCENT = re.compile(r"[\u0300-\u036f]")
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0dff])+)")
_COMMON = (
    "a about am an and any are as at be been but by can could d did do does for from had has have he her his "
    "how i if in is it its ll m me my of on or our please re s she so t than that the their them then there "
    "these they this to us ve was we were what when which who will with would you your"
)
_STOP_WORDS = frozenset(_COMMON.split())


def tokenize(text: str) -> list[str]:
    """Split text into English stems without accents or case. Scripts without spaces give character pairs."""
    decomposed = unicodedata.normalize("NFKD", _CAMEL_HUMP.sub(" ", text))
    folded = unicodedata.normalize("NFC", _ACCENT.sub("", decomposed)).casefold()
    words, pairs = [], []
    for run, word in _WORD.findall(folded):
        if run:
            pairs += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
        elif word not in _STOP_WORDS:
            words.append(word)
    # A stemmer is cheap to make, and may not be shared between threads.
    return [*Stemmer("english", 0).stemWords(words), *pairs]


@lru_cache(maxsize=16384)
def _counted(text: str) -> Counter[str]:
    return Counter(tokenize(text))


class LexicalIndex:
    def __init__(self, texts: Mapping[str, str]) -> None:
        counted = {name: _counted(text) for name, text in yielding_gil(texts.items())}
        average = sum(counts.total() for counts in counted.values()) / (len(counted) or 1) or 1
        self._size = len(counted)
        self._postings: dict[str, dict[str, float]] = {}
        for name, counts in yielding_gil(counted.items()):
            damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * counts.total() / average)
            for term, count in counts.items():
                self._postings.setdefault(term, {})[name] = count / (count + damping)

    def scores(self, request: str) -> dict[str, float]:
        scores: dict[str, float] = defaultdict(float)
        for term in dict.fromkeys(tokenize(request)):
            holders = self._postings.get(term, {})
            rarity = math.log(1 + (self._size - len(holders) + 0.5) / (len(holders) + 0.5))
            for name, weight in holders.items():
                scores[name] += rarity * weight
        return scores
