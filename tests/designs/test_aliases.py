import json
from dataclasses import asdict
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.designs.quality.aliases import aliases
from doe_ml.designs.quality.model_matrix import examine
from doe_ml.designs.quality.words import words
from doe_ml.planning import plan


@pytest.mark.parametrize("case", ["moulding_fraction", "castings_plackett_burman"])
def test_reference_cases(shared, study_of, case):
    folder = shared / "reference" / case
    analyses = json.loads((folder / "expected.json").read_text())["analyses"]
    (wanted,) = [analysis for analysis in analyses if analysis["kind"] == "aliases"]
    data = np.genfromtxt(folder / "data.csv", delimiter=",", names=True)
    space = study_of({name: [-1, 1] for name in wanted["factors"]}).space
    coded = np.column_stack([data[name] for name in space.names])
    found = asdict(aliases(examine(space, coded)))
    close = {key: wanted["tolerance"][key] for key in ("rel", "abs")}
    result = wanted["result"]
    for key in ("regular", "resolution", "defining_words", "chains"):
        assert found[key] == result[key]
    for key in ("generalized_resolution", "word_length_pattern"):
        assert found[key] == pytest.approx(result[key], **close)
    values = np.array(result["alias_matrix"].pop("values"))
    assert found["alias_matrix"].pop("values") == pytest.approx(values, **close)
    assert found["alias_matrix"] == result["alias_matrix"]


@given(seed=st.integers(0, 999), runs=st.integers(2, 9), factors=st.integers(1, 6))
def test_words_agree_with_their_definition(seed, runs, factors):
    x = np.random.default_rng(seed).choice([-1.0, 1.0], (runs, factors))
    names = "abcdef"[:factors]
    sets = [s for size in range(1, factors + 1) for s in combinations(range(factors), size)]
    j = {s: abs(x[:, s].prod(axis=1).mean()) for s in sets}
    found = words(x, names)
    pattern = [sum(j[s] ** 2 for s in sets if len(s) == size + 1) for size in range(factors)]
    assert found.word_length_pattern == pytest.approx(pattern)
    assert found.defining_words == [":".join(names[c] for c in s) for s in sets if j[s] == 1]
    assert found.regular == (set(j.values()) <= {0, 1})
    if found.resolution:
        largest = max(j[s] for s in sets if len(s) == found.resolution)
        assert found.generalized_resolution == pytest.approx(found.resolution + 1 - largest)


@pytest.mark.parametrize(
    ("factors", "keys", "said"),
    [
        (3, {"design": {"type": "fractional", "runs": 4}}, "x0 cannot be told from x1:x2."),
        (4, {"design": "fractional"}, "x0:x1 cannot be told from x2:x3."),
        (4, {"design": "fractional"}, "curvature in x0, x1, x2 and x3 cannot be seen"),
        (5, {"design": {"type": "fractional", "runs": 16}}, "Resolution V:"),
        (50, {"design": "fractional"}, "Resolution IV:"),
        (11, {"design": "plackett_burman"}, "(generalized 3.67)"),
        (11, {"design": "plackett_burman"}, "The largest correlation is 0.33"),
        (2, {"design": "ofat"}, "cannot estimate x0:x1"),
        (6, {"design": "definitive"}, "Main effects are clear of two-factor interactions."),
        (3, {"design": "ccd"}, "Every main effect, curvature and two-factor interaction can be"),
        (10, {"budget": 6}, "cannot all be told apart"),
        (10, {"budget": 15}, "The curvatures"),
        (2, {"design": "factorial", "constraints": ["x0 == 1"]}, "never varies x0."),
    ],
)
def test_aliases_in_words(study_of, factors, keys, said):
    assert said in " ".join(plan(study_of(factors, **keys)).aliases.sentences)


def test_contexts_leave_a_fraction_its_resolution(study_of):
    factors = {"dataset": list("pqr")} | {name: [True, False] for name in "abcd"}
    found = plan(study_of(factors, design="fractional")).aliases
    assert (found.resolution, found.defining_words) == (4, ["a:b:c:d"])
