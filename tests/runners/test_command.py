import json
import os
import signal
import sys
from pathlib import Path

import pytest

import doe_ml
from doe_ml.errors import RunnerError
from doe_ml.execution.trial import run_trial
from doe_ml.runners.command.runner import CommandFailed

X = {"x": [1, 2]}


@pytest.fixture
def script(runner, write):
    def script(code, line="{x}", factors=X, **options):
        write("train.py", "import json, os, subprocess, sys\n" + code)
        return runner({"type": "command", "run": f"{{python}} train.py {line}", **options}, factors)

    return script


def test_the_program_gets_its_arguments_environment_and_folder(script, job, tmp_path):
    runner = script(
        "seen = [sys.argv[1:], *map(os.getenv, ['MODE', 'N', 'BETA']), os.getpgrp()]\n"
        "json.dump(seen, open(sys.argv[1] + '/seen', 'w')); print('score=1 seed=7')",
        "{trial_dir} --seed {seed} --name {name}",
        {"name": ["a b; $c", "d"], "beta": {"levels": [1, 2], "when": {"name": "d"}}},
        env={"MODE": "run-{seed}", "N": 4, "BETA": "{beta}"},
    )
    assert runner.run(job(seed=7, name="a b; $c")) == {"score": 1}
    arguments = [str(tmp_path / "trial"), "--seed", "7", "--name", "a b; $c"]
    seen = json.loads((tmp_path / "trial" / "seen").read_text())
    assert seen == [arguments, "run-7", "4", None, os.getpgrp()]


def test_both_streams_reach_the_log_in_order(script, job, capfd):
    code = "print('score=1'); print('score=2', file=sys.stderr); print('.' * 300_000)"
    assert script(code).run(job(x=1)) == {"score": 2}
    assert capfd.readouterr().out == "score=1\nscore=2\n" + "." * 300_000 + "\n"


def test_a_child_left_behind_does_not_hold_the_trial(script, job):
    metrics = script("print('score=%d' % subprocess.Popen(['sleep', '600']).pid)").run(job(x=1))
    os.kill(int(metrics["score"]), signal.SIGKILL)  # raises if the trial had waited for its end


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('score=1'); sys.exit('out of memory')", r"status 1(.|\n)*out of memory"),
        ("os.kill(os.getpid(), 9)", "ended by signal 9"),
        ("print('Score: 3')", r"never printed score.*Did you mean Score\?"),
        ("print('score: 0,93')", "printed score as 0,93"),
        ("input()", "EOFError"),
    ],
)
def test_a_trial_fails_with_its_cause(script, job, code, message):
    with pytest.raises(CommandFailed, match=message):
        script(code).run(job(x=1))


@pytest.mark.parametrize(
    ("code", "status", "killed"),
    [
        ("sys.exit(1)", "failed", False),
        ("os.kill(os.getpid(), 11)", "crashed", False),
        ("os.kill(os.getpid(), 9)", "crashed", True),
        ("sys.exit(137)", "crashed", True),  # as a shell does when its program is killed
    ],
)
def test_a_signal_is_a_crash_and_a_kill_earns_another_try(script, job, code, status, killed):
    outcome, again = run_trial(script(code), job(x=1), "score", print)
    assert (outcome.status, again) == (status, killed)


