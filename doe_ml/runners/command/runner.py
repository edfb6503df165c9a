"""The runner that starts a program for each trial, and reads the metrics that it prints."""

import mmap
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from doe_ml.errors import RunnerError, listing, suggestion
from doe_ml.runners.command.output import OutputReader, Rule
from doe_ml.runners.command.switches import check_switches
from doe_ml.runners.command.template import Argument, as_word, fill_line, parse_argument, split_line
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.user_code import (
    SCRIPT_SUFFIXES,
    listed_files,
    missing_file,
    module_files,
    overlap_in,
    with_local_imports,
)
from doe_ml.runners.watch.endings import Failure
from doe_ml.runners.watch.program import Watch, watching
from doe_ml.runners.watch.signals import cut_short
from doe_ml.secrets import Masker
from doe_ml.study.levels import Level

if TYPE_CHECKING:
    from doe_ml.runners.command.options import MetricOptions

QUOTED_OUTPUT = 600  # characters; a stored cause is cut short, and the last line matters most
PIPE_BYTES = 16 * mmap.PAGESIZE  # all that a pipe holds, so that no read cuts an event in two
POLL_SECONDS = 0.1
# A shell script or a container that loses its program to one of these exits with 128 more.
FATAL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)
_PYTHON = re.compile(r"python[\d.]*")
_NOT_AN_INT = re.compile(r"invalid (?:int value|literal for int\(\) with base 10): '(.+)'")


class CommandFailed(Exception):
    """The program ran, and gave no result. This fails one trial."""

    def __init__(self, message: str, returncode: int = 0) -> None:
        super().__init__(message)
        self.returncode = returncode  # below 0 for a signal, which makes the trial a crash


