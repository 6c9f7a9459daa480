"""Stores a small trained network as an ONNX graph, which needs neither pickle nor torch."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from xdl_monitor.data.sample import Floats

KERNEL, STRIDE, PADDING = 4, 2, 1
_VALUES_AT_ONCE = 250_000


@dataclass(frozen=True)
class Layer:
    """An ONNX operator with its weights and bias or, for `Reshape`, one row's shape."""

    operator: Literal["Gemm", "Conv", "ConvTranspose", "Relu", "Reshape"]
    arrays: tuple[Floats, ...] = ()
    shape: tuple[int, ...] = ()


class Network:
    """A function from vectors to vectors. `text` is its ONNX file, in base 64."""

    def __init__(self, text: str) -> None:
        self.text = text

    @classmethod
    def of(cls, layers: Sequence[Layer], inputs: int, outputs: int) -> "Network":
        """Build a network from trained layers and the widths of its input and output."""
        nodes, constants = [], []
        for depth, layer in enumerate(layers):
            arrays = [np.array([0, *layer.shape])] if layer.shape else layer.arrays
            tensors = [numpy_helper.from_array(a, f"w{depth}.{n}") for n, a in enumerate(arrays)]
            node = helper.make_node(
                layer.operator, [f"x{depth}", *(array.name for array in tensors)], [f"x{depth + 1}"]
            )
            if "Conv" in layer.operator:
                node.attribute.append(helper.make_attribute("strides", [STRIDE] * 2))
                node.attribute.append(helper.make_attribute("pads", [PADDING] * 4))
            nodes.append(node)
            constants += tensors
        first, last = (
            helper.make_tensor_value_info(f"x{depth}", TensorProto.FLOAT, [None, width])
            for depth, width in ((0, inputs), (len(layers), outputs))
        )
        graph = helper.make_graph(nodes, "network", [first], [last], constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
        return cls(b64encode(model.SerializeToString()).decode())

    def __call__(self, vectors: Floats) -> Floats:
        runtime, vectors = self._runtime, np.asarray(vectors, np.float32)
        width = max(vectors.shape[1], runtime.get_outputs()[0].shape[1])
        size = max(1, _VALUES_AT_ONCE // width)
        batches = np.split(vectors, range(size, len(vectors), size))
        return np.concatenate([runtime.run(None, {"x0": batch})[0] for batch in batches])

    @cached_property
    def _runtime(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # so that results do not depend on the number of cores
        return onnxruntime.InferenceSession(
            b64decode(self.text), options, providers=["CPUExecutionProvider"]
        )
