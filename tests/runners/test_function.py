from functools import partial

import pytest

import doe_ml
from doe_ml.errors import RunnerError
from doe_ml.runners.function.runner import CallableRunner
from doe_ml.runners.registry import callable_setup

X = {"x": [1, 2]}
NESTED = {"optimizer": ["sgd", "adam"], "beta": {"levels": [1, 2], "when": {"optimizer": "sgd"}}}


def target(name="train.py:train", **options):
    return {"type": "function", "target": name, **options}


@pytest.fixture
def calling(study):
    return lambda function, factors=X: CallableRunner(
        function, callable_setup(study("function", factors))
    )


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x, 2),
        (lambda x, seed: x + seed, 12),
        (lambda *, seed=0, x=0: x + seed, 12),
        (lambda **settings: settings, {"x": 2, "seed": 10}),
        (partial(lambda scale, x: scale * x, 3), 6),
        (lambda x, trial_dir: (trial_dir / "weights").write_text("abc"), 3),
    ],
)
def test_a_function_gets_what_it_takes(calling, job, function, expected):
    assert calling(function).run(job(seed=10, x=2)) == expected


@pytest.mark.parametrize(
    ("function", "factors", "message"),
    [
        (lambda rate: 0, {"rat": [1, 2]}, r"no keyword argument rat.*Did you mean rate\?"),
        (lambda x, epochs: 0, X, "needs epochs, which the study does not set"),
        (lambda x, /, **rest: 0, X, "by position only"),
        (lambda optimizer, beta: 0, NESTED, "Give it a default, such as beta=None"),
    ],
)
def test_a_signature_that_cannot_take_the_factors(calling, function, factors, message):
    with pytest.raises(RunnerError, match=message):
        calling(function, factors)


def test_an_absent_factor_is_not_passed(calling, job):
    runner = calling(lambda optimizer, beta=9: beta, NESTED)
    assert runner.run(job(optimizer="adam")) == 9
    assert runner.run(job(optimizer="sgd", beta=1)) == 1


def test_a_trial_cannot_change_the_levels_of_the_next(calling, job):
    runner = calling(lambda widths: widths.pop(), {"widths": [[64, 32], [8]]})
    trial = job(widths=[64, 32])
    assert [runner.run(trial), runner.run(trial)] == [32, 32]


@pytest.mark.parametrize("name", ["src/train.py:train", "src.train:train", "src.train:Box.train"])
def test_a_package_with_its_imports_and_data(runner, write, job, tmp_path, name):
    files = [
        write("src/__init__.py", ""),
        write("src/model.py", "import common\nSCALE = common.TEN"),
        write("common.py", "TEN = 10"),
        write("offset.txt", "5"),
        write(
            "src/train.py",
            """
            from pathlib import Path
            from .model import SCALE
            def train(x): return SCALE * x + int(Path("offset.txt").read_text())
            class Box: train = staticmethod(train)
            """,
        ),
    ]
    write("unused.py", "")
    built = runner(target(name, files=["offset.txt"]), X)
    assert built.run(job(x=2)) == 25
    assert set(built.files) == set(files)


@pytest.mark.parametrize("script", ["my code/train-v2.py", "code/train.py", "code/random.py"])
def test_a_script_imports_its_siblings_and_pickles_its_classes(runner, write, job, script):
    path = write(
        script,
        """
        import argparse, dataclasses, pickle, sibling
        parser = argparse.ArgumentParser()
        parser.add_argument("--base", default=100)
        BASE = parser.parse_args().base
        @dataclasses.dataclass
        class Model: x: "int"
        def train(x): return BASE + sibling.TEN + pickle.loads(pickle.dumps(Model(x))).x
        """,
    )
    write(path.with_name("sibling.py"), "TEN = 10")
    assert runner(target(script + ":train"), X).run(job(x=2)) == 112


@pytest.mark.parametrize(
    ("name", "script", "message"),
    [
        ("train.py", "", 'Write "train.py:train"'),
        ("train.py:trian", "def train(x): ...", r"has no trian. Did you mean train\?"),
        ("train.py:train", "train = 3", "neither a function nor a class"),
        ("train.py:train", "\nimport no_such", r"No module named 'no_such' \(train.py, line 2\)"),
        ("train.py:train", "def train(:", "SyntaxError.*line 1"),
        ("train.py:train", "raise SystemExit(2)", "exits when it is imported"),
        ("no.such:train", "", "cannot be imported: ModuleNotFoundError"),
    ],
)
def test_a_target_that_cannot_be_loaded(runner, write, name, script, message):
    write("train.py", script)
    with pytest.raises(RunnerError, match=r"study.yaml:3: .*" + message):
        runner(target(name), X)


def test_the_word_off_does_not_switch_something_on(calling, job):
    def annotated(x: bool): ...

    for function in (annotated, lambda x=False: 0):
        with pytest.raises(RunnerError, match=r"study.yaml:\d: .* off is text here"):
            calling(function, {"x": ["on", "off"]})
    assert calling(lambda x="on": len(x), {"x": ["on", "off"]}).run(job(x="off")) == 3


@pytest.mark.parametrize("levels", ["[on, off]", "[Yes, No]", "{levels: [on, off]}"])
@pytest.mark.parametrize("function", [lambda x: len(x), lambda **given: len(given["x"])])
def test_an_unquoted_switch_is_refused_with_both_repairs(write, levels, function):
    path = write("s.yaml", f"maximize: y\nfactors:\n  x: {levels}")
    with pytest.raises(RunnerError, match=r"s.yaml:3: .*\[true, false\].* in quotes"):
        doe_ml.run(path, function)


@pytest.mark.parametrize("levels", ["['on', 'off']", "[off, light, heavy]"])
def test_text_that_is_no_switch_passes(write, levels):
    path = write("s.yaml", f"maximize: y\nfactors:\n  x: {levels}")
    assert doe_ml.run(path, lambda x: (x == "off" and 1.0) or 0.0).best.settings == {"x": "off"}
