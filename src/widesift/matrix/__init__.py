"""The only code that knows how X is stored."""

from widesift.matrix.base import Matrix
from widesift.matrix.design import Design
from widesift.matrix.moments import Moments
from widesift.matrix.pieces import Layout, band_edges
from widesift.matrix.rows import Rows
from widesift.matrix.table import Table, as_table
from widesift.matrix.transform import RowTransform

__all__ = ["Design", "Layout", "Matrix", "Moments", "RowTransform", "Rows", "Table", "as_table", "band_edges"]
