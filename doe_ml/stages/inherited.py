"""The trials from before an edit that are also trials of the edited study.

A trial is its settings, fixed and varied together, and its seed. So it stays the same trial when a
fixed setting becomes a factor, when a factor is fixed at its value, or when a range is widened.
"""

from collections.abc import Iterable, Iterator, Sequence

from doe_ml.results.rounds import ProbeRound, Round
from doe_ml.study.study import Study
from doe_ml.study.trials import PastTrial, Trial, trial_id


def fitting_trials(
    study: Study, past: Iterable[PastTrial], rounds: Sequence[Round]
) -> Iterator[Trial]:
    """Those inside the study that ran on the seeds of its search or its probes.

    They join as refinement or as probes, never as the design, whose tests need its own plan. Old
    confirmations stay out, as their seeds must play no part in a choice.
    """
    repeats = sorted({one.repeat for one in rounds if isinstance(one, ProbeRound)})
    slots = [slot for repeat in repeats for slot in study.trials("probe", [{}], repeat=repeat)]
    by_seed = {slot.seed: slot for slot in slots + study.trials("refine", [{}])}
    for one in past:
        point = {name: one.settings[name] for name in study.space.names if name in one.settings}
        slot = by_seed.get(one.seed)
        same = trial_id(point, study.identifying, one.seed) == one.id
        if slot and same and study.space.contains(point):
            yield Trial(one.id, slot.stage, slot.replicate, one.seed, point)
