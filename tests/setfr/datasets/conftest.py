from pathlib import Path

import pytest

from setfr.datasets.layouts.base import Source
from setfr.datasets.read import read_dataset


@pytest.fixture
def read(tmp_path):
    """Reads the test's folder as a dataset."""

    def read(name, images=False, training=False, root=tmp_path, **settings):
        lists = {key: Path(settings.pop(key)) for key in ("manifest", "pairs") if key in settings}
        return read_dataset(Source(name, root, images, **lists, **settings), training)

    return read


@pytest.fixture
def spell():
    """Spells one of an index's tables with template ids, as tuples."""

    def spell(index, table, *columns):
        ids = index.templates["id"]
        rows = getattr(index, table)
        if table == "members":
            rows = rows.join(index.faces, on="face", maintain_order="left")
        named = [ids.gather(rows[name]).alias(name) for name in ("template", "a", "b") if name in rows]
        return rows.with_columns(named).select(columns).rows()

    return spell


@pytest.fixture
def write_video(tmp_path):
    """Writes a grey video of 25 frames a second."""
    import av
    import numpy as np

    def write_video(name, frames, container="mp4"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w", format=container) as file:
            stream = file.add_stream("mpeg4", rate=25, width=32, height=32)
            for _ in range(frames):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), 128, np.uint8))))
            file.mux(stream.encode())

    return write_video
