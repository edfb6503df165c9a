"""How often a verdict is falsely `active`, and how often 95% intervals cover the truth.

    python benchmarks/calibration.py [--studies 400] [--only FAMILY ...]

In each study, two factors drawn at random are active and the rest do nothing.
"""

import argparse
from functools import cache
from itertools import product

import numpy as np
from simulation import designed, ranges, with_response
from sklearn.naive_bayes import GaussianNB

from doe_ml.analysis.effects.effects import effects, interval_noises
from doe_ml.analysis.verdicts.verdicts import screen

MIXED = {"model": ["a", "b", "c"], "scale": [True, False], "depth": [1, 2, 3], **ranges(1)}
NESTED = {
    "model": ["a", "b"],
    "p": {"low": -1, "high": 1, "when": {"model": "a"}},
    "q": {"low": -1, "high": 1, "when": {"model": "b"}},
    **ranges(2),
}
FAMILIES = {
    "factorial": {"factors": MIXED, "design": "factorial"},
    "factorial, 3 seeds": {"factors": MIXED, "design": "factorial", "replicates": 3},
    "factorial, nested": {"factors": NESTED, "design": "factorial", "replicates": 2},
    "two-level factorial": {"factors": ranges(4), "design": {"type": "factorial", "levels": 2}},
    "ofat, 3 seeds": {"factors": ranges(6), "design": "ofat", "replicates": 3},
    "fractional IV": {"factors": ranges(8), "design": {"type": "fractional", "runs": 16}},
    "fractional III": {"factors": ranges(11), "design": {"type": "fractional", "runs": 16}},
    "plackett_burman": {"factors": ranges(10), "design": {"type": "plackett_burman", "runs": 20}},
    "definitive": {"factors": ranges(8), "design": "definitive"},
    "ccd": {"factors": ranges(4), "design": "ccd"},
    "box_behnken": {"factors": ranges(4), "design": "box_behnken"},
    "optimal": {"factors": MIXED, "design": {"type": "optimal", "runs": 30}},
    "auto, 32 trials": {"factors": ranges(10), "budget": 32},
    "sobol": {"factors": ranges(6), "design": {"type": "sobol", "runs": 32}},
    "latin_hypercube": {"factors": ranges(6), "design": {"type": "latin_hypercube", "runs": 32}},
}
CASES = ("normal", "heavy tails", "unequal", "cliff", "re-splits")
LAYOUTS = 5  # random designs are drawn afresh this many times
SPLITS, ROWS, TEST_FRACTION = 5, 300, 0.3
NOISE = 0.3


@cache
def layout(family, seed, resplit):
    return designed(**FAMILIES[family] | {"seed": seed} | (resplits(family) if resplit else {}))


def resplits(family):
    budget = {"budget": FAMILIES[family]["budget"] * SPLITS} if "budget" in FAMILIES[family] else {}
    return {"replicates": SPLITS, "test_fraction": TEST_FRACTION, **budget}


def signed(results, coded):
    """Every factor on -1..1, categorical ones too; 0 where it is absent."""
    spans = [1 if f.numeric else (len(f.domain.levels) - 1) / 2 for f in results.space.factors]
    shifts = [0 if f.numeric else 1 for f in results.space.factors]
    return np.nan_to_num(coded / spans - shifts)


def made_up(case, x, a, b, rng):
    """The response, whose mean is a + 0.7 b, with 0.5 ab in all but the plain normal case."""
    mean = x[:, a] + 0.7 * x[:, b]
    noise = NOISE * rng.normal(size=len(x))
    if case == "normal":
        return mean + noise
    mean = mean + 0.5 * x[:, a] * x[:, b]
    if case == "heavy tails":
        return mean + NOISE * rng.standard_t(3, len(x)) / np.sqrt(3)
    if case == "unequal":  # four times the standard deviation at one end of any one factor
        return mean + noise * 2.0 ** x[:, rng.integers(x.shape[1])]
    return np.where(x[:, a] > 0.5, -10, mean) + noise  # training diverges


