import numpy as np
import pytest

from setfr.learning.sampling import Instances, People, Sampler, dynamic_size
from setfr.learning.validation import hold_out, instance_pairs

pytestmark = pytest.mark.usefixtures("one_seeded_thread")

BURST = np.eye(2)[[0, 0, 0, 1]]  # S = (3/4, 3/4, 3/4, 1/4); α at λ = 1 is (1/4, 1/4, 1/4, 1/2)


@pytest.mark.parametrize(
    ("sampler", "weights"),
    [
        (Sampler("uniform"), [1, 1, 1, 1]),
        (Sampler("self_similarity"), [1, 1, 1, 9]),
        (Sampler("self_similarity", lambda2=1), [1, 1, 1, 3]),
        (Sampler("gmp"), np.exp([2.5, 2.5, 2.5, 5])),
        (Sampler("gmp", lam=0, lambda3=3), np.exp([1, 1, 1, 3])),
        (Sampler("gmp", lambda3=1e6), [0, 0, 0, 1]),
    ],
)
def test_probabilities_worked_by_hand(sampler, weights):
    np.testing.assert_allclose(sampler.probabilities(BURST), np.divide(weights, np.sum(weights)))


@pytest.mark.parametrize(("lambda1", "share"), [(0, 1 / 2), (0.5, 2 / 3), (1, 4 / 5)])
def test_quickshift_draws_groups_by_a_power_of_their_size(lambda1, share):
    faces = np.eye(32)[[0] * 16 + [1] * 4]
    chances = Sampler("quickshift", lambda1=lambda1, k=3).probabilities(faces)
    np.testing.assert_allclose(chances, [share / 16] * 16 + [(1 - share) / 4] * 4)


@pytest.mark.parametrize("name", ["uniform", "quickshift", "self_similarity", "gmp"])
@pytest.mark.parametrize("count", [1, 12])
def test_identical_faces_are_drawn_uniformly(name, count):
    np.testing.assert_allclose(Sampler(name).probabilities(np.eye(3)[[0] * count]), 1 / count)


def test_draws_follow_the_probabilities_within_each_person():
    people = People(np.vstack([BURST[:1], BURST, BURST[:2]]), np.array([0, 1, 5, 7]), np.zeros(7, int))
    rows = Instances(people, Sampler("self_similarity")).draw(np.array([1, 0, 2]), 20_000, np.random.default_rng(0))
    expected = [np.array([0, 1, 1, 1, 9, 0, 0]) / 12, np.eye(7)[0], [0, 0, 0, 0, 0, 0.5, 0.5]]
    np.testing.assert_allclose([np.bincount(row, minlength=7) / 20_000 for row in rows], expected, atol=0.01)


def test_dynamic_sizes_are_exponential():
    random = np.random.default_rng(0)
    sizes = np.array([dynamic_size(15, random) for _ in range(5000)])
    assert (sizes.min(), sizes.max()) == (2, 60)
    assert sizes.mean() == pytest.approx(15, abs=0.6)
    assert np.median(sizes) == pytest.approx(2 + 13 * np.log(2), abs=1)


def test_validation_halves_share_no_medium():
    media = np.array([0, 0, 0, 1, 2, 2, 3, 3, 3])
    people = People(np.ones((9, 2)), np.array([0, 6, 9]), media)
    for left, right in instance_pairs(people, np.array([0, 1]), 8, np.random.default_rng(0)):
        assert not set(media[left[0]]) & set(media[right[0]])
        assert not set(left[1]) & set(right[1]) and {*left[1], *right[1]} <= {6, 7, 8}


@pytest.mark.parametrize(("count", "share", "held"), [(40, 0.1, 4), (40, 0, 0), (5, 0.1, 2), (3, 0.5, 0)])
def test_how_many_people_are_held_out(make_people, count, share, held):
    assert len(hold_out(make_people(count), share, np.random.default_rng(0))) == held
