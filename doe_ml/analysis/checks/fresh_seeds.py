"""What to mind about the winner's repeats: that they are identical, or contradict the search."""

from collections.abc import Iterator

import numpy as np

from doe_ml.analysis.winner.confirmation import seed_scores
from doe_ml.analysis.winner.scores import Best
from doe_ml.linear.distributions import t_critical
from doe_ml.results.repeats import ignores_seed
from doe_ml.results.results import Note, Results

FAR = 0.05  # of the score; choosing the luckiest trial explains a smaller gap


def repeat_notes(results: Results, best: Best, margin: float) -> Iterator[Note]:
    score, observed = best.confirmed, best.observed
    if score is None or observed is None:
        return
    if score.low is None and (score.seeds > 1 or ignores_seed(results)):
        yield Note(
            "ignores_seed",
            f"The repeats gave exactly the same {results.metric} on every seed, so the noise is "
            "unknown, and there is no interval. Unless the score is at its limit, the trial "
            "ignores its seed: pass the seed to all that is random, and restart the study.",
        )
    (scores,) = seed_scores(results, [best.settings])
    # The prediction interval of the observed score, as if that were one more fresh seed.
    spread = np.nanstd(scores, ddof=1) * t_critical(score.seeds - 1) if score.seeds > 1 else 0
    usual = spread * np.sqrt(1 + 1 / score.seeds)
    if abs(score.mean - observed) > max(usual, margin, FAR * abs(observed)):
        yield Note(
            "confirmation_differs",
            f"The confirmed {results.metric}, {score.mean:.4g}, is far from the observed "
            f"{observed:.4g}. The search's seeds were unusual, or the code, data or machine has "
            "changed since. Rule out a change; then add replicates, as other settings may be best.",
        )
