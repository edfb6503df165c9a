"""What a design can and cannot tell apart, in figures and in words."""

from dataclasses import dataclass

import numpy as np

from doe_ml.designs.design import counted, listed
from doe_ml.designs.families.fractional import numeral
from doe_ml.designs.families.two_level import has_centre
from doe_ml.designs.quality.model_matrix import Examined, parameters
from doe_ml.designs.quality.words import Words, words
from doe_ml.study.terms import Term, column_label

MOST_CHAINS_SAID = 8
TINY = 1e-8
RESOLUTIONS = {
    3: "main effects are clear of each other, but not of two-factor interactions",
    4: "main effects are clear of two-factor interactions, which are not clear of each other",
    5: "main effects and two-factor interactions are all clear of each other",
}
HEREDITY = "The verdicts will assume that two factors interact only if each shows an effect alone."


@dataclass(frozen=True)
class AliasMatrix:
    """The weight with which each interaction (column) biases each main effect (row)."""

    rows: list[str]
    columns: list[str]
    values: list[list[float]]


@dataclass(frozen=True)
class Aliases:
    """From `regular` on, the figures are for two-level designs, and None for others."""

    sentences: list[str]
    chains: list[list[str]] | None  # terms up to order two with the same column; None if unexamined
    regular: bool | None = None
    resolution: int | None = None  # None also for a full factorial
    generalized_resolution: float | None = None
    word_length_pattern: list[float] | None = None
    defining_words: list[str] | None = None
    alias_matrix: AliasMatrix | None = None


def aliases(design: Examined) -> Aliases:
    """Find the terms that a design confounds, and describe them."""
    chains = _chains(design)
    spelt = [list(map(design.label, chain)) for chain in chains] if design.whole else None
    two_level = _two_level_words(design)
    sentences = _resolution_sentences(two_level) + _curvature_sentences(design)
    if lost := design.inestimable(design.mains):
        names = listed(list(map(design.label, lost)))
        sentences.append(f"The main effects of {names} cannot all be told apart.")
    elif design.whole:
        sentences += _second_order_sentences(design, chains)
    else:
        sentences.append("The model has too many terms for each to be checked here.")
    sentences = _unvaried_sentences(design) + sentences
    if two_level is None:
        return Aliases(sentences, spelt)
    matrix = None if lost or not design.whole else _alias_matrix(design)
    return Aliases(sentences, spelt, **vars(two_level), alias_matrix=matrix)


def _chosen(design: Examined, terms: list[Term]) -> list[Term]:
    """The terms without a context factor, which is crossed with the design and no part of it."""
    factors = design.coding.space.factors
    return [term for term in terms if all(factors[column].role != "context" for column in term)]


def _two_level_words(design: Examined) -> Words | None:
    mains, levels = _chosen(design, design.mains), design.coding.levels
    columns = [column for (column,) in mains]
    coded = design.coded[:, columns]
    if not columns or np.isnan(coded).any() or any(len(levels[c]) != 2 for c in columns):
        return None
    return words(np.where(coded == coded[0], 1.0, -1.0), list(map(design.label, mains)))


def _alias_matrix(design: Examined) -> AliasMatrix:
    mains, interactions = _chosen(design, design.mains), _chosen(design, design.interactions)
    cross = design.gram[np.ix_([0, *design.columns(mains)], design.columns(interactions))]
    values = np.linalg.solve(design.information(mains), cross)[1:].round(12) + 0.0
    rows, columns = (list(map(design.label, terms)) for terms in (mains, interactions))
    return AliasMatrix(rows, columns, values.tolist())


def _chains(design: Examined) -> list[list[Term]]:
    terms = [term for term in design.terms if design.coding.width(term) == 1]
    columns = design.columns(terms)
    same = np.abs(design.correlations[np.ix_(columns, columns)]) > 1 - TINY
    groups = dict.fromkeys(tuple(np.flatnonzero(row)) for row in same)
    return [[terms[index] for index in group] for group in groups if len(group) > 1]


def _resolution_sentences(two_level: Words | None) -> list[str]:
    if two_level is None or (resolution := two_level.resolution or 0) < 3:
        return []
    name = f"Resolution {numeral(resolution)}"
    if not two_level.regular and two_level.generalized_resolution:
        name += f" (generalized {two_level.generalized_resolution:.3g})"
    sentence = f"{name}: {RESOLUTIONS[min(resolution, 5)]}."
    return [sentence, HEREDITY] if resolution == 3 and two_level.regular else [sentence]


