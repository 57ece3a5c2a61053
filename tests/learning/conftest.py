import numpy as np
import pytest
import torch

from setfr.learning.sampling import People


@pytest.fixture(autouse=True)
def one_seeded_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def make_people():
    """People of 12 faces each. Even rows show the person; odd rows are noise, marked on axis 0."""

    def make(count=40, seed=0):
        random = np.random.default_rng(seed)
        faces = random.normal(size=(count, 1, 16)) + 0.3 * random.normal(size=(count, 12, 16))
        faces[:, 1::2] = random.normal(size=(count, 6, 16))
        faces[..., 0] = np.tile([-1.5, 1.5], 6)
        faces = (faces / np.linalg.norm(faces, axis=-1, keepdims=True)).reshape(-1, 16)
        return People(faces.astype(np.float32), np.arange(count + 1) * 12, np.arange(count * 12))

    return make
