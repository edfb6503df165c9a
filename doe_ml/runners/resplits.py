"""Whether the user's code lets the seed draw a new split of one data set, as its text shows."""

import ast
from collections.abc import Iterable, Mapping

_HOLD_OUTS = {
    "train_test_split": 0.25,
    "ShuffleSplit": 0.1,
    "StratifiedShuffleSplit": 0.1,
    "GroupShuffleSplit": 0.2,
}  # each with scikit-learn's default test share
_FOLDS = ("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold")
_TAKE_ROWS = ("train_test_split", "split", "cross_val_score", "cross_validate", "cross_val_predict")
_DRAWS = {"seed", "random", "rand", "randn"}


def resplit_overlap(
    nodes: Iterable[ast.AST], others: Iterable[ast.AST] = (), entry: str | None = None
) -> float | None:
    """n_test / n_train of the first such split among a file's nodes. Fresh data do not overlap.

    `others` are the nodes of the files that may call it, and `entry` a function that doe calls.
    """
    nodes = list(nodes)
    if not any(_name(node) in (*_HOLD_OUTS, *_FOLDS) for node in nodes):
        return None
    project = [*nodes, *others]
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef) and node.name != entry)
    idle = {node for one in functions if _is_unseeded(one, project) for node in ast.walk(one)}
    nodes = [node for node in nodes if node not in idle]
    # In the order in which they end, a call comes before the assignment of its result.
    nodes = sorted(nodes, key=lambda n: (getattr(n, "end_lineno", 0), isinstance(n, ast.Assign)))
    drawn, constants = set(_DRAWS), dict[str, object]()
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Constant(value)):
                constants[name] = value
    helpers = {node.name: node.args.args for node in nodes if isinstance(node, ast.FunctionDef)}
    rows = []  # for each call that takes rows, their names, unless they vary with the seed
    for node in nodes:
        if isinstance(node, ast.Assign) and _words(node.value) & drawn:
            drawn.update(*map(_words, node.targets))
        elif isinstance(node, ast.Call) and _called(node) in _TAKE_ROWS:
            last = (one for one in node.args[-1:] if not isinstance(one, ast.Constant))
            rows += [None if drawn & _words(one) else _words(one) for one in last]
        elif isinstance(node, ast.Call):  # a helper may be handed fresh rows
            given = zip(helpers.get(_called(node), ()), node.args, strict=False)
            fresh = {name.arg for name, value in given if drawn & _words(value)}
            rows = [None if one is None or one & fresh else one for one in rows]
    if "seed" in constants or (rows and all(one is None for one in rows)):
        return None
    found = (_overlap(node, constants) for node in nodes if isinstance(node, ast.Call))
    return next(filter(None, found), None)


def _is_unseeded(function: ast.FunctionDef, project: list[ast.AST]) -> bool:
    """Whether it has a `seed` that all its callers leave out or hold constant."""
    names = [one.arg for one in function.args.args + function.args.kwonlyargs if one.arg != "self"]
    if "seed" not in names or function.name.startswith("__") or function.decorator_list:
        return False
    # A function that is handed on, as to `partial`, stays among these.
    uses = {node for node in project if _name(node) == function.name}
    for call in (node for node in project if isinstance(node, ast.Call) and node.func in uses):
        given = [one.value for one in call.keywords if one.arg in ("seed", None)]
        given += call.args[names.index("seed") :][:1]
        given += [one for one in call.args if isinstance(one, ast.Starred)]
        if all(isinstance(one, ast.Constant) for one in given):
            uses.remove(call.func)
    return not uses


def _overlap(call: ast.Call, constants: Mapping[str, object]) -> float | None:
    given = {one.arg: one.value for one in call.keywords}
    if "random_state" not in given or "seed" not in _words(given["random_state"]):
        return None
    if getattr(given.get("shuffle"), "value", None) is False:
        return None

    def number(node: ast.expr | None) -> float:
        value = getattr(node, "value", None) or constants.get(getattr(node, "id", ""))
        return value if isinstance(value, int | float) else 0

    if (name := _called(call)) in _FOLDS:
        folds = max(number(given.get("n_splits", next(iter(call.args), None))) or 5, 2)
        return folds / (folds - 1)  # as every row is tested
    if name not in _HOLD_OUTS:
        return None
    shares = number(given.get("test_size")), 1 - number(given.get("train_size")), _HOLD_OUTS[name]
    share = next(one for one in shares if 0 < one < 1)
    return share / (1 - share)


def _called(call: ast.Call) -> str:
    return _name(call.func)


def _name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _words(tree: ast.AST) -> set[str]:
    """The variables, attributes and keys in an expression."""
    parts = (getattr(node, key, None) for node in ast.walk(tree) for key in ("id", "attr", "value"))
    return {part for part in parts if isinstance(part, str)}