def really_split(results, x, a, b, rng):
    """Accuracy of naive Bayes on re-splits of one small data set.

    Each factor chooses which of three features the model sees. An active factor's features differ
    in how much they tell. An inert factor's are equally telling in the population, but not in this
    sample, which is what fools a test that takes the splits as independent.
    """
    labels = rng.permutation(np.arange(ROWS) % 2)
    strength = np.full((x.shape[1], 3), 0.4)
    strength[[a, b]] = [0.0, 0.8, 1.6]
    features = rng.normal(size=(ROWS, *strength.shape)) + labels[:, None, None] * strength
    chosen, accuracy = np.digitize(x, [-1 / 3, 1 / 3]), np.empty(len(x))
    for seed in np.unique(results.blocks["seed"]):
        test, train = np.split(rng.permutation(ROWS), [int(TEST_FRACTION * ROWS)])
        model = GaussianNB().fit(features[train].reshape(len(train), -1), labels[train])
        # Naive Bayes fits each feature alone, so one fit serves every choice of features.
        gaps = features[test].reshape(len(test), 1, -1) - model.theta_
        votes = np.diff(-(gaps**2) / model.var_ - np.log(model.var_), axis=1)[:, 0] / 2
        rows = results.blocks["seed"] == seed
        odds = votes.reshape(len(test), -1, 3)[:, np.arange(x.shape[1]), chosen[rows]].sum(axis=2)
        odds += np.diff(np.log(model.class_prior_))
        accuracy[rows] = np.mean((odds > 0) == labels[test, None], axis=0)
    return accuracy


def one_study(family, case, index, offset):
    rng = np.random.default_rng([offset, index, CASES.index(case)])
    results = layout(family, offset + index % LAYOUTS, case == "re-splits")
    factors, x = results.space.factors, signed(results, results.coded)
    free = [c for c, f in enumerate(factors) if not f.when and c not in results.space.parents]
    a, b = rng.choice(free, 2, replace=False)
    y = really_split(results, x, a, b, rng) if case == "re-splits" else made_up(case, x, a, b, rng)
    screening = screen(with_response(results, y))

    real = {factors[a].name, factors[b].name}
    active = {one.name for one in screening.verdicts if one.verdict == "active"}
    covered = []
    for effect in effects(screening.modelled.fit, interval_noises(screening.modelled), {}):
        # The true effect is known for an inert factor, and for all of them in the plain case.
        if effect.low is not None and (case == "normal" or effect.factor not in real):
            (column,) = results.space.columns(effect.factor)
            ends = np.zeros((2, len(factors)))
            ends[:, column] = factors[column].domain.code([effect.versus, effect.level])
            truth = np.diff(signed(results, ends)[:, column])[0] * {a: 1, b: 0.7}.get(column, 0)
            covered.append(effect.low <= truth <= effect.high)
    exact = screening.verdicts[0].guarantee == "exact"
    return bool(active - real), np.mean(covered) if covered else np.nan, real <= active, exact


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--only", nargs="*", default=list(FAMILIES))
    parser.add_argument("--cases", nargs="*", default=CASES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("Each cell: % of studies with a false active / % coverage / % that find both factors.")
    print(f"| Design | Guarantee | {' | '.join(options.cases)} |")
    print("|" + " --- |" * (2 + len(options.cases)))
    for family in options.only:
        runs = product(options.cases, range(options.studies))
        found = np.array([one_study(family, case, index, options.seed) for case, index in runs])
        rates = 100 * np.nanmean(found.reshape(len(options.cases), options.studies, -1), axis=1)
        cells = [f"{false:.1f} / {cover:.0f} / {power:.0f}" for false, cover, power, _ in rates]
        guarantee = "exact" if rates[0, 3] > 50 else "approximate"
        print(f"| {family} | {guarantee} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
