"""Bit planes: one bit for each row, which says whether a column's value there passes a test.

A count by class and fold is then a count of the bits that two planes share. As in `vectors`, offsets count
elements from the start of an array, and nothing checks them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from widesift._runtime.vectors import LANES, LONG, Memory, aligned, call, cgutils, instruction, splat
from widesift._types import Array, Mask

# The rows in a word. A plane is a whole number of lines of words.
WORD, LINE = 64, 8


def pack(members: Mask) -> Array:
    """The planes (sets, words) of (sets, rows)."""
    octets = aligned((len(members), -(-members.shape[1] // (WORD * LINE)) * WORD), np.uint8)
    octets.fill(0)
    octets[:, : -(-members.shape[1] // 8)] = np.packbits(members, axis=1, bitorder="little")
    return octets.view(np.uint64)


@instruction
def equal(builder: Any, values: Memory, at: Any, limits: Memory, which: Any) -> Any:
    """The word for the WORD floats from `at`, each compared with `limits[which]`."""
    limit = splat(builder, builder.load(builder.gep(limits.data, [which])), WORD)
    return builder.bitcast(builder.fcmp_ordered("==", values.load(at, count=WORD), limit), LONG)


def _mark(compare: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(
        builder: Any, values: Memory, word: Any, limits: Memory, which: Any, planes: Memory, at: Any
    ) -> None:
        """Set a word of the plane at `at`. Storing its parts is quicker than joining them."""
        limit, part = splat(builder, builder.load(builder.gep(limits.data, [which]))), ir.IntType(LANES)
        parts = builder.bitcast(builder.gep(planes.data, [builder.add(at, word)]), part.as_pointer())
        for i in range(WORD // LANES):
            passed = compare(builder, values.load(builder.mul(word, LONG(WORD)), i), limit)
            builder.store(builder.bitcast(passed, part), builder.gep(parts, [LONG(i)]))

    return instruction(emit)


def _within(builder: Any, values: Any, limit: Any) -> Any:
    sizes = call(builder, f"llvm.fabs.v{LANES}{values.type.element.intrinsic_name}", values.type, [values])
    return builder.fcmp_ordered("<=", sizes, limit)


mark_within = _mark(_within)
mark_at_most = _mark(lambda builder, values, limit: builder.fcmp_ordered("<=", values, limit))


@instruction
def shared_bits(builder: Any, planes: Memory, one: Any, others: Memory, other: Any, n_words: Any) -> Any:
    """How many bits are set in both `planes[one]` and `others[other]`."""
    line = ir.VectorType(LONG, LINE)
    total = cgutils.alloca_once_value(builder, ir.Constant(line, None))
    with cgutils.for_range_slice(builder, LONG(0), n_words, LONG(LINE)) as (word, _):
        at, to = (builder.add(builder.mul(plane, n_words), word) for plane in (one, other))
        both = builder.and_(planes.load(at, count=LINE), others.load(to, count=LINE))
        found = call(builder, f"llvm.ctpop.v{LINE}i64", line, [both])
        builder.store(builder.add(builder.load(total), found), total)
    return call(builder, f"llvm.vector.reduce.add.v{LINE}i64", LONG, [builder.load(total)])


@instruction
def rank_word(builder: Any, sample: Memory, size: Any, ranks: Memory) -> None:
    """For each of WORD values, how many of the first `size` are smaller."""
    zero, kind = size.type(0), ir.VectorType(ranks.vector.element, WORD)
    values, total = sample.load(zero, count=WORD), cgutils.alloca_once_value(builder, ir.Constant(kind, None))
    with cgutils.for_range(builder, size) as loop:
        value = splat(builder, builder.load(builder.gep(sample.data, [loop.index])), WORD)
        before = builder.load(total)
        more = builder.fadd(before, ir.Constant(kind, [1.0] * WORD))
        builder.store(builder.select(builder.fcmp_ordered("<", value, values), more, before), total)
    ranks.store(builder.load(total), zero)


@instruction
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))
