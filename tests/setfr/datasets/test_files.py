import os
import subprocess
import sys
from pathlib import Path

import pytest

from setfr.datasets import files
from setfr.datasets.layouts import LAYOUTS
from setfr.datasets.layouts.base import Source
from setfr.errors import InputError


def input_digest(dataset, images):
    return files.input_digest(Source(dataset["name"], Path(dataset["root"]), images))


def touch(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


def test_a_folder_digest_follows_its_photos_and_nothing_else(tmp_path, write):
    dataset = {"name": "folder", "root": str(tmp_path)}
    photo = write("ann/1.jpg")
    seen = [input_digest(dataset, True)]
    write("ann/.DS_Store")
    write("ann/._1.jpg")
    assert input_digest(dataset, True) == seen[0]
    for change in (
        lambda: touch(photo),
        lambda: photo.rename(photo.with_name("2.jpg")),
        lambda: write("bob/1.jpg"),
        lambda: write("pairs.csv", "a,b\n"),
    ):
        change()
        seen.append(input_digest(dataset, True))
    assert len(set(seen)) == 5


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_manifest_digest_follows_images_outside_the_root(kind, tmp_path, write):
    import polars as pl

    photo, unlisted = write("photos/1.jpg"), write("root/2.jpg")
    table = pl.DataFrame({"subject": ["a"], "template": ["1"], "File": ["..\\photos\\1.jpg"]})
    getattr(table, f"write_{kind}")(tmp_path / f"root/manifest.{kind}")
    dataset = {"name": "manifest", "root": str(tmp_path / "root")}
    with_images, without = input_digest(dataset, True), input_digest(dataset, False)
    touch(unlisted)
    assert input_digest(dataset, True) == with_images
    touch(photo)
    assert input_digest(dataset, True) != with_images
    assert input_digest(dataset, False) == without


def test_a_benchmark_digest_follows_lists_and_images(tmp_path, write):
    lists = [write(f"meta/ijbc_{name}.txt") for name in ("face_tid_mid", "name_5pts_score", "template_pair_label")]
    dataset = {"name": "ijbc", "root": str(tmp_path)}
    with pytest.raises(InputError, match=r"looked for loose_crop/.*encoder=precomputed"):
        input_digest(dataset, True)
    seen = set()
    for path in (write("loose_crop/1.jpg"), *lists):
        seen.add(input_digest(dataset, True))
        touch(path)
    assert len(seen | {input_digest(dataset, True)}) == 5


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("manifest", "manifest.csv"),
        ("lfw", "pairs.txt"),
        ("ytf", "splits.txt"),
        ("ijba", "IJB-A_11_sets"),
        ("ijbb", "meta/ijbb_face_tid_mid.txt.*protocol/"),
        ("ijbc", "meta/ijbc_face_tid_mid.txt.*protocols/test1"),
    ],
)
def test_a_wrong_root_says_what_was_looked_for_and_found(name, wanted, tmp_path, write):
    write("root/other/1.jpg")
    write("root/data.zip")
    with pytest.raises(InputError, match=f"looked for {wanted}.*and found data.zip, other/"):
        input_digest({"name": name, "root": str(tmp_path / "root")}, True)
    with pytest.raises(InputError, match="does not exist"):
        input_digest({"name": name, "root": str(tmp_path / "absent")}, True)


def test_the_digest_imports_nothing_heavy(tmp_path, write):
    write("manifest.csv", "subject,template,path\na,1,1.jpg\n")
    program = (
        "".join(f"import setfr.datasets.layouts.{module};" for module in LAYOUTS.values())
        + "import sys, pathlib; from setfr.datasets.files import Source, input_digest;"
        "input_digest(Source('manifest', pathlib.Path(sys.argv[1])));"
        "print(sorted({'numpy', 'polars', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).strip() == "[]"
