import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from setfr.encoders.blocked_prelu import with_blocked_prelu


def doubled_then_prelu(path, slope):
    constants = {"twice": 2 * np.eye(16, dtype="f4")[..., None, None], "slope": slope}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["x", "twice"], ["doubled"]), helper.make_node("PRelu", ["doubled", "slope"], ["y"])],
        "prelu",
        *([helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 16, 16, 16])] for name in "xy"),
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return str(path)


@pytest.mark.parametrize("shape", [(16, 1, 1), (1, 16, 1, 1)])
def test_the_rewritten_model_computes_prelu(tmp_path, shape):
    slope = np.linspace(-1, 2, 16, dtype="f4").reshape(shape)
    model = with_blocked_prelu(doubled_then_prelu(tmp_path / "model.onnx", slope))
    assert "PRelu" not in {node.op_type for node in onnx.load_from_string(model).graph.node}
    x = np.random.default_rng(0).standard_normal((3, 16, 16, 16)).astype("f4")
    [y] = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, {"x": x})
    np.testing.assert_allclose(y, np.where(x > 0, 2 * x, 2 * x * slope), atol=1e-5)


def test_a_slope_that_is_not_per_channel_is_left_alone(tmp_path):
    assert with_blocked_prelu(doubled_then_prelu(tmp_path / "model.onnx", np.linspace(0, 1, 16, dtype="f4"))) is None
