"""From a study to its design."""

from collections.abc import Callable

from doe_ml.designs.auto import auto
from doe_ml.designs.design import Design, check_budget, check_size, listed, option_error
from doe_ml.designs.families.definitive import definitive
from doe_ml.designs.families.factorial import factorial
from doe_ml.designs.families.fractional import fractional
from doe_ml.designs.families.ofat import ofat
from doe_ml.designs.families.plackett_burman import plackett_burman
from doe_ml.designs.families.second_order import box_behnken, central_composite
from doe_ml.designs.families.space_filling import latin_hypercube, sobol
from doe_ml.designs.optimal.d_optimal import optimal
from doe_ml.study.study import Study

# Each type's builder, and the options that it takes.
FAMILIES: dict[str, tuple[Callable[[Study], Design], tuple[str, ...]]] = {
    "auto": (auto, ("levels",)),
    "ofat": (ofat, ("levels",)),
    "factorial": (factorial, ("levels",)),
    "fractional": (fractional, ("resolution", "runs")),
    "plackett_burman": (plackett_burman, ("runs",)),
    "definitive": (definitive, ("runs",)),
    "ccd": (central_composite, ("levels",)),
    "box_behnken": (box_behnken, ()),
    "optimal": (optimal, ("runs", "terms", "levels")),
    "sobol": (sobol, ("runs",)),
    "latin_hypercube": (latin_hypercube, ("runs",)),
}


def build_design(study: Study) -> Design:
    """Build a study's design, the same every time. Raises `StudyError` if it is unaffordable."""
    build, options = FAMILIES[study.design.type]
    for option in study.design.model_dump(exclude={"type"}, exclude_none=True):
        if option not in options:
            owners = [name for name, (_, taken) in FAMILIES.items() if option in taken]
            raise option_error(
                study,
                option,
                f"the design type {study.design.type} takes no `{option}`, which belongs to "
                f"{listed(owners, most=len(FAMILIES))}. Remove it, or change the type.",
            )
    check_size(study, study.design.runs or 1)
    design = build(study)
    check_budget(study, design)
    return design
