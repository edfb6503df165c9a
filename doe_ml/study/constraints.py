"""Constraints: text that is parsed and checked, never run as Python."""

import ast
import math
from collections.abc import Collection
from dataclasses import dataclass

from simpleeval import EvalWithCompoundTypes, InvalidExpression

from doe_ml.errors import StudyError, suggestion
from doe_ml.study.levels import Settings, spell_settings

MAX_LENGTH = 1000
FUNCTIONS = {
    "abs": abs, "min": min, "max": max, "len": len, "sum": sum, "round": round,
    "sqrt": math.sqrt, "exp": math.exp, "log": math.log, "log2": math.log2, "log10": math.log10,
}  # fmt: skip
_WORDS = {"true": True, "false": False, "null": None}
_SYNTAX = (
    ast.Constant, ast.Name, ast.Load, ast.List, ast.Tuple, ast.Subscript, ast.Call, ast.IfExp,
    ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.UAdd, ast.USub, ast.Compare, ast.cmpop,
    ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow,
)  # fmt: skip


@dataclass(frozen=True)
class Constraint:
    """A rule that every trial must meet.

    `given` supplies the names that are not factors of the space at hand: the fixed settings,
    with each combination of the context factors. The rule must hold under every one of them.
    """

    text: str
    tree: ast.expr
    names: frozenset[str]
    where: str = "study"
    given: tuple[Settings, ...] = ({},)

    def allows(self, many: Collection[Settings]) -> list[bool]:
        """Decide the rule for each of the settings. It holds where a factor is absent."""
        evaluator = EvalWithCompoundTypes(functions=dict(FUNCTIONS), allowed_attrs={})
        return [
            all(self._holds(evaluator, {**given, **settings}) for given in self.given)
            for settings in many
        ]

    def _holds(self, evaluator: EvalWithCompoundTypes, settings: Settings) -> bool:
        if not self.names <= settings.keys():
            return True
        evaluator.names = {**_WORDS, **settings}
        try:
            answer = evaluator.eval(self.text, previously_parsed=self.tree)
            if not isinstance(answer, bool):
                raise TypeError(f"it gives {answer!r}, not true or false")
        except (ArithmeticError, InvalidExpression, LookupError, TypeError, ValueError) as error:
            at = spell_settings({name: settings[name] for name in sorted(self.names)})
            raise StudyError(
                f'{self.where}: the constraint "{self.text}" cannot be decided at {at}: {error}. '
                "Write a comparison that works at every level, such as `a == null or a < 8`."
            ) from None
        return answer


def parse_constraint(text: str, known: Collection[str], where: str = "study") -> Constraint:
    """Check the syntax and every name, even those behind an `and` that is never reached."""

    def refuse(problem: str) -> StudyError:
        return StudyError(f'{where}: the constraint "{text[:80]}" {problem}')

    if len(text) > MAX_LENGTH:
        raise refuse(f"is longer than {MAX_LENGTH} characters. Split it into several.")
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise refuse("is not one expression. Compare with ==, and join with and, or.") from None

    called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.BitXor):
            raise refuse("uses ^. Write ** for a power.")
        if not isinstance(node, _SYNTAX):
            raise refuse("may use only arithmetic, comparisons, `in`, `and`, `or` and `not`.")
        if node in called:
            if (function := ast.unparse(node)) not in FUNCTIONS:
                raise refuse(f"calls {function}. {suggestion(function, FUNCTIONS)}")
        elif isinstance(node, ast.Name) and node.id in known:
            names.add(node.id)
        elif isinstance(node, ast.Name) and node.id not in _WORDS:
            raise refuse(
                f"names {node.id}, which is not a factor. {suggestion(node.id, known)} "
                "A text level needs quotes."
            )
    return Constraint(text, tree, frozenset(names), where)
