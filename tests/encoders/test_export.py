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


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    ("select", "message"), [(None, "not one tensor"), (lambda outputs: outputs[0] * len(outputs[0]), "differs")]
)
def test_an_unfaithful_export_leaves_no_file(tmp_path, select, message):
    with pytest.raises(InputError, match=message):
        export_onnx(UnitAndLength(), tmp_path / "m.onnx", size=16, select=select)
    assert list(tmp_path.iterdir()) == []
