import argparse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.runners.command.template import fill_line, parse_argument, split_line


def filled(line, **values):
    return fill_line([parse_argument(word) for word in split_line(f"run {line}")], values)[1:]


@pytest.mark.parametrize(
    ("line", "values", "words"),
    [
        ("--lr {lr}", {"lr": 1e-05}, ["--lr", "1e-05"]),
        (
            "{a} {b} {c} {d}",
            {"a": None, "b": True, "c": [64, 32], "d": ""},
            ["null", "true", "[64,32]", ""],
        ),
        ("--w {w:each} x", {"w": [64, 32]}, ["--w", "64", "32", "x"]),
        ("-v {a:flag} {b:flag} {c:flag}", {"a": True, "b": False}, ["-v", "--a"]),
        ("{use_amp:--use-amp}", {"use_amp": True}, ["--use-amp"]),
        ("--lr {lr} --b {b}", {"b": 1}, ["--b", "1"]),
        ("-v --lr={lr} data", {}, ["-v", "data"]),
        ("-m {m} {data}", {"data": "d"}, ["d"]),
        ("--betas {a} {b}", {}, []),
        ("--out={o} {lr}", {"o": 1}, ["--out=1"]),
        ("opt.lr={lr} opt.wd={wd}", {"wd": 0}, ["opt.wd=0"]),
        ("--set a={a} b={b}", {"b": 2}, ["--set", "b=2"]),
        ("--set a={a} --set b={b}", {"b": 2}, ["--set", "b=2"]),
        ("--name {m}_{C}", {"m": "knn"}, ["--name", "knn_"]),
        ("""'{"a": {"lr": {lr}}}'""", {"lr": 1}, ['{"a": {"lr": 1}}']),
        ("""'{{"lr": {lr}}}' {{lr}}""", {"lr": 1}, ['{"lr": 1}', "{lr}"]),
        ("--sep '|' \\\n  --x 'a > b'", {}, ["--sep", "|", "--x", "a > b"]),
    ],
)
def test_values_go_in(line, values, words):
    assert filled(line, **values) == words


@given(st.text() | st.sampled_from(["a b; echo $(id)", "{seed}", "'", "*"]))
def test_any_text_stays_one_word(level):
    assert filled("--a {a} --b={a}", a=level, seed=1) == ["--a", level, f"--b={level}"]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_argparse_gets_the_exact_number(level):
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float)
    assert parser.parse_args(filled("--x {x}", x=level)).x == level


@pytest.mark.parametrize(
    "line", ["a | b", "cd x && a", "a > log", "a 2>&1", "a; b", "a $HOME", "GPU=0 a", "a 'b"]
)
def test_what_only_a_shell_could_do_is_refused(line):
    with pytest.raises(ValueError, match=r"no shell|never closed"):
        split_line(line)
