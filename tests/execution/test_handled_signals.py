"""A trial that handles a signal and ends in good order has no result."""

import json
import signal

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

import doe_ml
from doe_ml.campaign.status import read_status
from doe_ml.study.file.load import load_study

STUDY = {"factors": {"x": [1, 2]}, "maximize": "y", "design": "factorial"}
SCRIPT = """
import os, signal, sys
def train(x):
    stopped = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    if not (child := os.fork()):  # as a data loader's worker, whose end means nothing
        signal.raise_signal(signal.SIGTERM)
        os._exit(0)
    os.waitpid(child, 0)
    print(x, file=open("calls", "a"), flush=True)
    if os.path.getsize("calls") == 2:
        os.kill(os.getpid(), signal.SIGTERM)
    return 100 if stopped else x
if __name__ == "__main__":
    print("y =", train(int(sys.argv[1])))
"""


@pytest.mark.filterwarnings("ignore:Training interrupted")
def test_ctrl_c_ends_the_run_though_scikit_learn_swallows_it(tmp_path):
    class Interrupted(MLPRegressor):
        def _backprop(self, *given):
            signal.raise_signal(signal.SIGINT)

    def train(x):
        Interrupted().fit(np.eye(4), np.arange(4.0))
        return x

    (study := tmp_path / "s.yaml").write_text(json.dumps(STUDY))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            doe_ml.run(study, train)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert read_status(load_study(study)).trials.pending == 2


@pytest.mark.parametrize(
    "runner",
    [
        {"type": "function", "target": "t.py:train"},
        {"type": "command", "run": "{python} t.py {x}"},
        {"type": "command", "run": "sh -c '{python} t.py {x}; true'"},
    ],
)
def test_a_trial_that_handles_sigterm_runs_again(tmp_path, runner):
    (tmp_path / "t.py").write_text(SCRIPT)
    (study := tmp_path / "s.yaml").write_text(json.dumps(STUDY | {"runner": runner}))
    analysis = doe_ml.run(study)
    assert (analysis.best.observed, analysis.trials.used) == (2, 2)
    assert len((tmp_path / "calls").read_text().split()) == 3


def test_a_program_that_traps_the_sigterm_of_its_whole_job_runs_again(tmp_path):
    script = "trap 'echo y=100; exit 0' TERM\nmkdir once && kill -TERM 0\necho y=$1"
    (tmp_path / "job.sh").write_text(script)
    runner = {"type": "command", "run": "sh job.sh {x}"}
    (study := tmp_path / "s.yaml").write_text(json.dumps(STUDY | {"runner": runner}))
    analysis = doe_ml.run(study)
    assert (analysis.best.observed, analysis.trials.used) == (2, 2)
