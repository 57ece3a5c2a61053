import pytest

from setfr import hardware


def test_cores_are_those_that_the_container_allows(monkeypatch):
    monkeypatch.setattr("dask.system._try_extract_cgroup_cpu_quota", lambda: (50_000, 100_000))
    assert hardware.core_count() == 1


def test_a_gpu_that_torch_has_no_kernels_for_is_not_used(gpu_without_kernels):
    with pytest.warns(UserWarning, match="detection runs on the CPU.*no kernel image"):
        assert hardware.choose_device("auto", "detection", with_torch=True) == "cpu"
    with pytest.raises(hardware.DeviceError, match="no kernel image"):
        hardware.choose_device("cuda", "detection", with_torch=True)
