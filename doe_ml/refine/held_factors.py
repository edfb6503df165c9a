"""What screening settles for refinement: which factors to hold, and what gain is worth having."""

from dataclasses import dataclass

import numpy as np

from doe_ml.analysis.verdicts.margin import default_margin
from doe_ml.analysis.verdicts.verdicts import screen
from doe_ml.designs.design import affordable
from doe_ml.designs.region import Region
from doe_ml.results.candidates import Candidates, tabulate
from doe_ml.results.results import Note, Results
from doe_ml.study.file.schema import RefineSection
from doe_ml.study.levels import spell_settings
from doe_ml.study.study import Study


@dataclass(frozen=True)
class Focus:
    held: dict[int, float]  # coded values of negligible factors, by column of the choices
    tolerance: float
    stated: bool  # whether the study gives a tolerance or a margin
    funds: int  # the candidates that the budget pays for in each arm; 0 without one
    notes: tuple[Note, ...] = ()

    def narrow(self, region: Region) -> Region:
        return Region(region.space, {**self.held, **region.held}) if self.held else region


def focus_after(study: Study, design: Results, options: RefineSection) -> Focus:
    """Read the screening of the finished design."""
    tried, tolerance, negligible = tabulate(design), options.tolerance, frozenset[str]()
    # Kriging learns by itself which factors to ignore, and may find that one matters after all.
    # A factor that leaves the objective alone may still decide a required metric.
    if options.method == "quadratic" and not (design.opening or study.require):
        negligible = screen(design).negligible
    held = _values(study, tried, negligible)
    factors = study.space.choices.factors
    settings = {factors[c].name: factors[c].domain.level(value) for c, value in held.items()}
    text = f"Shown to be negligible, and so fixed while refining: {spell_settings(settings)}."
    margin = (study.margin or default_margin(tried.score, 0)) if tolerance is None else tolerance
    stated = tolerance is not None or study.margin is not None
    funds = (affordable(study) or 0) // len(study.space.compared)
    return Focus(held, margin, stated, funds, (Note("fixed", text),) if held else ())


def _values(study: Study, tried: Candidates, negligible: frozenset[str]) -> dict[int, float]:
    """A negligible factor stays at the baseline, or else as in the best candidate that has it."""
    space = study.space.choices
    # Holding one of these could shut out good values of other factors.
    entangled = {name for rule in space.constraints for name in rule.names}
    entangled |= {space.factors[parent].name for parent in space.parents}
    ranked = tried.coded[np.argsort(-tried.score, kind="stable")]
    preferred = np.vstack([space.encode([study.baseline]), ranked])
    held = {}
    for column, factor in enumerate(space.factors):
        values = preferred[~np.isnan(preferred[:, column]), column]
        if factor.role == "tune" and factor.name in negligible - entangled and len(values):
            held[column] = float(values[0])
    return held
