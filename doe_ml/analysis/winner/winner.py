"""The one ranking of candidates, whether or not the study refined."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from doe_ml.designs.region import Region
from doe_ml.results.candidates import Candidates, tabulate
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Choice
from doe_ml.study.domains import Floats, Ints, Mask
from doe_ml.study.levels import Settings, spell_settings
from doe_ml.surrogate.gp import Surrogate

UNRELIABLE = 0.5  # a candidate that fails this often wins only if all do
PEAK = 8  # median absolute deviations of the scores
CONTENDERS = 500  # of more candidates than this, the surrogate rates only the best


def ranking(tried: Candidates, scores: Floats) -> Ints:
    """Order candidates by whether they work, meet the requirements and are reliable, then score."""
    return np.lexsort((-scores, tried.failed >= UNRELIABLE, tried.shortfall, ~tried.worked))


@dataclass(frozen=True)
class Arm:
    """One tuning problem: the whole study, or one level of its `compare` factors."""

    level: Settings  # of the compare factors; empty where there are none
    region: Region
    tried: Candidates
    surrogate: Surrogate | None = None  # without one, candidates go by their observed scores

    @cached_property
    def eligible(self) -> Mask:
        """The tried candidates that worked and met the requirements."""
        return np.asarray(self.tried.worked & (self.tried.shortfall == 0))

    @cached_property
    def rating(self) -> Floats:
        """Each candidate's warped score by the surrogate, which keeps a lucky one from winning."""
        tried = self.tried
        if self.surrogate is None:
            return tried.score
        mean, rows = np.full(len(tried.score), -np.inf), ranking(tried, tried.score)[:CONTENDERS]
        mean[rows] = self.surrogate.posterior(tried.coded[rows])[0]
        return mean

    @cached_property
    def fitted(self) -> Floats:
        """The rating in the metric's units; -inf where a candidate cannot win."""
        scores = self.surrogate.scores(self.rating) if self.surrogate else self.rating
        return np.where(self.eligible, scores, -np.inf)

    @cached_property
    def ranked(self) -> Ints:
        """The candidates from the best down."""
        rated, seen = ranking(self.tried, self.rating), ranking(self.tried, self.tried.score)
        if self.surrogate is None:
            return rated
        # The surrogate may take a lone peak on a plateau for noise, though none is so large.
        scores = self.tried.score
        lead, middle = scores[seen[0]] - scores[rated[0]], np.median(scores)
        lone = lead > max(PEAK * np.median(np.abs(scores - middle)), (scores[seen[0]] - middle) / 2)
        return seen if lone else rated

    @property
    def winner(self) -> Floats:
        """The best candidate, or the nearest miss, as a coded matrix of one row."""
        return self.tried.coded[self.ranked[:1]]


def observed_arm(results: Results) -> Arm:
    """All the candidates, to be judged by their observed scores."""
    return Arm({}, Region(results.space.choices), tabulate(results))


def observed_arms(results: Results) -> list[Arm]:
    """The same for each compared level, where there is something to tune within a level."""
    space, whole = results.space.choices, observed_arm(results)
    regions = [Region.at(space, level) for level in space.compared]
    if not any(region.free for region in regions):
        return [whole]
    return [
        Arm(level, region, whole.tried.take(region.includes(whole.tried.coded)))
        for level, region in zip(space.compared, regions, strict=True)
    ]


def choose(arms: Sequence[Arm], results: Results) -> Choice | None:
    """The best of the arms' own winners. None if nothing has worked."""
    compared, working = len(arms) > 1, [arm for arm in arms if arm.tried.worked.any()]
    if not working:
        return None
    if not any(arm.eligible.any() for arm in working):
        nearest = min(working, key=lambda arm: arm.tried.shortfall[arm.ranked[0]])
        return Choice(settings_of(nearest.winner, results)[0], meets=False)
    lost = [spell_settings(arm.level) for arm in arms if not arm.tried.worked.any()]
    missing = [spell_settings(arm.level) for arm in working if not arm.eligible.any()]
    notes = [
        Note(code, f"No setting with {' or '.join(levels)} {test}, so none is compared.")
        for code, levels, test in (
            ("level_not_compared", lost, "worked throughout"),
            ("level_misses_requirement", missing, "met the requirements"),
        )
        if levels
    ]
    arms = [arm for arm in working if arm.eligible.any()]
    winners = settings_of(np.vstack([arm.winner for arm in arms]), results)
    scores = [float(arm.fitted[arm.ranked[0]]) for arm in arms]
    best = int(np.argmax(scores))
    predicts = arms[best].surrogate is not None and results.aggregate != "rank"
    return Choice(
        settings=winners[best],
        predicted=scores[best] * (1 if results.maximize else -1) if predicts else None,
        rivals=tuple(winners) if compared else (),
        notes=tuple(notes),
    )


def settings_of(coded: Floats, results: Results) -> list[Settings]:
    """Decode candidates. That rounds, so the baseline's values are put back as they were given."""
    space, baseline = results.space.choices, results.baseline
    found = space.decode(coded)
    for row, column in np.argwhere(coded == space.encode([baseline])).tolist():
        name = space.factors[column].name
        found[row][name] = baseline[name]
    return list(found)
