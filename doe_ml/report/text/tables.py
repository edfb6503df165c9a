"""The tables behind the findings, as text that any medium can lay out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from doe_ml.analysis.checks.pruning import PRUNED
from doe_ml.analysis.effects.effects import Effect
from doe_ml.analysis.findings import Findings
from doe_ml.analysis.views.curves import MOST_LINES, clear_interactions, interaction
from doe_ml.analysis.winner.pareto import Pareto
from doe_ml.analysis.winner.surface import Surface
from doe_ml.linear.distributions import finite
from doe_ml.report.text.levels import level_name, own_settings
from doe_ml.report.text.numbers import between, figure, p_value, percent, plus_minus, within
from doe_ml.report.text.penalties import safe_values, short
from doe_ml.study.levels import show, spell_settings
from doe_ml.study.terms import column_label

MOST_ROWS = 40
MOST_MEAN_TABLES = 2
_TESTS = {"tukey": "Tukey's test", "corrected_t": "corrected t-test", "paired_t": "paired t-test"}


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: int = 1  # how many columns hold text, before those that hold figures
    notes: Sequence[str] = ()


def tables(findings: Findings) -> list[Table]:
    found = [
        _levels(findings),
        _effects_by_context(findings),
        _factors(findings),
        _tests(findings),
        _anova(findings),
        _effects(findings),
        *_cell_means(findings),
        *_comparisons(findings),
    ]
    found += [*_ranks(findings), _contexts(findings)]
    if findings.pareto:
        found.insert(0, _pareto(findings.pareto))
    if findings.surface:
        found.append(_surface(findings.surface))
    return [_shortened(table) for table in found if table.rows]


def _shortened(table: Table) -> Table:
    if len(table.rows) <= MOST_ROWS + 1:
        return table
    note = f"{len(table.rows) - MOST_ROWS} more rows are in the JSON output."
    return replace(table, rows=table.rows[:MOST_ROWS], notes=[note, *table.notes])


def _factors(findings: Findings) -> Table:
    headers, rows = ["factor", "verdict"], [[f.name, f.verdict] for f in findings.factors]
    notes = [f"The margin is {figure(findings.margin, 3)}. {findings.scope}"] * bool(findings.scope)
    if any(f.penalty for f in findings.factors):
        headers += ["penalty", "95% interval", "worst at", "safe"]
        for row, f in zip(rows, findings.factors, strict=True):
            if (cost := f.penalty) is None:
                row += ["-"] * 4
                continue
            row += [within(cost.estimate, cost.low, cost.high), between(cost.low, cost.high)]
            row += [short(cost.level), safe_values(f)]
        notes.insert(
            0,
            f"A penalty is the most that {findings.response} worsens when that factor alone leaves "
            "the best settings. At safe values, the loss is within the margin."
            + " Both are from a Gaussian process." * bool(findings.workings.designed)
            + " Where trials are pruned, a penalty rests on stand-ins and only orders the factors."
            * any(f.reason == PRUNED for f in findings.factors),
        )
    if findings.scope and not _tests(findings).rows:
        guarantees = dict.fromkeys(f.guarantee for f in findings.factors)
        notes.append(f"The verdicts' guarantee is {' or '.join(guarantees)}.")
    return Table("Factors", headers, rows, words=2, notes=notes)


def _tests(findings: Findings) -> Table:
    """What the design says of each factor over the whole space. A column with no figure is cut."""
    designed = findings.workings.designed
    factors = findings.factors if designed and designed.noise.kind != "unknown" else ()
    columns: dict[str, list[str]] = {
        "factor": [f.name for f in factors],
        "guarantee": [f.guarantee for f in factors],
        "share": [percent(f.share) for f in factors],
        "p (Holm)": [p_value(f.p) for f in factors],
        "largest change": [figure(f.change, 3) for f in factors],
    }
    shown = {name: cells for name, cells in columns.items() if set(cells) != {"-"}}
    return Table("Tests of the factors", [*shown], [*zip(*shown.values(), strict=True)], words=2)


def _levels(findings: Findings) -> Table:
    levels = findings.best.by_level
    confirmed = sum(one.confirmed is not None for one in levels) > 1
    rows = []
    for one in levels:
        row = [level_name(one), own_settings(one) or "-"]
        row += [f"{one.trials:,}", figure(one.observed, 5)]
        if confirmed:
            score = one.confirmed
            row.append(plus_minus(score.mean, score.low, score.high, sign="") if score else "-")
        rows.append([*row, figure(one.tuning_error, 2)])
    name = ", ".join(levels[0].level) if levels else ""
    headers = [name, "settings", "trials", "observed", *["confirmed"] * confirmed, "tuning error"]
    note = "The tuning error is the usual size of what more tuning of that level would gain."
    return Table("Each level at its own best", headers, rows, words=2, notes=[note])


def _effects_by_context(findings: Findings) -> Table:
    contexts = findings.best.by_context
    rows = [
        [spell_settings(one.context), _change(e), plus_minus(e.estimate, e.low, e.high)]
        for one in contexts
        for e in one.effects
    ]
    note = "Each is an average over the other factors."
    if any(one.tuned for one in contexts):
        note = "Each is between the tuned settings as they stand, on fresh seeds."
    elif any(one.modelled for one in contexts):
        note = "Each is by a Gaussian process, with the other factors at the best settings."
    headers = ["context", "change", findings.response]
    return Table("Effects in each context", headers, rows, words=2, notes=[note])


def _anova(findings: Findings) -> Table:
    anova, fit, terms, notes = findings.anova, findings.diagnostics, findings.anova.terms, []
    if anova.residual.df == 0 and not findings.lenth and any(row.df == 0 for row in terms):
        terms = ()  # with more terms than trials, idle factors get the active ones' effects
    if len(terms) > MOST_ROWS:
        largest = set(sorted(terms, key=lambda row: -(row.ss or 0))[:MOST_ROWS])
        notes.append(f"{len(terms) - MOST_ROWS} smaller terms are in the JSON output.")
        terms = tuple(row for row in terms if row in largest)
    rows = [
        [t.term, str(t.df), figure(t.ss, 5), figure(t.f), figure(t.error_df, 3), p_value(t.p)]
        for t in terms
    ]
    if rows:
        rows.append(["residual", str(anova.residual.df), figure(anova.residual.ss, 5), "", "", ""])
    if fit.r2 is not None:
        predicted = "" if fit.predicted_r2 is None else f", predicted R² {fit.predicted_r2:.3f}"
        notes.append(f"R² {fit.r2:.3f}{predicted}.")
    if (lack := anova.lack_of_fit) and lack.p is not None:
        notes.append(f"Lack of fit against pure error: F {figure(lack.f)}, p {p_value(lack.p)}.")
    notes += [
        f"If the levels nested in {row.term} are a random sample, its p is {p_value(row.p_nested)}."
        for row in terms
        if row.p_nested is not None
    ]
    if lenth := findings.lenth:
        beyond = [one.term for one in lenth.effects if abs(one.effect) > lenth.me]
        notes.append(
            f"Lenth's method: PSE {figure(lenth.pse)}, margin of error {figure(lenth.me)}, "
            f"simultaneous {figure(lenth.sme)}. Beyond the margin: {', '.join(beyond) or 'none'}."
        )
    title = f"ANOVA (type {'I' * anova.ss_type}) of {findings.trials.tested:,} trials"
    return Table(title, ["term", "df", "sum of squares", "F", "error df", "p"], rows, notes=notes)


def _change(effect: Effect) -> str:
    name = effect.branch or effect.factor
    if isinstance(effect.level, bool) and isinstance(effect.versus, bool):
        return f"{'with' if effect.level else 'without'} {name}:"
    return f"{name} {show(effect.level)}, not {show(effect.versus)}:"


def _effects(findings: Findings) -> Table:
    known = [effect for effect in findings.effects if effect.estimate is not None]
    rows = [[_change(e), plus_minus(e.estimate, e.low, e.high)] for e in known]
    notes = ["Each is an average over the other factors, and over the ranges of any nested in it."]
    if (designed := findings.workings.designed) and designed.one_at_a_time:
        notes = ["Each holds with the other factors at the baseline."]
    headers = ["change", findings.response]
    if clear_interactions(findings) and any(e.at_baseline for e in known):
        headers.append("at the baseline")
        for row, local in zip(rows, (e.at_baseline for e in known), strict=True):
            row.append(plus_minus(local.estimate, local.low, local.high) if local else "")
    if unknown := [e.branch or e.factor for e in findings.effects if e.estimate is None]:
        notes.append(
            f"Changes that cannot be estimated are left out: {', '.join(dict.fromkeys(unknown))}."
        )
    return Table("Effects", headers, rows, notes=notes)


def _cell_means(findings: Findings) -> Iterator[Table]:
    """Where two factors interact, their average effects do not tell the story."""
    designed = findings.workings.designed
    if designed is None:
        return
    for pair in clear_interactions(findings)[:MOST_MEAN_TABLES]:
        space, tried = designed.fit.cells.space, designed.fit.model.coding.levels
        across, down = sorted(pair, key=lambda column: len(tried[column]))
        curves = interaction(findings, down, across)
        if not 0 < len(curves) <= MOST_LINES:
            continue
        coded = next(iter(curves.values())).coded
        rows = [[show(space.factors[down].domain.level(level))] for level in coded]
        for curve in curves.values():
            for row, mean, predicted in zip(rows, curve.mean, curve.predicted, strict=True):
                row.append("~" * bool(predicted) + figure(finite(mean)))
        name, label = (column_label(space, column) for column in (down, across))
        levels = [show(space.factors[across].domain.level(level)) for level in curves]
        note = "The design's measured means, over the other factors."
        if any(curve.predicted.any() for curve in curves.values()):
            note = (
                "Means over the other factors. ~ marks a prediction, where the design has no cell."
            )
        title = f"Mean {findings.response} by {name} and {label}"
        yield Table(title, [name, *levels], rows, notes=[note])


def _comparisons(findings: Findings) -> Iterator[Table]:
    for tuned, title in ((True, "Tuned levels, on fresh seeds"), (False, "Levels, pair by pair")):
        pairs = [one for one in findings.comparisons if one.tuned == tuned]
        rows = [
            [
                one.factor, show(one.a), show(one.b), plus_minus(one.estimate, one.low, one.high),
                p_value(one.p_adjusted), percent(one.probability),
            ]
            for one in pairs
        ]  # fmt: skip
        if any(one.estimate is not None for one in pairs):
            headers = ["factor", "A", "B", "A - B", "p", "A wins"]
            notes = ["The intervals and p-values include the levels' tuning errors."] * tuned
            yield Table(f"{title} ({_TESTS[pairs[0].test]})", headers, rows, 3, notes)


def _ranks(findings: Findings) -> Iterator[Table]:
    for ranking in findings.ranks:
        ordered = sorted(zip(ranking.mean_ranks, map(show, ranking.levels), strict=True))
        note = (
            f"Friedman's p is {p_value(ranking.friedman.p)}. Mean ranks more than "
            f"{ranking.critical_difference:.2f} apart differ (Nemenyi)."
        )
        yield Table(
            f"Ranks over {ranking.data_sets} levels of {ranking.across}",
            [ranking.factor, "mean rank"],
            [[level, f"{rank:.2f}"] for rank, level in ordered],
            notes=[note],
        )


def _contexts(findings: Findings) -> Table:
    rows = [
        [spell_settings(one.context), spell_settings(one.settings), figure(one.observed, 5)]
        for one in findings.best.by_context
    ]
    return Table(
        "Each context's own best, unconfirmed", ["context", "settings", "observed"], rows, 2
    )


def _pareto(pareto: Pareto) -> Table:
    rows = [
        [
            spell_settings(point.settings)
            + " (misses a requirement)" * (not point.meets_requirements),
            *map(figure, point.metrics.values()),
        ]
        for point in pareto.front
    ]
    goals = ", ".join(f"{goal} {name}" for name, goal in pareto.goals.items())
    note = f"Observed means, unconfirmed: {len(rows):,} of {pareto.candidates:,} candidates."
    return Table(f"Pareto front ({goals})", ["settings", *pareto.goals], rows, notes=[note])


def _surface(surface: Surface) -> Table:
    def spelt(settings: dict[str, float]) -> str:
        return ", ".join(f"{name}={value:.4g}" for name, value in settings.items())

    rows = [
        [f"best at radius {p.radius:g}", spelt(p.settings), figure(p.predicted, 5)]
        for p in surface.path
    ]
    if surface.nature:
        nature = f"{surface.nature}{', on a ridge' if surface.near_ridge else ''}"
        rows.insert(
            0, [f"stationary ({nature})", spelt(surface.stationary), figure(surface.predicted, 5)]
        )
    lack = surface.lack_of_fit_p
    tested = "cannot be tested without noisy repeats" if lack is None else f"p {p_value(lack)}"
    note = (
        f"Fitted to {surface.trials:,} trials, R² {surface.r2:.3f}; lack of fit {tested}. "
        "Radius 1 reaches from the centre of a range to its end."
    )
    return Table("Response surface", ["point", "settings", "predicted"], rows, 2, [note])
