"""Race doe against other tuners, and draw regret against trials.

    python benchmarks/race/race.py --tuners doe tpe random --seeds 10 --figure regret.svg

Regret is 0 at a task's best known setting and 1 at a median random one. It is averaged over
seeds, then over tasks. Runs are appended to `--runs`, and those already there are not repeated.
"""

import argparse
from pathlib import Path

import pandas as pd
from suites import SUITES
from surrogate_tasks import HERE
from threadpoolctl import threadpool_limits
from tuners import TUNERS

COLUMNS = ["tuner", "task", "seed", "trials", "regret", "cpu"]
LABELS = {
    "doe": "doe", "gp": "Optuna GP", "hebo": "HEBO", "smac": "SMAC", "tpe": "Optuna TPE",
    "random": "Random search",
}  # fmt: skip


def race(options: argparse.Namespace) -> pd.DataFrame:
    rows = pd.read_csv(options.runs).to_numpy().tolist() if options.runs.exists() else []
    done = {tuple(row[:4]) for row in rows}
    tasks = SUITES[options.suite]()
    for tuner in options.tuners:
        TUNERS[tuner](next(iter(tasks.values())), 0, [12])  # so that imports are not timed
    for seed in range(options.seeds):
        for name, task in tasks.items():
            for tuner in options.tuners:
                budgets = [n for n in options.budgets if (tuner, name, seed, n) not in done]
                for answer in TUNERS[tuner](task, seed, budgets) if budgets else []:
                    regret = task.regret(answer.settings)
                    rows.append([tuner, name, seed, answer.trials, regret, answer.cpu])
            pd.DataFrame(rows, columns=COLUMNS).to_csv(options.runs, index=False)
    runs = pd.DataFrame(rows, columns=COLUMNS)
    return runs[runs.task.isin(list(tasks))]


def recorded_peers() -> pd.DataFrame:
    peers = pd.read_csv(HERE / "peers.csv").rename(columns={"optimiser": "tuner"})
    return peers.assign(tuner=peers.tuner + " (recorded)")


def summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Mean regret, with its standard error over seeds for these very tasks."""
    tasks = runs.groupby(["tuner", "trials", "task"]).agg(
        regret=("regret", "mean"), error=("regret", "sem"), cpu=("cpu", "mean")
    )
    return tasks.groupby(["tuner", "trials"]).agg(
        regret=("regret", "mean"),
        error=("error", lambda errors: (errors**2).sum(min_count=1) ** 0.5 / len(errors)),
        cpu=("cpu", "mean"),
    )


def draw(summary: pd.DataFrame, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, label in LABELS.items():
        # Of a peer's two curves, the one that was run here is preferred.
        if tuner := next((t for t in (name, f"{name} (recorded)") if t in summary.index), None):
            curve = summary.loc[tuner]
            (line,) = axes.plot(curve.regret, "o-", ms=3, label=label, lw=3 if name == "doe" else 1)
            low, high = curve.regret - curve.error, curve.regret + curve.error
            axes.fill_between(curve.index, low, high, color=line.get_color(), alpha=0.15, lw=0)
    axes.set(xscale="log", xlabel="Trials", ylabel="Mean regret ± 1 standard error", ylim=(0, None))
    ticks = sorted({int(trials) for line in axes.lines for trials in line.get_xdata()})
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.legend(frameon=False, ncols=2)
    with rc_context({"svg.hashsalt": "race", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--suite", choices=SUITES, default="standard")
    parser.add_argument("--tuners", nargs="+", choices=TUNERS, default=["doe", "tpe", "random"])
    parser.add_argument("--budgets", nargs="+", type=int, default=[25, 50])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--runs", type=Path, default=Path("race.csv"))
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()

    with threadpool_limits(1):
        runs = race(options)
    if options.suite == "standard":
        runs = pd.concat([runs, recorded_peers()])
    summary = summarise(runs)
    print(summary.round(3).to_string(), end="\n\n")
    shown = runs[runs.trials.isin(options.budgets)]
    print(shown.pivot_table("regret", ["trials", "task"], "tuner").round(3).to_string())
    if options.figure:
        draw(summary, options.figure)


if __name__ == "__main__":
    main()
