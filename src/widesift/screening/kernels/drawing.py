"""Draw a few of the values that lie between two bit planes, and find the one of a given rank."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from widesift._runtime.bitsets import WORD, equal, lowest_bit
from widesift._runtime.compiling import subroutine
from widesift._runtime.vectors import Memory, aligned, cgutils, instruction, splat
from widesift._types import Array, Index
from widesift.screening.cut_rule import integer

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


@instruction
def _rank(builder: Any, sample: Memory, size: Any, ranks: Memory) -> None:
    """For each of WORD values, how many of the first `size` are smaller."""
    zero, kind = size.type(0), ir.VectorType(ranks.vector.element, WORD)
    values, total = sample.load(zero, count=WORD), cgutils.alloca_once_value(builder, ir.Constant(kind, None))
    with cgutils.for_range(builder, size) as loop:
        value = splat(builder, builder.load(builder.gep(sample.data, [loop.index])), WORD)
        before = builder.load(total)
        more = builder.fadd(before, ir.Constant(kind, [1.0] * WORD))
        builder.store(builder.select(builder.fcmp_ordered("<", value, values), more, before), total)
    ranks.store(builder.load(total), zero)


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
    _rank((values, size, ranks))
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
