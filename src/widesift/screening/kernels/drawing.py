"""Draw a few of the values that lie between two bit planes, and find the one of a given rank."""

from typing import Any, NamedTuple

import numpy as np

from widesift._runtime.bitsets import WORD, equal, lowest_bit, rank_word
from widesift._runtime.compiling import integer, subroutine
from widesift._runtime.vectors import aligned
from widesift._types import Array, Index

# Odd, so that successive draws start at different bits of their words, and miss no period in the rows.
TURN = 37


class Sample(NamedTuple):
    values: Array  # WORD of them, filled up with infinity
    ranks: Array  # how many values are smaller than each, and then the rank that is looked for
    words: Array  # the words that have bits left to draw
    firsts: Index  # the first row of each of those


def empty_sample(n_words: int, dtype: Any) -> Sample:
    words, firsts = np.empty(n_words, np.uint64), np.empty(n_words, np.intp)
    return Sample(aligned((WORD,), dtype), aligned((WORD + 1,), np.float32), words, firsts)


@subroutine
def draw(column: Array, planes: Array, low: int, high: int, rows: Array, count: int, sample: Sample) -> int:
    """Draw from the `count` values of `rows` in plane `high` but not `low`, and return how many.

    All are drawn if there are at most WORD.
    """
    values, ranks, words, firsts = sample
    wanted, size, left = min(count, WORD), 0, np.uint64(0)
    for w in range(len(words)):
        word = (planes[high, w] ^ planes[low, w]) & rows[w]
        words[left], firsts[left] = word, w * WORD
        left += np.uint64(word != 0)
    for i in range(WORD):
        values[i] = np.inf
    if integer(left) > wanted:
        for i in range(WORD):
            at, turn = np.uint64(i) * left // np.uint64(WORD), np.uint64(i * TURN % WORD)
            turned = words[at] >> turn | words[at] << (-turn % np.uint64(WORD))
            values[i] = column[np.uint64(firsts[at] + (lowest_bit((turned,)) + i * TURN) % WORD)]
        size = WORD
    # A bit from each word in turn, so that few branches depend on the bits.
    while 0 < integer(left) <= wanted - size:
        n_words, left = integer(left), np.uint64(0)
        for i in range(n_words):
            word, first = words[i], firsts[i]
            values[np.uint64(size + i)] = column[np.uint64(first + lowest_bit((word,)))]
            word &= word - np.uint64(1)
            words[left], firsts[left] = word, first
            left += np.uint64(word != 0)
        size += n_words
    rank_word((values, size, ranks))
    return size


@subroutine
def value_at(sample: Sample, position: int) -> tuple[Any, bool]:
    """The drawn value that sorts to `position`, and whether it was drawn more than once."""
    values, ranks, _, _ = sample
    ranks[WORD] = position
    while equal((ranks, 0, ranks, WORD)) == 0:  # equal values share the rank of the first
        ranks[WORD] -= 1
    same = equal((ranks, 0, ranks, WORD))
    return values[np.uint64(lowest_bit((same,)))], same & same - 1 != 0
