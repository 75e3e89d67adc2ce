"""Theorem 3's concentration, and the fast rate of Theorems 5 and 6."""

import numpy as np

import widesift as ws
from benchmarks.papers.page import Page, listed, log_axis, signed, slope
from widesift.theory import Autoregressive, ClassModel

DRAWS, FITS = 100, 25
# On pure noise the ratio tends to at most (√(K-1) + √(2 log p)) / √((K-1) log p), which is below this.
CONSTANT = 2.0
FRACTIONS = np.geomspace(1, 1 / 8, 7)
# A fitted exponent this close to the theorem's agrees with it.
SLACK = 0.15


def markers(K: int, p: int, s: int, shift: float) -> np.ndarray:
    """Means in which the first s features take turns to raise a class."""
    means = np.zeros((K, p))
    means[np.arange(s) % K, np.arange(s)] = shift
    return means


def concentration(page: Page, rng: np.random.Generator) -> None:
    """The noise level over Theorem 3's scale, as n, p and K vary."""
    base = {"n": 400, "p": 300, "K": 3}
    sweeps = {"n": (50, 200, 800, 3200), "p": (30, 300, 3000), "K": (2, 3, 6, 12, 24)}
    s, strong, weak, rho = 12, 1.5, 0.2, 0.8
    designs = {
        f"shift {strong}": lambda K, p: ClassModel(markers(K, p, s, strong)),
        f"shift {strong}, AR(1) at {rho}": lambda K, p: ClassModel(
            markers(K, p, s, strong), Autoregressive(p, rho)
        ),
        f"shift {weak}": lambda K, p: ClassModel(markers(K, p, s, weak)),
    }
    page.say(
        "## Theorem 3: the noise level",
        "The theorem says that ‖XᵀE‖_∞,2 / n stays under a constant times τ √((K − 1) log p / n). Each point "
        f"is the 95% point of their ratio over {DRAWS} draws, with {s} markers that each shift one class. "
        "One of n = {n}, p = {p} and K = {K} varies at a time.".format(**base),
    )
    axes = page.figure("noise", "The noise level over Theorem 3's scale, against n, p and K", 3)
    ratios = {}
    for ax, (name, values) in zip(axes, sweeps.items(), strict=True):
        for label, build in designs.items():
            cells = []
            for value in values:
                n, p, K = (base | {name: value}).values()
                model = build(K, p)
                levels = [model.noise_level(*model.sample(n, rng)) for _ in range(DRAWS)]
                cells.append(np.array(levels) / model.alpha_scale(n))
            ratios[name, label] = np.array(cells)
            ax.plot(values, np.quantile(cells, 0.95, axis=1), "o-", label=label)
        log_axis(ax, name, values)
    every = np.concatenate(list(ratios.values()), axis=None)
    axes[0].set(ylabel="noise level / scale", ylim=(0, 1.05 * max(CONSTANT, every.max())))
    axes[0].legend(frameon=False, fontsize="small", loc="upper left")
    by_K = {label: np.median(ratios["K", label], axis=1) for label in designs}
    falls = sum(medians[-1] < medians[0] for medians in by_K.values())
    page.say(
        f"The ratio {'stays under' if every.max() < CONSTANT else 'does not stay under'} {CONSTANT:g}: its "
        f"largest value in {every.size:,} draws is {every.max():.2f}. From K = {sweeps['K'][0]} to "
        f"{sweeps['K'][-1]}, its median goes "
        + listed(f"from {m[0]:.2f} to {m[-1]:.2f} ({label})" for label, m in by_K.items())
        + f". So it falls with K in {falls} of the {len(designs)} designs."
    )


def _risks(model: ClassModel, n: int, rng: np.random.Generator) -> np.ndarray:
    """The mean risk at Theorem 3's scale, and at the best of the `FRACTIONS` of it."""
    risks = np.zeros(len(FRACTIONS))
    for _ in range(FITS):
        alphas = FRACTIONS * model.alpha_scale(n)
        path = ws.scoring_path(*model.sample(n, rng), alphas, standardize=False, n_jobs=1)
        risks += [model.risk(path.coef(i)) / FITS for i in range(len(alphas))]
    return np.array([risks[0], risks.min()])


