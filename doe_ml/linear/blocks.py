"""Error terms from the blocks: how much each effect varies from one block to the next.

Blocks are a sample, and a conclusion is to hold on others like them. So an effect's error is its
interaction with the blocks, as in a mixed model, and repeats within a block add no df to it.
"""

import re
from dataclasses import replace

import numpy as np
from scipy import special

from doe_ml.linear.cells import Cells
from doe_ml.linear.distributions import STRICT_ALPHA, f_tail
from doe_ml.linear.error_terms import ErrorTerm, cell_covariance, interaction_error
from doe_ml.linear.fit import Fit
from doe_ml.study.domains import Ints
from doe_ml.study.space import distinct_rows

REPEATED = 1.1  # rows a cell; a stray duplicate does not change the layout
FEWEST_TIES = 4  # fewer may be chance, as scores are often coarse
LIKELY_COPIES = 0.2  # the p-value for further switches, once one is shown to make copies
_NAMES_RERUNS = re.compile(r"seed|random|fold|split|(?<![a-z])(rep|run|trial)", re.IGNORECASE)


def block_error(fit: Fit) -> ErrorTerm | None:
    """Return each term's interaction with the blocks, where the residual cannot stand in for it.

    It can for plain reruns such as seeds, for incomplete blocks, and for one factor in one block
    column, provided that no cell has repeats.
    """
    cells = fit.cells
    if not cells.paired or cells.pure_error.ss == 0:
        return None
    repeated = cells.rows > REPEATED * len(cells.coded)
    if not repeated and cells.factors == len(cells.blocks) == 1:
        return None
    sampled = [
        labels
        for (column,) in cells.blocks
        if not _NAMES_RERUNS.search(cells.space.factors[column].name)
        if _is_complete(cells, labels := cells.coded[:, column].astype(np.intp)) or repeated
    ]
    if not sampled:
        return interaction_error(fit) if repeated and not cells.overlap else None
    errors = [interaction_error(fit, block=labels) for labels in sampled]
    # Each block column adds its own variation to an effect.
    shape = np.sum([error.covariance(np.eye(len(fit.basis))) for error in errors], axis=0)
    return replace(errors[0], shape=shape / errors[0].variance, df=min(one.df for one in errors))


def seed_errors(fit: Fit, own: ErrorTerm) -> tuple[ErrorTerm, ...]:
    """Return the errors where the trials of a seed prove not to be independent, or else none."""
    cells, copies = fit.cells, _copies_error(fit)
    squares = (cells.counts * cells.departures[0]) ** 2
    if _interactions_differ(fit, own, copies or ErrorTerm(1.0, 0, cell_covariance(fit, squares))):
        return (own,)
    # The residual covers the little noise that copies do not share.
    return (copies, ErrorTerm(fit.rss / fit.df, fit.df)) if copies else ()


def _is_complete(cells: Cells, labels: Ints) -> bool:
    """Whether the blocks hold more than half of the design points, on average."""
    filled = len(distinct_rows(np.column_stack([cells.point, labels]).astype(float))[0])
    return bool(2 * filled > len(cells.points) * (labels.max() + 1))


def _copies_error(fit: Fit) -> ErrorTerm | None:
    """Pool the noise over the distinct runs, where some switches only make copies of a run."""
    cells = fit.cells
    chances = np.array([_p_of_copies(cells, column) for column in range(cells.factors)])
    switches = np.flatnonzero(chances < LIKELY_COPIES)
    if chances.min() >= STRICT_ALPHA / cells.factors or len(switches) == cells.factors:
        return None
    settings = np.delete(cells.coded[:, : cells.factors], switches, axis=1)
    first, run = distinct_rows(np.column_stack([settings, cells.replicate]))
    runs = replace(
        cells,
        coded=cells.coded[first],
        point=distinct_rows(settings[first])[1],
        replicate=cells.replicate[first],
        cell=np.arange(len(first)),
        response=np.bincount(run, cells.departures[0]) / np.bincount(run),
    )
    if runs.pure_error.ss <= cells.rounding:
        return None
    totals = np.zeros((len(first), fit.model.width))
    for part, matrix in fit.model.chunks():
        np.add.at(totals, run[part], matrix * cells.counts[part, None])
    scores, pure = totals @ fit.model.to_coordinates, runs.pure_error
    return ErrorTerm(pure.ss / pure.df, pure.df, scores.T @ scores, known_shape=True)


def _p_of_copies(cells: Cells, column: int) -> float:
    """Test whether trials that differ in this column alone share their noise, wholly or in part."""
    first, match = distinct_rows(np.delete(cells.coded, column, axis=1))
    if (ties := len(match) - len(first)) < FEWEST_TIES:
        return 1.0
    sizes, departures = np.bincount(match), cells.departures[0]
    means = np.bincount(match, departures) / sizes
    within, runs = float(np.sum((departures - means[match]) ** 2)), int(np.sum(sizes > 1))
    if within <= cells.rounding:
        return 0.0
    ratio = float(np.sum((sizes * means**2)[sizes > 1])) / runs / (within / ties)
    free = 1 - 1 / cells.replicates  # a point's departures sum to zero
    return f_tail(ratio, runs * free, ties * free)


def _interactions_differ(fit: Fit, own: ErrorTerm, expected: ErrorTerm) -> bool:
    """Test whether the terms' interactions with the seeds differ in variance, after Bartlett."""
    found = []
    for term in fit.terms:
        if term not in fit.cells.blocks and (directions := fit.explained_by([term])).size:
            variances = (error.variances(directions).sum() for error in (own, expected))
            found.append((*variances, directions.shape[1] * own.df))
    seen, usual, dfs = np.reshape(found, (-1, 3)).T
    noisy = usual > 1e-12 * usual.max(initial=0)
    ratios, dfs = seen[noisy] / usual[noisy], dfs[noisy]
    if len(ratios) < 2 or not ratios.any():
        return False
    # Scores tie by chance, so a term with no noise at all counts only as a very quiet one.
    relative = ratios / np.average(ratios, weights=dfs)
    relative[relative < 1e-12] = 0.02
    chi2 = (relative - 1 - np.log(relative)) @ (dfs / (1 + 1 / (3 * dfs)))
    return bool(special.chdtrc(len(ratios) - 1, chi2) < STRICT_ALPHA)
