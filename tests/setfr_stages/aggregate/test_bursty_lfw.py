"""Accuracy on real embeddings with simulated bursts, against figures from independent code."""

import json

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import setfr

FARS = ("1e-4", "1e-3", "1e-2")
GENUINE_PAIRS = 918


@pytest.fixture(scope="module")
def accepted(bursty_lfw, dataset):
    """Genuine pairs accepted at each FAR, over all pairs of test templates."""
    manifest, features = bursty_lfw

    def count(one_face_per_medium=False, **settings):
        rows = manifest.with_row_index()
        if one_face_per_medium:
            rows = rows.unique(["template", "media"], keep="first", maintain_order=True)
        template = np.unique(rows["template"], return_inverse=True)[1]
        data = dataset(
            features[rows["index"]], template, medium=rows["media"], split=rows["split"], subject=rows["subject"]
        )
        templates = rows.unique("template").sort("template")
        tested = (templates["split"] == "test").to_numpy()
        vectors, subject = data.run(**settings).vectors[tested], templates["subject"].to_numpy()[tested]
        a, b = np.triu_indices(len(subject), 1)
        scores, same = (vectors @ vectors.T)[a, b], subject[a] == subject[b]
        assert same.sum() == GENUINE_PAIRS
        impostors = np.sort(scores[~same])[::-1]
        return np.array([(scores[same] > impostors[int(float(far) * len(impostors))]).sum() for far in FARS])

    return count


@pytest.mark.parametrize("name", ["mean", "self_similarity", "gmp", "gmp, lambda 0.1", "media", "insightface"])
def test_methods_match_plain_code_within_two_pairs(shared, accepted, name):
    expected = json.loads((shared / "bursty_lfw/expected.json").read_text())["tar_at_far"][name]
    method, _, lam = name.partition(", lambda ")
    found = accepted(method=method, quality="none", **{"lambda": float(lam or 1)})
    assert np.abs(found - [round(expected[far] * GENUINE_PAIRS) for far in FARS]).max() <= 2


def test_qa_gmp_with_norm_quality(accepted):
    assert accepted(method="qa_gmp")[1] / GENUINE_PAIRS >= 0.81


def test_auto_beats_the_insightface_recipe(accepted):
    gain = (accepted(method="auto") - accepted(method="insightface")) / GENUINE_PAIRS
    assert (gain >= [0.08, 0.04, 0]).all()


def test_auto_is_no_worse_than_the_mean_without_bursts(accepted):
    assert (accepted(True, method="auto") >= accepted(True, method="mean")).all()


def test_quickshift_agrees_with_the_authors(shared, bursty_lfw):
    manifest, features = bursty_lfw
    reference = json.loads((shared / "bursty_lfw/quickshiftpp_groups.json").read_text())
    template = manifest["template"].to_numpy()
    agreement = [
        adjusted_rand_score(groups, setfr.burst.quickshift(features[template == int(number)], k=8, beta=0.3))
        for number, groups in reference["groups_by_template"].items()
    ]
    assert np.mean(agreement) >= 0.95
