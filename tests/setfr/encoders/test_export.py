import onnx.parser
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from setfr.encoders.encoder import Encoder
from setfr.encoders.export import export_onnx
from setfr.encoders.spec import ModelSpec
from setfr.errors import InputError


class UnitAndLength(nn.Module):
    """Returns its embedding in two parts, as AdaFace does."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(
            nn.Conv2d(3, 4, 3, 4), nn.BatchNorm2d(4), nn.PReLU(4), nn.Flatten(), nn.Dropout(), nn.Linear(64, 8)
        )

    def forward(self, images):
        embedding = self.body(images)
        length = embedding.norm(dim=1, keepdim=True)
        return embedding / length, length


@pytest.mark.parametrize("runtime", ["onnxruntime", "torch"])
def test_an_exported_module_gives_its_own_embeddings(tmp_path, crops, runtime):
    module = UnitAndLength()
    path = export_onnx(module, tmp_path / "m.onnx", size=16, select=lambda outputs: outputs[0] * outputs[1])
    assert module.training
    expected = module.eval().body(torch.from_numpy(crops).permute(0, 3, 1, 2) / 127.5 - 1).detach().numpy()
    assert_allclose(Encoder(ModelSpec(str(path), 16, runtime=runtime)).embed(crops), expected, atol=1e-5)


@pytest.mark.parametrize("opset", [8, 20])
def test_the_torch_runtime_reads_old_and_new_opsets(tmp_path, crops, opset):
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    graph = """g (float[1,3,16,16] x) => (float[1,768] y)
        <float[3] one = {1, 1, 1}, float[3] four = {4, 4, 4}, int64[2] shape = {1, 768}>
        { z = BatchNormalization(x, one, four, one, four)  y = Reshape OPTIONS (z, shape) }"""
    text = header + graph.replace("OPTIONS", "<allowzero = 1>" if opset == 20 else "")
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    scaled = crops.transpose(0, 3, 1, 2).reshape(len(crops), -1) / 127.5 - 1
    encoder = Encoder(ModelSpec(str(tmp_path / "m.onnx"), 16, runtime="torch"))
    assert_allclose(encoder.embed(crops), (scaled - 1) / 2 + 4, atol=1e-4)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    ("select", "message"), [(None, "not one tensor"), (lambda outputs: outputs[0] * len(outputs[0]), "differs")]
)
def test_an_unfaithful_export_leaves_no_file(tmp_path, select, message):
    with pytest.raises(InputError, match=message):
        export_onnx(UnitAndLength(), tmp_path / "m.onnx", size=16, select=select)
    assert list(tmp_path.iterdir()) == []
