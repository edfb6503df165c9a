"""The D-optimal design for the terms that a study names."""

from collections import Counter

import numpy as np

from doe_ml.designs.design import Design, counted, crossed, listed, option_error, spendable
from doe_ml.designs.families.factorial import grid_size
from doe_ml.designs.optimal.lattice import Lattice, filled, lattice
from doe_ml.designs.optimal.point_exchange import FLAT, MOST_COLUMNS, PointExchange
from doe_ml.designs.quality.model_matrix import (
    ERROR_DF,
    inestimable,
    information,
    parameters,
    second_order_terms,
)
from doe_ml.errors import DoeError
from doe_ml.study.domains import Floats
from doe_ml.study.space import MAX_TRIALS
from doe_ml.study.study import Study
from doe_ml.study.terms import Coding, Term, parse_terms, term_label, term_names
from doe_ml.study.trials import derive_seed

FINE = 10_000  # points of a lattice on which neighbours are as good as repeats
EFFORT = 2.5e9


def optimal(study: Study) -> Design:
    space, asked = study.space.choices, study.design
    rng = np.random.default_rng(derive_seed(study.seed, "design"))
    named = _named_terms(study)
    degrees: Counter[int] = Counter()
    for term in named:
        degrees |= Counter(term)
    wanted = asked.runs or 3 * len(space.factors)
    if asked.runs and 3 * asked.runs > 2 * grid_size(space):
        # The best design would repeat points. Ranges can offer close neighbours instead.
        wanted = max(2 * asked.runs, FINE)
    points = lattice(space, wanted, rng, asked.levels, degrees)
    if not len(points.points):
        return crossed(study, "optimal", [], "")
    coding = Coding(points.space, points.points)
    most = asked.runs or spendable(study)
    terms, model = (named, "the terms asked for") if named else _richest_model(points, coding, most)

    size = parameters(coding, terms)
    if size > MOST_COLUMNS:
        raise option_error(
            study,
            "terms",
            f"the model has {size:,} parameters, and the limit is "
            f"{MOST_COLUMNS:,}. Name fewer `terms`, or use `design: sobol`.",
        )
    if asked.runs and asked.runs < size:
        raise option_error(
            study,
            "runs",
            f"estimating {model} takes at least {size} runs (got {asked.runs}). "
            "Raise `runs`, or name fewer `terms`.",
        )
    _check_estimable(study, coding, terms, points.points)
    runs = asked.runs or max(size, min(size + ERROR_DF, most or MAX_TRIALS, len(points.points)))

    # More runs than points: every point as often as will go, and the best choice for the rest.
    copies, rest = divmod(runs, len(points.points))
    coded, repeats = filled(points.points, runs)
    if rest:
        search = PointExchange(points, coding, dict.fromkeys(terms, FLAT))
        coded = np.vstack([coded[: copies * len(points.points)], search.best(rest, EFFORT, rng)])
    _check_estimable(study, coding, terms, coded)
    reason = (
        f"The {counted(len(coded), 'point')} that estimate {model} "
        f"({counted(size, 'parameter')}) most precisely, by the D criterion.{repeats}"
    )
    return crossed(study, "optimal", points.space.decode(coded), reason)


def _named_terms(study: Study) -> list[Term]:
    """A context is crossed with every point, so `dataset:lr` asks only that lr be estimable."""
    space = study.space.choices
    texts = []
    try:
        for text in study.design.terms or ():
            parse_terms(study.space, [text])
            names = term_names(text, study.space.names)
            texts.append(":".join(name for name in names if name in space.names))
        return parse_terms(space, filter(None, texts))
    except DoeError as error:
        raise option_error(study, "terms", str(error)) from None


def _richest_model(points: Lattice, coding: Coding, runs: int | None) -> tuple[list[Term], str]:
    """The fullest second-order model that the runs and the constraints leave room for."""
    mains, squares, interactions = second_order_terms(coding)
    parts = {"main effects": mains, "curvatures": squares, "two-factor interactions": interactions}
    parts = {name: terms for name, terms in parts.items() if terms}
    while len(parts) > 1:
        terms = [term for part in parts.values() for term in part]
        fits = parameters(coding, terms) <= min(runs or MOST_COLUMNS, MOST_COLUMNS)
        if fits and not inestimable(coding, terms, information(coding, terms, points.points)):
            return terms, f"all {listed(list(parts))}"
        parts.popitem()
    return mains, "all main effects"


def _check_estimable(study: Study, coding: Coding, terms: list[Term], coded: Floats) -> None:
    if lost := inestimable(coding, terms, information(coding, terms, coded)):
        labels = [term_label(coding.space, term) for term in lost]
        raise option_error(
            study,
            "terms",
            f"the levels, conditions and constraints leave no way to separate "
            f"{listed(labels)}. List the `terms` without them, or add levels.",
        )
