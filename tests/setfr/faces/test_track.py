import numpy as np
import pytest

from setfr.faces.track import Likeness, who_is_who

LIKENESS = Likeness(stranger=0.3, same=0.6)


def looks(degrees):
    """Two of these have the cosine of the angle between them."""
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def people(*faces):
    """Each face is (frame, x, side, the angle of its embedding)."""
    frames, x, side, angles = np.array(faces, float).T
    boxes = np.column_stack([x, 0 * x, x + side, side])
    return who_is_who(frames.astype(int), boxes, side**2, looks(angles).T, LIKENESS).tolist()


def test_the_subject_is_seen_most_however_large_another_face_is():
    assert people(*[(n, 0, 30, 0) for n in range(5)], (5, 0, 300, 90), (6, 0, 300, 90)) == [0] * 5 + [1] * 2


def test_a_guest_takes_the_hosts_place_and_the_host_comes_back_elsewhere():
    shots = [(0, 0)] * 2 + [(0, 90)] * 3 + [(500, 10)] * 2
    assert people(*[(n, x, 50, look) for n, (x, look) in enumerate(shots)]) == [0, 0, 1, 1, 1, 0, 0]


def test_a_track_carries_a_turning_head_but_not_a_dissolve_into_another_person():
    turning = [0, 0, 0, 0, 30, 70, 30]
    assert people(*[(n, 0, 50, look) for n, look in enumerate(turning)]) == [0] * 7
    dissolving = [0] * 8 + [45] + [90] * 4
    assert people(*[(n, 0, 50, look) for n, look in enumerate(dissolving)]) == [0] * 9 + [1] * 4


def test_look_alikes_side_by_side_are_two_people_and_a_tie_goes_to_the_larger():
    assert people(*[face for n in range(3) for face in [(n, 0, 40, 0), (n, 200, 60, 5)]]) == [1, 0] * 3


def test_the_level_of_one_person_follows_the_encoder():
    """Strangers have cosines of 0, -1, -1 and 0: a mean of -0.5 and a deviation of 0.5. One person's are 0."""
    embeddings, names = looks(np.array([0, 90, 180, 270])).T, np.array(["a", "a", "b", "b"])
    assert Likeness.of(embeddings, names) == pytest.approx((-0.375, -0.25))
