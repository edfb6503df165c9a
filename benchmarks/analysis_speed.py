"""A large ANOVA beside statsmodels: CPU time and added memory.

    python benchmarks/analysis_speed.py

The table has 8 unbalanced categorical factors, and the model has all their two-way terms. doe's
time is that of the whole analysis: reading the frame, the verdicts, effects and comparisons too.
"""

import time
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

import doe_ml

LEVELS = dict(zip("abcdefgh", (2, 2, 3, 3, 3, 4, 4, 5), strict=True))
TERMS = [*LEVELS, *map(":".join, combinations(LEVELS, 2))]


def table(rows, continuous=False):
    rng = np.random.default_rng(rows)
    codes = {name: (count * rng.random(rows) ** 1.3) for name, count in LEVELS.items()}
    if not continuous:
        codes = {name: values.astype(int) for name, values in codes.items()}
    y = codes["a"] + 0.3 * codes["c"] * codes["h"] + rng.normal(size=rows)
    if not continuous:
        codes = {name: np.array(list("pqrst"))[values] for name, values in codes.items()}
    return pd.DataFrame(codes).assign(y=y)


def with_statsmodels(frame):
    return anova_lm(ols(f"y ~ {' + '.join(TERMS)}", frame).fit(), typ=2).sum_sq[TERMS].tolist()


def with_doe(frame, **options):
    return [row.ss for row in doe_ml.analyze(frame, maximize="y", **options).anova.terms]


def measure(label, analyse, frame, repeats=3):
    analyse(frame.head(5000))  # imports are not the analysis
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        answer = analyse(frame)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    analyse(frame)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"| {label} | {len(frame):,} | {min(seconds):.2f} | {megabytes:.0f} |", flush=True)
    return answer


def main():
    print("| Analysis | Rows | CPU s | Added MB |\n| --- | --- | --- | --- |")
    frame = table(100_000)
    theirs = measure("statsmodels `ols` and `anova_lm`", with_statsmodels, frame)
    for label, options in (("doe, the same terms", {"terms": TERMS}), ("doe, no options", {})):
        ours = measure(label, lambda frame, options=options: with_doe(frame, **options), frame)
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)
    measure("doe, no options", with_doe, table(1_000_000), repeats=1)
    for rows in (100_000, 1_000_000):
        measure("doe, 8 continuous factors", with_doe, table(rows, continuous=True), repeats=1)


if __name__ == "__main__":
    main()
