"""Sure screening, and the three chi-square statistics when level counts differ."""

import numpy as np
from scipy import special, stats

import widesift as ws
from benchmarks.papers.page import Page, listed, log_axis
from benchmarks.papers.rates import markers

K, P, S = 3, 1000, 6
STATISTICS = ("adjusted", "pearson", "pvalue")
# The level of the sign test that calls one statistic better than another.
LEVEL = 0.01


def _levels(latent: np.ndarray, counts: int | np.ndarray) -> np.ndarray:
    """Standard normal values, cut into equally likely levels."""
    return np.minimum(special.ndtr(latent) * counts, counts - 1).astype(np.int8)


def _model_size(screen: ws.FeatureScreen) -> int:
    """The rank of the worst marker. Markers are the last columns, so ties count against them."""
    return int((screen.ranking_ >= P - S).nonzero()[0][-1]) + 1


def _shifts(n: int, shift: float) -> tuple[np.ndarray, np.ndarray]:
    y = np.arange(n) % K
    return markers(K, P, S, shift)[y, ::-1], y


def sure_screening(page: Page, rng: np.random.Generator) -> None:
    """How often the screen keeps every marker, against n."""
    sizes, draws, shift, levels = (60, 120, 240, 480, 960), 100, 1.0, 3
    kinds = {
        f"categorical, {levels} levels": lambda mean: _levels(mean + rng.standard_normal(mean.shape), levels),
        "Gaussian": lambda mean: mean + rng.standard_normal(mean.shape),
        "Cauchy": lambda mean: mean + np.tan(np.pi * (rng.random(mean.shape) - 0.5)),
    }
    page.say(
        "## Sure screening",
        "Our copy of the screening paper has its abstract and proofs but not its simulations, so **the "
        "designs here and in the next section are ours**. Its Theorems 1 and 2 say that the chance of "
        f"keeping every marker tends to 1 with n. Of {P:,} independent features, {S} shift one of {K} equal "
        f"classes by {shift:g} times the noise's scale. A categorical feature is a Gaussian one cut into "
        f"levels. Each point is the share of {draws} draws in which the adjusted statistic keeps all {S}.",
    )
    axes = page.figure("sure-screening", "The chance of keeping every marker, against n", len(kinds))
    rules, last = ('`k="n/log n"`', '`k="ratio"`'), {}
    for ax, (kind, draw) in zip(axes, kinds.items(), strict=True):
        coverage = np.zeros((len(sizes), len(rules)))
        for row, n in zip(coverage, sizes, strict=True):
            mean, y = _shifts(n, shift)
            for _ in range(draws):
                screen = ws.FeatureScreen(n_jobs=1).fit(draw(mean), y)
                row += _model_size(screen) <= np.array([int(n / np.log(n)), screen.n_selected_])
        for rule, line, style in zip(rules, coverage.T / draws, ("o-", "s--"), strict=True):
            ax.plot(sizes, line, style, label=rule.replace("`", ""))
        last[kind] = coverage[-1] / draws
        ax.set_title(kind, fontsize="medium")
        log_axis(ax, "n", sizes)
    axes[0].set(ylabel="all markers kept", ylim=(-0.04, 1.04))
    axes[0].legend(frameon=False, fontsize="small", loc="lower right")
    page.table(
        [f"coverage at n = {sizes[-1]}", *rules],
        ([kind, *(f"{share:.0%}" for share in shares)] for kind, shares in last.items()),
    )
    sure = 0.95
    for rule, shares in zip(rules, np.transpose(list(last.values())), strict=True):
        short = [kind for kind, share in zip(last, shares, strict=True) if share < sure]
        page.say(
            f"With {rule}, coverage "
            + (
                f"is still under {sure:.0%} for: {listed(short)}."
                if short
                else f"reaches {sure:.0%} for every kind."
            )
        )


def variants(page: Page, rng: np.random.Generator) -> None:
    """The minimum model size of each statistic, on the same draws."""
    draws, shift = 200, 0.9
    designs = [  # n, the levels of the markers and of the noise, and whether the screen does the slicing
        (180, (4,), (4,), False),
        (180, (2,), (2, 4, 8), False),
        (180, (8,), (2, 4, 8), False),
        (180, (2, 4, 8), (2, 4, 8), False),
        (180, (2, 4, 8), (2, 4, 8), True),
        (180, (2,), (2, 10, 30), False),
        (180, (30,), (2, 10, 30), False),
        (180, (2, 10, 30), (2, 10, 30), False),
    ]
    rows, verdicts = [], {other: [] for other in STATISTICS[1:]}
    for n, marked, noise, sliced in designs:
        counts = np.concatenate([np.resize(noise, P - S), np.resize(marked, S)])
        (mean, y), sizes = _shifts(n, shift), []
        for _ in range(draws):
            X = mean + rng.standard_normal(mean.shape)
            X = X if sliced else _levels(X, counts)
            screens = (ws.FeatureScreen(name, n_slices=counts, n_jobs=1).fit(X, y) for name in STATISTICS)
            sizes.append([_model_size(screen) for screen in screens])
        by_statistic = dict(zip(STATISTICS, np.transpose(sizes), strict=True))
        for other, found in verdicts.items():
            found.append(_sign_test(by_statistic["adjusted"] - by_statistic[other]))
        rows.append(
            [
                ", ".join(map(str, marked)) + (" (slices)" if sliced else ""),
                ", ".join(map(str, noise)) + (" (slices)" if sliced else ""),
                *("{:.0f} ({:.0f})".format(*np.quantile(v, [0.5, 0.9])) for v in by_statistic.values()),
                *(found[-1] for found in verdicts.values()),
            ]
        )
    page.say(
        "## The three chi-square statistics",
        "`pearson` is Δ = χ²/n, `adjusted` is Δ / log J for a feature of J levels, and `pvalue` ranks by the "
        "chi-square p-value. The paper reports that `adjusted` copes better with unequal level counts. The "
        "minimum model size is how far down the ranking one must go to hold every marker, so "
        f"{S} is perfect. The design is the categorical one above with n = {designs[0][0]} and a shift of "
        f"{shift}; in the row marked as slices, the features stay continuous and `n_slices` differs. Cells "
        f"give the median and the 90% point over {draws} draws. Wins and losses are by a sign test on those "
        f"same draws, at {LEVEL:.0%}.",
    )
    against = (f"`adjusted` against `{other}`" for other in verdicts)
    page.table(["levels of markers", "levels of noise", *(f"`{s}`" for s in STATISTICS), *against], rows)
    for other, found in verdicts.items():
        lost = [
            f"{r[0]} levels among noise of {r[1]}"
            for r, v in zip(rows, found, strict=True)
            if v == "**loses**"
        ]
        page.say(
            f"Against `{other}`, `adjusted` wins {found.count('wins')} of the {len(found)} designs and loses "
            + (f"{len(lost)} (markers of {listed(lost)})." if lost else "none.")
        )


def _sign_test(excess: np.ndarray) -> str:
    worse, better = int((excess > 0).sum()), int((excess < 0).sum())
    if worse + better == 0 or stats.binomtest(worse, worse + better).pvalue > LEVEL:
        return "draws"
    return "**loses**" if worse > better else "wins"
