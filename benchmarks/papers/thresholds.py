"""widesift's two thresholds that promise an error rate: `k="fdr"` and `alpha="theory"`."""

import numpy as np
from scipy import stats

import widesift as ws
from benchmarks.papers.page import Page, listed

P, TARGET = 400, 0.05
SMALL = (50, 5, 5)
FREQUENCY = 0.02
# A rate that is this many standard errors above its target has missed it.
ERRORS = 2.5


def _draw(kind: str, shifted: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Independent features, which are raised in the cells where `shifted` is true."""
    if kind == "rare variants":
        return rng.binomial(2, np.where(shifted, 0.6, FREQUENCY)).astype(float)
    values = rng.standard_normal(shifted.shape) + 2.0 * shifted
    return np.exp(values) if kind == "log-normal" else values


def false_discoveries(page: Page, rng: np.random.Generator) -> None:
    """The false discovery rate and the power of the cut-off, beside those of the chi-square p-values."""
    draws, rows, missed, naive = 400, [], [], []
    designs = [(kind, sizes) for kind in ("Gaussian", "rare variants") for sizes in ((20, 20, 20), SMALL)]
    for kind, sizes in designs:
        y = np.repeat(np.arange(len(sizes)), sizes)
        for s in (0, 20):
            real = np.arange(P) >= P - s
            shifted = real & (y[:, None] == np.arange(P) % len(sizes))
            kept = []
            for _ in range(draws):
                screen = ws.FeatureScreen(
                    k="fdr", fdr=TARGET, random_state=int(rng.integers(2**31)), n_jobs=1
                )
                screen.fit(_draw(kind, shifted, rng), y)
                textbook = stats.false_discovery_control(np.exp(screen.log_pvalues_)) <= TARGET
                kept.append([screen.get_support(), textbook])
            kept = np.array(kept)
            false = (kept & ~real).sum(axis=2) / np.maximum(kept.sum(axis=2), 1)
            rate, error = false.mean(axis=0), stats.sem(false)
            power = [f"{(kept[:, i] & real).sum() / (s * draws):.0%}" if s else "" for i in range(2)]
            design = [kind, ", ".join(map(str, sizes)), s]
            rows.append(
                [*design, *(c for i in range(2) for c in (f"{rate[i]:.1%} ± {error[i]:.1%}", power[i]))]
            )
            for failures, over in zip((missed, naive), rate > TARGET + ERRORS * error, strict=True):
                if over:
                    failures.append("{}, classes of {}, {} markers".format(*design))
    page.say(
        "## The false discovery rate",
        f'`FeatureScreen(k="fdr", fdr={TARGET})` should keep the expected share of false features at or '
        "under "
        f"{TARGET:.0%}. Beside it is the textbook rule, Benjamini and Hochberg's on the chi-square p-values. "
        f"There are {P} independent features, and rare variants are genotypes of allele frequency "
        f"{FREQUENCY}. Each marker raises one class. Rates are means of {draws} draws, with their standard "
        "errors; power is the share of the markers kept.",
    )
    page.table(["features", "classes", "markers", '`k="fdr"`', "its power", "textbook", "its power"], rows)
    page.say(
        f"A rate misses if it is more than {ERRORS} standard errors above the target. "
        + (f'`k="fdr"` misses for: {listed(missed)}. ' if missed else '`k="fdr"` misses in no design. ')
        + f"The textbook rule misses in {len(naive)} of the {len(rows)}."
    )


def theory_alpha(page: Page, rng: np.random.Generator) -> None:
    """How often the permutation penalty selects nothing from noise, beside a Gaussian threshold."""
    draws, rows, missed = 1000, [], []
    y = np.repeat(np.arange(len(SMALL)), SMALL)
    n, Y = len(y), ws.optimal_scores(SMALL)[y]
    gaussian = np.sqrt(stats.chi2.isf(TARGET / P, len(SMALL) - 1) / n)
    error = np.sqrt(TARGET * (1 - TARGET) / draws)
    for kind in ("Gaussian", "log-normal", "rare variants"):
        empty = []
        for _ in range(draws):
            X = _draw(kind, np.zeros((n, P), bool), rng)
            fit = ws.SparseLDA(alpha="theory", random_state=int(rng.integers(2**31)), n_jobs=1).fit(X, y)
            largest = np.linalg.norm(stats.zscore(X[:, np.ptp(X, axis=0) > 0]).T @ Y, axis=1).max() / n
            empty.append([not fit.get_support().any(), largest <= gaussian])
        shares = np.mean(empty, axis=0)
        rows.append([kind, *(f"{share:.1%}" for share in shares)])
        if shares[0] < 1 - TARGET - ERRORS * error:
            missed.append(kind)
    page.say(
        "## A penalty without cross-validation",
        'Theorem 3 leaves its constant open. `SparseLDA(alpha="theory")` takes the penalty from permutations '
        "of "
        f"the labels, so that pure noise should give an empty model {1 - TARGET:.0%} of the time. Beside it "
        "is the threshold that Gaussian features would justify, with Bonferroni's correction. The table "
        f"gives the share of empty models in {draws:,} draws of {P} noise features, with classes of "
        f"{', '.join(map(str, SMALL))}. At the target, its standard error is {error:.1%}.",
    )
    page.table(["noise", '`alpha="theory"`', "Gaussian threshold"], rows)
    page.say(
        f'`alpha="theory"` falls more than {ERRORS} standard errors short of its target for '
        + (f"{listed(missed)}." if missed else "none of these.")
    )
