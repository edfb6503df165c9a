import math
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doe_ml.runners.command.output import OutputReader, Rule
from doe_ml.study.splits import stands_for_test


def read(output, objective="acc", piece=1 << 16, **rules):
    reader, data = OutputReader(objective, rules, ignored=["lr"]), output.encode()
    for start in range(0, len(data), piece):
        reader.feed(data[start : start + piece])
    reader.close()
    return reader.values


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("acc=0.5\nacc: 0.9", {"acc": 0.9}),
        ("epoch 3: acc = .9, loss=1.5E-03.", {"acc": 0.9, "loss": 0.0015}),
        (
            "acc=1 val_acc=2 val/acc=3 top-acc=4",
            {"acc": 1, "val_acc": 2, "val/acc": 3, "top-acc": 4},
        ),
        ('acc=1\n{"acc": 2, "val": {"acc": 3}}\n', {"acc": 2, "val.acc": 3}),
        ('{"acc": 2, "note": "acc=5"}', {"acc": 2, "note": "acc=5"}),
        ('INFO root {"acc": "0.25"}', {"acc": 0.25}),
        ('{\n  "acc": 0.5,\n  "n": 2\n}', {"acc": 0.5, "n": 2}),
        ("{'acc': np.float64(0.5)}", {"acc": 0.5}),
        ("acc=tensor(0.25, device='cuda:0')", {"acc": 0.25, "cuda": 0}),
        ("\x1b[1;32macc\x1b[0m: \x1b[1m0.75\x1b[0m\r\n", {"acc": 0.75}),
        ("\r 50%|█| [00:01<00:01, acc=0.1]\r100%|█| [00:02<00:00, acc=0.2]", {"acc": 0.2}),
        ("1s - acc: 0.1\x08\x08\x083/9 - acc: 0.3", {"acc": 0.3}),
        ("scoring...acc=0.4", {"acc": 0.4}),
        ("acc: 93.5% time=2s", {"acc": 93.5, "time": 2}),
        ("acc=1\nacc: information follows", {"acc": 1}),
        ("acc=1\nacc=-inf", {"acc": -math.inf}),
        ("Namespace(lr=0.1)", {}),
        # None of these may pass for a number, nor leave an earlier one standing.
        ("acc=1\nacc: 0,93", {"acc": "0,93"}),
        ("acc=1\nacc: 45/50", {"acc": "45/50"}),
        ("acc=1\nacc=1.2k", {"acc": "1.2k"}),
        ("acc=1\nacc=None", {"acc": "None"}),
        ('acc=1\n{"acc": null}', {"acc": "null"}),
    ],
)
@pytest.mark.parametrize("piece", [1, 1000])
def test_metrics_are_read(output, values, piece):
    assert read(output, piece=piece) == values


@pytest.mark.parametrize("line", ["acc=nan", "acc: NaN", '{"acc": NaN}', "acc=tensor(nan)"])
def test_a_run_that_diverges_does_not_keep_its_earlier_score(line):
    assert math.isnan(read(f"acc=0.9\n{line}")["acc"])


def test_an_objective_may_have_spaces():
    assert read("val loss: 2, train loss: 1", "val loss")["val loss"] == 2


@pytest.mark.parametrize(("take", "expected"), [("last", 2), ("max", 3), ("min", 1)])
def test_a_pattern_takes_the_last_the_largest_or_the_smallest(take, expected):
    output = "got nan\ngot 1\ngot 3\ngot nan\ngot 2\n"
    assert read(output + "acc=9", acc=Rule(re.compile(r"got (\S+)"), take)) == {"acc": expected}
    assert read(output.replace("got ", "acc="), acc=Rule(take=take)) == {"acc": expected}


@given(st.floats(allow_nan=False), st.sampled_from(["acc={!r}", "a acc: {:.17e}, b", "[acc={}]"]))
def test_any_number_survives(number, form):
    assert read(form.format(number)) == {"acc": number}


def test_a_flood_takes_bounded_memory():
    reader = OutputReader("acc", {}, ())
    reader.feed(b"acc=0.5\n")
    tracemalloc.start()
    reader.feed("".join(f"step_{n}=1\n" for n in range(3000)).encode())
    for _ in range(400):
        reader.feed(b"x:" * 4 + b"x" * 65_000)
    reader.feed(b" late=2")
    reader.close()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # of 26 MB
    assert (reader.values["acc"], reader.values["late"]) == (0.5, 2)
    assert len(reader.values) < 600


