"""The scale on which factors are tested.

A factor that does nothing does nothing on any rising scale, so the tests may use the one on
which the noise is most even. Effects and margins stay in natural units.
"""

from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from doe_ml.errors import DoeError
from doe_ml.linear.diagnostics import has_unequal_variances, standardized_residuals
from doe_ml.linear.distributions import mean_ranks
from doe_ml.linear.fit import Fit, LinearModel
from doe_ml.results.divergence import diverged
from doe_ml.study.domains import Floats

Transform: TypeAlias = Literal["none", "log", "logit", "rank"]

CLEAR_GAIN = 10.0  # twice the Box-Cox log-likelihood that another scale must gain
HEAVY_KURTOSIS = 6.0
SMALL_DATA = 2000  # rows; larger data are refitted only on a sign of trouble


def transformed(response: Floats, transform: Transform) -> Floats:
    if not _applies(response, transform):
        needs = "above 0" if transform == "log" else "from 0 to 1"
        raise DoeError(
            f"the {transform} transform needs responses {needs}, and they run from "
            f"{response.min():g} to {response.max():g}. Try rank."
        )
    match transform:
        case "log":
            return np.log(response)
        case "logit":
            return np.asarray(special.logit(_off_the_ends(response)))
        case "rank":
            return mean_ranks(response) / len(response)
    return response


def choose_transform(fit: Fit, maximize: bool) -> Transform:
    """Choose the scale by Box-Cox likelihood, or ranks where the residuals have heavy tails."""
    cells, response = fit.cells, fit.cells.response
    if diverged(response, maximize).any():
        return "rank"  # in natural units, all other results are lost in the rounding
    if fit.df < 4 or fit.rss == 0 or len(np.unique(response[:SMALL_DATA])) < 3:
        return "none"
    if cells.rows > SMALL_DATA and not (has_unequal_variances(fit) or _is_heavy_tailed(fit)):
        return "none"

    def refit(transform: Transform) -> Fit:
        moved = cells.with_response(transformed(response, transform))
        return LinearModel(moved, fit.model.coding, fit.terms).fit()

    best: Transform = "none"
    best_fit, best_gain = fit, CLEAR_GAIN
    # Re-splits give each term an error of its own, so uneven noise is no reason to change scale.
    candidates: tuple[Transform, ...] = () if cells.overlap and cells.blocks else ("log", "logit")
    for transform in candidates:
        # On the logit scale a perfect score would be an outlier of our own making.
        if response.min() > 0 and (transform == "log" or response.max() < 1):
            other = refit(transform)
            shrink = np.log(response * (1 - response) if transform == "logit" else response).mean()
            gain = fit.df * (np.log(fit.rss) - np.log(other.rss + 1e-300) - 2 * shrink)
            if gain > best_gain:
                best, best_fit, best_gain = transform, other, gain + CLEAR_GAIN / 2
    if best_fit.rss > 0 and _is_heavy_tailed(best_fit):
        ranked = refit("rank")
        if ranked.rss / ranked.cells.total_ss < best_fit.rss / best_fit.cells.total_ss:
            return "rank"
    return best


def _applies(response: Floats, transform: Transform) -> bool:
    if transform == "logit":
        return bool(response.min() >= 0 and response.max() <= 1)
    return transform != "log" or bool(response.min() > 0)


def _off_the_ends(shares: Floats) -> Floats:
    """A perfect score is put half-way between the end and the nearest imperfect one."""
    inside = shares[(shares > 0) & (shares < 1)]
    gap = np.minimum(inside, 1 - inside).min(initial=0.5) / 2
    return np.clip(shares, gap, 1 - gap)


def _is_heavy_tailed(fit: Fit) -> bool:
    return bool(np.mean(standardized_residuals(fit) ** 4) > HEAVY_KURTOSIS)
