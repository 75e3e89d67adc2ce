"""Find the column that says which samples come from one subject."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from widesift._objects import is_anndata
from widesift._types import Index
from widesift.matrix import Table

NO_GROUPS = "none"  # as `groups`, it says that the samples are independent
_SUBJECT = (
    "patient|subject|subj|donor|participant|individual|indiv|person|volunteer|animal|mouse|rat|specimen"
    "|sample|biosample"
)
_NUMBER = "id|identifier|no|nr|num|number|name|code|barcode|uuid"
# The noun stands alone or before a word for its number: `patient_age` and `age_of_patient` name no one.
_NAME = re.compile(
    rf"(?:{_SUBJECT}|id|pid|ptid|usubjid|mrn)s?"
    rf"|(?:.* )?(?:{_SUBJECT}|case|pat|pt)(?: submitter)? ?(?:{_NUMBER})"
)
# An outer fold holds out one of a class's groups and an inner fold another, and one must be left to fit.
FEWEST_GROUPS = 3
# A column of any name marks subjects if each class has a value of it for each of five folds, and if this
# many repeats all keep to their class, which two equal classes do by chance once in a thousand times.
VALUES_PER_CLASS, FEWEST_REPEATS = 5, 10
# Identifiers stand before or after the measurements, so only this many features at each end are looked at.
END_FEATURES = 20


@dataclass(frozen=True, eq=False)
class Subjects:
    column: str
    codes: Index
    coarser: Sequence[str] = ()  # other such columns, whose groups are too few to hold out


def is_subject_name(name: str) -> bool:
    """Whether a column's name says that it identifies a subject."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return _NAME.fullmatch(words.lower().strip()) is not None


def enough_groups(groups: Index, classes: Index) -> bool:
    """Whether two or more classes, with most of the samples, can be learnt while groups are held out."""
    K = classes.max() + 1
    spread = np.bincount(pd.unique(groups * K + classes) % K) >= FEWEST_GROUPS
    return bool(spread.sum() >= 2 and spread[classes].mean() > 0.5)


def find_subjects(columns: Mapping[str, Any], classes: Index) -> Subjects | None:
    """Of the columns that mark subjects, the coarsest that leaves enough groups, or else the finest.

    A sample whose value is missing is a subject of its own.
    """
    found = []
    for name, values in columns.items():
        codes, distinct = pd.factorize(values)
        known = codes >= 0
        # One value, such as a species under `animal`, tells no subjects apart.
        if 1 < len(distinct) < known.sum() and (
            is_subject_name(name) or _splits_classes(codes[known], classes[known])
        ):
            codes[~known] = len(distinct) + np.arange(len(codes) - known.sum())
            found.append(Subjects(name, pd.factorize(codes)[0]))
    usable = [each for each in found if enough_groups(each.codes, classes)]
    if not usable:
        return max(found, key=lambda each: each.codes.max(), default=None)
    best = min(usable, key=lambda each: (not is_subject_name(each.column), each.codes.max()))
    return replace(best, coarser=[each.column for each in found if each not in usable])


def _splits_classes(codes: Index, classes: Index) -> bool:
    """Whether the values cut the classes into small sets: there are more sets than samples in a set."""
    count, n = int(codes.max()) + 1, len(codes)
    if count**2 < n or n - count < FEWEST_REPEATS:
        return False
    owner = np.empty(count, dtype=np.intp)
    owner[codes] = classes
    is_nested = np.array_equal(owner[codes], classes)
    return is_nested and len(set(owner)) > 1 and count >= VALUES_PER_CLASS * len(set(owner))


def naming_columns(X: Any, table: Table) -> Iterator[tuple[str, Any]]:
    """An AnnData's `obs`, and a frame's index levels and the features that are named like subjects."""
    if isinstance(X, pd.DataFrame):
        for level, name in enumerate(X.index.names):
            if is_subject_name(str(name)):
                yield str(name), X.index.get_level_values(level)
    if is_anndata(X) and hasattr(X, "obs"):
        yield from ((str(name), cells.to_numpy()) for name, cells in X.obs.items())
    if table.names is None:
        return
    features = range(table.shape[1])
    for j in sorted({*features[:END_FEATURES], *features[-END_FEATURES:]}):
        if is_subject_name(name := str(table.names[j])):
            values = table.matrix.take(np.array([j])).values()[:, 0]
            # Counts of the word "patient" pile up on a few values, and patients' numbers do not.
            if j in table.levels or FEWEST_GROUPS * pd.Series(values).value_counts().max() <= len(values):
                yield name, values