@pytest.mark.parametrize(
    ("output", "values"),
    [
        ("train acc: 1\nval acc: 2\ntest acc: 3", {"train acc": 1, "val acc": 2, "test acc": 3}),
        ("[train] acc=1\n[val] acc=2", {"train acc": 1, "val acc": 2}),
        ("Train Epoch 1 acc: 1\nTest set: acc: 2", {"Train acc": 1, "Test acc": 2}),
        ("phase=train acc=1\nphase=val acc=2", {"train acc": 1, "val acc": 2}),
        ("top1 acc: 1, top5 acc: 2", {"top1 acc": 1, "top5 acc": 2}),
        (
            "train f: 1 acc: 2 | val f: 3 acc: 4",
            {"train f": 1, "train acc": 2, "val f": 3, "val acc": 4},
        ),
        ("val acc: 1\nval acc: 2", {"val acc": 2, "acc": 2}),
        ("train acc: 1\nacc=2", {"train acc": 1, "acc": 2}),
        ("acc=1\nTraining is over, acc=2", {"acc": 2}),
    ],
)
def test_a_bare_name_stands_for_a_labelled_one_only_if_there_is_no_other(output, values):
    assert read(output) == values


@pytest.mark.parametrize("take", ["last", "max"])
@pytest.mark.parametrize("remark", ["saved model acc: 0.8", "Saving best checkpoint acc=0.8"])
def test_a_remark_on_a_checkpoint_is_no_rival(remark, take):
    output = f"epoch 1 acc: 0.8\n{remark}\nepoch 2 acc: 0.7\n{remark}"
    assert read(output, acc=Rule(take=take))["acc"] == {"last": 0.7, "max": 0.8}[take]
    assert read(remark)["acc"] == 0.8
    assert "acc" not in read(f"train acc: 0.9\n{remark}")


def test_a_json_line_may_name_its_split():
    values = read('{"split": "val", "acc": 1}\n{"split": "test", "acc": 2}')
    assert (values["val acc"], values["test acc"], "acc" in values) == (1, 2, False)


@pytest.mark.parametrize(
    "step",
    [
        "acc={} recall={}\n",
        "acc={}\nrecall={}\n",
        "recall={1}\nacc={0}\n",
        "val acc: {}\nval recall: {}\n",
        "loss=1\nloss=2\nrecall={1}\nacc={0}\n",
    ],
)
@pytest.mark.parametrize("summary", ["", "acc=0.9\n"])
def test_all_metrics_come_from_the_chosen_step(step, summary):
    curve = "".join(step.format(*pair) for pair in [(0.5, 0.1), (0.9, 0.2), (0.7, 0.3)])
    ending = "val " * ("val" in step and bool(summary)) + summary
    values = read(f"size=7\n{curve}{ending}seconds=3", acc=Rule(take="max"))
    assert [values[name] for name in ("acc", "recall", "size", "seconds")] == [0.9, 0.2, 7, 3]


def test_a_metric_with_its_own_rule_keeps_it():
    output = "acc=0.9 memory=1\nacc=0.5 memory=2"
    assert read(output, acc=Rule(take="max"), memory=Rule(take="max")) == {"acc": 0.9, "memory": 2}


@pytest.mark.parametrize(
    "rest", ["| top5 acc: 0.91", "(best acc: 0.9)", "best val acc: 0.9", "| acc: 0.9"]
)
def test_a_later_pair_does_not_overwrite_the_objective(rest):
    assert read(f"epoch 9 | val acc: 0.1 {rest}", "val acc")["val acc"] == 0.1


