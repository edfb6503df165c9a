"""Designs and plans: `python benchmarks/designs.py [plan] [peer]`.

plan   the CPU time of `doe plan`, start-up included
peer   optimal designs and fractions beside pydoe's (`pip install pydoe`)
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import combinations_with_replacement, product
from pathlib import Path
from statistics import median

import numpy as np

from doe_ml.designs.build import build_design
from doe_ml.designs.quality.words import words
from doe_ml.planning import plan
from doe_ml.study.file.load import load_study

PLANS = [
    (10, {"budget": 32}),
    (10, {"budget": 320}),
    (30, {"budget": 100}),
    (5, {"design": "factorial", "replicates": 5}),
    (8, {"design": "factorial", "replicates": 2}),
    (20, {"design": {"type": "fractional", "runs": 64}}),
    (19, {"design": "plackett_burman"}),
    (14, {"design": "definitive"}),
    (8, {"design": "ccd"}),
    (7, {"design": "box_behnken"}),
    (8, {"design": {"type": "optimal", "runs": 60}}),
    (10, {"design": {"type": "sobol", "runs": 256}}),
    (10, {"design": {"type": "latin_hypercube", "runs": 256}}),
]


def ranges(count, **keys):
    factors = {f"x{index}": {"low": -1, "high": 1} for index in range(count)}
    return {"factors": factors, "maximize": "y", "refine": False, **keys}


def timed(build, *arguments, **keywords):
    start = time.process_time()
    return build(*arguments, **keywords), time.process_time() - start


def coded_design(count, **design):
    study = load_study(ranges(count, design=design))
    return study.space.encode(build_design(study).points)


def plan_times():
    def seconds(file):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        doe = Path(sys.executable).with_name("doe")
        subprocess.run([doe, "plan", file], check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    print("| Ranges | Study | Trials | CPU s |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "study.yaml")
        for count, keys in PLANS:
            file.write_text(json.dumps(ranges(count, **keys)))
            took = median(seconds(file) for _ in range(3))
            print(f"| {count} | `{json.dumps(keys)}` | {plan(file).design.trials} | {took:.2f} |")


def beside_pydoe():
    import pydoe

    def quadratic_d(x):
        padded = np.column_stack([np.ones(len(x)), x]).T
        model = np.column_stack([a * b for a, b in combinations_with_replacement(padded, 2)])
        return f"D = {np.linalg.det(model.T @ model / len(x)) ** (1 / model.shape[1]):.4f}"

    def aberration(x):
        pattern = words(np.sign(x), list(map(str, range(x.shape[1])))).word_length_pattern
        return f"A3, A4, A5 = {', '.join(f'{count:g}' for count in pattern[2:5])}"

    def row(problem, quality, ours, theirs):
        cells = [f"{quality(x)} in {seconds:.3f} s" for x, seconds in (ours, theirs)]
        print(f"| {problem} | {' | '.join(cells)} |")

    warnings.simplefilter("ignore")
    print("| Problem | doe | pydoe |\n| --- | --- | --- |")
    for count, runs in (3, 14), (4, 20), (5, 26), (6, 34):
        grid = np.array(list(product([-1.0, 0, 1], repeat=count)))
        (x, _), seconds = timed(pydoe.optimal_design, grid, runs, degree=2, method="fedorov")
        ours = timed(coded_design, count, type="optimal", runs=runs)
        row(f"quadratic, {count} factors, {runs} runs", quadratic_d, ours, (x, seconds))
    for count, resolution in (10, 3), (10, 4):
        ours = timed(coded_design, count, type="fractional", resolution=resolution)
        theirs = timed(pydoe.fracfact_by_res, count, resolution)
        row(f"{count} factors at resolution {resolution}", aberration, ours, theirs)


if __name__ == "__main__":
    parts = {"plan": plan_times, "peer": beside_pydoe}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
