"""Runners that call the user's own function, with the settings as keyword arguments."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import chdir, suppress
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from textwrap import dedent
from typing import Any

from doe_ml.errors import suggestion
from doe_ml.runners.protocol import Job, Setup
from doe_ml.runners.resplits import resplit_overlap
from doe_ml.runners.user_code import (
    import_name,
    listed_files,
    overlap_in,
    source_files,
    split_import_path,
    with_local_imports,
)
from doe_ml.runners.watch.files import TRIAL_FILES
from doe_ml.runners.watch.mentions import Mentions
from doe_ml.study.levels import spell_settings

FALSE_WORDS = ("off", "no", "n", "false")
SWITCH_WORDS = (*FALSE_WORDS, "on", "yes", "y", "true")


class CallableRunner:
    """Calls a function that is already in this process. Its signature is checked at once."""

    def __init__(self, function: Callable[..., Any], setup: Setup) -> None:
        self._function, self._setup = function, setup
        self._name = f"{getattr(function, '__name__', type(function).__name__)}()"
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            raise setup.error(f"{function!r} is not a Python function. Wrap it in one.") from None
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._keywords = [p.name for p in named if p.kind is not p.POSITIONAL_ONLY]
        self._required = [p.name for p in named if p.default is p.empty]
        self._takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._check_signature()
        for name in (*setup.levels, *setup.fixed):
            self._check_switch(name, next((p for p in named if p.name == name), None))

    @property
    def overlap(self) -> float | None:
        with suppress(OSError, TypeError, SyntaxError):  # its text may be lost, or a lambda's
            source = inspect.getsource(getattr(self._function, "func", self._function))
            tree = ast.parse(dedent(source))
            return resplit_overlap(ast.walk(tree), entry=getattr(tree.body[0], "name", None))
        return None

    def run(self, job: Job) -> float | Mapping[str, float]:
        arguments = deepcopy(dict(job.settings))  # a list level is shared between trials
        if self._takes_any or "seed" in self._keywords:
            arguments["seed"] = job.seed
        if "trial_dir" in self._keywords and "trial_dir" not in arguments:
            job.folder.mkdir(parents=True, exist_ok=True)
            arguments["trial_dir"] = job.folder
        for name in self._required:
            if name not in arguments:
                raise self._needs_default(name, f"with {spell_settings(job.settings)}")
        result: float | Mapping[str, float] = self._function(**arguments)
        return result

    def _check_signature(self) -> None:
        setup = self._setup
        given = [*setup.levels, *setup.fixed]
        for name in given:
            if name not in self._keywords and not self._takes_any:
                free = [keyword for keyword in self._keywords if keyword not in given]
                advice = suggestion(name, free) if free else f"Add a parameter named {name}."
                raise setup.setting_error(
                    f"{self._name} takes no keyword argument {name}. "
                    f"Each setting is passed under its own name. {advice}",
                    name,
                )
        for name in self._required:
            if name not in self._keywords:
                raise setup.error(f"{self._name} takes {name} by position only. Remove the `/`.")
            if name not in (*given, "seed", "trial_dir"):
                raise setup.error(
                    f"{self._name} needs {name}, which the study does not set. "
                    "Make it a factor, put it under `fixed`, or give it a default."
                )
            if name in setup.when:
                raise self._needs_default(name, "outside its `when`")

    def _check_switch(self, name: str, parameter: inspect.Parameter | None) -> None:
        """Refuse text that is meant as false. Quotes, or a parameter for text, say it is not."""

        def takes(kind: type) -> bool:
            return parameter is not None and (
                parameter.annotation in (kind, kind.__name__) or isinstance(parameter.default, kind)
            )

        setup = self._setup
        words = [v for v in setup.levels.get(name, [setup.fixed.get(name)]) if isinstance(v, str)]
        if takes(bool) and (false := [word for word in words if word.lower() in FALSE_WORDS]):
            raise setup.setting_error(
                f"{self._name} takes {name} as true or false, but {false[0]} is text here, "
                "which Python counts as true. Write true and false, without quotes.",
                name,
            )
        is_switch = all(word.lower() in SWITCH_WORDS for word in words)
        if (word := setup.unquoted.get(name)) and is_switch and not takes(str):
            switch = "[true, false]" if name in setup.levels else "false"
            raise setup.setting_error(
                f"{name} has the value {word}, which reaches {self._name} as text, and Python "
                f'counts that as true. For a switch, write {switch}. For text, write "{word}" '
                "in quotes.",
                name,
            )

    def _needs_default(self, name: str, where: str) -> Exception:
        return self._setup.setting_error(
            f"{self._name} needs {name}, which is not passed {where}. "
            f"Give it a default, such as {name}=None.",
            name,
        )


class FunctionRunner:
    """Calls `train.py:train` or `package.module:name`, which only workers import."""

    portable = True

    def __init__(self, setup: Setup) -> None:
        from doe_ml.runners.function.options import FunctionOptions
        from doe_ml.runners.options import read_options

        options = read_options(FunctionOptions, setup)
        self._setup = setup
        self._source, self._name = split_import_path(options.target)
        if not (self._source and self._name):
            raise setup.error(
                f"target must name a file or module, and a function in it (got {options.target}). "
                'Write "train.py:train" or "package.module:name".',
                "target",
            )
        own = source_files(self._source, [setup.folder, *map(Path, sys.path)], setup, "target")
        self._named_files = [*own, *listed_files(options.files, setup)]

    @cached_property
    def files(self) -> tuple[Path, ...]:
        return with_local_imports(self._named_files, self._setup.folder)

    @property
    def overlap(self) -> float | None:
        return overlap_in(self.files, self._name.rpartition(".")[2])

    def prepare(self) -> None:
        setup = self._setup  # the top of a script may load its data through a C library
        mentions = Mentions(setup.folder, [setup.levels, setup.fixed])
        mentions.add_files(map(str, self.files))
        TRIAL_FILES.cover([str(setup.folder), *mentions.places])
        _ = self._callable

    def run(self, job: Job) -> float | Mapping[str, float]:
        job = Job(job.settings, job.seed, job.folder.absolute())
        with chdir(self._setup.folder):
            return self._callable.run(job)

    @cached_property
    def _callable(self) -> CallableRunner:
        function = import_name(self._source, self._name, self._setup, "target")
        return CallableRunner(function, self._setup)
