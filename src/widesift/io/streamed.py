"""A file that is stored by columns, screened as it is read."""

import numpy as np

from widesift._progress import report
from widesift._threads import parallel_stream
from widesift._types import Array, Floats, Index
from widesift.matrix.base import ALL, Matrix, Selector
from widesift.matrix.pieces import Layout, as_piece
from widesift.matrix.spilling import spill
from widesift.matrix.strata import Strata, Summarise


class Streamed(Matrix):
    """A layout whose blocks are whole columns. Any work but the screen's makes a temporary copy."""

    streamed = True

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.shape = (layout.row_edges[-1], layout.column_edges[-1])
        self.copy: Matrix | None = None

    def take(self, columns: Selector) -> Matrix:
        return self._copied().take(columns)

    def values(self, rows: Selector = ALL) -> Array:
        return self._copied().values(rows)

    def first_infinity(self) -> None:
        """A pass of its own would double the reading, so each block is checked as it arrives."""

    def tables(self, strata: Strata, n_slices: Index, summarise: Summarise) -> Floats:
        def visit(place: tuple[slice, slice]) -> Floats:
            return self._load(*place).tables(strata, n_slices[place[1]], summarise)

        (places,), parts = self.layout.grid(), []
        report(0, len(places))
        for part in parallel_stream(visit, places):
            parts.append(part)
            report(len(parts), len(places))
        return np.concatenate(parts, axis=-1)

    def _copied(self) -> Matrix:
        if self.copy is None:
            self.copy = spill(Layout(self.layout.row_edges, self.layout.column_edges, self._load))
        return self.copy

    def _load(self, rows: slice, columns: slice) -> Matrix:
        piece = as_piece(self.layout.load(rows, columns))
        if cell := piece.first_infinity():
            raise ValueError(
                f"X contains infinity at row {cell[0]}, column {columns.start + cell[1]} (counting from 0); "
                "use a finite value, or NaN if it is missing"
            )
        return piece
