import polars as pl

from setfr.datasets.layouts.base import Source
from setfr.datasets.read import read_dataset


def labels(root):
    return read_dataset(Source("manifest", root, images=False)).labels


def test_a_template_takes_its_commonest_value_however_it_is_spelt(write, tmp_path):
    rows = ["a;1;left", "a;1;LEFT", "a;1;right", "a;2;left", "a;2;right", "b;3;NA", "b;4;", "b;4;none", "b;5;Left"]
    write("manifest.csv", "\n".join(["subject;template;Head Pose", *rows]))
    assert labels(tmp_path).rows() == [
        ("head_pose", 0, "left", True),
        ("head_pose", 1, None, True),
        ("head_pose", 2, None, False),
        ("head_pose", 3, "none", False),
        ("head_pose", 4, "left", False),
    ]


def test_columns_that_cannot_be_groups_do_no_harm(tmp_path):
    columns = {"subject": list("aab"), "template": list("xyz"), "age": [20, 20, 30], "box": [[1], [2], [3]], "line": 1}
    pl.DataFrame(columns).write_parquet(tmp_path / "manifest.parquet")
    assert labels(tmp_path).select("column", "value").unique(maintain_order=True).rows() == [
        ("age", "20"),
        ("age", "30"),
        ("line", "1"),
    ]
