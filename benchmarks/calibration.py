"""How often a verdict is falsely `active`, and how often 95% intervals cover the truth.

    python benchmarks/calibration.py [--studies 400] [--only FAMILY ...]
    python benchmarks/calibration.py --blocks

In each study, two factors drawn at random are active and the rest do nothing. With --blocks, the
tables compare methods that are equal on average, but not in each block.
"""

import argparse
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from simulation import designed, ranges, with_response
from sklearn.naive_bayes import GaussianNB

from doe_ml.analysis.analyze import with_shares
from doe_ml.analysis.effects.effects import effects, interval_noises
from doe_ml.analysis.verdicts.verdicts import screen
from doe_ml.tables.load import table_results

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
CASES = (
    "normal",
    "heavy tails",
    "unequal",
    "cliff",
    "re-splits",
    "copies",
    "near copies",
    "large ab",
)
# Methods, blocks, repeats in a cell, and levels of a second factor that is crossed with them.
TABLES = [(2, 2, 5, 1), (3, 3, 10, 1), (3, 6, 3, 1), (5, 12, 2, 1), (3, 2, 2, 3), (3, 6, 1, 4)]
LAYOUTS = 5  # random designs are drawn afresh this many times
SPLITS, ROWS, TEST_FRACTION = 5, 300, 0.3
NOISE = 0.3
CELL = "{:.1f} / {:.0f} / {:.0f} / {:.0f}"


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


def mean_of(case, a, b):
    """It is a + 0.7 b, with 0.5 ab in all but the plain normal case."""
    mean = a + 0.7 * b + {"normal": 0, "large ab": 3}.get(case, 0.5) * a * b
    return np.where(a > 0.5, -10, mean) if case == "cliff" else mean  # training diverges


def made_up(case, x, a, b, rng):
    """The response, and the mean variance of its noise."""
    noise, sizes = rng.normal(size=len(x)), NOISE
    if case == "heavy tails":
        noise = rng.standard_t(3, len(x)) / np.sqrt(3)
    if case == "unequal":  # four times the standard deviation at one end of any one factor
        sizes = NOISE * 2.0 ** x[:, rng.integers(x.shape[1])]
    return mean_of(case, x[:, a], x[:, b]) + sizes * noise, np.mean(np.square(sizes))


def true_shares(case, x, a, b, noise):
    """The total effects of the two active columns, over every pair of their tried levels."""
    means = mean_of(case, np.unique(x[:, a])[:, None], np.unique(x[:, b]))
    return {c: means.var(axis=i).mean() / (means.var() + noise) for i, c in enumerate((a, b))}


def copied(results, x, a, b, rng, blur):
    """Only one inert factor alters the random stream, so the other trials of a seed are copies."""
    stream = x[:, rng.choice(np.setdiff1d(range(x.shape[1]), [a, b]))]
    run = np.unique(np.c_[stream, results.blocks["seed"]], axis=0, return_inverse=True)[1].ravel()
    own, shared = NOISE * rng.normal(size=(2, len(x)))
    return x[:, a] + 0.7 * x[:, b] + shared[run] + blur * own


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
    shares = dict.fromkeys((a, b), np.nan)
    if case == "re-splits":
        y = really_split(results, x, a, b, rng)
    elif "copies" in case:
        y = copied(results, x, a, b, rng, blur=0.1 * (case == "near copies"))
    else:
        y, noise = made_up(case, x, a, b, rng)
        shares = true_shares(case, x, a, b, noise)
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
    true = {factors[column].name: share for column, share in shares.items()}
    shares_covered = [
        one.share_low <= true[one.name] <= one.share_high
        for one in with_shares(screening.verdicts, screening.modelled)
        if one.share_low is not None and true.get(one.name, np.nan) >= 0
    ]
    coverage = [np.mean(one) if one else np.nan for one in (covered, shares_covered)]
    exact = screening.verdicts[0].guarantee == "exact"
    return bool(active - real), *coverage, real <= active, exact


def blocked_table(shape, balanced, terms, rng):
    """Whether equal methods come out `active`, and how many of their intervals cover zero."""
    methods, blocks, repeats, others = shape
    cells = np.array(list(product(range(methods), range(blocks), range(others))))
    counts = np.full(len(cells), repeats)
    if not balanced:  # 1 to twice the repeats, and a tenth of the cells lost, outside two blocks
        counts = rng.integers(1, 2 * repeats + 1, len(cells))
        counts[(rng.random(len(cells)) < 0.1) & (cells[:, 1] > 1)] = 0
    method, block, other = np.repeat(cells, counts, axis=0).T
    y = rng.choice([0.3, 1, 3]) * rng.normal(size=(methods, blocks))[method, block]
    y += 2 * rng.normal(size=blocks)[block] + other + rng.normal(size=len(y))
    frame = pd.DataFrame({"method": method, "other": other, "site": block, "y": y})
    names = ["method", "other"][: 1 + (others > 1)]
    results = table_results(frame, maximize="y", factors=names, categorical=names, block="site")
    screening = screen(results, names if terms else None)
    found = effects(screening.modelled.fit, interval_noises(screening.modelled), {})
    covered = [one.low <= 0 <= one.high for one in found if one.factor == "method"]
    return screening.verdicts[0].verdict == "active", np.mean(covered)


def blocked_tables(studies, seed):
    print("Each cell: % of tables in which the method is active / % coverage.")
    print("| Methods | Blocks | Repeats | Second factor's levels ", end="")
    print("| balanced | with `--terms` | unbalanced | with `--terms` |\n|" + " --- |" * 8)
    for shape in TABLES:
        cells = []
        for balanced, terms in product((True, False), (False, True)):
            rng = np.random.default_rng([seed, *shape, balanced, terms])
            found = [blocked_table(shape, balanced, terms, rng) for _ in range(studies)]
            cells.append("{:.1f} / {:.0f}".format(*100 * np.mean(found, axis=0)))
        print(f"| {' | '.join(map(str, [*shape, *cells]))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--only", nargs="*", default=list(FAMILIES))
    parser.add_argument("--cases", nargs="*", default=CASES[:5], choices=CASES)
    parser.add_argument("--blocks", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.blocks:
        blocked_tables(options.studies, options.seed)
        return
    print("Each cell, in %: any false active / effects covered / shares covered / both found.")
    print(f"| Design | Guarantee | {' | '.join(options.cases)} |")
    print("|" + " --- |" * (2 + len(options.cases)))
    for family in options.only:
        runs = product(options.cases, range(options.studies))
        found = np.array([one_study(family, case, index, options.seed) for case, index in runs])
        rates = 100 * np.nanmean(found.reshape(len(options.cases), options.studies, -1), axis=1)
        cells = [CELL.format(*one).replace("nan", "-") for one in rates]
        guarantee = "exact" if rates[0, -1] > 50 else "approximate"
        print(f"| {family} | {guarantee} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
