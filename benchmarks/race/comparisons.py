"""How often two methods, each tuned, are said to differ: when they are equal, and when not.

    python benchmarks/race/comparisons.py [--budgets 80] [--studies 100]

Both methods have the same 2 to 5 factors. With unequal spaces, the second also has three of its
own, which can only cost it. A gap is ten standard deviations of the noise, either way round.
"""

import argparse
from dataclasses import replace
from multiprocessing import Pool

from generated_tasks import GeneratedTask
from problems import Problem, landscape
from threadpoolctl import threadpool_limits
from tuners import study_of
from whole_studies import Tally, print_row

import doe_ml

GAP = 10
OWN = {f"own{n}": {"low": 0, "high": 1, "when": {"method": "b"}} for n in range(3)}
MEASURES = ["differ", "interval covers"]


def shared_part(index: int) -> Problem:
    if index % 4 == 3:
        return landscape(("smooth", "cliff", "plateau")[index % 3])
    task = GeneratedTask(("training", "bowl", "training")[index % 4], 9 * index + index % 3)
    median, best = task.scale
    noise = (best - median) * (0.01, 0.03)[index // 4 % 2]
    return Problem(study_of(task, 0, 0)["factors"], task.accuracy, lambda settings: noise, noise)


def one_study(budget: int, index: int, unequal: bool, gap: int) -> Tally:
    shared = shared_part(index)
    lead = gap * shared.noise_at_best * (-1) ** (index // 2)

    def truth(settings: dict) -> float:
        own = sum(
            (settings[name] - 0.2 * (n + 1)) ** 2 for n, name in enumerate(OWN) if name in settings
        )
        return (
            shared.truth(settings)
            + lead * (settings["method"] == "a")
            - 30 * shared.noise_at_best * own
        )

    factors = {"method": {"levels": ["a", "b"], "role": "compare"}, **shared.factors}
    study = {"factors": factors | (OWN if unequal else {}), "maximize": "y", "seed": index}
    analysis = doe_ml.run(study | {"budget": budget}, replace(shared, truth=truth).train)
    (found,) = (one for one in analysis.comparisons if one.tuned)
    differ = found.p_adjusted < 0.05 and found.estimate * lead >= 0
    return {"differ": [differ], "interval covers": [found.low <= lead <= found.high]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--budgets", nargs="+", type=int, default=[30, 50, 80, 200])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first", type=int, default=1000, help="development used those below")
    parser.add_argument("--gaps", nargs="+", type=int, default=[0, GAP])
    options = parser.parse_args()
    indices = range(options.first, options.first + options.studies)
    print(f"| % | {' | '.join(MEASURES)} |\n|" + " --- |" * (1 + len(MEASURES)))
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:
        for budget in options.budgets:
            for gap in options.gaps:
                for unequal in (False, True):
                    jobs = [(budget, index, unequal, gap) for index in indices]
                    label = f"{budget}, gap {gap}, {'un' * unequal}equal spaces"
                    print_row(label, pool.starmap(one_study, jobs, 1), MEASURES)


if __name__ == "__main__":
    main()
