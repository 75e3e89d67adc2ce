"""What a reader of a matrix format returns: the values, and what the file says of each axis."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from widesift._types import Array


@dataclass(frozen=True)
class MatrixFile:
    """Samples in rows and features in columns.

    Attributes
    ----------
    source : the file's name, for messages.
    values : a numeric array, a SciPy sparse matrix, a packed `Table` or `OnDisk`. NaN is a missing value.
    sample_names, feature_names : as the file has them, repeats included, or None if it has none.
    samples, features : the file's own annotation of each axis, as columns of text; "" is blank.
        Genotypes have COUNTED_ALLELE and OTHER_ALLELE among `features`.
    oriented : False if the format does not say which axis holds the samples.
    default_target : the column of `samples` that can only be the label, as a CLS file's is.
    notes : one sentence for each thing that the user should hear of.
    """

    source: str
    values: Any
    sample_names: list[str] | None
    feature_names: list[str] | None
    samples: Mapping[str, Array] = field(default_factory=dict)
    features: Mapping[str, Array] = field(default_factory=dict)
    oriented: bool = True
    default_target: str | None = None
    notes: tuple[str, ...] = ()
