"""The options that come with a table, checked against its columns."""

from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

from doe_ml.errors import TableError, suggestion
from doe_ml.study.file.factors import find_level
from doe_ml.study.levels import Level, Names, Settings, as_list, spell
from doe_ml.study.space import Space
from doe_ml.study.terms import term_names
from doe_ml.tables.infer.columns import typed_level
from doe_ml.tables.infer.names import find_column, matches
from doe_ml.tables.tools.source import SourceTable


@dataclass(frozen=True)
class Choices:
    """The columns that each option names, as the table spells them."""

    factors: list[str] | None  # None: infer them
    categorical: list[str]
    log: list[str]
    block: list[str]
    exact_terms: bool  # the user gave the model's terms, so nothing is to be inferred
    shown: Mapping[str, str]  # where a column goes by another name in the results

    def label(self, column: str) -> str:
        return self.shown.get(column, column)


def resolve(
    source: SourceTable,
    factors: Names | None,
    categorical: Names,
    log: Names,
    block: Names,
    terms: Names | None,
) -> Choices:
    """Find the columns that each option names."""
    columns = list(source.frame.columns)

    def find(names: Names | None, option: str) -> list[str]:
        found = [_find(source, name, option) for name in as_list(names)]
        if source.response in found:
            raise TableError(f"{source.response} is the response, so it cannot be in {option} too.")
        return list(dict.fromkeys(found))

    named, blocks = find(factors, "--factors"), find(block, "--block")
    shown = {old: new for old, new in (source.settings or {}).items() if new != source.response}
    # Terms are parsed again later, so their factors keep the user's spelling.
    spellings: dict[str, str] = {}
    for term in as_list(terms):
        for name in term_names(term, _AnySpelling(columns)):
            column = find([name], "--terms")[0]
            if spellings.setdefault(column, name) != name:
                raise TableError(f'--terms has both "{spellings[column]}" and "{name}". Keep one.')
    # A block that is also named as a factor is fitted once: as a term if it is in one.
    categories = find(categorical, "--categorical") + [c for c in blocks if c in spellings]
    blocks = [column for column in blocks if column not in spellings]
    named = [column for column in dict.fromkeys([*named, *spellings]) if column not in blocks]
    given = bool(as_list(factors) or spellings)
    return Choices(
        factors=named if given else None,
        categorical=categories,
        log=find(log, "--log"),
        block=blocks,
        exact_terms=bool(spellings),
        shown=shown | spellings,
    )


def find_baseline(given: Settings, space: Space) -> Settings:
    """The baseline under the factors' names and with their levels, which may come as text."""
    baseline = {}
    for wanted, value in given.items():
        found = matches(str(wanted), space.names)
        if len(found) != 1:
            raise TableError(
                f"the baseline sets {wanted}, which is not a factor. "
                + suggestion(wanted, space.names)
            )
        baseline[found[0]] = _baseline_level(space, found[0], value)
    return baseline


def _baseline_level(space: Space, name: str, value: Level) -> Level:
    advice = ""
    for column in space.columns(name):
        domain = space.factors[column].domain
        levels = getattr(domain, "levels", ())
        alike = [level for level in levels if spell(level).casefold() == str(value).casefold()]
        for reading in ([value] if isinstance(value, str) else []) + [typed_level(value), *alike]:
            try:
                return find_level(domain, reading)
            except ValueError as problem:
                advice = str(problem)
    raise TableError(f"the baseline sets {name} to {value}, which no row has. {advice}")


def _find(source: SourceTable, name: str, option: str) -> str:
    """A tool's settings come first: `lr` is MLflow's `params.lr`, not a metric of that name."""
    columns = list(source.frame.columns)
    found = [] if name in source.blocks else matches(name, source.settings or ())
    if name in columns and name not in (source.settings or {}).values():
        found = []
    return found[0] if len(found) == 1 else find_column(name, columns, option)


class _AnySpelling(AbstractSet[str]):
    """Column names, which contain every spelling that matches one of them."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __contains__(self, name: object) -> bool:
        return bool(matches(str(name), self._names))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
