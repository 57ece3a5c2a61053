import numpy as np
import pytest

from setfr.calibration.whitening import fit_whitening
from setfr.pooling.apply import Templates

# The mean lies along the first axis. Each other axis has two templates, one on each side.
FACES = [
    [0.6, 0.8, 0, 0],
    [0.6, -0.8, 0, 0],
    [0.8, 0, 0.6, 0],
    [0.8, 0, -0.6, 0],
    [0.96, 0, 0, 0.28],
    [0.96, 0, 0, -0.28],
]
VARIANCES = np.array([0.8, 0.6, 0.28]) ** 2


@pytest.fixture
def templates():
    """The first holds nine long copies, which must count as one face."""
    sizes = np.array([9, 1, 1, 1, 1, 1])
    faces = np.repeat(np.array(FACES) * [[5], [1], [1], [1], [1], [1]], sizes, axis=0)
    return Templates(sizes, faces, np.ones(14), np.ones(14), np.arange(14))


def test_whitening_removes_the_mean_and_damps_each_direction_by_its_variance(templates):
    expected = np.diag([0, *(1 + VARIANCES / 0.6**2 / 2) ** -0.5])
    np.testing.assert_allclose(fit_whitening(templates), expected, atol=1e-9)


def test_whitening_within_people_spares_what_tells_them_apart(templates):
    expected = np.diag([0, 1, *(1 + VARIANCES[1:] / VARIANCES[1:].mean() / 2) ** -0.5])
    np.testing.assert_allclose(fit_whitening(templates, np.array([0, 1, 2, 2, 3, 3])), expected, atol=1e-9)
