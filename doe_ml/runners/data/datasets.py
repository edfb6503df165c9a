"""Data to train on: scikit-learn's bundled sets, or the user's own table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from doe_ml.errors import TableError, listing, suggestion
from doe_ml.study.domains import Floats, Ints
from doe_ml.study.levels import Level, spell

if TYPE_CHECKING:
    import pandas as pd

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
MAX_CLASSES = 2000

_GAP = r"(?i)\?*|\.|-+|n[./]?a\.?|nan|null|<na>|#n/a"
_GAP_AMONG_NUMBERS = rf"{_GAP}|none|unknown|missing"
_ROW_LABEL = re.compile(
    r"(?i:|id|index|row(id|names?)?|unnamed.*|column \d+|.*[ _.]id)|.*[a-z]I[dD]"
)
_OTHER_WIDTH = re.compile("[\u3000\uff00-\uffef]+")


@dataclass(frozen=True)
class Columns:
    """What the columns of a table are for. Those that are not named here are features."""

    target: str
    groups: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    keep: Sequence[str] = ()  # features, even if they seem only to label the rows


@dataclass(frozen=True)
class Dataset:
    """A table as arrays. Nothing is fitted to the rows yet, so that no test row leaks."""

    features: Floats  # NaN marks a gap; a text column holds codes, with -1 for a gap
    target: NDArray[Any]
    text_columns: tuple[int, ...] = ()
    groups: Ints | None = None
    notes: tuple[str, ...] = ()  # what was left out, and why
    names: tuple[str, ...] = ()  # of a table's features
    categories: tuple[tuple[str, ...], ...] = ()  # of each text column, by code


def bundled_dataset(name: str) -> Dataset:
    from sklearn import datasets

    return Dataset(*getattr(datasets, f"load_{name}")(return_X_y=True))


def table_dataset(path: Path, columns: Columns) -> Dataset:
    """Read a table's file as a data set. Raises `TableError`."""
    from doe_ml.tables.read.file import read_table

    frame = read_table(path, must_have=[columns.target])
    try:
        return frame_dataset(frame, columns)
    except TableError as error:
        raise TableError(f"{path}: {error}") from None


def frame_dataset(frame: "pd.DataFrame", columns: Columns) -> Dataset:
    """Clean a frame into features and a target. Raises `TableError`."""
    from doe_ml.tables.infer.names import find_column, spell_rows

    names, notes = list(frame.columns), list(frame.attrs.get("notes", ()))
    target = find_column(columns.target, names, "target")
    groups = columns.groups and find_column(columns.groups, names, "groups")
    dropped = [find_column(name, names, "drop") for name in columns.drop]
    categorical = [find_column(name, names, "categorical") for name in columns.categorical]

    labels = clean_column(frame[target], target in categorical)
    if labels.nunique() < 2:
        raise TableError(f"the target {target} has fewer than two values: nothing can be learned.")
    if (blank := labels.isna()).any():
        notes.append(f"Left out, as {target} is missing: {spell_rows(frame.index[blank])}.")
        frame, labels = frame[~blank], labels[~blank]
    if labels.dtype != float and target not in categorical:
        _refuse_letters_in_both_cases(labels)
    if groups and (blank := frame[groups].isna()).any():
        raise TableError(
            f"{groups} is blank in {spell_rows(frame.index[blank])}. Give every row a group."
        )

    features: list[NDArray[Any]] = []
    text_columns, kept, categories = [], [], []
    for name in (name for name in names if name not in (target, groups, *dropped)):
        # In a table that is sorted by its target, the row's number would give the answer away.
        if only_labels_rows(frame[name]) and name not in (*categorical, *columns.keep):
            notes.append(f'Left out the column "{name}", which only labels the rows.')
            continue
        column = clean_column(frame[name], name in categorical)
        if column.dtype != float:
            text_columns.append(len(features))
            categories.append(tuple(column.factorize(sort=True)[1]))
        kept.append(name)
        features.append(column.to_numpy() if column.dtype == float else _codes(column))
    if not features:
        raise TableError(f"it has no column to predict {target} from.")
    return Dataset(
        features=np.column_stack(features).astype(float, copy=False),
        target=labels.to_numpy(),
        text_columns=tuple(text_columns),
        groups=_codes(in_one_form(frame[groups].astype(str))) if groups else None,
        notes=tuple(notes),
        names=tuple(kept),
        categories=tuple(categories),
    )


