import re

import numpy as np
import pytest

from doe_ml.errors import StudyError
from doe_ml.study.file.load import load_study

HEAD = "maximize: y\nfactors:\n"
TWO = HEAD + "  a: [1, 2]\n  b: [x, z]\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
        return load_study(tmp_path / "s.yaml")

    return loaded


def test_levels_keep_their_yaml_12_types(load):
    study = load(HEAD + '  a: [1e-3, no, "1e3", null, &t true, 1, 1.0, [64, 32], 2024-01-01, 010]')
    levels = study.space.factors[0].domain.levels
    assert repr(levels) == repr(
        (0.001, "no", "1e3", None, True, 1, 1.0, [64, 32], "2024-01-01", 10)
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(load, encoding):
    assert load(TWO.replace("\n", "\r\n"), encoding).space == load(TWO).space


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
FAULTS = [
    ("", "the file is empty"),
    ("- a", "the study must be a mapping"),
    (TWO + "replicats: 3", "s.yaml:5: unknown key replicats. Did you mean replicates?"),
    (HEAD + "  a: {low: 1, hihg: 2}", ":3: unknown key hihg in factors.a. Did you mean high?"),
    (HEAD + "  a:\n    cases:\n      - {lo: 1}", ":5: unknown key lo in factors.a.cases[0]. Did"),
    (TWO + "refine: {patince: 3}", "Did you mean patience?"),
    (TWO + "  a: [3]", ":5: the key a is repeated; it is on line 3 too"),
    (TWO + "design: factoral", ':5: design.type cannot be "factoral". Did you mean factorial?'),
    (TWO + "replicates: true", ":5: replicates must be a valid integer (got true)"),
    (TWO + "replicates: 2000000", "less than or equal to 1000000"),
    (TWO + "replicates: 3\nseeds: [1, 2]", "replicates is 3, but 2 seeds are listed"),
    (TWO + "seeds: [1, 1]", "a seed is listed twice"),
    (TWO + "minimize: z", ":5: a study has one objective"),
    ("factors: {a: [1, 2]}", "the study has no objective"),
    (HEAD + "  a: 3", ":3: factor a needs a list of levels"),
    (HEAD + "  a: []", "factors.a.levels is empty"),
    (HEAD + "  a: [1, 1]", "lists 1 twice"),
    (HEAD + "  seed: [1, 2]", "List seeds under the key `seeds`"),
    (HEAD + "  a: {low: 2, high: 1}", "needs low below high"),
    (HEAD + "  a: {low: .nan, high: 1}", ":3: factors.a.low must be finite"),
    (HEAD + "  a: {low: 0, high: 1, log: true}", "low must be above 0 (got 0). Try 0.0001"),
    (HEAD + "  a: {low: 0.5, high: 3, integer: true}", "its ends must be whole"),
    (HEAD + "  a: {low: 1, high: 3, log: yes}", "factors.a.log must be true or false"),
    (HEAD + "  dataset: {low: 0, high: 1}", "must list its levels"),
    (TWO + "  c: {levels: [1], when: {bb: x}}", "depends on bb, which is not a factor. Did you"),
    (TWO + "  c: {levels: [1], when: {b: w}}", "needs b at w, which is not one of its levels"),
    (HEAD + "  a: {levels: [1], when: {b: 1}}\n  b: {levels: [1], when: {a: 1}}", "a -> b -> a"),
    (TWO + "  c: {cases: [{when: {a: 1}, levels: [1]}, {when: {b: x}, levels: [2]}]}", "overlap"),
    (
        TWO + "  c: {levels: [1], when: {b: x}}\n  d: {levels: [1], when: {c: 1, b: z}}",
        "contradict",
    ),
    (TWO + "fixed: {a: 1}", "a is both fixed and a factor"),
    (TWO + "baseline: {a: 3}", "the baseline sets a to 3, outside that factor"),
    (TWO + "baseline: {a: 2}\nconstraints: [a < 2]", "the baseline breaks the constraint"),
    (TWO + "constraints: [a > 5]", ":5: the constraints leave no settings"),
    (TWO + "constraints: [a = 1]", "is not one expression"),
    (TWO + "constraints: [a ^ 2 < 3]", "Write ** for a power"),
    (TWO + "constraints: [a > 0 or aa > 1]", "names aa, which is not a factor. Did you mean a?"),
    (TWO + "constraints: [b == x]", "A text level needs quotes"),
    (TWO + "constraints: [a + 1]", "not true or false"),
    (TWO + "constraints: [b < 1]", "cannot be decided at b=x"),
    (TWO + "constraints: [b.upper() == 'X']", "may use only arithmetic"),
    (TWO + "constraints: [open(b) > 1]", "calls open"),
    (HEAD + "\ta: [1]", "Indent with spaces"),
    (HEAD + "  a: [1, 2\nbudget: 3", "in what opens on line 3"),
    ("%YAML 1.1\n---\n" + TWO, "a study is YAML 1.2"),
    (HEAD + "  a: !!python/name:len", "could not determine a constructor"),
    (BOMB, "more than 100,000 values"),
    (HEAD + "  a: &a [*a]", "nested more than 30 deep"),
    (HEAD + "  a: " + "[" * 500 + "]" * 500, "nested more than 30 deep"),
    ("#" * 1_000_001, "at most 1,000,000 bytes"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_named(load, text, message):
    with pytest.raises(StudyError, match=re.escape(message)):
        load(text)


def test_defaults_follow_the_budget_and_the_factors(load):
    assert (load(TWO).refine, load(TWO).confirm) == (None, 0)
    assert load(TWO + "budget: 30").refine is not None
    assert load(TWO + "budget: 30").confirm == 5
    assert load(TWO + "budget: 30\nrefine: false").refine is None
    assert load(HEAD + "  b: [x, z]\nbudget: 30").refine is None


def test_a_mapping_may_hold_numpy_values_but_not_objects():
    study = load_study({"maximize": "y", "factors": {"a": np.arange(2), "b": [(8, 4), range(1)]}})
    assert [factor.domain.levels for factor in study.space.factors] == [(0, 1), ([8, 4], [0])]
    with pytest.raises(StudyError, match=r"factors\.a\[0\] is a type, which cannot be stored"):
        load_study({"maximize": "y", "factors": {"a": [int]}})


def test_a_baseline_is_complete_when_it_settles_its_own_branch(load):
    text = TWO + "  c: {low: 0, high: 9, when: {b: x}}\n  dataset: [u, v]\n"
    assert load(text + "baseline: {a: 1, b: x}").complete_baseline is None
    assert load(text + "baseline: {a: 1, b: z, c: 3}").complete_baseline == {"a": 1, "b": "z"}
    assert repr(load(text + "baseline: {a: 1.0, b: x, c: 3}").complete_baseline) == repr(
        {"a": 1, "b": "x", "c": 3.0}
    )
