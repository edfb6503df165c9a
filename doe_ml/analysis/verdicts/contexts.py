"""Whether a context changes the response, in a study that has no ANOVA of its own."""

from dataclasses import replace

import numpy as np

from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.linear.distributions import ALPHA, f_tail
from doe_ml.results.results import Results
from doe_ml.study.space import distinct_rows


def context_verdict(results: Results, undecided: Verdict) -> Verdict:
    """Every candidate runs in every context, so the candidates are the blocks of an F test."""
    done, columns = results.take(results.succeeded), results.space.columns(undecided.name)
    block = distinct_rows(np.delete(done.coded, columns, axis=1))[1]
    level = distinct_rows(done.coded[:, columns])[1]
    totals, counts = np.zeros((2, block.max() + 1, level.max() + 1))
    np.add.at(totals, (block, level), done.response)
    np.add.at(counts, (block, level), 1)
    table = totals[counts.all(axis=1)] / counts[counts.all(axis=1)]
    blocks, levels = table.shape
    if blocks > 1 and levels > 1:
        table -= table.mean(axis=1, keepdims=True)
        between, within = blocks * table.mean(axis=0).var(), table.var(axis=0, ddof=1).mean()
        p = f_tail(between / max(within, 1e-300), levels - 1, (levels - 1) * (blocks - 1))
        if p * len(results.space.names) < ALPHA:
            return replace(undecided, verdict="active")
    return replace(
        undecided, reason="its levels show no clear difference, on average over the settings"
    )