def test_patterns_come_from_the_study(script, job):
    metrics = {"score": {"pattern": r"got (\d)", "take": "max"}, "n": r"(\d+) rows"}
    runner = script("print('got 3, got 2 on 50 rows')", metrics=metrics)
    assert runner.run(job(x=1)) == {"score": 3, "n": 50}


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("", {}, "never uses x"),
        ("{x} {sed}", {}, r"\{sed\} is neither.*Did you mean seed\?"),
        ("{x}", {"env": {"A": "{y}"}}, r"\{y\} is neither"),
        ("{x:flag}", {}, "needs x to be true or false"),
        ("{x:.2f}", {}, "unknown form"),
        ("--x={x:each}", {}, "an argument of its own"),
        ("{x} | tee log", {}, "no shell runs it"),
        ("{x}", {"metrics": {"score": "("}}, "not a regular expression"),
        ("{x}", {"metrics": {"score": "(a)(b)"}}, "one group"),
        ("{x}", {"metrics": {"score": {"take": "maxi"}}}, r"Did you mean max\?"),
        ("{x}", {"metrics": {"score": {"patern": "a"}}}, r"Did you mean pattern\?"),
    ],
)
def test_a_faulty_section_is_refused(script, line, options, message):
    with pytest.raises(RunnerError, match=rf"study.yaml:\d+: .*({message})"):
        script("", line, **options)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("python train.py", r"python is not on the PATH.*\{python\}"),
        ("./train.py", "Name its interpreter"),
        ("trainer", "cannot start trainer"),
    ],
)
def test_a_program_that_cannot_start(runner, write, job, monkeypatch, tmp_path, program, message):
    write("train.py", "")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RunnerError, match=message):
        runner({"type": "command", "run": program + " {x}"}, X).run(job(x=1))


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("python a.py --out result.json {x}", ["a.py", "helper.py"]),
        ("python -u -m a {x}", ["a.py", "helper.py"]),
        ("python -m package {x}", ["package/__main__.py"]),
        ("bash step{x}.sh", ["step1.sh", "step2.sh"]),
        ("./tool {x}", ["tool"]),
    ],
)
def test_files_are_the_scripts_and_never_the_output(runner, write, tmp_path, line, files):
    write("a.py", "import helper, json")
    for name in "helper.py", "package/__main__.py", "step1.sh", "step2.sh", "tool", "result.json":
        write(name, "")
    built = runner({"type": "command", "run": line}, X)
    assert built.files == tuple(tmp_path / name for name in files)


def test_a_range_that_should_be_whole_is_named(script, job):
    code = "import argparse; p = argparse.ArgumentParser(); p.add_argument('x', type=int)\n"
    runner = script(code + "p.parse_args()", factors={"x": {"low": 0, "high": 1000}})
    with pytest.raises(
        CommandFailed, match="If x is a whole number, give its range `integer: true"
    ):
        runner.run(job(x=1000.0))


@pytest.mark.parametrize("metrics", [{}, {"score": {"take": "min"}}])
def test_an_ambiguous_objective_stops_the_study(script, job, metrics):
    runner = script("print('train score: 1'); print('val score: 2')", metrics=metrics)
    with pytest.raises(RunnerError, match=r"study.yaml:\d+: .*`train score` or `val score`"):
        runner.run(job(x=1))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--amp {amp} {x}", "type=bool"),
        ("--amp={amp} {x}", r"write \{amp:--amp\}"),
        ("{amp} --fast {x}", "Move --fast to the end"),
    ],
)
def test_a_line_that_argparse_would_misread_is_refused(script, line, message):
    code = "p.add_argument('--amp', type=bool); p.add_argument('--fast', action='store_true')"
    factors = {"amp": [True, False], "x": {"levels": [1, 2], "when": {"amp": True}}}
    with pytest.raises(RunnerError, match=message):
        _ = script(code, line, factors).files


def test_a_requirement_is_judged_at_the_step_that_take_chooses(tmp_path):
    (tmp_path / "job.sh").write_text("echo acc=0.$((9 - $1)) recall=0.$1; echo acc=0.5 recall=0.9")
    runner = {"type": "command", "run": "sh job.sh {x}", "metrics": {"acc": {"take": "max"}}}
    study = {"factors": {"x": [1, 3]}, "maximize": "acc", "require": ["recall >= 0.2"]}
    (tmp_path / "s.yaml").write_text(json.dumps(study | {"runner": runner, "design": "factorial"}))
    assert doe_ml.run(tmp_path / "s.yaml").best.settings == {"x": 3}


