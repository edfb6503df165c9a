"""Whether refinement stops honestly, and whether its confirmed scores can be trusted.

python benchmarks/race/honesty.py stopping --suite standard --seeds 3
python benchmarks/race/honesty.py coverage --suite fresh --seeds 20
"""

import argparse
from typing import Any

import pandas as pd
from suites import SUITES
from tuners import Observer, study_of

import doe_ml


def stopping(task: Any, seed: int) -> dict[str, float]:
    """Spending the rest could gain at most the way to the best known setting: `left_in_margins`."""
    observe = Observer(task, seed)
    analysis = doe_ml.run(study_of(task, seed, 500), observe)
    median, best = task.scale
    regret = task.regret(analysis.best.settings)
    return {
        "by_itself": analysis.stopped == "no improvement" and observe.calls < 500,
        "trials": observe.calls,
        "regret": regret,
        "left_in_margins": regret * (best - median) / analysis.margin,
    }


def coverage(task: Any, seed: int) -> dict[str, float]:
    """Needs tasks whose true score is known exactly, which the live ones' is not."""
    best = doe_ml.run(study_of(task, seed, 20) | {"confirm": 5}, Observer(task, seed)).best
    truth, low, high = task.accuracy(best.settings), best.confirmed.low, best.confirmed.high
    # A task without noise is always covered, and would flatter the figure.
    return {"covered": float(low <= truth <= high)} if low < high else {}


def main() -> None:
    checks = {"stopping": stopping, "coverage": coverage}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("check", choices=checks)
    parser.add_argument("--suite", choices=SUITES, default="generated")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    tasks = SUITES[options.suite]().items()
    # Each run has a seed of its own, so that no two tasks share their noise.
    runs = pd.DataFrame(
        {"task": name, **checks[options.check](task, seed * len(tasks) + index)}
        for index, (name, task) in enumerate(tasks)
        for seed in range(options.seeds)
    ).set_index("task")
    print(runs.groupby("task").mean().round(3).to_string(), end="\n\n")
    print(runs.astype(float).agg(["mean", "sem", "max", "count"]).round(3).to_string())


if __name__ == "__main__":
    main()
