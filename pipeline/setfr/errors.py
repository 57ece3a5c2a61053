"""The error that users can mend themselves."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or settings. The message names the place, the cause and the way out."""


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, and the rest."""
    names = list(valid)
    nearest = get_close_matches(typed.lower(), names, n=1, cutoff=0.5)
    return (f"Did you mean {nearest[0]}? " if nearest else "") + f"Valid: {', '.join(names)}."
