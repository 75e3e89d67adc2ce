"""Training and held-out rows, as weights."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from widesift._types import Index
from widesift.matrix import Rows
from widesift.recipe.arguments import check_count
from widesift.recipe.labels import Labels


@dataclass(frozen=True)
class Fold:
    train: Rows
    test: Rows


def random_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def read_groups(groups: Any, n_samples: int) -> Index | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (n_samples,):
        raise ValueError(f"groups has shape {values.shape}, but there are {n_samples} samples")
    codes: Index = pd.factorize(values)[0]
    if (codes < 0).any():
        raise ValueError(f"groups is missing at row {(codes < 0).argmax()}; every sample needs a group")
    return codes


def make_folds(cv: Any, labels: Labels, groups: Any, generator: np.random.Generator) -> list[Fold]:
    """`cv` is a number of stratified folds, a scikit-learn splitter, or a list of (train, test) indices."""
    rows, everyone = labels.rows, np.arange(len(labels.codes))
    if isinstance(cv, Integral | float | str) or cv is None:
        count = check_count("cv", cv, least=2, alternatives="a splitter, a list of splits or ")
        assignment = _assign(count, labels, read_groups(groups, len(everyone)), generator)
        splits = [
            (rows.index[assignment != fold], rows.index[assignment == fold]) for fold in np.unique(assignment)
        ]
    elif hasattr(cv, "split"):
        splits = list(cv.split(everyone[:, None], labels.classes[labels.codes], groups))
    else:
        splits = list(cv)
    folds = [Fold(rows.subset(everyone[train]), rows.subset(everyone[test])) for train, test in splits]
    folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
    if not folds:
        raise ValueError(
            f"{len(rows)} samples are too few to cross-validate: no split has samples on both sides"
        )
    if groups is not None:
        codes = read_groups(groups, len(everyone))
        if codes is not None and any(
            np.isin(codes[fold.test.index], codes[fold.train.index]).any() for fold in folds
        ):
            raise ValueError(
                "cv puts a group on both sides of a split; use a number of folds or a group splitter"
            )
    return folds


def _assign(count: int, labels: Labels, groups: Index | None, generator: np.random.Generator) -> Index:
    """A fold for each row of positive weight, with each class spread as evenly as the groups allow."""
    codes = labels.codes[labels.rows.index]
    if groups is None:
        count = max(2, min(count, int(np.bincount(codes).max())))
        # Classes in order of first appearance, so that their names do not matter.
        order = np.lexsort((generator.permutation(len(codes)), pd.factorize(codes)[0]))
        return order.argsort() % count

    groups, codes = pd.factorize(groups[labels.rows.index])[0], pd.factorize(codes)[0]
    members = np.zeros((groups.max() + 1, codes.max() + 1))
    if len(members) < 2:
        raise ValueError(
            "all the training samples are in one group, so none can be held out; more groups are needed"
        )
    np.add.at(members, (groups, codes), 1)
    shares = members / members.sum(axis=0)
    filled, sizes = np.zeros((min(count, len(members)), members.shape[1])), np.zeros(min(count, len(members)))
    fold_of = np.empty(len(members), dtype=np.intp)
    # Largest groups first, each to the fold that has least of its classes, and then to the smallest.
    for group in np.lexsort((generator.permutation(len(members)), -members.sum(axis=1))).tolist():
        fold = fold_of[group] = np.lexsort((sizes, np.round(filled @ shares[group], 12)))[0]
        filled[fold] += shares[group]
        sizes[fold] += members[group].sum()
    return fold_of[groups]
