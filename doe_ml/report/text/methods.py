"""The methods paragraph: what was done, as a paper would say it."""

from collections.abc import Iterator
from importlib.metadata import version

from doe_ml.analysis.findings import Findings
from doe_ml.designs.design import counted
from doe_ml.linear.model import Modelled
from doe_ml.report.page.origin import Origin
from doe_ml.report.text.numbers import figure, joined
from doe_ml.report.text.sentences import seed_is_ignored
from doe_ml.study.domains import Range
from doe_ml.study.levels import show, spell_settings
from doe_ml.study.space import Factor

_DESIGNS = {
    "ofat": "a one-factor-at-a-time",
    "factorial": "a full factorial",
    "fractional": "a fractional factorial",
    "plackett_burman": "a Plackett-Burman",
    "definitive": "a definitive screening",
    "ccd": "a central composite",
    "box_behnken": "a Box-Behnken",
    "optimal": "a computer-generated optimal",
    "sobol": "a Sobol",
    "latin_hypercube": "a Latin hypercube",
}
_SURROGATES = {"kriging": "a Gaussian-process surrogate", "quadratic": "a quadratic surface"}
_ERRORS = {
    "resplit": "Replicates re-split one data set, so each term was tested against its own "
    "interaction with the splits, corrected for their overlap (Nadeau and Bengio, 2003).",
    "lenth": "The error was estimated by the method of Lenth (1989).",
    "lack_of_fit": "Repeats were identical, so the error is the model's lack of fit.",
    "zero": "The results showed no noise, so verdicts rest on the sizes of the changes alone.",
    "unknown": "There were too few trials to estimate the error.",
}


def methods(findings: Findings, origin: Origin | None) -> str:
    modelled = findings.workings.designed
    return " ".join(
        [
            *_trials(findings, origin),
            *(_tests(findings, modelled) if modelled else ()),
            *_search(findings, origin),
            *_surrogate(findings),
            *_choice(findings),
            f"The analysis was made with doe {version('doe-ml')}.",
        ]
    )


def _trials(findings: Findings, origin: Origin | None) -> Iterator[str]:
    results, trials = findings.workings.results, findings.trials
    factors = joined([_described(factor) for factor in results.space.factors], most=15, room=800)
    yield f"We studied how {findings.response} depends on {factors}."
    if origin:
        seeds = len(origin.study.seeds)
        each = "one seed" if seeds == 1 else f"the same {seeds} seeds"
        yield (
            f"The plan was {_DESIGNS[origin.design]} design of {counted(origin.points, 'point')}, "
            f"each run with {each}, in random order."
        )
        if (planned := origin.points * seeds) > (ran := int(sum(results.stage == "design"))):
            yield f"Only {ran:,} of its {planned:,} trials had finished."
    else:
        yield f"The data were a table of {counted(len(results.response), 'trial')}."
    if results.observational:
        yield "The settings were not planned in advance, so the findings describe association."
    if trials.failed:
        yield f"The tests leave out {counted(trials.failed, 'trial')} that failed."


def _tests(findings: Findings, modelled: Modelled) -> Iterator[str]:
    fit = modelled.fit
    blocks = [fit.cells.space.factors[column].name for (column,) in fit.cells.blocks]
    kind = "the stated terms" if modelled.given else "a linear model"
    yield (
        f"We fitted {kind} to {counted(fit.cells.rows, 'trial')} by least squares"
        + f", with blocks for {joined(blocks)}" * bool(blocks)
        + "; terms beyond the main effects were selected stepwise" * modelled.selected
        + "."
    )
    if modelled.noise.kind not in ("zero", "unknown"):
        nominal = any(one.guarantee != "exact" for one in findings.factors)
        yield (
            "Each factor was tested as a whole, by all the terms that involve it"
            + f", on the {findings.transform} scale" * (findings.transform != "none")
            + f", at a {'nominal ' * nominal}family-wise level of 5% (Holm, 1979)"
            + ". A factor was called negligible where the upper confidence bound on the largest "
            f"change that it causes was below {figure(findings.margin, 3)}."
        )
    if modelled.noise.kind == "paired" and modelled.noise.errors[0].known_shape:
        yield "Trials that shared their noise within a seed were counted as one run."
    elif modelled.noise.kind == "paired":
        over = joined(list(findings.workings.results.blocks)) or "the blocks"
        yield f"Each term was tested against its own interaction with {over}."
    elif modelled.noise.kind in _ERRORS:
        yield _ERRORS[modelled.noise.kind]
    if findings.ranks:
        yield (
            f"Ranks across {findings.ranks[0].across} were compared by Friedman's and Nemenyi's "
            "tests (Demšar, 2006)."
        )


