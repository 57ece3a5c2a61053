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
    slopes = _slopes(graph)
    filters = {tensor.name: tensor.dims[0] for tensor in graph.initializer if len(tensor.dims) == 4}
    maps: dict[str, int] = {}  # the channel count of each tensor known to be (n, channels, height, width)
    nodes = []
    for node in graph.node:
        channels = maps.get(node.input[0], 0) if node.input else 0
        if node.op_type == "Conv" and node.input[1] in filters:
            maps[node.output[0]] = filters[node.input[1]]
        elif node.op_type == "BatchNormalization" and channels:
            maps[node.output[0]] = channels
        slope = slopes.get(node.input[1]) if node.op_type == "PRelu" and channels % _BLOCK == 0 else None
        if slope is not None and slope.dtype == np.float32 and slope.shape in ((channels, 1, 1), (1, channels, 1, 1)):
            nodes += _as_convolutions(node, slope, graph)
        else:
            nodes.append(node)
    if len(nodes) == len(graph.node):
        return None
    graph.ClearField("node")
    graph.node.extend(nodes)
    # IR 3 lists every constant as an input. From IR 4 on that makes it a variable, for which no kernel is blocked.
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [item for item in graph.input if item.name not in constants]
    graph.ClearField("input")
    graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)
    return model.SerializeToString()


def _slopes(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    """The constants that could be slopes. Older exporters store a flat one, and give it its shape in the graph."""
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer if _is_vector(tensor)}
    for node in graph.node:
        given = [known.get(name) for name in node.input]
        if any(value is None for value in given):
            continue
        attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        match node.op_type, given:
            case "Constant", [] if "value" in attributes and _is_vector(attributes["value"]):
                known[node.output[0]] = numpy_helper.to_array(attributes["value"])
            case "Identity", [np.ndarray() as value]:
                known[node.output[0]] = value
            case "Reshape", [np.ndarray() as value, np.ndarray() as shape] if shape.all():
                known[node.output[0]] = value.reshape(shape)
            case "Unsqueeze", [np.ndarray() as value, *_]:
                known[node.output[0]] = np.expand_dims(value, tuple(attributes.get("axes") or known[node.input[1]]))
    return known


def _is_vector(tensor: onnx.TensorProto) -> bool:
    return sum(length > 1 for length in tensor.dims) <= 1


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
