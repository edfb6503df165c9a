"""Estimators by import path, and which of them each setting reaches."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from doe_ml.errors import suggestion
from doe_ml.runners.protocol import Setup
from doe_ml.runners.user_code import import_name, split_import_path
from doe_ml.study.levels import Settings, spell


@dataclass(frozen=True, eq=False)
class Part:
    """A model or a preprocessing step."""

    prefixes: tuple[str, ...]  # what may stand before `__` in a setting meant for it
    factory: Callable[..., Any]
    arguments: frozenset[str]  # those of the factory; the other parameters are set afterwards
    defaults: Mapping[str, Any]  # of every parameter

    def parameter(self, setting: str) -> str | None:
        """The parameter that a setting reaches here, if any."""
        prefix, _, rest = setting.partition("__")
        name = rest if prefix in self.prefixes and rest in self.defaults else setting
        return name if name in self.defaults else None

    def build(self, settings: Settings, seed: int) -> Any:
        # `svc__tol` has the last word over a plain `tol`.
        ordered = sorted(settings, key=lambda setting: "__" in setting)
        given = {name: deepcopy(settings[s]) for s in ordered if (name := self.parameter(s))}
        for name, level in given.items():
            if isinstance(level, list) and isinstance(self.defaults[name], tuple):
                given[name] = tuple(level)
        seeded = {name: seed for name in self.defaults if name.split("__")[-1] == "random_state"}
        given = seeded | given
        estimator = self.factory(**{n: v for n, v in given.items() if n in self.arguments})
        later = {name: level for name, level in given.items() if name not in self.arguments}
        return estimator.set_params(**later) if later else estimator


def load_part(path: str, prefixes: tuple[str, ...], setup: Setup, *option: str) -> Part:
    """Import `sklearn.svm.SVC`, or the user's `models.py:make`, and list its parameters."""
    source, name = split_import_path(path)
    if not (source and name):
        raise setup.error(f"{path} is not an import path. {_full_path_advice(path)}", *option)
    factory = import_name(source, name, setup, *option)
    parameters = inspect.signature(factory).parameters.values()
    named = {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }
    required = [name for name, default in named.items() if default is inspect.Parameter.empty]
    part = Part(prefixes, factory, frozenset(named), named)
    reached = {part.parameter(setting) for setting in (*setup.levels, *setup.fixed)}
    if missing := [name for name in required if name not in {*reached, "random_state"}]:
        raise setup.error(
            f"{path} needs {missing[0]}. Set it under `fixed`, or name a function of your own "
            "that returns the estimator, as in models.py:make.",
            *option,
        )
    sample = part.build(first_levels(setup), seed=0) if required else factory()
    if not (hasattr(sample, "fit") and hasattr(sample, "get_params")):
        problem = f"{path} is not a scikit-learn estimator: it needs fit and get_params."
        raise setup.error(problem, *option)
    return Part(prefixes, factory, part.arguments, sample.get_params() | named)


def first_levels(setup: Setup) -> Settings:
    return {**setup.fixed, **{name: levels[0] for name, levels in setup.levels.items()}}


def check_parameters(
    names: Sequence[str], steps: Mapping[str, Part], models: Mapping[str, Part], setup: Setup
) -> None:
    """Check that each setting reaches a parameter in some trial, and never two at once."""
    for name in names:
        needs = setup.when.get(name, {})
        chosen = [spell(level) for level in needs.get("model", ())] or models
        possible_models = [models[model] for model in chosen]
        possible_steps = [part for step, part in steps.items() if True in needs.get(step, [True])]
        takers = [part for part in possible_steps if part.parameter(name)]
        takers += [part for part in possible_models if part.parameter(name)][:1]
        if len(takers) > 1 and name != "random_state":
            spellings = " or ".join(f"{part.prefixes[-1]}__{name}" for part in takers)
            raise setup.setting_error(f"{name} is ambiguous. Write {spellings}.", name)
        if not takers:
            raise setup.setting_error(_unknown(name, [*possible_models, *possible_steps]), name)


def _unknown(name: str, parts: Sequence[Part]) -> str:
    known = [parameter for part in parts for parameter in part.defaults]
    if "__" in name:
        known += [f"{x}__{p}" for part in parts for x in part.prefixes for p in part.defaults]
    owners = ", ".join(dict.fromkeys(getattr(p.factory, "__name__", p.prefixes[0]) for p in parts))
    return f"{name} is not a parameter of {owners}. {suggestion(name, known)}"


def _full_path_advice(name: str) -> str:
    from sklearn.utils import all_estimators

    for known, estimator in all_estimators():
        if known.lower() == name.lower():
            return f"Write {estimator.__module__.split('._')[0]}.{known}."
    return "Write one such as sklearn.svm.SVC, or models.py:make for your own."
