"""Twenty-four grey faces on which any encoder can be tried.

`trial_faces.jpg` is two rows of the sample's photos, a column for each person. They are from the ORL Database of
Faces: credit the Olivetti Research Laboratory. This project's licence does not cover them.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from setfr.encoders.runner import Crops
from setfr.faces import align
from setfr.faces.images import read_image

PEOPLE = 12
_BOX = np.array([[24.0, 30.0, 100.0, 128.0]])  # The portraits are framed alike, so no detector has to be loaded.


def trial_faces(size: int, crop: str = "five_point") -> tuple[Crops, NDArray[Any]]:
    """The crops (24, size, size, 3), and the number of the person that each shows."""
    sheet = read_image(Path(__file__).with_suffix(".jpg"))
    [matrix] = align.crop_transforms(_BOX, np.full((1, 5, 2), np.nan), crop, size)
    photos = [photo for row in np.vsplit(sheet, 2) for photo in np.hsplit(row, PEOPLE)]
    return np.array([align.warp(photo, matrix, size) for photo in photos]), np.arange(len(photos)) % PEOPLE
