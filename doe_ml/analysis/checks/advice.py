"""What to mind about the winner and the surface, in words, each with the next step."""

from collections.abc import Iterator

import numpy as np

from doe_ml.analysis.checks.edges import edge_notes
from doe_ml.analysis.predictor import Predictor
from doe_ml.analysis.verdicts.near_best import NearBest
from doe_ml.analysis.verdicts.verdicts import Screening
from doe_ml.analysis.winner.confirmation import rows_at
from doe_ml.analysis.winner.scores import Best, required_metrics
from doe_ml.analysis.winner.surface import Surface
from doe_ml.analysis.winner.winner import Arm, observed_arm, settings_of
from doe_ml.linear.distributions import ALPHA, t_critical
from doe_ml.linear.model import Modelled
from doe_ml.results.candidates import Candidates
from doe_ml.results.results import Note, Results
from doe_ml.results.rounds import Choice
from doe_ml.study.domains import Floats
from doe_ml.study.levels import Settings, spell_settings

MOST_TIES_SEARCHED = 1000


def surface_notes(surface: Surface, maximize: bool) -> Iterator[Note]:
    wanted = "maximum" if maximize else "minimum"
    if surface.lack_of_fit_p is not None and surface.lack_of_fit_p < ALPHA:
        yield Note(
            "poor_fit",
            f"The surface fits poorly (lack of fit, p = {surface.lack_of_fit_p:.2g}), so read it "
            "as a sketch and go by the trials. Narrower ranges around the best would fit better.",
        )
    if surface.nature is None:
        return
    further = "; the surface's path shows where to look further" if surface.path else ""
    next_step = f"Go by the best settings{further}."
    if surface.near_ridge:
        yield Note(
            "ridge",
            "The surface is a ridge: nearly flat along one direction, so its stationary point is "
            "poorly located and is no recommendation. Go by the best settings.",
        )
    elif surface.nature == "saddle":
        yield Note(
            "saddle",
            f"The surface is a saddle, so its stationary point is no optimum. {next_step}",
        )
    elif surface.nature != wanted:
        yield Note(
            "no_optimum",
            f"The surface has a {surface.nature}, not a {wanted}, so its stationary point is "
            f"no optimum. {next_step}",
        )
    elif not surface.inside:
        yield Note(
            "outside",
            f"The surface's {wanted} lies outside the ranges that were tried, so it is only a "
            "guess. Widen the ranges toward it, if the model allows.",
        )


def _reliability(tried: Candidates, winner: Settings, results: Results) -> Iterator[Note]:
    """Say where failed trials bear on the winner."""
    best = tried.nearest(results.space.choices.encode([winner])[0])
    where_it_ran = tried.means[results.metric] * (1 if results.maximize else -1)
    better = (tried.failed > tried.failed[best]) & (where_it_ran > where_it_ran[best])
    if (better := better & (tried.shortfall == 0)).any():
        row = np.argmax(np.where(better, where_it_ran, -np.inf))
        yield Note(
            "passed_over",
            f"{spell_settings(settings_of(tried.coded[[row]], results)[0])} scored better where it "
            f"ran, but {tried.failed[row]:.0%} of its trials failed. `--retry-failed` runs them "
            "again.",
        )
    if failed := np.mean(~results.succeeded[rows_at(results, winner)]):
        yield Note(
            "winner_failed",
            f"The best settings failed in {failed:.0%} of their trials, which their "
            "score leaves out. Read those logs before relying on them.",
        )


def winner_notes(near: NearBest, winner: Settings) -> Iterator[Note]:
    """Warn of edges, failures and ties."""
    results = near.predictor.results
    arm = observed_arm(results.take(results.stage != "probe"))
    yield from edge_notes(near)
    yield from _reliability(arm.tried, winner, results)
    if near.screening and near.screening.modelled and not results.searched:
        yield from _ties(near, arm, near.screening, near.screening.modelled)


