"""What getting a factor wrong costs, and what its change from the baseline earns, in words."""

from collections.abc import Iterator, Sequence

from doe_ml.analysis.checks.pruning import PRUNED
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.verdicts.verdicts import Verdict
from doe_ml.report.text.numbers import between, joined, within
from doe_ml.study.levels import Level, show

MOST_SPELT_OUT = 6  # factors; the table has them all


def short(level: Level) -> str:
    """A level with no more digits than a search gives it."""
    return show(float(f"{level:.4g}") if isinstance(level, float) else level)


def safe_values(factor: Verdict) -> str:
    safe = factor.safe
    if isinstance(safe, dict):
        return " to ".join(dict.fromkeys(map(short, (safe["low"], safe["high"]))))
    return ", ".join(map(short, safe)) if safe else "-"


def costs(active: Sequence[Verdict], findings: Findings) -> Iterator[str]:
    """Name the active factors, and then give each one's penalty and safe values."""
    verb = "goes with" if active[0].guarantee == "observational" else "depends on"
    names = [f"{factor.name}{_size(factor)}" for factor in active]
    priced = [factor for factor in active if factor.penalty]
    by = ", by what a wrong value costs near the best settings" * bool(priced)
    yield f"{findings.response} {verb} {joined(names)}{by}."
    yield from map(_cost, priced[:MOST_SPELT_OUT])


def gains(findings: Findings) -> Iterator[str]:
    """Say which changes from the baseline earned the gain, unless fresh seeds showed none."""
    best, baseline = findings.best, findings.workings.results.baseline
    if best.gain and not best.gain.is_clear:
        return
    earned, idle = [], []
    for factor in findings.factors:
        if (gain := factor.gain) is None or factor.name not in best.settings:
            continue
        if factor.verdict == "active" and (gain.low or 0) > 0:
            old, new = short(baseline[factor.name]), short(best.settings[factor.name])
            size = f"{within(gain.estimate, gain.low, gain.high)} ({between(gain.low, gain.high)})"
            earned.append((gain.estimate, f"{factor.name} from {old} to {new} earns {size}"))
        else:
            idle.append(factor.name)
    if earned:
        said = [text for _, text in sorted(earned, reverse=True)]
        sentence = f"Against the baseline, changing {joined(said, MOST_SPELT_OUT, room=600)}."
        if len(earned) > 1:
            sentence += " Each is with the others at their best, so they need not add up."
        yield sentence + f" Changing {joined(idle)} was not shown to help." * bool(idle)


def _size(factor: Verdict) -> str:
    if (cost := factor.penalty) is None:
        return ""
    if cost.high is None:
        return " (trials are pruned)" if factor.reason == PRUNED else " (trials fail)"
    return f" ({within(cost.estimate, cost.low, cost.high)})"


def _cost(factor: Verdict) -> str:
    cost = factor.penalty
    assert cost, "only factors with a penalty are priced"
    where, safe = f"{factor.name}={short(cost.level)}", f"Safe: {safe_values(factor)}."
    if cost.high is None:
        fate = "be pruned" if factor.reason == PRUNED else "fail"
        return f"Expect trials to {fate} at {where}. {safe}"
    size = within(cost.estimate, cost.low, cost.high)
    return f"At worst, {where} costs {size} (95%: {between(cost.low, cost.high)}). {safe}"