class CommandRunner:
    """Runs a line such as `python train.py --lr {lr}` in the study's folder."""

    portable = True

    def __init__(self, setup: Setup) -> None:
        from doe_ml.runners.command.options import CommandOptions
        from doe_ml.runners.options import read_options
        from doe_ml.study.file.factors import RESERVED_NAMES

        options = read_options(CommandOptions, setup)
        self._setup = setup
        try:
            self._arguments = [parse_argument(word) for word in split_line(options.run)]
        except ValueError as problem:
            raise setup.error(f"the command line {problem}", "run") from None
        if not self._arguments:
            raise setup.error("the command line is empty.", "run")
        self._env = {name: parse_argument(as_word(value)) for name, value in options.env.items()}
        self._rules = {name: _rule(name, given, setup) for name, given in options.metrics.items()}
        self._levels = {name: (level,) for name, level in setup.fixed.items()} | dict(setup.levels)
        # Programs echo their arguments, and a setting is no metric.
        self._not_metrics = {*self._levels, *RESERVED_NAMES}
        self._check_placeholders()
        self._named_files = [*self._scripts(), *listed_files(options.files, setup)]

    @cached_property
    def files(self) -> tuple[Path, ...]:
        files = with_local_imports(self._named_files, self._setup.folder)
        check_switches(self._arguments, files, self._setup)
        return files

    @property
    def overlap(self) -> float | None:
        return overlap_in(self.files) if "seed" in self._used else None

    def run(self, job: Job) -> Mapping[str, float]:
        values = {"python": sys.executable, "trial_dir": str(job.folder.absolute())}
        values |= {"seed": str(job.seed), **job.settings}
        if "trial_dir" in self._used:
            job.folder.mkdir(parents=True, exist_ok=True)
        env = self._environment(values)
        words = fill_line(self._arguments, values)
        mask = Masker(env, job.settings, {"run": words})
        rules = dict.fromkeys(self._setup.required, Rule()) | self._rules
        reader = OutputReader(self._setup.metric, rules, self._not_metrics, mask)
        named = [env[name] for name in self._env if name in env]
        with (
            watching(words, named, env, self._setup.folder) as watch,
            self._start(words, watch) as process,
        ):
            try:
                watch.inlet.close()
                _relay(process, watch, reader)
            except BaseException:
                process.kill()
                raise
        if watch.stopped_by and process.returncode >= 0:
            raise CommandFailed(cut_short(watch.stopped_by), -signal.SIGTERM)
        status = -(code - 128) if (code := process.returncode) - 128 in FATAL_SIGNALS else code
        problem = _exit_problem(status)
        if watch.failure and not problem:
            problem, status = (
                _hidden_problem(watch.failure),
                watch.failure.status or -signal.SIGKILL,
            )
        if not problem:
            self._refuse_ambiguous_names(reader)
        if problem := problem or self._objective_problem(reader, mask):
            if last_lines := reader.last_lines[-QUOTED_OUTPUT:]:
                problem += _whole_number_advice(last_lines, job.settings)
                problem += f" Its last lines:\n{last_lines}"
            raise CommandFailed(problem, status)
        return {name: value for name, value in reader.values.items() if isinstance(value, float)}

    def _environment(self, values: Mapping[str, Level]) -> dict[str, str]:
        # Unbuffered, the log is whole when a timeout ends the program.
        env = {"PYTHONUNBUFFERED": "1", **os.environ}
        for name, argument in self._env.items():
            env.pop(name, None)
            if filled := argument.fill(values):
                env[name] = " ".join(filled)
        return env

    def _start(self, words: list[str], watch: Watch) -> "subprocess.Popen[bytes]":
        words[0] = os.path.expanduser(words[0])  # noqa: PTH111, as Path would turn ./x into x
        try:
            # One pipe for both streams keeps their order, on which "the last one wins" rests.
            return subprocess.Popen(
                words,
                cwd=self._setup.folder,
                env=watch.env,
                stdin=subprocess.DEVNULL,
                stdout=watch.inlet,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            raise self._cannot_start(words[0], error) from None

    def _cannot_start(self, program: str, error: OSError) -> RunnerError:
        problem = f"cannot start {program} ({error.strerror})."
        if (self._setup.folder / program).is_file():
            advice = f"Name its interpreter first, as in `python {program}`."
        elif _PYTHON.fullmatch(program):
            problem = f"{program} is not on the PATH."
            other = "write python3, " if shutil.which("python3") else ""
            advice = f"Activate your environment, {other}or write {{python}} for doe's own Python."
        else:
            advice = "Check its spelling and the PATH, or give its whole path."
        return self._setup.error(f"{problem} {advice}", "run")

    def _refuse_ambiguous_names(self, reader: OutputReader) -> None:
        for name in (self._setup.metric, *self._setup.required, *self._rules):
            if len(meant := reader.candidates(name)) > 1:
                labelled = listing((f"`{one}`" for one in meant if one != name), "or")
                plain = f" For the plain {name}, give a pattern under `metrics`." * (name in meant)
                raise self._setup.metric_error(
                    f"{name} is ambiguous, as the program prints {listing(meant)}. "
                    f"Write {labelled} in its place.{plain}",
                    name,
                )

    def _objective_problem(self, reader: OutputReader, mask: Masker) -> str | None:
        name = self._setup.metric
        value = reader.values.get(name)
        if isinstance(value, float):
            return None
        if value is not None:
            return f"the program printed {name} as {mask(value)[:40]}, which is not a plain number."
        if pattern := self._rules.get(name, Rule()).pattern:
            return f"no line of the program's output matches {name}'s pattern, {pattern.pattern}."
        near = f" {suggestion(name, reader.values)}" if reader.values else ""
        return f"the program never printed {name}=NUMBER, nor {name} in a JSON line.{near}"

    @cached_property
    def _used(self) -> set[str]:
        return {p.name for a in (*self._arguments, *self._env.values()) for p in a.placeholders}

    def _check_placeholders(self) -> None:
        for key, arguments in ("run", self._arguments), ("env", self._env.values()):
            for argument in arguments:
                if problem := _placeholder_problem(argument, self._levels):
                    raise self._setup.error(problem, key)
        for name in self._levels:
            if name not in self._used:
                raise self._setup.setting_error(
                    f"the command line never uses {name}, so it could have no effect. "
                    f"Add --{name} {{{name}}} to `run`, or use {{{name}}} under `env`.",
                    name,
                )

    def _scripts(self) -> Iterator[Path]:
        """The files that are inputs for certain. Trials show which of the others are."""
        folder, before = self._setup.folder, ""
        for index, argument in enumerate(self._arguments):
            words = list(self._spellings(argument))
            for word in words:
                path = folder / word
                is_script = word.lower().endswith(SCRIPT_SUFFIXES)
                if before == "-m":
                    yield from module_files(f"{word}.__main__", [folder])
                elif (is_script or (index == 0 and word.startswith("./"))) and path.is_file():
                    yield path
                elif is_script and index == 1 and _PYTHON.fullmatch(Path(before).name):
                    raise self._setup.error(missing_file(path), "run")
            before = words[0] if words else ""

    def _spellings(self, argument: Argument) -> Iterator[str]:
        """What an argument can become, where at most one setting goes into it."""
        levels = {"python": (sys.executable,), **self._levels}
        match [placeholder.name for placeholder in argument.placeholders]:
            case []:
                yield from argument.fill({}) or ()
            case [name]:
                for level in levels.get(name, ()):
                    yield from argument.fill({name: level}) or ()


def _placeholder_problem(argument: Argument, levels: Mapping[str, tuple[Level, ...]]) -> str | None:
    known = [*levels, "seed", "trial_dir", "python"]
    for placeholder in argument.placeholders:
        name, form = placeholder.name, placeholder.form
        if name not in known:
            return (
                f"{{{name}}} is neither a factor nor a fixed setting. {suggestion(name, known)} "
                "For a brace as text, double it."
            )
        if form and form != "each" and not placeholder.flag:
            return f"{{{name}:{form}}} has an unknown form. {suggestion(form, ['flag', 'each'])}"
        if form and len(argument.parts) > 1:
            return f"{{{name}:{form}}} must be an argument of its own, with spaces around it."
        if placeholder.flag and not all(isinstance(v, bool) for v in levels.get(name, [0])):
            return f"{{{name}:{form}}} needs {name} to be true or false. Write --{name} {{{name}}}."
    return None


def _whole_number_advice(output: str, settings: Mapping[str, Level]) -> str:
    refused = _NOT_AN_INT.findall(output)
    names = [name for name, v in settings.items() if isinstance(v, float) and as_word(v) in refused]
    return f" If {names[0]} is a whole number, give its range `integer: true`." if names else ""


def _rule(name: str, given: "MetricOptions", setup: Setup) -> Rule:
    try:
        pattern = re.compile(given.pattern) if given.pattern else None
    except re.error as error:
        problem = f"the pattern of {name} is not a regular expression: {error}."
        raise setup.error(problem, "metrics", name) from None
    if pattern and pattern.groups > 1:
        problem = f"the pattern of {name} may have one group, the number. Write others as (?:...)."
        raise setup.error(problem, "metrics", name)
    return Rule(pattern, given.take)


def _relay(process: "subprocess.Popen[bytes]", watch: Watch, reader: OutputReader) -> None:
    """Copy the output to ours, which is the trial's log, until the program has ended.

    The end of the pipe is no guide: a child that the program left behind may hold it open.
    """

    def feed(printed: bytes) -> None:
        scores = reader.scores
        reader.feed(printed)
        if reader.scores > scores:
            watch.pythons.scored()

    pipe = watch.outlet.fileno()
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    reads_after_exit = 32  # more than a pipe holds
    with open(1, "wb", closefd=False) as log:
        while reads_after_exit:
            ended = process.poll() is not None
            reads_after_exit -= ended
            if waiting.poll(0 if ended else 1000 * POLL_SECONDS):
                if not (piece := os.read(pipe, PIPE_BYTES)):
                    break
                for printed in watch.pythons.output(piece):
                    log.write(printed)
                    log.flush()
                    feed(printed)
    feed(b"\n")
    process.wait()


def _hidden_problem(failure: Failure) -> str:
    ending = "was killed" if failure.status is None else f"exited with status {failure.status}"
    return f"{failure.program} {ending}, though the script around it exited with status 0."


def _exit_problem(status: int) -> str | None:
    if status < 0:
        return f"the program was ended by signal {-status} ({signal.strsignal(-status)})."
    return f"the program exited with status {status}." if status else None