def surrogate_notes(results: Results) -> Iterator[Note]:
    if results.observational:
        yield Note(
            "observational",
            "These settings were not laid out in advance, so the verdicts describe association, "
            "with no promised error rate. A designed study would settle them.",
        )


def surrogate_scope(predictor: Predictor) -> str:
    """One line on what the figures cover, where there is no ANOVA."""
    results = predictor.results
    general = results.seeds > 1 or (results.stage == "confirm").sum() > 2
    held = "" if general else " With one result for each setting, they hold on those runs."
    return f"Intervals are 95%, by a Gaussian process that was fitted to the trials.{held}"


def _ties(near: NearBest, arm: Arm, screening: Screening, modelled: Modelled) -> Iterator[Note]:
    """Name the candidates whose scores are within noise of the best."""
    results, fit = near.predictor.results, modelled.fit

    def points(coded: Floats) -> Floats:
        """Candidates as points of the fit, averaged over contexts and blocks."""
        full = np.full((len(coded), fit.cells.coded.shape[1]), np.nan)
        full[:, np.flatnonzero(~results.space.is_context)] = coded
        return full

    tried = arm.tried.take(arm.ranked[: 1 + MOST_TIES_SEARCHED])
    tried = tried.take((tried.shortfall == 0) & (tried.failed <= tried.failed[0]))
    noise, cells = screening.noise, modelled.fit.cells
    if noise is None or cells.total_ss == 0 or results.aggregate == "rank":
        return
    variance = 1 / tried.trials[0] + 1 / tried.trials[1:]
    if modelled.noise.kind == "resplit":
        variance *= 1 + cells.replicates * (cells.overlap or 0)
    reach = t_critical(max(cells.pure_error.df, modelled.fit.df)) * noise * np.sqrt(variance)
    if modelled.noise.kind in ("resplit", "paired") and modelled.crossed:
        # Each pair has a noise of its own, as in the table of comparisons.
        rows = fit.matrix(points(tried.coded))
        own = modelled.noise.estimate(modelled.fit, rows[0] - rows[1:]).half_width
        reach = np.nan_to_num(own)
    elif not cells.pure_error.df and (surrogate := near.predictor.arm_of(near.winner).surrogate):
        # Without repeats, the residual also holds all that a polynomial misses, such as a cliff.
        reach *= min(surrogate.noise_near_top * np.sqrt(tried.trials[0]) / (noise or 1), 1)
    gaps = tried.score[0] - tried.score[1:]
    tied = gaps <= reach + 1e-12 * abs(tried.score[0])
    if tied.any():
        rivals = settings_of(tried.coded[1:][tied], results)
        baseline = results.space.choices.complete(results.baseline)
        other = "the baseline" if baseline in rivals else spell_settings(rivals[0])
        count = f"{tied.sum()} other settings, such as" if tied.sum() > 1 else "one other setting,"
        yield Note(
            "tie",
            f"The best is tied, within noise, with {count} {other}. "
            "Choose among them by cost, or add replicates.",
        )


def requirement_notes(results: Results, choice: Choice, best: Best) -> Iterator[Note]:
    figures = best.metrics if choice.meets else required_metrics(results, choice.settings)
    found = ", ".join(
        f"{name} {'missing' if x is None else f'{x:.4g}'}" for name, x in figures.items()
    )
    rules = " and ".join(dict.fromkeys(rule.text for rule in results.require))
    if not choice.meets:
        yield Note(
            "requirement_unmet",
            f"No setting met {rules}, so there is no winner. The nearest was "
            f"{spell_settings(choice.settings)}, with {found}. Loosen it, or widen the ranges.",
        )
    elif not all(
        rule.slack(np.array(figures.get(rule.metric), dtype=float)) >= 0 for rule in results.require
    ):
        yield Note(
            "requirement_unconfirmed",
            f"The winner met {rules} when it was chosen, but not on fresh seeds: {found}. "
            "Require a little more than you need, or add replicates.",
        )
