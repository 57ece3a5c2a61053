import numpy as np
import pytest

from setfr.evaluation.differences import Summary, over_seeds
from setfr.metrics.intervals import Evidence, Rate


def test_seeds_give_a_mean_a_spread_and_an_interval_that_holds_their_disagreement():
    def run(tar):
        metrics = {"verification": {"tar": tar, "pairs": 9000}, "curves": {"tar": [tar, 1.0]}, "notes": ["A note."]}
        return Summary(metrics, {"tar": Rate(tar, np.full(200, tar), Evidence(9000, 3000, 3000))}, hash(tar))

    metrics = over_seeds([run(0.6), run(0.7), run(0.8)]).metrics
    assert metrics["verification"] == {"tar": pytest.approx(0.7), "pairs": 9000}
    assert metrics["curves"]["tar"] == pytest.approx([0.7, 1])
    assert metrics["seeds"]["spread"]["tar"] == pytest.approx({"deviation": 0.1, "lowest": 0.6, "highest": 0.8})
    low, high = metrics["intervals"]["tar"]
    assert low < 0.65 and high > 0.75