def fast_rate(page: Page, rng: np.random.Generator) -> None:
    """The risk for a sparse B* against n, K, s and p."""
    sizes, s, p, shift = (400, 800, 1600, 3200, 6400), 12, 200, 1.5
    base = {"n": 2000, "p": p, "K": 3, "s": s}
    sweeps = {"K": (2, 3, 6, 12), "s": (3, 6, 12, 24, 48), "p": (30, 200, 2000)}
    terms = {"K": ("K − 1", lambda K: K - 1), "s": ("s", lambda s: s), "p": ("log p", np.log)}
    page.say(
        "## Theorems 5 and 6: the fast rate",
        "For a sparse B\\*, the risk should be at most of order τ² (K − 1) s log p / n. The features are "
        f"independent, and s = {s} of p = {p} shift one class each by {shift}. Each point is a mean of "
        f"{FITS} fits. At the theorems' λ, which is Theorem 3's scale, the risk is largely the shrinkage "
        f"that λ itself causes. So we also show the best of {len(FRACTIONS)} values from there down to "
        f"1/{1 / FRACTIONS[-1]:.0f} of it. The last three panels start from n = {base['n']:,} and K = "
        f"{base['K']}. The theorems hold the largest eigenvalue of Σ_T fixed, so there the shifts are in "
        "proportion to K/√s. Dotted lines are the rate with constant 1.",
    )
    axes = page.figure("fast-rate", "The risk against n, K, s and p", 4)
    results, shares = [], []

    def draw(ax, name, values, term, exponent, cells, colour, label):
        """Plot the risks of the (model, n) of each value, and fit their slopes in `term`."""
        at_scale, best = np.array([_risks(model, n, rng) for model, n in cells]).T
        rate = np.array([len(model.support) * model.alpha_scale(n) ** 2 for model, n in cells])
        ax.plot(values, rate, ":", color=colour)
        ax.plot(values, at_scale, "o-", color=colour, label=f"{label}λ = scale")
        ax.plot(values, best, "s--", color=colour, fillstyle="none", label=f"{label}best λ")
        tau = np.array([model.tau for model, _ in cells])
        results.append((name, exponent, [slope(term, at_scale / tau**2), slope(term, best)]))
        shares.extend(at_scale / rate)

    for K, colour in ((3, "C0"), (6, "C1")):
        cells = [(ClassModel(markers(K, p, s, shift)), n) for n in sizes]
        draw(axes[0], f"n, at K = {K}", sizes, np.array(sizes, float), -1, cells, colour, f"K = {K}, ")
    log_axis(axes[0], "n", sizes)
    for ax, (name, values) in zip(axes[1:], sweeps.items(), strict=True):
        settings = [base | {name: value} for value in values]
        cells = [
            (
                ClassModel(markers(c["K"], c["p"], c["s"], shift * c["K"] / base["K"] * np.sqrt(s / c["s"]))),
                c["n"],
            )
            for c in settings
        ]
        draw(ax, terms[name][0], values, terms[name][1](np.array(values, float)), 1, cells, "C2", "")
        log_axis(ax, name, values)
    axes[0].set(yscale="log", ylabel="risk")
    axes[0].set_ylim(bottom=axes[0].get_ylim()[0] / 6)
    axes[0].legend(frameon=False, fontsize="x-small", loc="lower left")
    axes[3].legend(frameon=False, fontsize="x-small", loc="upper left")

    def cell(found: float, exponent: int) -> str:
        verdict = "agrees" if abs(found - exponent) <= SLACK else "below" if found < exponent else "above"
        return f"{signed(found)}, {verdict}"

    page.table(
        ["log-log slope in", "theorem", "of risk / τ² at λ = scale", "of the risk at the best λ"],
        ([name, signed(exponent), *(cell(f, exponent) for f in found)] for name, exponent, found in results),
    )
    above = [
        f"{name}, at {choice}"
        for name, exponent, found in results
        for choice, value in zip(("the theorems' λ", "the best λ"), found, strict=True)
        if value > exponent + SLACK
    ]
    page.say(
        f"At the theorems' λ, the risk is between {min(shares):.2f} and {max(shares):.2f} times the rate. "
        f"A slope agrees if it is within {SLACK} of the theorem's. The theorem is an upper bound, so a slope "
        "below it is no contradiction. "
        + (
            f"Over these ranges a slope is above it for: {listed(above)}."
            if above
            else "No slope is above it."
        )
    )
