"""An encoder put to telling the people in a video apart."""

import threading
from contextlib import nullcontext

import polars as pl

from setfr.encoders.encoder import Encoder
from setfr.encoders.stream import embed_files
from setfr.encoders.trial_faces import trial_faces
from setfr.faces.align import Floats
from setfr.faces.findings import transforms
from setfr.faces.track import Likeness


class Recogniser:
    """It learns from the trial faces how alike the encoder finds strangers. Threads may share one."""

    def __init__(self, encoder: Encoder, crop: str) -> None:
        self._encoder, self._crop = encoder, crop
        self._turn = threading.Lock() if encoder.on_gpu else nullcontext()
        crops, people = trial_faces(encoder.spec.size, crop)
        self.likeness = Likeness.of(encoder.embed(crops).astype(float), people)

    def embed(self, video: str, faces: pl.DataFrame) -> Floats:
        """Of `faces` with a `frame` and a finding's columns. Zeros for one that cannot be cut out."""
        matrices = transforms(faces.with_columns(usable=True), self._crop, self._encoder.spec.size, aligned=False)
        with self._turn:
            embedded = embed_files(self._encoder, [video] * len(faces), faces["frame"].to_list(), matrices)
        return embedded.embeddings.astype(float)
