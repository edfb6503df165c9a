import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doe_ml.study.levels import identity
from doe_ml.tables.read.escaping import guard, read_level, unguard, write_level

TEXT = st.text("'=-+@\t\r 1e.\"[]nul", max_size=6) | st.text()
PLAIN = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | TEXT
LEVELS = PLAIN | st.lists(PLAIN, max_size=3) | st.dictionaries(TEXT, PLAIN, max_size=2)


@pytest.mark.parametrize(
    ("level", "cell"),
    [
        ("adam", "adam"),
        (None, "null"),
        ("null", '"null"'),
        (True, "true"),
        ([64, 32], "[64, 32]"),
        ("1e3", '"1e3"'),
        ("", '""'),
        (" a", '" a"'),
        ("NaN", "NaN"),
        (-1.5e-07, "-1.5e-07"),
        ("=1+1", "'=1+1"),
        ("-2+3", "'-2+3"),
        ("@sum", "'@sum"),
        ("'=quoted", "''=quoted"),
        ("'tis", "'tis"),
    ],
)
def test_spelling(level, cell):
    assert guard(write_level(level)) == cell


@settings(max_examples=300)
@given(LEVELS)
def test_every_level_reads_back_with_its_type(level):
    cell = guard(write_level(level))
    assert cell
    assert identity(read_level(unguard(cell))) == identity(level)
