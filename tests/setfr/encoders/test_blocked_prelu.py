import numpy as np
import onnx.parser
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


@pytest.mark.parametrize("shaping", ["Reshape(flat, shape)", "Unsqueeze<axes = [1, 2]>(flat)"])
def test_an_old_model_is_rewritten_and_its_weights_stay_constants(tmp_path, shaping):
    """Weights that were left among the inputs would make the rewritten model slower than the original."""
    model = onnx.parser.parse_model(f"""<ir_version: 3, opset_import: ["" : 9]>
        g (float[1,16,4,4] x, float[16,16,1,1] twice, float[16] flat, int64[4] shape) => (float[1,16,4,4] y)
        {{ doubled = Conv(x, twice)  slope = {shaping}  y = PRelu(doubled, slope) }}""")
    flat = np.linspace(-1, 2, 16, dtype="f4")
    constants = {"twice": 2 * np.eye(16, dtype="f4")[..., None, None], "flat": flat, "shape": np.array([1, -1, 1, 1])}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.save(model, tmp_path / "old.onnx")
    session = onnxruntime.InferenceSession(with_blocked_prelu(tmp_path / "old.onnx"), None, ["CPUExecutionProvider"])
    assert session.get_overridable_initializers() == []
    x = np.random.default_rng(0).standard_normal((1, 16, 4, 4)).astype("f4")
    expected = np.where(x > 0, 2 * x, 2 * x * flat[:, None, None])
    np.testing.assert_allclose(session.run(None, {"x": x})[0], expected, atol=1e-5)
