import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from setfr.datasets.numbering import Numbering

IDS = st.integers(0, 12).map(str) | st.sampled_from(["007", "+7", "7.0", "-1", "x", "4294967303"])


@given(known=st.lists(IDS, min_size=1, unique=True), asked=st.lists(IDS))
@example(known=["12", "0", "7"], asked=["7", "12", "0", "7"])
@example(known=["12", "7"], asked=["07"])
@example(known=["12", "7"], asked=["3"])
@example(known=["12", "7"], asked=["13"])
def test_ids_are_found_as_text(known, asked):
    found = Numbering(pl.Series(known))(pl.Series(asked, dtype=pl.String))
    assert found.to_list() == [known.index(name) if name in known else None for name in asked]
