"""The CPU time of one proposal, as the finished trials grow.

    python benchmarks/race/proposal_time.py

The first proposal also screens the design and fits from scratch; later ones start from its fit.
"""

import time

import numpy as np
from generated_tasks import GeneratedTask
from tuners import study_of

from doe_ml.results.rounds import Round
from doe_ml.stages.schedule import Schedule
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import Outcome

TASK = GeneratedTask("training", 908)
PROPOSALS = 6


def proposal_times(finished: int) -> list[float]:
    design = {"design": {"type": "latin_hypercube", "runs": finished}}
    schedule = Schedule(load_study(study_of(TASK, 0, 2 * finished) | design))
    rounds: list[Round] = []
    outcomes: dict[str, Outcome] = {}
    times = []
    for _ in range(1 + PROPOSALS):
        started = time.process_time()
        step = schedule.next(rounds, outcomes)
        times.append(time.process_time() - started)
        rounds.append(step.issue)
        for trial in step.pending:
            score = TASK.observe(trial.settings, len(outcomes))
            outcomes[trial.id] = Outcome("done", {"score": score})
    return times[1:]  # the first step issued the design


if __name__ == "__main__":
    proposal_times(30)  # so that imports are not timed
    print(f"{len(TASK.factors)} factors\n{'trials':>7} {'first':>8} {'later':>8}")
    for finished in (100, 1000, 10_000):
        first, *later = proposal_times(finished)
        print(f"{finished:7} {first:7.3f}s {np.median(later):7.3f}s")
