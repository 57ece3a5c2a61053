"""A run that is killed, starved of disk, edited or spread over a cluster ends as an unbroken local one does."""

import errno
import json
import os
import signal

import numpy as np
import pytest
from tests.fixtures.workspaces import wait_for

from setfr.errors import InputError
from setfr_stages.storage.shards import ShardStore
from setfr_stages.storage.tables import read_table, read_vectors

FACES = 16 * 3 * 8


@pytest.fixture(scope="module")
def settings(tmp_path_factory, write_folder, write_encoder):
    root = tmp_path_factory.mktemp("inputs")
    photos, model = write_folder(root / "photos", people=16, faces=8), write_encoder(root / "model.onnx", seed=0)
    return ["dataset=folder", f"dataset.root={photos}", "encoder=onnx", f"encoder.path={model}"]


@pytest.fixture(scope="module")
def whole_run(new_workspace, settings):
    space = new_workspace()
    space.evaluate(settings)
    return space


@pytest.fixture(scope="module")
def unbroken(whole_run):
    return vectors(whole_run)


def vectors(space):
    [file] = [*space.root.glob("data/aggregate/templates.parquet"), *space.root.glob(".work/*/aggregate-*/templates.*")]
    return read_vectors(file, "vector")


def shards(space, stage):
    return sorted(space.root.glob(f".work/{stage}-*/shard-*.parquet"))


def test_ctrl_c_sigterm_and_kill_9_lose_no_finished_shard_and_leave_no_process(new_workspace, settings, unbroken):
    space, finished = new_workspace(), []
    run = ("setfr-pipe", "run", *settings, "compute.workers=1")
    for command, send, interruption in (
        (run, os.killpg, signal.SIGINT),
        (run, os.kill, signal.SIGTERM),
        (("dvc", "repro"), os.kill, signal.SIGTERM),
        (run, os.killpg, signal.SIGKILL),
    ):
        process = space.start(*command, start_new_session=True)
        wait_for(lambda earlier=finished: len(shards(space, "detect")) > len(earlier), process)
        send(process.pid, interruption)
        assert "Traceback" not in process.communicate(timeout=60)[0]  # which waits for all who share its output
        assert process.returncode != 0
        assert not (space.root / "data/eval/detect/stamp.json").exists()
        finished = shards(space, "detect")
    assert sum(len(read_table(shard)) for shard in finished) < FACES
    space.run("stage=aggregate")
    assert set(finished) < set(shards(space, "detect"))
    assert sum(len(read_table(shard)) for shard in shards(space, "detect")) == FACES
    np.testing.assert_allclose(vectors(space), unbroken, atol=1e-5)


def test_a_full_disk_in_extract_is_resumed(whole_run, settings, unbroken, tmp_path, monkeypatch):
    space, append = whole_run.copy(tmp_path / "detected", without=["extract-*", "variants"]), ShardStore.append
    monkeypatch.setattr("setfr_stages.extract.images.CPU_SHARD", 32)

    def fills_up(store, table):
        if store.folder.name.startswith("extract") and len(table) and store.files():
            raise OSError(errno.ENOSPC, "No space left on device")
        append(store, table)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ShardStore, "append", fills_up)
        space.evaluate([*settings, "compute.workers=1"])
    kept = sum(len(read_table(shard)) for shard in shards(space, "extract"))
    space.evaluate(settings)
    [record] = space.root.glob(".work/variants/extract@eval-*/extract.json")
    assert kept > 0 and space.read(record)["embedded"] == FACES - kept
    np.testing.assert_allclose(vectors(space), unbroken, atol=1e-5)


def test_a_cluster_that_loses_a_worker_gives_the_local_result(new_workspace, settings, unbroken):
    space = new_workspace()
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    processes = [space.start("dask", "scheduler", *loopback, "--port", "0", "--scheduler-file", "scheduler.json")]
    try:
        file = space.root / "scheduler.json"
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), processes[0])
        address = space.read(file)["address"]
        processes += [space.start("dask", "worker", address, *loopback, "--nthreads=1", "--no-nanny") for _ in range(2)]
        for worker in processes[1:]:
            assert any("Registered to" in line for line in worker.stdout)
        processes.append(
            run := space.start("setfr-pipe", "run", *settings, f"dask.scheduler={address}", "stage=aggregate")
        )
        wait_for(lambda: shards(space, "detect"), run)
        processes[1].kill()
        output = run.communicate(timeout=180)[0]
        assert run.returncode == 0, output
    finally:
        for process in processes:
            process.kill()
    assert "Remove worker" in processes[0].communicate()[0]
    np.testing.assert_allclose(vectors(space), unbroken, atol=1e-5)


EDITS_LAMBDA = """
import pathlib, setfr
def pool(sets, options):
    params = pathlib.Path("conf/params.yaml")
    if "lambda: 7.0" in params.read_text():
        params.with_suffix(".new").write_text(params.read_text().replace("lambda: 7.0", "lambda: 2.0"))
        params.with_suffix(".new").replace(params)
    return setfr.Pooled(sets.faces[0] + options.lam * sets.faces[1], sets.quality)
"""


def test_an_edit_during_a_run_is_not_recorded_against_the_old_output(new_workspace, settings):
    """λ goes from 1 to 7 after `plan`, and from 7 to 2 while `aggregate` runs. A second command is turned away."""
    space = new_workspace()
    (space.root / "edits.py").write_text(EDITS_LAMBDA)
    chosen = [*settings, "dataset.aligned=true", "aggregate.method=edits.py:pool", "stage=aggregate"]
    process = space.start("setfr-pipe", "run", *chosen)
    wait_for((space.root / "plan/params.json").exists, process)
    space.edit("lambda: 1.0", "lambda: 7.0")
    assert f"stage=aggregate`, process {process.pid}" in space.run("aggregate.lambda=3", succeeds=False)
    output = process.communicate(timeout=180)[0]
    assert process.returncode == 0, output
    assert "aggregate" not in json.loads(space.call("dvc", "status", "--json"))
    first, second = read_vectors(space.root / "data/eval/extract/part-00000.parquet", "embedding")[:2]
    expected = first / np.linalg.norm(first) + 2 * second / np.linalg.norm(second)
    np.testing.assert_allclose(space.vectors()[0], expected / np.linalg.norm(expected), atol=1e-6)

    process = space.start("dvc", "repro")
    wait_for((space.root / "data/evaluate").exists, process)
    assert "Another run is using" in space.call("setfr-pipe", "compare", succeeds=False)
    process.communicate(timeout=180)


def test_a_file_that_changes_under_a_stage_voids_its_result(new_workspace, settings):
    space = new_workspace()
    plugin = space.root / "restless.py"
    plugin.write_text(
        "import setfr\n"
        "def pool(sets, options):\n"
        "    with open(__file__, 'a') as file: file.write('#')\n"
        "    return setfr.Pooled(sets.faces.sum(-2), sets.quality, None)\n"
    )
    with pytest.raises(InputError, match="changed during the run"):
        space.evaluate([*settings, "dataset.aligned=true", f"aggregate.method={plugin}:pool"])
    assert not list(space.root.glob(".work/variants/aggregate-*/stamp.json"))