@pytest.mark.parametrize(
    ("output", "choices"),
    [
        (
            "Validation balanced acc: 1\nTest balanced acc: 2",
            ["Validation balanced acc", "Test balanced acc"],
        ),
        ("val acc: 1\ntest top-1 acc: 2", ["val acc", "test top-1 acc"]),
        ("val acc: 1\nholdout acc: 2", ["val acc", "holdout acc"]),
        ("val fold 1 acc: 1\ntest fold 1 acc: 2", ["val acc", "test acc"]),
        ("val\tacc: 1\ntest\tacc: 2", ["val acc", "test acc"]),
        ("acc: 1 (val)\nacc: 2 (test)", ["val acc", "test acc"]),
        ("== Validation ==\nacc: 1\n== Test ==\nacc: 2", ["Validation acc", "Test acc"]),
        ("val acc: 1\ntrain step 100 acc: 2", ["val acc", "train acc"]),
        ("top1 acc: 1\ntop5 acc: 2", ["top1 acc", "top5 acc"]),
        ('val {"acc": 1}\ntest {"acc": 2}', ["val acc", "test acc"]),
        ("val {'acc': 1}\ntest {'acc': 2}", ["val acc", "test acc"]),
        ('Val results:\n{"acc": 1}\nTest results:\n{"acc": 2}', ["Val acc", "Test acc"]),
        ("Val performance:\n  acc: 1\nTest performance:\n  acc: 2", ["Val acc", "Test acc"]),
        ("acc: 1 (val)\nEvaluating the model on the test data\nacc: 2", ["val acc", "test acc"]),
        ("Val set (n=50)\nacc: 1\nTest set (n=50)\nacc: 2", ["Val acc", "Test acc"]),
        ("val: 100%|#| [acc=1]\ntest: 100%|#| [acc=2]", ["val acc", "test acc"]),
        ("Model: acc=1\nBaseline: acc=2", ["Model acc", "Baseline acc"]),
        ("val_acc: 1\ntest acc: 2", ["val_acc", "test acc"]),
        ("val acc: 1\nEvaluating on test data... acc: 2", ["val acc", "test acc"]),
    ],
)
def test_an_ambiguous_name_has_choices_that_serve_as_objectives(output, choices):
    reader = OutputReader("acc", {}, ())
    reader.feed(f"{output}\n".encode())
    assert (reader.candidates("acc"), "acc" in reader.values) == (choices, False)
    assert [read(output, choice)[choice] for choice in choices] == [1, 2]


@pytest.mark.parametrize("take", [None, "min"])
def test_an_unlabelled_curve_is_not_taken_for_the_validation_metric(take):
    output = "epoch 1 loss: 0.5\nval loss: 0.6\nepoch 2 loss: 0.1"
    assert "loss" not in read(output, "loss", loss=Rule(take=take))


@pytest.mark.parametrize(
    "output",
    [
        "epoch 1 acc: 0.5\nFinal acc: 0.9",
        "Training...\nacc=0.5\nacc=0.9",
        "The model reached acc=0.9",
        "epoch 1 acc=0.5\nDone: acc=0.9",
        "acc=0.5\nValidation score improved\nacc=0.9",
        "acc=0.5\nLoading the test data\nacc=0.9",
        'Starting training\nval acc=0.5\n{"acc": 0.9}',
        "Validation balanced acc: 0.9",
    ],
)
def test_a_name_without_a_rival_needs_no_label(output):
    assert read(output)["acc"] == 0.9


@pytest.mark.parametrize(
    "output",
    [
        "loss=3\nval_acc=0.7\ntest_acc=0.6\nloss=2\nval_acc=0.9\ntest_acc=0.85\nloss=1\nval_acc=0.8",
        "val_acc=0.1\nloss=2\nval_acc=0.9 test_acc=0.85\nloss=1\nval_acc=0.8 test_acc=0.7",
        "val_acc=0.9 test_acc=0.85 loss=2\nval_acc=0.8 test_acc=0.7 loss=1\nbest val_acc=0.9004",
        "loss=2\nval_acc=0.9\ntest_acc=0.85\nloss=1\nval_acc=0.8\ntest_acc=0.7\n"
        "best val_acc=0.9004",
    ],
)
def test_the_chosen_step_survives_an_uneven_start_or_end(output):
    values = read(output, "val_acc", val_acc=Rule(take="max"))
    assert values == pytest.approx({"val_acc": 0.9, "test_acc": 0.85, "loss": 2}, abs=1e-3)


def test_a_bare_name_for_a_test_metric_is_known_as_one():
    assert stands_for_test("acc", read("val_loss: 1\ntest acc: 2"))
    assert not stands_for_test("acc", read("val acc: 1\ntest loss: 2"))
