"""The one value that the terminal, the JSON and Python callers all see."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal

from doe_ml.analysis.anova import Anova, Residual
from doe_ml.analysis.best import Best
from doe_ml.analysis.diagnostics import Diagnostics
from doe_ml.analysis.effects import Comparison, Effect
from doe_ml.analysis.lenth import Lenth
from doe_ml.analysis.modelled import Modelled
from doe_ml.analysis.ranks import Ranking
from doe_ml.analysis.screening import Verdict
from doe_ml.analysis.surface import Surface
from doe_ml.analysis.tradeoffs import Pareto
from doe_ml.analysis.transforms import Transform
from doe_ml.study.levels import Settings
from doe_ml.study.results import Note, Results
from doe_ml.study.study import Study


@dataclass(frozen=True)
class TrialCounts:
    used: int  # all that succeeded
    failed: int
    tested: int = 0  # the designed ones among the used, on which the p-values rest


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
    stopped: Literal["no improvement", "budget"] | None = None
    inferred: tuple[str, ...] = ()  # how a table was read
    warnings: tuple[Note, ...] = ()


@dataclass(frozen=True)
class Workings:
    """What the findings were worked out from. Figures need it; the JSON leaves it out."""

    results: Results
    designed: Modelled | None  # the fit behind the tests
    everything: Modelled | None = None  # the fit that refinement's trials feed too
    winner: Settings = field(default_factory=dict)  # or the nearest miss of the requirements
    study: Study | None = None  # a table has none


@dataclass(frozen=True)
class Analysis(Findings):
    """The findings, with their workings."""

    workings: Workings = field(kw_only=True, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """What `doe analyze --json` prints."""
        findings = Findings(**{one.name: getattr(self, one.name) for one in fields(Findings)})
        return dict(_with_lists(asdict(findings)))

    def of(self, study: Study) -> "Analysis":
        """The same, knowing the study that it came from, which a report describes."""
        return replace(self, workings=replace(self.workings, study=study))

    def _repr_html_(self) -> str:
        from doe_ml.report.document import Report

        return Report(self).fragment()


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return [_with_lists(item) for item in value] if isinstance(value, list | tuple) else value
