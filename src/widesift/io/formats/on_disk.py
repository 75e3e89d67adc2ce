"""A matrix that stays in its file until it is known which part is wanted, and for what."""

import importlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, TypeAlias
from uuid import uuid4

import numpy as np
from scipy import sparse

from widesift._runtime.memory import budget
from widesift._runtime.progress import tracked
from widesift._types import Array, Floats, Index, Mask
from widesift.io.limits import in_units
from widesift.matrix import Matrix, Table, as_table
from widesift.matrix.pieces import Layout
from widesift.matrix.spilling import spill, unread

Load: TypeAlias = Callable[[slice, slice], Any]

# A block this large hides the cost of opening the file, and a smaller budget makes it smaller still.
BLOCK_VALUES, BUDGET_SHARE, FEWEST_VALUES = 8_000_000, 20, 1024
# Work in memory holds the file's values, a subset of them, and for sparse ones their columns and logarithms.
DENSE_COPIES, SPARSE_COPIES = 2, 4


def stays_on_disk(n_bytes: int, *, is_sparse: bool) -> bool:
    """Whether working in memory on that many stored bytes would pass the budget."""
    return n_bytes * (SPARSE_COPIES if is_sparse else DENSE_COPIES) > budget()


def block_values(value_bytes: int) -> int:
    """Return how many values of that size a block should hold."""
    return max(FEWEST_VALUES, min(BLOCK_VALUES, budget() // BUDGET_SHARE // value_bytes))


def dense_layout(
    shape: Sequence[int], chunk: Sequence[int], values: int, load: Load, *, by_columns: bool
) -> Layout:
    """Join whole chunks into blocks of about that many values: along rows first, or else down columns."""
    size = list(chunk)
    for axis in (0, 1) if by_columns else (1, 0):
        size[axis] = min(shape[axis], chunk[axis] * max(1, values // (size[0] * size[1])))
    rows, columns = ([*range(0, n, step), n] for n, step in zip(shape, size, strict=True))
    return Layout(rows, columns, load)


def plain_numbers(values: Array) -> Array:
    """Return the values in a type that compiled code takes: this machine's byte order, and no half floats."""
    dtype = values.dtype.newbyteorder("=")
    return values.astype({"e": np.float32, "g": np.float64}.get(dtype.char, dtype), copy=False)


@dataclass(frozen=True)
class OnDisk:
    """The values of a file, which `layout` reads block by block.

    Attributes
    ----------
    is_remote : whether Dask workers read the blocks.
    mapped : the values as a memory map, if the file's format allows one.
    cell_bytes : what each cell is sure to take in a temporary copy.
    density : the share of the cells that are stored.
    one_pass : whether the values are only to be screened, once.
    """

    layout: Layout
    kind: Literal["dense", "sparse", "packed"]
    is_remote: bool
    mapped: Array | None = None
    cell_bytes: int = 0
    density: float = 1.0
    one_pass: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.layout.row_edges[-1]), int(self.layout.column_edges[-1])

    @property
    def T(self) -> "OnDisk":
        layout = Layout(self.layout.column_edges, self.layout.row_edges, partial(_turned, self.layout.load))
        return replace(self, layout=layout, mapped=None if self.mapped is None else self.mapped.T)

    def table(self, rows: Index, columns: Index) -> Table:
        """Return those rows and columns, both ascending, as a table that stays on disk."""
        if self.is_remote:
            from widesift.matrix.dask import distribute

            whole = distribute(self.layout, self.density, is_sparse=self.kind == "sparse")
            return Table(_select(whole, rows, columns))
        if self.mapped is not None:
            return Table(_select(as_table(self.mapped).matrix, rows, columns))
        part = self._part(rows, columns)
        if self.one_pass and len(part.row_edges) == 2:
            return Table(unread(part, self.density, is_sparse=self.kind == "sparse"))
        _check_disk(len(rows) * len(columns) * self.cell_bytes)
        return Table(spill(part))

    def _part(self, rows: Index, columns: Index) -> Layout:
        layout = self.layout
        down = np.unique(rows.searchsorted(layout.row_edges)).tolist()
        across = np.unique(columns.searchsorted(layout.column_edges)).tolist()
        return Layout(down, across, partial(_load_part, layout.load, rows, columns))

    def gather(
        self, rows: Index, columns: Index, summed: Mask | None = None, shares: Floats | None = None
    ) -> tuple[Any, Floats]:
        """Read those ascending rows of any columns into memory, with two sums over the `summed` columns.

        One is of each row's values, and the other of the `shares` of its blank cells.
        It takes one pass, which skips the blocks that hold nothing wanted.
        """
        summed = np.zeros(self.shape[1], dtype=bool) if summed is None else summed
        shares = np.zeros(self.shape[1]) if shares is None else shares
        wanted, order = np.unique(columns, return_inverse=True)
        downs = [(span, some) for span in _spans(self.layout.row_edges) if len(some := _within(rows, span))]
        every = [(span, _within(wanted, span)) for span in _spans(self.layout.column_edges)]
        acrosses = [(span, some) for span, some in every if len(some) or summed[span].any()] or every[:1]
        jobs = [
            (*down, *across, summed[across[0]], shares[across[0]]) for down in downs for across in acrosses
        ]
        parts, bands, sums = self._each(partial(_reduce, self.layout.load), jobs), [], []
        for _ in downs:
            blocks, totals = zip(*(next(parts) for _ in acrosses), strict=True)
            bands.append(join_blocks(blocks, axis=1)[:, order])
            sums.append(np.sum(totals, axis=0))
        return join_blocks(bands, axis=0), np.hstack(sums)

    def _each(self, function: Callable[[Any], Any], jobs: list[Any]) -> Iterator[Any]:
        if self.is_remote:
            dask: Any = importlib.import_module("dask")
            results = dask.compute(
                *(dask.delayed(partial(function, job), name=f"gather-{uuid4()}")() for job in jobs)
            )
        return tracked(iter(results) if self.is_remote else map(function, jobs), len(jobs))


def _select(matrix: Matrix, rows: Index, columns: Index) -> Matrix:
    matrix = matrix if len(rows) == matrix.shape[0] else matrix.take_rows(rows)
    return matrix if len(columns) == matrix.shape[1] else matrix.take(columns)


def glance(values: Any) -> Any:
    """Return a matrix in memory, or the first block of one on disk, for checks that need not see it all."""
    if not isinstance(values, OnDisk):
        return values
    return values.layout.load(_spans(values.layout.row_edges)[0], _spans(values.layout.column_edges)[0])


def join_blocks(blocks: Sequence[Any], axis: int) -> Any:
    """`np.concatenate`, which gives CSR if the first block is sparse."""
    if not sparse.issparse(blocks[0]):
        return np.concatenate(blocks, axis)
    return (sparse.vstack, sparse.hstack)[axis]([sparse.csr_array(block) for block in blocks], "csr")


def _check_disk(n_bytes: int) -> None:
    if n_bytes > (free := shutil.disk_usage(folder := tempfile.gettempdir()).free):
        raise ValueError(
            f"the data is too large for memory, and its temporary copy needs {in_units(n_bytes)} where "
            f"{folder} has {in_units(free)} free; set TMPDIR to a larger disk"
        )


def _spans(edges: Any) -> list[slice]:
    return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]


def _within(index: Index, span: slice) -> Index:
    """The part of an ascending index that falls in `span`, counted from its start."""
    return np.asarray(index[slice(*index.searchsorted([span.start, span.stop]))] - span.start)


def _turned(load: Load, rows: slice, columns: slice) -> Any:
    return load(columns, rows).T


def _pick(block: Any, rows: Index, columns: Index) -> Any:
    block = block if len(columns) == block.shape[1] else block[:, columns]
    return block if len(rows) == block.shape[0] else block[rows]


def _load_part(load: Load, rows: Index, columns: Index, down: slice, across: slice) -> Any:
    rows, columns = rows[down], columns[across]
    block = load(*(slice(int(index[0]), int(index[-1]) + 1) for index in (rows, columns)))
    return _pick(block, rows - rows[0], columns - columns[0])


def _reduce(load: Load, job: tuple[slice, Index, slice, Index, Mask, Floats]) -> tuple[Any, Floats]:
    down, rows, across, columns, summed, shares = job
    block = load(down, across)
    totals, blank = np.zeros((2, down.stop - down.start))
    if isinstance(block, Matrix):
        block = block.values() if summed.any() else Table(block)
    if summed.any() and sparse.issparse(block):
        totals = block @ summed.astype(np.float64)
        if not np.isfinite(totals).all():  # a missing value, or an infinite one that may not count
            terms = block[:, summed]
            values, terms.data = terms.data, np.isnan(terms.data)
            blank, terms.data = terms @ shares[summed], np.where(terms.data, 0, values)
            totals = terms @ np.ones(terms.shape[1])
    elif summed.any():
        is_blank = np.isnan(block)
        totals = np.sum(block, axis=1, dtype=np.float64, where=summed & ~is_blank)
        blank = is_blank @ shares if is_blank.any() else blank
    part = _pick(block, rows, columns)
    return part if sparse.issparse(part) else np.array(part), np.array([totals[rows], blank[rows]])
