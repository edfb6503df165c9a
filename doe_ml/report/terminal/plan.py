"""A plan in the terminal: what it is, what it costs, what it can separate, and its power."""

from datetime import timedelta

from rich.console import Group, RenderableType

from doe_ml.designs.design import counted
from doe_ml.planning import Plan, Power
from doe_ml.report.terminal.console import bullets, console, table, text
from doe_ml.study.levels import spell_settings

SHOWN_TRIALS = 10
FEW_SPARE_POINTS = 3
OPENING = (
    "These points only open the search. The verdicts will rest on all trials, through the "
    "surrogate, so their power cannot be known beforehand. With refine: false, the plan gives it."
)


def print_plan(plan: Plan) -> None:
    sections: dict[str, list[RenderableType]] = {
        _headline(plan): [text(plan.design.reason)],
        "Cost": [bullets(_cost(plan))],
    }
    if plan.design.opening:
        sections["Verdicts"] = [text(OPENING)]
    else:
        separation = bullets([*plan.aliases.sentences, _balance(plan)])
        sections["What it can separate"] = [separation, "", _factors(plan)]
        sections["Power"] = _power(plan)
    sections["Run order"] = _trials(plan)
    parts = [part for title, body in sections.items() for part in ("", text(title, "bold"), *body)]
    console().print(Group(*parts[1:]))


def _headline(plan: Plan) -> str:
    design = plan.design
    points = counted(design.points, "point")
    if design.contexts > 1:
        points += f" (over {design.contexts:,} contexts)"
    if design.replicates > 1:
        points += f" x {design.replicates:,} replicates"
    kind = f"{design.type}{' (picked by auto)' if design.automatic else ''}"
    return f"Design: {kind}, {points} = {counted(design.trials, 'trial')}"


def _cost(plan: Plan) -> list[str]:
    split, progress = plan.budget, plan.progress
    stages = [f"{split.design:,} for the design"]
    if split.refine is None:
        stages.append("then refining until it gains no more")
    elif split.refine:
        stages.append(f"up to {split.refine:,} for refining")
    if split.confirm:
        stages.append(f"{split.confirm:,} for confirming")
    if split.unspent:
        stages.append(f"{split.unspent:,} unspent")
    budget = "No budget. Trials" if split.total is None else f"Of {counted(split.total, 'trial')}"
    sentences = [f"{budget}: {', '.join(stages)}."]
    if split.probe != 0:
        most = "some" if split.probe is None else f"up to {split.probe:,}"
        sentences.append(
            f"Of the trials for refining, {most} may be probes, which move one factor at a time "
            "from the best settings to settle its verdict."
        )
    if progress.inherited:
        sentence = f"It keeps {counted(progress.inherited, 'trial')} from before an edit."
        if split.refine and (charged := progress.inherited - progress.uncharged):
            left = max(split.refine - charged, 0)
            sentence += f" Refining is charged for {charged:,}, which leaves it {left:,}."
        sentences.append(sentence)
    if progress.finished:
        sentences.append(f"{progress.finished:,} finished, {progress.pending:,} pending.")
    if progress.seconds_per_trial is not None:
        time = f"A trial takes about {_duration(progress.seconds_per_trial)}"
        if progress.seconds_left:
            time += f", so the pending ones need {_duration(progress.seconds_left)} on one worker"
        sentences.append(f"{time}.")
    return sentences


def _balance(plan: Plan) -> str:
    balance = plan.balance
    even = "Each factor's levels are" if balance.balanced else "Not every factor's levels are"
    sentence = f"{even} run equally often."
    if balance.largest_correlation == 0:
        return f"{sentence} Main effects are orthogonal."
    if balance.largest_correlation:
        return f"{sentence} Main effects correlate by at most {balance.largest_correlation:.2f}."
    return sentence


def _factors(plan: Plan) -> RenderableType:
    rows = []
    for spread in plan.balance.factors:
        each = f"{spread.fewest:,}" + (f"-{spread.most:,}" if spread.most > spread.fewest else "")
        effect = plan.power.factors.get(spread.name)
        rows.append(
            [spread.label, f"{spread.levels:,}", each, _figure(effect.in_sd if effect else None)]
        )
    return table(["factor", "levels", "points a level", "detects (sd)"], rows)


def _power(plan: Plan) -> list[RenderableType]:
    power = plan.power
    if not power.factors:
        return [text("No figure for power: the main effects could not be estimated or examined.")]
    smallest = power.smallest_effect
    if smallest.in_sd is None:
        sentences = [
            "Too few trials are left for error to give a figure. Replicates would give one."
        ]
    else:
        size = f"{_figure(smallest.in_sd)} times the noise's standard deviation (sd)"
        if smallest.in_units:
            size = f"{_figure(smallest.in_units)} ({size.removesuffix(' (sd)')})"
        sentences = [
            f"A factor that changes {plan.response} by {size} is found about {power.power:.0%} of "
            f"the time, with a {power.alpha:.0%} chance of any false alarm."
        ]
        if not power.error_df:
            sentences.append("No trial is left for error, so this rests on Lenth's method.")
        elif power.misfit_df and power.misfit_df <= FEW_SPARE_POINTS:
            sentences.append(
                f"With {counted(power.misfit_df, 'spare point')} to check the model, more design "
                "points would help far more than replicates."
            )
    if power.floor_in_sd:
        sentences.append(
            "Replicates re-split one data set, so no number of them detects less than "
            f"{_figure(power.floor_in_sd)} sd. A single one speaks only for its own split."
        )
    sentences += _noise(power)
    counts = power.by_replicates
    rows = [["detects (sd)", *(_figure(one.in_sd) for one in counts)]]
    if power.noise:
        rows.append([f"detects ({plan.response})", *(_figure(one.in_units) for one in counts)])
    headers = ["replicates", *(f"{one.replicates:,}" for one in counts)]
    return [bullets(sentences), "", table(headers, rows)]


def _noise(power: Power) -> list[str]:
    if power.noise is None:
        sentences = ["The noise is not known yet. Once trials have run, this plan uses theirs."]
        if power.margin and (in_sd := power.smallest_effect.in_sd):
            most = _figure(power.margin / in_sd)
            sentences.append(f"It detects the margin, {power.margin:g}, if the sd is below {most}.")
        return sentences
    if not power.noise:
        return ["The finished trials show no noise, so one replicate is enough."]
    sentence = f"The finished trials show noise with an sd of {_figure(power.noise)}."
    if power.margin:
        needed = "is out of reach of more replicates"
        if power.replicates_needed:
            needed = f"takes {counted(power.replicates_needed, 'replicate')}"
        sentence += f" Detecting the margin, {_figure(power.margin)}, {needed}."
    return [sentence]


def _trials(plan: Plan) -> list[RenderableType]:
    rows = [
        [trial.id, str(trial.replicate), spell_settings(trial.settings)]
        for trial in plan.trials[:SHOWN_TRIALS]
    ]
    grid = table(["trial", "replicate", "settings"], rows, words=3)
    grid.columns[0].no_wrap = grid.columns[1].no_wrap = True
    if (more := len(plan.trials) - SHOWN_TRIALS) > 0:
        return [grid, text(f"... and {more:,} more. --json lists them all.")]
    return [grid]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3g}"


def _duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
