import pytest
from pydantic import ValidationError

from setfr_stages import index
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import IndexPlan
from setfr_stages.engine.survey import survey
from setfr_stages.settings.dataset import DatasetSettings
from setfr_stages.storage.files import read_json
from setfr_stages.storage.inputs import Inputs
from setfr_stages.storage.tables import read_table
from setfr_stages.storage.template import template_root

MANIFESTS = template_root() / "data_manifests"
TABLES = ("faces", "members", "templates", "pairs", "searches")


def run(out, dataset, images=True):
    out.mkdir()
    plan = IndexPlan(dataset=dataset, images=images)
    index.run(Job(survey(plan, out.parent).plan if dataset else plan, out, Inputs({}), out.parent / ".work"))
    return {name: read_table(out / f"{name}.parquet") for name in TABLES}


def test_the_sample_is_as_its_readme_says(tmp_path):
    tables = run(tmp_path / "out", DatasetSettings(name="sample", root=str(MANIFESTS / "sample")))
    assert dict(tables["templates"]["split"].value_counts().rows()) == {"train": 28, "test": 78}
    assert (tables["pairs"].height, tables["pairs"]["same"].sum()) == (3_003, 78)
    assert dict(tables["searches"]["role"].value_counts().rows()) == {"gallery": 22, "probe": 56}
    assert tables["faces"]["file_size"].null_count() == 0
    assert sum(path.stat().st_size for path in (MANIFESTS / "sample").rglob("*.*")) < 3_000_000
    assert read_json(tmp_path / "out/index.json")["notes"] == []


def test_no_dataset_gives_empty_tables_with_the_same_columns(tmp_path):
    full = run(tmp_path / "full", DatasetSettings(name="manifest", root=str(MANIFESTS / "template")), images=False)
    empty = run(tmp_path / "empty", None)
    assert [table.height for table in full.values()] == [7, 7, 5, 3, 4]
    assert all(empty[name].is_empty() and empty[name].schema == full[name].schema for name in TABLES)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "folder"}, "needs a root"),
        ({"name": "folder", "root": "r", "manifest": "m.csv"}, "reads no manifest"),
        ({"name": "ijbc", "root": "r", "pairs": "p.csv"}, "its own pair list"),
        ({"name": "folder", "root": "r", "fps": 0}, "greater than 0"),
    ],
)
def test_settings_that_do_not_fit(settings, message):
    with pytest.raises(ValidationError, match=message):
        DatasetSettings(**settings)
