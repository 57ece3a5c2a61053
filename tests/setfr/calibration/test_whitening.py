import numpy as np

from setfr.calibration.whitening import fit_whitening


def test_whitening_counts_templates_equally_and_damps_their_shared_direction():
    templates = [np.array([[2.0, 0]] * 9), np.array([[1.0, 0]]), np.array([[3.0, 0]]), np.array([[0, 1.0]])]
    np.testing.assert_allclose(fit_whitening(templates), np.diag([1.75**-0.5, 1.25**-0.5]), atol=1e-12)
