"""What screening settles for refinement: which factors to hold, and what gain is worth having."""

from dataclasses import dataclass, replace

import numpy as np

from doe_ml.analysis.screening import screen
from doe_ml.designs.region import Region
from doe_ml.refine.evidence import gather
from doe_ml.study.levels import Settings, spell_settings
from doe_ml.study.results import Note, Results
from doe_ml.study.study import Study

# Cliffs make the default margin, a part of the whole range, dwarf the differences among good
# settings. So it is capped at this part of the way from the design's median to its best.
GOOD_HALF = 0.2


@dataclass(frozen=True)
class Focus:
    held: dict[int, float]  # coded values of negligible factors, by column of the choices
    settings: Settings  # the same, for people
    tolerance: float
    strict: float  # the tolerance, capped where it is only a default

    @property
    def notes(self) -> tuple[Note, ...]:
        text = (
            f"Shown to be negligible, and so fixed while refining: {spell_settings(self.settings)}."
        )
        return (Note("fixed", text),) if self.held else ()

    def narrow(self, region: Region) -> Region:
        return Region(region.space, {**self.held, **region.held}) if self.held else region

    def exactly(self, point):
        return point


def focus_after(study: Study, design: Results) -> Focus:
    """From the finished design. A negligible factor stays at the baseline, or else at its best."""
    assert study.refine
    space, tried = study.space.choices, gather(design)
    tried = tried.take(tried.worked)
    if not len(tried.score):
        tolerance = (
            study.margin or 0.0 if study.refine.tolerance is None else study.refine.tolerance
        )
        return Focus({}, {}, tolerance, tolerance)
    screening = screen(design)
    margin = strict = float(np.nan_to_num(screening.margin))
    negligible = screening.negligible
    cap = GOOD_HALF * float(tried.score.max() - np.median(tried.score))
    if study.margin is None and cap < margin:
        strict = cap
        if negligible:
            negligible &= screen(replace(design, margin=cap)).negligible if cap else frozenset()

    # Holding a factor must not shut out the values of others.
    entangled = {name for rule in space.constraints for name in rule.names}
    entangled |= {space.factors[parent].name for parent in space.parents}
    preferred = np.vstack([space.encode([study.baseline]), tried.coded[np.argsort(-tried.score)]])
    held, settings = {}, {}
    for column, factor in enumerate(space.factors):
        values = preferred[~np.isnan(preferred[:, column]), column]
        if factor.role == "tune" and factor.name in negligible - entangled and len(values):
            held[column] = float(values[0])
            settings[factor.name] = factor.domain.level(held[column])
    if (stated := study.refine.tolerance) is not None:
        return Focus(held, settings, stated, stated)
    return Focus(held, settings, margin, strict)
