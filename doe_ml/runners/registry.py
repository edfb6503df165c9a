"""From a study's `runner` section to a runner, through the entry-point group."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from doe_ml.errors import RunnerError, suggestion
from doe_ml.runners.protocol import Runner, Setup
from doe_ml.study.levels import Level, identity

if TYPE_CHECKING:
    from doe_ml.study.study import Study

GROUP = "doe_ml.runners"


def runner_setup(study: "Study") -> Setup:
    """Gather what the runner is built from, as plain data that can be sent to a worker."""
    if study.runner is None:
        raise RunnerError(
            f"{study.source.where(())}: the study has no runner, so it can be planned but not run. "
            'Add one, such as `runner: {type: function, target: "train.py:train"}`.'
        )
    options = {key: value for key, value in study.runner.items() if key != "type"}
    return _setup(study, study.runner["type"], options)


def callable_setup(study: "Study") -> Setup:
    """The set-up for a `CallableRunner`, whose study needs no `runner` section."""
    return _setup(study, "function", {})


def open_runner(study: "Study") -> tuple[Setup, Runner]:
    """Build the main process's runner, with its options and files checked, but not prepared."""
    setup = runner_setup(study)
    runner = _checked(study, _construct(setup))
    getattr(runner, "files", ())  # a `plannable` runner looks for them only now
    return setup, runner


def declared_overlap(study: "Study") -> float | None:
    """Ask a `plannable` runner for its `overlap`. Any other is not built, and may be missing."""
    from importlib.metadata import entry_points

    plannable = False
    with suppress(Exception):  # `doe run` says what is wrong
        plannable = entry_points(group=GROUP)[(study.runner or {})["type"]].load().plannable
    if not plannable:
        return None
    return getattr(_checked(study, _construct(runner_setup(study))), "overlap", None)


def build_runner(setup: Setup) -> Runner:
    """Build a worker's runner, ready for its first trial."""
    return _prepared(setup, _construct(setup))


def worker_recipe(setup: Setup, runner: Runner) -> bytes:
    """A pickled function that gives a worker its runner.

    A runner that says it is `portable` is sent as it is, which spares each worker the imports that
    checking its options takes. Any other is built again there.
    """
    if getattr(runner, "portable", False):
        return pickle.dumps(partial(_prepared, setup, runner))
    return pickle.dumps(partial(build_runner, setup))


def _checked(study: "Study", runner: Runner) -> Runner:
    study.refuse_refining_on_test({}, getattr(runner, "test_metrics", ()))
    return runner


def _prepared(setup: Setup, runner: Runner) -> Runner:
    if prepare := getattr(runner, "prepare", None):
        _blaming_the_setup(setup, prepare)
    return runner


def _setup(study: "Study", kind: str, options: dict[str, object]) -> Setup:
    if "seed" in study.fixed:
        raise RunnerError(
            f"{study.source.where(('fixed', 'seed'))}: seed cannot be fixed, as each trial has "
            f"its own. Write `seeds: [{study.fixed['seed']}]` in its place."
        )
    levels: dict[str, dict[str, Level]] = {}
    for factor in study.space.factors:
        domain = factor.domain
        listed = domain.levels if hasattr(domain, "levels") else map(domain.level, (-1, 1))
        levels.setdefault(factor.name, {}).update({identity(level): level for level in listed})
    when: dict[str, dict[str, tuple[Level, ...]]] = {}
    for factor in study.space.factors:
        needs: dict[str, tuple[Level, ...]] = {}
        for condition in factor.when:
            needs = when.get(condition.parent, {}) | needs
            if len(condition.levels) < len(levels[condition.parent]):
                needs[condition.parent] = condition.levels
        # A factor's cases may cover every branch between them.
        if needs and len(study.space.columns(factor.name)) == 1:
            when[factor.name] = needs
    source = study.source
    return Setup(
        type=kind,
        options=options,
        folder=study.folder,
        levels={name: tuple(found.values()) for name, found in levels.items()},
        fixed=study.fixed,
        metric=study.metric,
        when=when,
        required=tuple(rule.metric for rule in study.require),
        context=tuple(one.name for one in study.space.factors if one.role == "context"),
        unquoted={
            str(at[1]): word
            for at, word in source.unquoted.items()
            if at[0] == "fixed" or (at[0] == "factors" and "when" not in at[2:])
        },
        places={at: source.where(at) for at in source.lines if len(at) <= 3},
    )


def _construct(setup: Setup) -> Runner:
    from importlib.metadata import entry_points

    installed = entry_points(group=GROUP)
    if setup.type not in installed.names:
        raise setup.error(
            f"there is no runner of type {setup.type}. "
            f"{suggestion(setup.type, sorted(installed.names))} "
            "A plug-in must be installed in the same environment as doe.",
            "type",
        )
    rivals = sorted({entry.value for entry in installed.select(name=setup.type)})
    if len(rivals) > 1:
        raise setup.error(
            f"several runners are named {setup.type}: {', '.join(rivals)}. Uninstall all but one.",
            "type",
        )
    try:
        factory = installed[setup.type].load()
    except Exception as error:
        raise setup.error(
            f"the runner {setup.type} ({rivals[0]}) cannot be imported: "
            f"{type(error).__name__}: {error}. Reinstall its package, with what that needs.",
            "type",
        ) from error
    runner: Runner = _blaming_the_setup(setup, lambda: factory(setup))
    if not callable(getattr(runner, "run", None)):
        raise setup.error(f"{rivals[0]} is not a runner: it has no method run(job).", "type")
    return runner


def _blaming_the_setup(setup: Setup, start: Callable[[], Runner]) -> Runner:
    """Whatever stops a runner from starting would stop every trial. Say so, with a line."""
    try:
        return start()
    except RunnerError as error:
        if str(error).startswith(tuple(setup.places.values())):
            raise
        raise setup.error(str(error)) from error
    except Exception as error:
        problem = f"the runner {setup.type} could not start: {type(error).__name__}: {error}"
        raise setup.error(problem) from error
