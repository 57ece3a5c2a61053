import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from setfr.metrics import identification
from setfr.metrics.identification import Outcomes, search
from setfr.metrics.scoring import CosineScorer


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from([5, 600]), st.sampled_from([0, 0.3]))
def test_search_equals_sorting_each_probe(seed, size, probes, failures):
    rng = np.random.default_rng(seed)
    count = size + probes
    vectors = rng.integers(-2, 3, (count, 3)).astype(np.float32)  # whole scores, many of them tied
    failed, subject = rng.random(count) < failures, rng.integers(8, size=count)
    gallery, probes = np.split(rng.permutation(count), [size])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(identification, "_BLOCK_CELLS", 1)
        found = search(CosineScorer(vectors, failed), gallery, probes, subject)
    for place, probe in enumerate(probes):
        live = [] if failed[probe] else gallery[~failed[gallery]]
        candidates = sorted((-vectors[probe] @ vectors[one], subject[one] == subject[probe]) for one in live)
        assert found.mated[place] == (subject[probe] in subject[gallery])
        assert found.rank[place] == next((rank for rank, (_, mate) in enumerate(candidates, 1) if mate), np.inf)
        assert found.top[place] == (-candidates[0][0] if candidates else -np.inf)


def test_open_set_rates_by_hand():
    strangers = [9, 7, 7, 5, 4, 3, 2, 1, 0, -np.inf]
    outcomes = Outcomes(
        mated=np.arange(15) < 5,
        rank=np.array([1, 1, 1, 2, np.inf] + [np.inf] * 10),
        top=np.array([10, 8, 7, 20, 20, *strangers]),
    )
    assert [outcomes.rank_rate(rank) for rank in (1, 2, 1000)] == [0.6, 0.8, 0.8]
    assert [outcomes.tpir(fpir) for fpir in (0.01, 0.1, 0.2, 0.3)] == [(0.2, 9), (0.4, 7), (0.4, 7), (0.6, 5)]
    assert [outcomes.tpir(fpir, "nearest") for fpir in (0.01, 0.1, 0.2, 0.3)] == [(0.2, 9)] * 2 + [(0.4, 7)] * 2
    assert outcomes.tpir(0.9) == (0.6, -np.inf)
