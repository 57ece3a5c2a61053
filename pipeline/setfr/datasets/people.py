"""Telling whether two datasets name the same person."""

import polars as pl


def also_in(subjects: pl.Series, others: pl.Series) -> pl.Series:
    """Which `subjects` are among `others`. Two datasets may write one name as Al_Gore and as al gore."""
    return _spelling(subjects).is_in(_spelling(others).implode())


def _spelling(subjects: pl.Series) -> pl.Series:
    return subjects.str.to_lowercase().str.replace_all(r"[\s_]+", " ").str.strip_chars()
