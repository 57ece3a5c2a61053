import numpy as np
import pytest

from setfr.encoders.conventions import separation


def test_separation_by_hand():
    # Genuine cosines are 1 and 0, impostor ones 0, -1, 0 and -1: means 1 apart, both deviations 0.5.
    embeddings = np.array([[1, 0], [2, 0], [0, 3], [-1, 0]], np.float32)
    assert separation(embeddings, np.array([0, 0, 1, 1])) == pytest.approx(2)
