"""Rewrite PReLU so that ONNX Runtime's CPU kernels can keep their blocked memory layout.

ArcFace networks have a PReLU after most convolutions. The runtime has no blocked kernel for it, and
reorders the whole map before and after each. It does have them for a·x + (1 − a)·relu(x), the same
function, when the two products are written as depthwise 1 × 1 convolutions.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

_BLOCK = 16  # channels; other counts would be padded


def with_blocked_prelu(path: str) -> bytes | None:
    """The model with its per-channel PReLUs of image maps rewritten; None if it has none or keeps weights apart."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in graph.initializer):
        return None
    constants = {tensor.name: tensor for tensor in graph.initializer if tensor.data_type == onnx.TensorProto.FLOAT}
    maps: dict[str, int] = {}  # the channel count of each tensor known to be (n, channels, height, width)
    nodes = []
    for node in graph.node:
        shape = tuple(constants[node.input[1]].dims) if len(node.input) > 1 and node.input[1] in constants else ()
        channels = maps.get(node.input[0], 0) if node.input else 0
        if node.op_type == "Conv" and len(shape) == 4:
            maps[node.output[0]] = shape[0]
        elif node.op_type == "BatchNormalization" and channels:
            maps[node.output[0]] = channels
        if node.op_type == "PRelu" and channels % _BLOCK == 0 and shape in ((channels, 1, 1), (1, channels, 1, 1)):
            nodes += _as_convolutions(node, numpy_helper.to_array(constants[node.input[1]]), graph)
        else:
            nodes.append(node)
    if len(nodes) == len(graph.node):
        return None
    graph.ClearField("node")
    graph.node.extend(nodes)
    model.ir_version = max(model.ir_version, 4)  # before that, every constant had to be listed as an input
    return model.SerializeToString()


def _as_convolutions(node: onnx.NodeProto, slope: np.ndarray, graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    source, result = node.input[0], node.output[0]
    a, rest, linear, positive, extra = (f"{result}/prelu_{part}" for part in ("a", "rest", "linear", "relu", "extra"))
    kernel = slope.reshape(-1, 1, 1, 1)
    graph.initializer.extend([numpy_helper.from_array(kernel, a), numpy_helper.from_array(1 - kernel, rest)])
    return [
        helper.make_node("Conv", [source, a], [linear], group=len(kernel), kernel_shape=[1, 1]),
        helper.make_node("Relu", [source], [positive]),
        helper.make_node("Conv", [positive, rest], [extra], group=len(kernel), kernel_shape=[1, 1]),
        helper.make_node("Add", [linear, extra], [result]),
    ]
