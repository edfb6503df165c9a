"""Tasks that replay recorded training runs. The records are not in this repository.

The grids are those of Klein and Hutter (arXiv 1905.04970; BSD-3-Clause). The runs over wide ranges
are from TaskSet (Metz et al., 2020), as distributed in releaunifreiburg/DPL (Apache-2.0).
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from surrogate_tasks import HERE, Factor, Settings

UNITS, DROPOUT = [16, 32, 64, 128, 256, 512], [0.0, 0.3, 0.6]
GRID = {
    "activation_1": ["relu", "tanh"], "activation_2": ["relu", "tanh"], "batch": [8, 16, 32, 64],
    "dropout_1": DROPOUT, "dropout_2": DROPOUT, "rate": [5e-4, 1e-3, 5e-3, 1e-2, 5e-2, 1e-1],
    "schedule": ["cosine", "constant"], "units_1": UNITS, "units_2": UNITS,
}  # fmt: skip
TASKSET = ("patch32_GRU128_bs128", "patch128_LSTM128_bs64", "patch32_VRNN128_tanh_bs128")


def grid_losses(name: str, settings: Settings) -> np.ndarray:
    """The four recorded runs of a setting, in the grid `protein` or `slice`."""
    return _grid(name)[tuple(levels.index(settings[key]) for key, levels in GRID.items())]


@cache
def grid_noise(name: str) -> float:
    """The standard deviation of a run, among the hundred best settings."""
    runs = _grid(name).reshape(-1, 4)
    return float(np.sqrt(runs[np.argsort(runs.mean(axis=1))[:100]].var(axis=1, ddof=1).mean()))


@cache
def _grid(name: str) -> np.ndarray:
    with np.load(HERE / "fcnet" / f"{name}.npz") as file:
        return file["loss"].astype(float)


@dataclass(frozen=True)
class TasksetTask:
    """Recurrent networks under Adam, most of which learn nothing. It gives the nearest run."""

    name: str
    factors: tuple[Factor, ...] = (
        Factor("rate", 1e-8, 10, log=True), Factor("one_less_beta1", 1e-4, 1, log=True),
        Factor("one_less_beta2", 1e-6, 1, log=True), Factor("epsilon", 1e-10, 1e3, log=True),
        Factor("l1", 1e-8, 10, log=True), Factor("l2", 1e-8, 10, log=True),
        Factor("linear_decay", 1e-7, 1e-4, log=True), Factor("exp_decay", 1e-6, 1e-3, log=True),
    )  # fmt: skip

    def observe(self, settings: Settings, seed: int) -> float:
        scores, logs = self._runs
        apart = (logs - np.log([settings[f.name] for f in self.factors])) / np.ptp(logs, axis=0)
        return float(scores[np.argmin((apart**2).sum(axis=1))])

    def regret(self, settings: Settings) -> float:
        scores, score = (
            np.nan_to_num(x, nan=-9) for x in (self._runs[0], self.observe(settings, 0))
        )
        return float(min((scores.max() - score) / (scores.max() - np.median(scores)), 1.0))

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The last score of each of the 1,000 runs, NaN if it diverged, and its settings' logs."""
        with np.load(HERE / "taskset" / "curves.npz") as file:
            losses = file["valid_loss"][file["tasks"].tolist().index(self.name), :, 1::2]
            settings = file["settings"]
        settings[:, 1:3] = 1 - settings[:, 1:3]
        return np.where(np.isfinite(losses).all(axis=1), -losses[:, -1], np.nan), np.log(settings)