def _unvaried_sentences(design: Examined) -> list[str]:
    """A factor's values that the plan never reaches."""
    space, stuck, partly = design.coding.space, [], []
    for column, (factor, run) in enumerate(zip(space.factors, design.coding.levels, strict=True)):
        if len(run) < min(len(factor.domain.grid()), 2):
            stuck.append(column_label(space, column))
        elif not factor.numeric and len(run) < len(factor.domain.grid()):
            partly.append(column_label(space, column))
    sentences = [f"The plan never varies {listed(stuck)}."] if stuck else []
    return sentences + ([f"Some levels of {listed(partly)} are never run."] if partly else [])


def _curvature_sentences(design: Examined) -> list[str]:
    space = design.coding.space
    straight = [
        column_label(space, column)
        for column, factor in enumerate(space.factors)
        if has_centre(factor) and len(design.coding.levels[column]) == 2
    ]
    if not straight:
        return []
    return [
        f"With two levels, curvature in {listed(straight)} cannot be seen: a factor that is best "
        "in mid-range can look as if it did nothing."
    ]


def _second_order_sentences(design: Examined, chains: list[list[Term]]) -> list[str]:
    if not design.mains:
        return []
    if not design.inestimable(design.terms):
        second = {"curvature": design.squares, "two-factor interaction": design.interactions}
        kinds = ["main effect", *(kind for kind, terms in second.items() if terms)]
        return [f"Every {listed(kinds)} can be estimated apart from the others."]
    sentences = []
    if lost := design.inestimable(design.mains + design.squares):
        squares = listed([design.label(term) for term in lost if len(term) == 2])
        sentences.append(f"The curvatures {squares} cannot all be estimated.")
    for first, *others in chains[:MOST_CHAINS_SAID]:
        names = listed(list(map(design.label, others)), joint="or")
        sentences.append(f"{design.label(first)} cannot be told from {names}.")
    if len(chains) > MOST_CHAINS_SAID:
        more = counted(len(chains) - MOST_CHAINS_SAID, "more such group")
        sentences.append(f"--json lists {more}.")
    chained = {term for chain in chains for term in chain}
    loose = [term for term in design.interactions if term not in chained]
    if hidden := _hidden(design, loose):
        sentences.append(
            f"The plan cannot estimate {listed(list(map(design.label, hidden)))}: it lacks "
            "combinations of levels that would set an interaction apart from the main effects."
        )
    if loose:
        sentences += _correlation_sentences(design, loose)
    visible = [term for term in loose if term not in hidden]
    if visible and design.inestimable(design.mains + design.squares + visible):
        sentences.append(
            "A few strong interactions can be picked out, but not all at once: that model has "
            f"{parameters(design.coding, design.terms):,} parameters."
        )
    return sentences


def _hidden(design: Examined, interactions: list[Term]) -> list[Term]:
    """The interactions that cannot be estimated even when each alone joins the main effects."""
    cross = design.gram[[0, *design.columns(design.mains)]]
    left = design.gram - cross.T @ np.linalg.solve(design.information(design.mains), cross)
    return [
        term
        for term in interactions
        if np.linalg.eigvalsh(left[np.ix_(own := design.columns([term]), own)])[0]
        < TINY * len(design.coded)
    ]


def _correlation_sentences(design: Examined, interactions: list[Term]) -> list[str]:
    columns = design.columns(interactions)
    among = np.abs(design.correlations[np.ix_(design.columns(design.mains), columns)])
    if (largest := among.max()) < TINY:
        varied = design.correlations[columns, columns].all()
        # A two-level design has said so already, with its resolution.
        unsaid = varied and design.squares
        return ["Main effects are clear of two-factor interactions."] if unsaid else []
    row, column = np.argwhere(among > largest - TINY)[0]
    main, other = _owner(design, design.mains, row), _owner(design, interactions, column)
    return [
        "Interactions are partly mixed with main effects. The largest correlation is "
        f"{largest:.2f}, of {design.label(main)} with {design.label(other)}."
    ]


def _owner(design: Examined, terms: list[Term], column: int) -> Term:
    return [term for term in terms for _ in range(design.coding.width(term))][column]
