"""KarSein beside its baselines, on the same splits: test AUC, and what pruning removes.

    python benchmarks/karsein_quality.py --insteval insteval.csv.gz --movielens ml-100k.zip

The built-in click log is always run. On it, each model also gets a higher learning rate.
"""

import argparse
import json
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean

from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.registry import build_runner

MODELS = [{"model": "karsein"}, {"model": "kan"}, {"model": "dnn"}]
ON_CLICKS = [
    *MODELS,
    {"model": "karsein", "product_layers": "none"},
    {"model": "karsein", "lr": 0.01},
    {"model": "kan", "lr": 0.01, "reg": 0},
    {"model": "dnn", "lr": 0.01},
]


def compare(options, variants, seeds):
    print(f"\n{options['data']}")
    runner = build_runner(Setup("karsein", options, Path.cwd(), {}, {}, "auc"))
    for settings in variants:
        results, explanations = [], []
        for seed in range(1, seeds + 1):
            with tempfile.TemporaryDirectory() as folder, redirect_stdout(None):
                results.append(runner.run(Job(settings, seed, Path(folder))))
                explanations.append(json.loads(Path(folder, "explanation.json").read_text()))
        scores = [result["test_auc"] for result in results]
        cost = fmean(result["auc"] - result["pruned_auc"] for result in results)
        kept = [
            f"{sum(one['kept'] for one in layer['inputs'])}/{len(layer['inputs'])}"
            for layer in explanations[0]["layers"].values()
        ]
        print(
            f"{settings}: {results[0]['parameters']:,} parameters\n"
            f"  test AUC {fmean(scores):.4f} ({', '.join(f'{score:.4f}' for score in scores)})\n"
            f"  pruned {fmean(result['pruned_share'] for result in results):.0%} of inputs, "
            f"for {cost:.4f} of validation AUC; kept on the first seed: {' '.join(kept)}\n"
            f"  pruned fields: {[found['pruned_fields'] for found in explanations]}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--movielens", help="a zip file or folder from GroupLens")
    parser.add_argument("--insteval", help="lme4's InstEval, as CSV")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.movielens:
        compare({"data": arguments.movielens}, MODELS, arguments.seeds)
    if arguments.insteval:
        options = {"data": arguments.insteval, "target": "y", "positive_from": 3}
        compare(options, MODELS, arguments.seeds)
    compare({"data": "clicks"}, ON_CLICKS, arguments.seeds)


if __name__ == "__main__":
    main()
