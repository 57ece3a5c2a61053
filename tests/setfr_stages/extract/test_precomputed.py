import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from setfr.encoders import precomputed
from setfr.errors import InputError

PLAIN = np.arange(1, 25, dtype=np.float32).reshape(6, 4)
MIRRORED = 100 * PLAIN[::-1]
ORDER = [4, 5, 0, 2, 3, 1]
MEMBERS = [(face // 2, face, row) for face, row in enumerate(ORDER)]


@pytest.fixture
def read(tmp_path, run_extract, monkeypatch):
    monkeypatch.setattr(precomputed, "_BLOCK", 4)

    def run(name, save, **settings):
        save(tmp_path / name)
        return run_extract({"name": "precomputed", "path": str(tmp_path / name), **settings}, MEMBERS).vectors

    return run


def changed(row, value):
    vectors = PLAIN.copy()
    vectors[row] = value
    return vectors


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, PLAIN)),
        ("a.npy", lambda path: np.save(path, PLAIN.astype(np.float16))),
        ("a.npy", lambda path: np.save(path, PLAIN.astype(">f8"))),
        ("a.npy", lambda path: np.save(path, np.asfortranarray(PLAIN))),
        ("a.npz", lambda path: np.savez(path, PLAIN)),
        ("a.npz", lambda path: np.savez_compressed(path, embs=np.asfortranarray(PLAIN), names=np.array([None]))),
        ("a.npz", lambda path: np.savez(path, embs=PLAIN, embs_f=MIRRORED)),
        ("a.parquet", lambda path: pl.DataFrame({"id": range(6), "embedding": PLAIN}).write_parquet(path)),
        ("A.PARQUET", lambda path: pq.write_table(pa.table({"features": PLAIN.tolist()}), path)),
    ],
)
def test_every_format_joins_on_the_dataset_row(read, name, save):
    assert_array_equal(read(name, save), PLAIN[ORDER])


def test_flipped_embeddings_are_added(read):
    both, joined = (PLAIN + MIRRORED)[ORDER], np.hstack([PLAIN, MIRRORED])
    assert_array_equal(read("a.npz", lambda path: np.savez(path, embs=PLAIN, embs_f=MIRRORED), flip=True), both)
    assert_array_equal(read("a.npy", lambda path: np.save(path, joined), flip_appended=True), both)
    assert_array_equal(read("a.npy", lambda path: None, flip_appended=True, flip=False), PLAIN[ORDER])


@pytest.mark.parametrize(
    ("array", "settings", "message"),
    [
        (PLAIN[:5], {}, "has 5 rows, but the dataset has 6"),
        (changed((3, 1), np.nan), {}, r"row 3 \(counting from 0\).*NaN"),
        (changed(2, 0), {}, "row 2 .*all zeros"),
        (changed((5, 0), np.inf), {}, "row 5 .*infinite"),
        (np.hstack([PLAIN, changed(1, 0)]), {"flip_appended": True}, "row 1 .*flipped part is all zeros"),
        (PLAIN[:, :3], {"flip_appended": True}, "no halves"),
        (PLAIN, {"flip": True}, "no embs_f"),
        (PLAIN.ravel(), {}, r"shape \(24,\)"),
        (PLAIN.astype(object), {}, "never unpickled"),
    ],
)
def test_bad_arrays_are_named(read, array, settings, message):
    with pytest.raises(InputError, match=message):
        read("a.npy", lambda path: np.save(path, array), **settings)


def cut_short(path):
    np.save(path, PLAIN)
    path.write_bytes(path.read_bytes()[:-4])


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.npy", cut_short, "ends before its last row"),
        *((f"a.{kind}", lambda path: path.write_text("text"), "cannot be read") for kind in ("npy", "npz", "parquet")),
        ("a.pkl", lambda path: path.write_text("text"), r"\.npy, \.npz or \.parquet"),
        ("a.npz", lambda path: np.savez(path, a=PLAIN, b=PLAIN), "Name the embeddings 'embs'"),
        ("a.parquet", lambda path: pl.DataFrame(PLAIN).write_parquet(path), "expected a column 'embedding'"),
        ("a.parquet", lambda path: pq.write_table(pa.table({"e": [[1.0, 2]] * 5 + [None]}), path), "row 5 .*0 numbers"),
    ],
)
def test_bad_files_are_named(read, name, save, message):
    with pytest.raises(InputError, match=message):
        read(name, save)
