"""The one value that the terminal, the JSON and Python callers all see."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal

from doe_ml.analysis.effects.effects import Comparison, Effect
from doe_ml.analysis.effects.ranks import Ranking
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.verdicts.transforms import Transform
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.analysis.winner.pareto import Pareto
from doe_ml.analysis.winner.scores import Best
from doe_ml.analysis.winner.surface import Surface
from doe_ml.linear.anova import Anova, Residual
from doe_ml.linear.diagnostics import Diagnostics
from doe_ml.linear.lenth import Lenth
from doe_ml.linear.model import Modelled
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Stopped
from doe_ml.study.levels import Settings
from doe_ml.study.study import Study


@dataclass(frozen=True)
class TrialCounts:
    used: int  # all that succeeded
    failed: int
    tested: int = 0  # the designed ones among the used, on which the p-values rest
    pruned: int = 0  # stopped early, and so neither used nor failed


@dataclass(frozen=True)
class Workings:
    """What the findings were worked out from. Figures need it; the JSON leaves it out."""

    results: Results
    designed: Modelled | None = None  # the fit behind the ANOVA
    near_best: NearBest | None = None  # the surrogate, and its traces through the winner
    winner: Settings = field(default_factory=dict)  # or the nearest miss of the requirements
    study: Study | None = None  # a table has none


@dataclass(frozen=True)
class Findings:
    """Which settings matter, how sure that is, and which values are best."""

    response: str
    goal: Literal["maximize", "minimize"]
    trials: TrialCounts
    factors: tuple[Verdict, ...]  # most important first
    margin: float | None = None
    scope: str = ""  # what the intervals cover
    transform: Transform = "none"  # the scale of the verdicts' tests
    anova: Anova = field(default_factory=lambda: Anova((), Residual(0, 0.0)))
    effects: tuple[Effect, ...] = ()
    lenth: Lenth | None = None
    surface: Surface | None = None
    best: Best = field(default_factory=Best)
    comparisons: tuple[Comparison, ...] = ()
    ranks: tuple[Ranking, ...] = ()
    pareto: Pareto | None = None
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    stopped: Stopped | None = None
    inferred: tuple[str, ...] = ()  # how a table was read
    warnings: tuple[Note, ...] = ()
    workings: Workings = field(kw_only=True, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `doe analyze --json` prints."""
        return {one.name: _plain(getattr(self, one.name)) for one in fields(self) if one.repr}


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {one.name: _plain(getattr(value, one.name)) for one in fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