TRAIN = """
import os, signal, sys, time
time.sleep(0.1)
print("score=1")
exec(sys.argv[1])
"""
STOPPED = "'signal.signal(15, lambda *_: sys.exit(0)); signal.raise_signal(15)'"


@pytest.fixture
def shell_job(runner, write, job, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")

    def shell_job(lines, shell="bash"):
        write("train.py", TRAIN)
        write("other.py", "import sys; exec(sys.argv[1])")
        write("job.sh", lines)
        built = runner({"type": "command", "run": f"{shell} job.sh {{x}}"}, X)
        return run_trial(built, job(x=1), "score", print)[0]

    return shell_job


@pytest.mark.parametrize(
    ("lines", "status", "cause"),
    [
        ("python train.py 1/0 | tee log", "failed", "train.py exited with status 1"),
        ("python train.py 'raise SystemExit(3)' | tee log", "failed", "with status 3"),
        ("python train.py 'os._exit(4)'; echo ok", "failed", "with status 4"),
        ("python train.py 'os.kill(os.getpid(), 9)' 2>&1 | tee log", "crashed", "was killed"),
        ("python train.py 1/0 || echo failed; python other.py 1", "failed", "ZeroDivision"),
        ("python train.py 1/0 > log || true; cat log", "failed", "train.py exited"),
        ("python train.py 1/0 & wait", "failed", "train.py exited"),
        ("python other.py 1/0; python train.py 1", "failed", "other.py exited"),
        ("export PYTHONPATH=.; python train.py 1/0 | tee log", "failed", "train.py exited"),
        (
            f"f() {{ export PYTHONPATH=.; exec python train.py {STOPPED}; }}; f",
            "crashed",
            "SIGTERM",
        ),
        (f"PYTHONPATH=. python train.py {STOPPED} | cat", "crashed", "SIGTERM"),
    ],
)
@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_failure_that_a_shell_script_hides_is_no_result(shell_job, lines, status, cause, shell):
    outcome = shell_job(lines, shell)
    assert outcome.status == status and cause in outcome.error


@pytest.mark.parametrize(
    "lines",
    [
        "python train.py 1; python other.py 'import time; time.sleep(.2); 1/0' || echo skipped",
        "python train.py 1 | tee log; python other.py 1/0; echo ok",
        "python train.py 1 > log; python other.py 1/0 || true; cat log",
        "python train.py 1/0 || python train.py 1",
        "if python other.py 1/0; then :; fi; python train.py 1",
        "python other.py 1/0; echo $?; python train.py 1",
        "get() {\npython other.py 1/0\n}\nget || true; python train.py 1",
        "python other.py 'sys.exit(not os.path.exists(\"log\"))' || touch log; echo score=1",
        "(sleep .03; exec python -c 'import time; time.sleep(9)') & python train.py 1; kill $!",
        "python -c 'import time; time.sleep(9)' & sleep .1; echo score=1; kill $!",
        "python train.py 'sys.stdout.flush(); os._exit(0)' | tee log",
        'python train.py \'os.execvp("true", ["true"])\' | tee log',
        "python train.py 'os.fork() or sys.exit(1); os.wait()' | tee log",
    ],
)
def test_a_failure_that_cannot_spoil_the_score_or_is_handled_costs_nothing(shell_job, lines):
    assert shell_job(lines).metrics["score"] == 1


def test_a_script_that_sets_its_search_path_runs_as_it_would_alone(shell_job, write, monkeypatch):
    monkeypatch.setenv("BASH_ENV", str(write("own.sh", "OWN=1")))
    write("src/model.py", "")
    lines = """
        set -eux
        export PYTHONPATH=src
        true kept
        [ $_ = kept ]
        [ -d $PYTHONPATH ]
        false | true
        [ ${PIPESTATUS[0]} = $OWN ]
        python -c 'import model'
        PYTHONPATH=. python -c 'import src.model'
        [ $(type -t python) = file ]
        echo score=1
    """
    assert shell_job(lines).status == "done"
