"""How often the analysis finds the effect that `doe plan` says it finds 80% of the time.

    python benchmarks/plan_power.py [--studies 200] [--only FAMILY ...]

In each study one factor, drawn at random, has exactly its stated effect, and the rest do nothing.
Re-splits share the sample's luck at each design point, by as much as Nadeau and Bengio assume.
"""

import argparse

import numpy as np
from calibration import MIXED, NESTED, signed
from simulation import designed, ranges, with_response

from doe_ml.analysis.verdicts.verdicts import screen
from doe_ml.planning import plan

FAMILIES = {
    "factorial, 3 ranges": (ranges(3), "factorial"),
    "factorial, 3 switches": (dict.fromkeys("abc", (False, True)), "factorial"),
    "factorial, nested": (NESTED, "factorial"),
    "ofat, 4": (ranges(4), "ofat"),
    "fractional IV, 8": (ranges(8), "fractional"),
    "fractional III, 7": (ranges(7), {"type": "fractional", "runs": 8}),
    "plackett_burman, 10": (ranges(10), "plackett_burman"),
    "definitive, 6": (ranges(6), "definitive"),
    "ccd, 4": (ranges(4), "ccd"),
    "box_behnken, 3": (ranges(3), "box_behnken"),
    "optimal, mixed": (MIXED, {"type": "optimal", "runs": 30}),
    "optimal, 10": (ranges(10), {"type": "optimal", "runs": 32}),
    "sobol, 6": (ranges(6), {"type": "sobol", "runs": 32}),
    "latin_hypercube, 4": (ranges(4), {"type": "latin_hypercube", "runs": 16}),
}
REPLICATES = {
    "1 seed": {},
    "2 seeds": {"replicates": 2},
    "5 seeds": {"replicates": 5},
    "5 re-splits": {"replicates": 5, "test_fraction": 0.2},
}


def realised(keys, studies, rng):
    """The plan's largest detectable effect, and the share of studies that find the factor."""
    power = plan({"maximize": "y", "refine": False, **keys}).power
    if power.smallest_effect.in_sd is None:
        return "-"
    results, found = designed(**keys), 0
    x, (first, point) = signed(results, results.coded), results.points
    for column in rng.integers(x.shape[1], size=studies):
        name = results.space.factors[column].name
        luck = np.sqrt(results.overlap or 0) * rng.normal(size=len(first))[point]
        y = power.factors[name].in_sd / 2 * x[:, column] + luck + rng.normal(size=len(x))
        verdicts = screen(with_response(results, y)).verdicts
        found += any(one.name == name and one.verdict == "active" for one in verdicts)
    return f"{power.smallest_effect.in_sd:.3g} / {100 * found / studies:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--only", nargs="*", default=list(FAMILIES))
    parser.add_argument("--replicates", nargs="*", default=list(REPLICATES))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("Each cell: the plan's effect in sd / % of studies that find it.")
    print(f"| Design, factors | {' | '.join(options.replicates)} |")
    print("|" + " --- |" * (1 + len(options.replicates)))
    for family in options.only:
        keys = dict(zip(("factors", "design"), FAMILIES[family], strict=True))
        rng = np.random.default_rng([options.seed, list(FAMILIES).index(family)])
        cells = [realised(keys | REPLICATES[r], options.studies, rng) for r in options.replicates]
        print(f"| {family} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
