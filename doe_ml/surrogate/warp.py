"""A scale for scores on which a cliff does not drown the differences among good settings."""

from dataclasses import dataclass

import numpy as np

from doe_ml.study.domains import Floats


@dataclass(frozen=True)
class Warp:
    """Scores on a standardised scale that is linear near the best, and logarithmic far below it.

    A warped score is -log(1 + gap / knee), where the gap is to the best score. The knee is
    fitted with the surrogate, which makes that a warped Gaussian process.
    """

    warped: Floats
    log_jacobian: float  # what makes likelihoods under different knees comparable
    warped_slope: Floats  # the derivatives of these two by the log of the knee
    log_jacobian_slope: float
    knee: float
    spread: float
    spread_slope: float  # of its log

    @classmethod
    def of(cls, gaps: Floats, log_knee: float) -> "Warp":
        """`gaps` must not all be equal."""
        count, knee = len(gaps), float(np.exp(log_knee))
        depths, slopes = np.log1p(gaps / knee), -gaps / (gaps + knee)
        centred = depths - depths.sum() / count
        spread = float(np.sqrt(centred @ centred / count))
        warped = -centred / spread
        spread_slope = -(warped @ slopes) / count / spread
        return cls(
            warped=warped,
            log_jacobian=float(-depths.sum() - count * np.log(knee * spread)),
            warped_slope=(slopes.sum() / count - slopes) / spread - warped * spread_slope,
            log_jacobian_slope=float(-slopes.sum() - count * (1 + spread_slope)),
            knee=knee,
            spread=spread,
            spread_slope=float(spread_slope),
        )

    def gaps(self, warped: Floats) -> Floats:
        """Back from warped scores to gaps. Beyond those seen, the scale goes on linearly."""
        depths = (self.warped.max() - warped) * self.spread
        seen = np.clip(depths, 0, np.ptp(self.warped) * self.spread)
        return np.asarray(self.knee * (np.expm1(seen) + np.exp(seen) * (depths - seen)))
