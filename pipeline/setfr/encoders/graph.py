"""What a model's graph says about its outputs."""

from collections.abc import Iterator

import onnx


class Graph:
    """The nodes of an ONNX file, read without any weights kept beside it."""

    def __init__(self, path: str) -> None:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        nodes = list(_with_inner(model.graph))
        self.operators = {node.op_type for node in (*nodes, *(n for each in model.functions for n in each.node))}
        self._makers = {name: node for node in nodes for name in node.output}
        shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
        shapes |= {node.output[0]: node.attribute[0].t.dims for node in nodes if node.op_type == "Constant"}
        self._matrices = {name for name, shape in shapes.items() if sum(length > 1 for length in shape) > 1}

    def layers(self, output: str) -> set[str]:
        """The learned matrices and filters that `output` is computed with."""
        return self._sources(output) & self._matrices

    def last_operators(self, output: str) -> set[str]:
        """Those on the way to `output` from the last of its layers."""
        layers = self.layers(output)
        between = (name for name in self._sources(output) if name in self._makers and layers <= self._sources(name))
        return {self._makers[name].op_type for name in between}

    def _sources(self, output: str) -> set[str]:
        found, waiting = set(), [output]
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                if node := self._makers.get(name):
                    waiting += [*node.input, *(end.name for item in node.attribute for end in item.g.output)]
        return found


def _with_inner(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for item in node.attribute:
            yield from _with_inner(item.g)
