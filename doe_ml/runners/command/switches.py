"""Command lines that a script's own argparse options would misread without a word."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from doe_ml.runners.command.template import Argument
from doe_ml.runners.protocol import Setup
from doe_ml.runners.user_code import syntax_nodes


def check_switches(arguments: Sequence[Argument], files: Iterable[Path], setup: Setup) -> None:
    """Raises `RunnerError` where `false` would count as true, or a bare flag would go missing."""
    declared = dict(option for file in files if file.suffix == ".py" for option in _options(file))
    for before, argument in pairwise(arguments):
        if len(argument.placeholders) != 1 or argument.placeholders[0].form:
            continue
        name, joined = argument.placeholders[0].name, argument.opening.removesuffix("=")
        option = joined or before.opening
        keywords = declared.get(option, {})
        levels = setup.levels.get(name, (setup.fixed.get(name, ""),))
        if keywords.get("type") == "bool" and any(_means_false(level) for level in levels):
            raise setup.error(
                f"the script declares {option} with type=bool, which reads any text as true, even "
                f"false. Declare it with action='store_true', and write {{{name}:{option}}}.",
                "run",
            )
        if "store_" in keywords.get("action", "") and not joined and name in setup.when:
            raise setup.error(
                f"{option} would be left out with {{{name}}} where that factor is absent, as it "
                f"stands just before it. Move {option} to the end of the line.",
                "run",
            )


def _means_false(level: object) -> bool:
    return str(level).lower() in ("false", "0", "no", "off", "none")


def _options(file: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each option that a script gives to `add_argument`, with the source of its keywords."""
    for node in syntax_nodes(file):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
            keywords = {str(one.arg): ast.unparse(one.value) for one in node.keywords}
            for name in node.args:
                if isinstance(name, ast.Constant) and str(name.value).startswith("-"):
                    yield str(name.value), keywords
