"""A script that lets the seed re-split one data set gets intervals that allow for the overlap."""

import ast

import pytest
from sklearn.model_selection import train_test_split

import doe_ml
from doe_ml.runners.resplits import resplit_overlap

HELPER = "def load(X, seed=0): return train_test_split(X, random_state=seed)\n"


@pytest.mark.parametrize(
    ("code", "overlap"),
    [
        ("a, b = train_test_split(X, y, test_size=0.2, random_state=seed)", 0.25),
        ("X, y = ms.train_test_split(X, y,\n random_state=args.seed)", 1 / 3),
        ("HELD = 0.5\ntrain_test_split(X, test_size=HELD, random_state=cfg['seed'])", 1),
        ("train_test_split(X, train_size=0.8, random_state=seed)", 0.25),
        ("m = SVC(random_state=seed)\ncross_val_score(m, X, cv=KFold(3, random_state=seed))", 1.5),
        ("train_test_split(X, y, random_state=0)\nSVC(random_state=seed)", None),
        ("SEED = 0\ntrain_test_split(X, y, random_state=SEED)", None),
        ("seed = 0\ntrain_test_split(X, y, random_state=seed)", None),
        ("X, y = make_moons(random_state=seed)\ntrain_test_split(X, y, random_state=seed)", None),
        ("g = default_rng(seed)\nX = g.normal()\ntrain_test_split(X, random_state=seed)", None),
        ("train_test_split(X, shuffle=False, random_state=seed)", None),
        (HELPER + "load(X)\nSVC(random_state=args.seed)", None),
        (HELPER + "load(X, seed=42)", None),
        (HELPER + "load(X, int(sys.argv[2]))", 1 / 3),
        (HELPER + "fire.Fire(load)", 1 / 3),
        (HELPER + "a, b = load(X, **vars(args))", 1 / 3),
        (HELPER + "rows = make(seed)\nload(rows, seed)", None),
    ],
)
def test_the_overlap_is_read_from_the_code(code, overlap):
    assert resplit_overlap(ast.walk(ast.parse(code))) == pytest.approx(overlap)


def test_a_function_that_resplits_gets_the_interval_of_its_test_fraction():
    def train(x, seed):
        _, test = train_test_split(range(50), test_size=0.2, random_state=seed)
        return x + sum(test) / 500

    study = {"factors": {"x": [1, 2]}, "maximize": "y", "replicates": 2, "confirm": 4}
    stated = doe_ml.run(study | {"test_fraction": 0.2}, train).best.confirmed
    assert doe_ml.run(study, train).best.confirmed == stated


@pytest.mark.parametrize(
    "options",
    [
        {"type": "function", "target": "t.py:f"},
        {"type": "command", "run": "python t.py {x} {seed}"},
    ],
)
def test_a_script_that_resplits_declares_it(runner, write, options):
    script = "def f(x, seed): train_test_split(ROWS, test_size=0.5, random_state=seed)"
    write("t.py", script + "\nf(*sys.argv[1:])" * (options["type"] == "command"))
    assert runner(options, {"x": [1, 2]}).overlap == 1


@pytest.mark.parametrize(
    ("body", "overlap"), [("data.load(X, seed)", 1 / 3), ("data.load(X)", None), ("data.X", None)]
)
def test_a_module_resplits_only_if_it_is_given_the_seed(runner, write, body, overlap):
    write("data.py", HELPER)
    write("t.py", f"import data\ndef f(x, seed): {body}")
    found = runner({"type": "function", "target": "t.py:f"}, {"x": [1, 2]}).overlap
    assert found == pytest.approx(overlap)
