"""A run that is killed, starved of disk, edited or spread over a cluster ends as an unbroken local one does."""

import errno
import os
import signal
import time

import numpy as np
import pytest

from setfr.errors import InputError
from setfr_stages.storage.shards import ShardStore
from setfr_stages.storage.tables import read_table, read_vectors

FACES = 16 * 3 * 4


@pytest.fixture(scope="module")
def settings(tmp_path_factory, write_folder, write_encoder):
    root = tmp_path_factory.mktemp("inputs")
    photos, model = write_folder(root / "photos", people=16, faces=4), write_encoder(root / "model.onnx", seed=0)
    return ["dataset=folder", f"dataset.root={photos}", "encoder=onnx", f"encoder.path={model}"]


@pytest.fixture(scope="module")
def unbroken(new_workspace, settings):
    space = new_workspace()
    space.evaluate(settings)
    return vectors(space)


def vectors(space):
    [file] = [*space.root.glob("data/aggregate/templates.parquet"), *space.root.glob(".work/*/aggregate-*/templates.*")]
    return read_vectors(file, "vector")


def shards(space, stage):
    return sorted(space.root.glob(f".work/{stage}-*/shard-*.parquet"))


def wait_for(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_ctrl_c_and_kill_9_lose_no_finished_shard(new_workspace, settings, unbroken):
    space, finished = new_workspace(), []
    for interruption in (signal.SIGINT, signal.SIGKILL):
        process = space.start("setfr-pipe", "run", *settings, "compute.workers=1", start_new_session=True)
        wait_for(lambda earlier=finished: len(shards(space, "detect")) > len(earlier), process)
        os.killpg(process.pid, interruption)
        assert "Traceback" not in process.communicate(timeout=60)[0]
        assert process.returncode != 0
        finished = shards(space, "detect")
    assert sum(len(read_table(shard)) for shard in finished) < FACES
    space.run()
    assert set(finished) < set(shards(space, "detect"))
    assert sum(len(read_table(shard)) for shard in shards(space, "detect")) == FACES
    np.testing.assert_allclose(vectors(space), unbroken, atol=1e-5)


def test_a_full_disk_in_extract_is_resumed(new_workspace, settings, unbroken, monkeypatch):
    space, append = new_workspace(), ShardStore.append
    monkeypatch.setattr("setfr_stages.extract.images.CPU_SHARD", 32)

    def fills_up(store, table):
        if store.folder.name.startswith("extract") and store.files():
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
        processes.append(run := space.start("setfr-pipe", "run", *settings, f"dask.scheduler={address}"))
        wait_for(lambda: shards(space, "detect"), run)
        processes[1].kill()
        output = run.communicate(timeout=180)[0]
        assert run.returncode == 0, output
    finally:
        for process in processes:
            process.kill()
    assert "Remove worker" in processes[0].communicate()[0]
    np.testing.assert_allclose(vectors(space), unbroken, atol=1e-5)


def test_an_edit_during_a_run_is_not_recorded_as_its_setting(new_workspace, settings):
    space = new_workspace()
    process = space.start("setfr-pipe", "run", *settings, "stage=aggregate")
    wait_for((space.root / "plan/aggregate.json").exists, process)
    space.edit("lambda: 1.0", "lambda: 7.0")
    assert "Another run is using" in space.run("aggregate.lambda=3", succeeds=False)
    output = process.communicate(timeout=180)[0]
    assert process.returncode == 0, output
    assert space.read("plan/aggregate.json")["aggregate"]["lambda"] == 1
    assert space.ran("setfr-pipe", "run", "stage=aggregate") == ["aggregate"]
    assert space.read("plan/aggregate.json")["aggregate"]["lambda"] == 7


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
        space.evaluate([*settings, f"aggregate.method={plugin}:pool"])
    assert not list(space.root.glob(".work/variants/aggregate-*/stamp.json"))
