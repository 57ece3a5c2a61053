import polars as pl
import pytest

from setfr.encoders.onnx_runtime import OnnxRunner
from setfr.encoders.spec import ModelSpec
from setfr.faces.align import five_point_transforms
from setfr_stages.extract import check, images


def test_a_wrong_scaling_is_named(shared):
    spec = ModelSpec(str(shared / "models/mobilefacenet.onnx"), mean=(0, 0, 0), std=(1, 1, 1))
    warning = check.check_scaling(OnnxRunner(spec), "five_point", 2).warning
    assert "encoder.mean=127.5 encoder.std=127.5" in warning


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_only_a_wrong_channel_order_warns_before_a_run(shared, run_extract, monkeypatch, capsys, order):
    landmarks = pl.read_csv(shared / "lfw_200/reference_landmarks.csv")
    paths = [str(shared / "lfw_200/images" / path) for path in landmarks["path"]]
    matrices = five_point_transforms(landmarks.drop("path").to_numpy().reshape(-1, 5, 2))
    encoder = {"name": "onnx", "path": str(shared / "models/mobilefacenet.onnx"), "channel_order": order}

    def stop(*_):
        raise InterruptedError

    monkeypatch.setattr(images, "_embed", stop)
    with pytest.raises(InterruptedError):
        run_extract(
            encoder,
            [(n, n, n) for n in range(1000)],
            paths,
            matrices,
            subjects=[n // 5 for n in range(1000)],
            workers=2,
        )
    warnings = capsys.readouterr().err
    assert warnings.count("clearly better") == warnings.count("encoder.channel_order=rgb") == (order == "bgr")
