"""The deterministic bounds, for a sparse B* and for a dense one."""

import numpy as np
import pandas as pd

from benchmarks.papers.page import Page, log_axis, signed, slope
from benchmarks.papers.rates import markers
from widesift.theory import Autoregressive, ClassModel

DRAWS = 20


def deterministic(page: Page, rng: np.random.Generator) -> None:
    """Both sides of each inequality, on tall and on wide samples."""
    shapes, s, rho, factors = ((600, 30), (200, 400)), 4, 0.4, (1, 2, 3)
    classes, reports = (2, 4), []
    for n, p in shapes:
        for K in classes:
            model = ClassModel.from_directions(markers(K, p, s, 1.5), Autoregressive(p, rho))
            for _ in range(DRAWS):
                X, y = model.sample(n, rng)
                reports += [model.bounds(X, y, factor * model.noise_level(X, y)) for factor in factors]
    rows = pd.concat(report.table for report in reports).query("condition").dropna()
    rows = rows.assign(share=rows["value"] / rows["bound"], broken=~rows["holds"])
    page.say(
        "## Theorems 1 and 2 and their corollaries",
        f"These bounds must hold on every sample for which λ is large enough. There are {len(reports)} fits, "
        f"of which {sum(report.coef.any() for report in reports)} select something. They have "
        f"{' or '.join(f'n × p = {n} × {p}' for n, p in shapes)}, K = {classes[0]} or {classes[1]}, s = {s}, "
        f"AR(1) correlation {rho}, and λ from {factors[0]} to {factors[-1]} times ‖XᵀE‖_∞,2 / n.",
    )
    page.table(
        ["statement", "quantity", "fits that meet the condition", "violations", "largest value / bound"],
        (
            [
                name,
                quantity.replace("*", "\\*"),
                len(group),
                group["broken"].sum(),
                f"{group['share'].max():.2g}",
            ]
            for (name, quantity), group in rows.groupby(["statement", "quantity"], sort=False)
        ),
    )
    wide = [np.isfinite(report.gamma) for report in reports if len(report.coef) == shapes[1][1]]
    page.say(
        (f"{rows['broken'].sum()} inequalities fail. " if rows["broken"].any() else "Every bound holds. ")
        + "The bounds on the out-of-sample risk are at least "
        f"{1 / rows['share'][rows['quantity'] == 'risk'].max():.0f} times the risk. Theorem 2 and Corollary "
        "2 are counted only where the restricted eigenvalue constant has a [known "
        f"bound](theory.md#the-bounds), which it has in {sum(wide)} of the {len(wide)} wide fits."
    )


def slow_rate(page: Page, rng: np.random.Generator) -> None:
    """The risk for a dense B* against Corollary 1 and Theorem 4."""
    sizes, K, p, top = (100, 400, 1600, 6400), 3, 200, 2.0
    model = ClassModel(markers(K, p, p, top) / np.arange(1, p + 1))
    size = model.tau * np.linalg.norm(model.coef, axis=1).sum()
    rate = np.array([max(1, size) * size * model.alpha_scale(n) / model.tau for n in sizes])

    def sides(n: int) -> np.ndarray:
        X, y = model.sample(n, rng)
        table = model.bounds(X, y, 2 * model.noise_level(X, y)).table.set_index(["statement", "quantity"])
        return np.array([table.at[("Corollary 1", "risk"), side] for side in ("value", "bound")])

    risks, bounds = np.array([[sides(n) for _ in range(DRAWS)] for n in sizes]).transpose(2, 0, 1)
    page.say(
        "## Theorem 4: the slow rate",
        f"Here B\\* is dense: feature j shifts one of {K} classes by {top:g}/j, and {len(model.support)} of "
        f"the {p} rows are non-zero. λ is twice the noise level, the least that Corollary 1 allows. Each "
        f"point is a mean of {DRAWS} fits.",
    )
    (ax,) = page.figure("slow-rate", "The risk for a dense B*, under its two bounds", 1)
    ax.plot(sizes, bounds.mean(axis=1), "s--", color="C1", label="Corollary 1's bound")
    ax.plot(sizes, rate, ":", color="0.3", label="Theorem 4's rate,\nwith constant 1")
    ax.plot(sizes, risks.mean(axis=1), "o-", color="C0", label="risk")
    ax.set(yscale="log", ylabel="risk")
    log_axis(ax, "n", sizes)
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    page.say(
        f"The risk is under Corollary 1's bound in {(risks <= bounds).sum()} of {risks.size} fits, and under "
        f"Theorem 4's rate in {(risks <= rate[:, None]).sum()}. The bound is at least "
        f"{(bounds / risks).min():.0f} times the risk. The risk's log-log slope in n is "
        f"{signed(slope(sizes, risks.mean(axis=1)))}, and the rate's is {signed(slope(sizes, rate))}."
    )
