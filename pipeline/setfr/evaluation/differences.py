"""Paired differences between variants that one `Evaluator` has evaluated."""

from collections.abc import Mapping

from setfr.evaluation.sections import Rate
from setfr.metrics.intervals import interval


def differences(rates: Mapping[str, Rate], baseline: Mapping[str, Rate]) -> dict[str, dict[str, float | None]]:
    """For each of the baseline's rates, by how much `rates` is higher: `value`, and its interval's `low` and `high`."""
    found = {}
    for key, base in baseline.items():
        low, high = interval(rates[key].replicates - base.replicates) or (None, None)
        found[key] = {"value": rates[key].value - base.value, "low": low, "high": high}
    return found
