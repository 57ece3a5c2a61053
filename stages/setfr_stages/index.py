"""The `index` stage: a dataset's files become checked tables of faces, templates and pairs."""

from setfr.datasets.index import empty_index
from setfr.datasets.read import read_dataset
from setfr_stages.engine.job import Job
from setfr_stages.engine.plans import IndexPlan
from setfr_stages.engine.progress import warn
from setfr_stages.storage.index import IndexFolder


def run(job: Job[IndexPlan]) -> None:
    """With no dataset, the tables are empty."""
    plan, dataset = job.plan, job.plan.dataset
    index = read_dataset(dataset.source(plan.images), training=plan.side == "train") if dataset else empty_index()
    for note in index.notes:
        warn(note)
    IndexFolder(job.out).write(index, dataset.name if dataset else None)
