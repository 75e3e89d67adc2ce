"""Carry a model over to a cohort that was measured elsewhere, by a shift and a scale for each feature.

Both fold into the model's own centres and coefficients, so the result is an ordinary model.
"""

from dataclasses import replace

import numpy as np

from widesift._types import Floats, Index, Mask
from widesift.matrix import Matrix, Rows
from widesift.recipe.class_shares import estimate_shares
from widesift.recipe.fences import Fences
from widesift.recipe.model import DEFAULT_SHARPNESS, Model
from widesift.scoring.rule import intercepts

# The correlations within classes are kept as this many axes, from at most this many samples.
MOST_AXES, MOST_SAMPLES = 30, 300
# They are estimates, so they are moved this far towards none.
SHRINKAGE = 0.2
# Each share that is to be estimated takes this many samples.
SAMPLES_A_SHARE = 15
# A cohort looks like one class if its scores' variance is under this fraction of the way, in logarithms,
# from that of one class to that of training. Those must differ by the second factor to tell anything.
MIXED, TELLING = 0.45, 1.5
WAY_OUT = "give the class shares that you expect, or the labels of some reference samples"


def correlation_axes(model: Model, coded: Matrix, rows: Rows, classes: Index) -> Floats:
    """F, of shape (axes, columns), such that FᵀF is most of the within-class covariance in standard units."""
    samples = rows.spaced(MOST_SAMPLES)
    residuals = coded.centred(samples, model.mean) / model.sd - model.class_means[classes[samples]]
    if residuals.shape[1] < len(samples):
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        factor = (axes * np.sqrt(np.maximum(variances, 0.0))).T
    else:
        factor = np.linalg.eigh(residuals @ residuals.T)[1].T @ residuals
    return np.asarray(factor[-MOST_AXES:] / np.sqrt(len(samples)), np.float32)


def on_columns(model: Model, present: Mask) -> Model:
    """The model of only the `present` columns. Each absent one is replaced by its regression on them."""
    if present.all():
        return model
    shares, means = model.training_shares, model.class_means
    axes = np.zeros((0, len(present))) if model.axes is None else np.sqrt(1 - SHRINKAGE) * model.axes
    own = np.maximum(model.within**2 - (axes * axes).sum(axis=0), SHRINKAGE * model.within**2)[present]
    # The total covariance is diag(own) + FᵀF, which Woodbury's identity inverts.
    factor, coefs = np.vstack([axes, np.sqrt(shares)[:, None] * means]), model.scalings * model.sd[:, None]
    kept, lost = factor[:, present], factor[:, ~present] @ coefs[~present]
    coefs = coefs[present] + (kept / own).T @ np.linalg.solve(np.eye(len(kept)) + (kept / own) @ kept.T, lost)
    # The classes are now closer together, so the last step is learnt again.
    along = axes[:, present] @ coefs
    variances, directions = np.linalg.eigh(along.T @ along + (coefs.T * own) @ coefs)
    real = variances > 1e-10 * variances[-1]
    coefs = coefs @ (directions * real / np.sqrt(np.where(real, variances, 1.0)))[:, ::-1]
    centroids, columns = means[:, present] @ coefs, present.nonzero()[0]
    coding = model.coding.take(columns)
    fenced = np.isin(model.fences.features, coding.inputs)
    with np.errstate(divide="ignore"):
        offsets = intercepts(centroids, np.log(shares))
    return replace(
        model,
        **{name: getattr(model, name)[columns] for name in ("mean", "sd", "weight", "marks", "within")},
        coding=coding,
        class_means=means[:, columns],
        axes=None if model.axes is None else model.axes[:, columns],
        scalings=coefs / model.sd[columns, None],
        centroids=centroids,
        slopes=centroids.T.copy(),
        offsets=offsets,
        twins=np.zeros((0, 2), np.intp),
        fences=Fences(model.fences.features[fenced], model.fences.limits[:, fenced]),
        sharpness=min(model.sharpness, DEFAULT_SHARPNESS) if model.restacked else model.sharpness,
        restacked=False,
    )


def moved(
    model: Model, values: Floats, movable: Mask, known: Index, shares: Floats | None
) -> tuple[Model, Floats]:
    """The model on the scale of a cohort's coded `values`, and the class shares that were used.

    Only the `movable` columns change. `known` has each sample's class, or -1.
    """
    seen = model.training_shares > 0
    values = np.where(movable, _trimmed(values), values)
    mean, sd = np.nanmean(values, axis=0), np.nanstd(values, axis=0)

    def at(shares: Floats) -> Model:
        centre = shares @ model.class_means
        spread = np.sqrt(model.within**2 + shares @ (model.class_means - centre) ** 2)
        unit = np.where(movable & (sd > 0), sd / spread, model.sd)
        origin = np.where(movable, mean - centre * unit, model.mean)
        ratio, fences = unit / model.sd, model.fences
        places = model.coding.features.searchsorted(fences.features)
        limits = origin[places] + (fences.limits - model.mean[places]) * ratio[places]
        return replace(
            model,
            mean=origin,
            sd=unit,
            scalings=model.scalings / ratio[:, None],
            fences=replace(fences, limits=limits),
        )

    if shares is None:
        if (known < 0).all() and len(values) < SAMPLES_A_SHARE * (seen.sum() - 1):
            raise ValueError(f"{len(values)} samples are too few to show their class shares; {WAY_OUT}")
        plain = at(model.training_shares)
        variates = _trimmed(np.nan_to_num(values - plain.mean) @ plain.scalings)
        named = np.unique(known[known >= 0])
        if len(named) < 2 and _is_one_class(model, variates):
            if not len(named):
                raise ValueError(
                    f"the cohort may be nearly all of one class, which looks like a shift; {WAY_OUT}"
                )
            shares = np.eye(len(seen))[named[0]]
            return at(shares), shares
        used = np.abs(model.centroids).any(axis=0)
        places = np.where(known < 0, -1, (seen.cumsum() - 1)[known])
        found = estimate_shares(
            variates[:, used], model.centroids[seen][:, used], model.training_shares[seen], places
        )
        if found is None:
            raise ValueError(f"the cohort's level and its class shares cannot be told apart; {WAY_OUT}")
        shares = np.zeros(len(seen))
        shares[seen] = found
    return at(shares), shares


def _trimmed(values: Floats) -> Floats:
    """With each column's most extreme values drawn in, so that an odd sample is not taken for a class."""
    ordered, counts = np.sort(values, axis=0), np.count_nonzero(values == values, axis=0)
    ends, columns = (1 + counts // 50) * (counts >= 10), np.arange(values.shape[1])
    return np.asarray(np.clip(values, ordered[ends, columns], ordered[counts - 1 - ends, columns]))


def _is_one_class(model: Model, variates: Floats) -> bool:
    """Whether the standardised markers move together no more than they do within a class.

    It is the classes that make markers agree, so their absence shows whatever the cohort's level.
    """
    squares = (model.scalings * model.sd[:, None]) ** 2
    used = squares.any(axis=0)
    alone = (squares[:, used].sum(axis=0) / (model.within**2 @ squares[:, used])).sum()
    mixed = used.sum() + model.training_shares @ (model.centroids**2).sum(axis=1)
    return bool(mixed > TELLING * alone and variates.var(axis=0).sum() < alone ** (1 - MIXED) * mixed**MIXED)
