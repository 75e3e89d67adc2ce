"""The only code that knows how X is stored."""

from widesift.matrix.base import Matrix, Moments
from widesift.matrix.chunked import Layout, band_edges
from widesift.matrix.design import Design
from widesift.matrix.rows import Rows
from widesift.matrix.table import Table, as_table

__all__ = ["Design", "Layout", "Matrix", "Moments", "Rows", "Table", "as_table", "band_edges"]
