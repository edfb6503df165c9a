"""MovieLens 100K and 1M, as GroupLens ships them: the zip file, or the folder inside it."""

import csv
import io
import zipfile
import zlib
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from doe_ml.errors import TableError

if TYPE_CHECKING:
    import pandas as pd

TARGET, POSITIVE_FROM, NUMERIC = "rating", 3, "age"
COLUMNS = ["movie", "user", "occupation", "zip", "gender", "genres", NUMERIC, TARGET]

_GENRES = [
    "unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary",
    "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi",
    "Thriller", "War", "Western",
]  # fmt: skip
_RATINGS = ["user", "movie", TARGET, "time"]
# The 100K README calls all three files tab-separated, but only u.data is.
_LAYOUTS = {
    "u.data": ("\t", _RATINGS),
    "u.user": ("|", ["user", NUMERIC, "gender", "occupation", "zip"]),
    "u.item": ("|", ["movie", "title", "released", "on_video", "link", *_GENRES]),
    "ratings.dat": ("::", _RATINGS),
    "users.dat": ("::", ["user", "gender", NUMERIC, "occupation", "zip"]),
    "movies.dat": ("::", ["movie", "title", "genres"]),
}
_EDITIONS = (("u.data", "u.user", "u.item"), ("ratings.dat", "users.dat", "movies.dat"))


def is_movielens(path: Path) -> bool:
    """Whether the path can only mean MovieLens."""
    return path.is_dir() or path.suffix.lower() == ".zip" or path.name in _LAYOUTS


def movielens_files(path: Path) -> tuple[Path, ...]:
    """The zip file, or else the files of ratings, users and movies."""
    if path.is_file() and path.name not in _LAYOUTS:
        return (path,)
    folder = path if path.is_dir() else path.parent
    files = [file for file in (*folder.glob("*"), *folder.glob("ml-*/*")) if file.is_file()]
    return tuple(map(Path, _edition(list(map(str, files)), folder)))


def read_movielens(path: Path) -> "pd.DataFrame":
    """Read one row of COLUMNS for each rating. Raises `TableError`."""
    try:
        ratings, users, movies = (_parse(name, data) for name, data in _contents(path).items())
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(f"{path} cannot be read ({error}). Download it again.") from None
    if "genres" not in movies:
        movies["genres"] = ["|".join(compress(_GENRES, row)) for row in movies[_GENRES].to_numpy()]
    for key, facts in ("user", users), ("movie", movies):
        if facts[key].duplicated().any() or not ratings[key].isin(facts[key]).all():
            raise TableError(f"{path}: each rated {key} must be listed once. Download it again.")
    return ratings.merge(users, "left", "user").merge(movies, "left", "movie")[COLUMNS]


def _contents(path: Path) -> dict[str, bytes]:
    files = movielens_files(path)
    if len(files) > 1:
        return {str(file): file.read_bytes() for file in files}
    with zipfile.ZipFile(path) as archive:
        return {f"{path}/{name}": archive.read(name) for name in _edition(archive.namelist(), path)}


def _edition(files: list[str], place: Path) -> list[str]:
    """Of these files, those of ratings, users and movies."""
    found = [
        [file for name in names for file in files if Path(file).name == name] for names in _EDITIONS
    ]
    whole = [edition for edition in found if len(edition) >= 3]
    if len(whole) != 1 or len(whole[0]) != 3:
        raise TableError(
            f"{place} does not hold one edition of MovieLens: 100K has u.data, u.user and u.item, "
            "and 1M has ratings.dat, users.dat and movies.dat. For your own table, name its file."
        )
    return whole[0]


def _parse(name: str, data: bytes) -> "pd.DataFrame":
    import pandas as pd

    separator, columns = _LAYOUTS[Path(name).name]
    # pandas is ten times faster with a separator of one character.
    text = io.BytesIO(data.replace(separator.encode(), b"\x1f"))
    try:
        frame = pd.read_csv(
            text,
            sep="\x1f",
            header=None,
            encoding="latin-1",
            quoting=csv.QUOTE_NONE,
            low_memory=False,
        )
        frame.columns = pd.Index(columns)
        return frame.astype({column: int for column in columns if column in _RATINGS})
    except ValueError:
        raise TableError(
            f"{name} should have {len(columns)} values on each line, separated by {separator!r}. "
            "Use the file as GroupLens ships it."
        ) from None