def _search(findings: Findings, origin: Origin | None) -> Iterator[str]:
    results = findings.workings.results
    if refined := int(sum(results.stage == "refine")):
        refine = origin and origin.study.refine
        guide = _SURROGATES[refine.method] if refine else "the results so far"
        if any(note.code == "inherited" for note in findings.warnings):
            guide += " or kept from an earlier version of the study"
        untested = " They were not in those tests." * bool(findings.workings.designed)
        yield f"The search took a further {counted(refined, 'trial')}, guided by {guide}.{untested}"
    if probes := int(sum(results.stage == "probe")):
        yield (
            f"Probes, which move one factor at a time from the best settings on fresh seeds, took "
            f"{counted(probes, 'trial')}."
        )


def _surrogate(findings: Findings) -> Iterator[str]:
    if not any(one.penalty for one in findings.factors):
        return
    workings = findings.workings
    yield (
        "A Gaussian process fitted to the trials gave each factor's penalty: the most that "
        f"{findings.response} worsens when that factor alone leaves the best settings."
    )
    if workings.designed is None or workings.results.searched:
        where = "Beyond the design's tests, a" if workings.designed else "A"
        yield (
            f"{where} factor was called active by the likelihood ratio of that model with and "
            "without it, or where trials failed or were pruned at some of its levels; and "
            "negligible where its change near the best settings was bounded below "
            f"{figure(findings.margin, 3)}."
        )
    if pruned := findings.trials.pruned:
        yield (
            f"For {counted(pruned, 'trial')} that stopped early, the model was given stand-ins: "
            "the last value plus what completed trials gained from that step on, or else a score "
            "below theirs."
        )


def _choice(findings: Findings) -> Iterator[str]:
    results, best = findings.workings.results, findings.best
    if rules := list(dict.fromkeys(rule.text for rule in results.require)):
        yield f"Candidates had to meet {joined(rules)}."
    if best.confirmed and seed_is_ignored(findings):
        yield "The best settings scored the same on every seed, so the noise is unknown."
    elif best.confirmed and (tuned := [one for one in findings.comparisons if one.tuned]):
        yield (
            f"Each level of {tuned[0].factor} was tuned on its own, and their best settings were "
            f"compared on the same {counted(best.confirmed.seeds, 'fresh seed')} by paired t-tests "
            "that add each level's remaining tuning error, with Bonferroni's correction. "
            "The winner's interval allows for its being chosen among them."
        )
    elif best.confirmed and any(note.code == "baseline_kept" for note in findings.warnings):
        yield (
            "The best settings that were found and the baseline were then run on "
            f"{counted(best.confirmed.seeds, 'fresh seed')}. The baseline did better, and was kept."
        )
    elif best.confirmed:
        beside = f" and the baseline ({spell_settings(results.baseline)})" * bool(best.baseline)
        yield (
            f"The best settings{beside} were then run on "
            f"{counted(best.confirmed.seeds, 'fresh seed')}, which played no part in the choice; "
            "we report the mean"
            + " with its 95% t interval" * (best.confirmed.low is not None)
            + "."
        )
    elif best.settings:
        yield "The best settings were not confirmed on fresh seeds."


def _described(factor: Factor) -> str:
    if isinstance(domain := factor.domain, Range):
        values = f"{figure(domain.low)} to {figure(domain.high)}{', log scale' * domain.log}"
    elif len(domain.levels) > 8 and factor.numeric:
        low, *_, high = map(figure, domain.levels)
        values = f"{len(domain.levels)} values, {low} to {high}"
    elif len(domain.levels) > 8:
        values = counted(len(domain.levels), "level")
    else:
        values = ", ".join(map(show, domain.levels))
    where = (f"; for {c.parent} {' or '.join(map(show, c.levels))}" for c in factor.when)
    return f"{factor.name} ({values}{''.join(where)})"
