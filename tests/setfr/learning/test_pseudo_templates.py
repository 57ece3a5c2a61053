import numpy as np
import pytest
import torch

from setfr.learning import baselines
from setfr.learning.pseudo_templates import even_rotations, random_rotations, rotate, shifts_and_flips

pytestmark = pytest.mark.usefixtures("one_seeded_thread")


def test_even_rotations_of_a_square_are_numpys_quarter_turns():
    images = torch.rand(2, 3, 5, 5)
    expected = np.stack([np.rot90(images.numpy(), turns, axes=(2, 3)) for turns in (-1, 0, 1)], axis=1)
    np.testing.assert_allclose(even_rotations(images, 3, 135), expected, atol=1e-5)


def test_rotation_keeps_distances_in_a_wide_image():
    image, expected = torch.zeros(2, 1, 1, 5, 9)
    image[0, 0, 2, 6] = expected[0, 0, 0, 4] = 1  # two pixels right of the centre, then two above it
    torch.testing.assert_close(rotate(image, torch.tensor([[90.0]]))[0], expected, atol=1e-5, rtol=0)


def test_random_rotations_fill_their_range():
    image = torch.zeros(1, 1, 21, 21)
    image[0, 0, 10, 18] = 1
    turned, offsets = random_rotations(image, 300, 45)[0, :, 0], torch.arange(21.0) - 10
    angles = torch.atan2(-turned.sum(2) @ offsets, turned.sum(1) @ offsets).rad2deg()
    assert -47 < angles.min() < -42 and 42 < angles.max() < 47


def test_shifts_and_flips_give_every_shift_in_both_directions():
    image = torch.zeros(1, 2, 5, 9)
    image[0, :, 2, 1] = torch.tensor([1.0, 2.0])
    copies = shifts_and_flips(image, 300, limit=1)[0]
    assert copies.shape == (300, 2, 5, 9) and copies[:, 1].equal(2 * copies[:, 0])
    places = {tuple(copy[0].nonzero()[0].tolist()) for copy in copies}
    assert places == {(row, column) for row in (1, 2, 3) for column in (0, 1, 2, 6, 7, 8)}


def test_baselines_worked_by_hand():
    logits, head = torch.tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 9.0]]), torch.nn.Identity()
    assert baselines.single_image(logits, head).tolist() == [0, 0, 1]
    assert baselines.average(logits, head) == 1
    assert baselines.majority_vote(logits, head) == 0
    assert baselines.majority_vote(logits[1:], head) == 1  # a tie goes to the more confident