def too_many_classes(classes: int, rows: int) -> bool:
    return classes > min(MAX_CLASSES, max(20, rows / 3))


def only_labels_rows(column: "pd.Series[Any]") -> bool:
    """Whether the column is named like an id, and differs in every row."""
    measured = column.dtype.kind == "f" and (column % 1 > 0).any()  # such as a price index
    return bool(_ROW_LABEL.fullmatch(str(column.name)) and column.is_unique and not measured)


def clean_column(column: "pd.Series[Any]", categorical: bool) -> "pd.Series[Any]":
    """Read a column as floats or text, with every spelling of a gap made missing."""
    import pandas as pd

    from doe_ml.tables.infer.names import spell_rows

    if pd.api.types.is_numeric_dtype(column) and not categorical:
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    text = in_one_form(column.astype("str")).str.strip()  # as a CSV's is, though Parquet's is not
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    words = text[numbers.isna() & text.notna()]
    words = words[~words.str.fullmatch(_GAP_AMONG_NUMBERS)]
    if not categorical and numbers.notna().any() and words.empty:
        return clean_column(numbers, categorical)
    # Taken for categories, a measurement with one slip of the pen would be lost without a word.
    if not categorical and numbers.nunique() > 20 and len(words) < numbers.count() / 10:
        raise TableError(
            f'{column.name} holds numbers, but also text such as "{words.iloc[0]}" in '
            f"{spell_rows(words.index)}. Correct that, or list the column under `categorical`."
        )
    text = text.mask(text.str.fullmatch(_GAP))
    return text if categorical else _in_one_spelling(text)


def find_class(wanted: Level, labels: Sequence[Any]) -> int:
    """Which label `wanted` names: exactly, or else but for its case. Raises `TableError`."""
    name, spelt = normal_form(spell(wanted)), [spell(label) for label in labels]
    found = [code for code, label in enumerate(labels) if label == wanted or spelt[code] == name]
    found = found or [code for code, text in enumerate(spelt) if text.casefold() == name.casefold()]
    if not found:
        raise TableError(f"no row has the class {name}. {suggestion(name, spelt)}")
    if found[1:]:
        choices = listing((spelt[code] for code in found), "or")
        raise TableError(f"the class {name} could be {choices}. Spell it as the table does.")
    return found[0]


def normal_form(text: str) -> str:
    """Compose accents, and give full-width letters their usual width. m² and m2 stay apart."""
    text = _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", text)


def in_one_form(text: "pd.Series[str]") -> "pd.Series[str]":
    odd = [word for word in text.dropna().unique() if not word.isascii()]
    forms = {word: form for word in odd if (form := normal_form(word)) != word}
    return text.map(forms).fillna(text).astype("str") if forms else text


def _in_one_spelling(text: "pd.Series[str]") -> "pd.Series[str]":
    """`Yes` and `yes` are one word, and get its commonest spelling. Single letters stay apart."""
    words = text.value_counts().index
    words = words[words.str.len() > 1]
    usual = words.to_series().groupby(words.str.casefold()).transform("first")
    return text if (usual == words).all() else text.map(usual).fillna(text)


def _refuse_letters_in_both_cases(labels: "pd.Series[str]") -> None:
    letters = set(labels.unique())
    if twins := sorted(one for one in letters if one.isupper() and one.lower() in letters):
        raise TableError(
            f"{labels.name} has both {twins[0]} and {twins[0].lower()}. If they are one class, "
            "spell them alike. If they are two, list the column under `categorical`."
        )


def _codes(column: "pd.Series[Any]") -> Ints:
    return column.factorize(sort=True)[0]
