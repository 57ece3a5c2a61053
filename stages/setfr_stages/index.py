"""The `index` stage: a dataset's files become checked tables of faces, templates and pairs."""

from setfr.datasets.index import empty_index
from setfr.datasets.readers import read_dataset
from setfr_stages.job import Job
from setfr_stages.progress import warn
from setfr_stages.tables import write_json, write_table


def run(job: Job) -> None:
    """Write the five tables and `index.json`. With no dataset, the tables are empty."""
    dataset = job.plan["dataset"]
    if dataset is None:
        index = empty_index()
    else:
        index = read_dataset(dataset, job.plan["images"], training=job.plan["side"] == "train")
    for note in index.notes:
        warn(note)
    for name in ("faces", "members", "templates", "pairs", "searches"):
        write_table(getattr(index, name), job.out / f"{name}.parquet")
    summary = {
        "root": str(index.root) if index.root else None,
        "name": dataset["name"] if dataset else None,
        "all_pairs": index.all_pairs,
        "fold_kind": index.fold_kind,
        "source_rows": index.source_rows,
        "notes": index.notes,
    }
    write_json(summary, job.out / "index.json")
