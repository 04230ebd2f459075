"""The first three stages of a ResNet-18, as an 8-bit ONNX graph made from its weights."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ism_tracker.features.network import Network
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import WeightsError

STEM = "stem"
# ImageNet's statistics, in BGR order and grey levels.
_MEAN, _DEVIATION = np.array([103.53, 116.28, 123.675]), np.array([57.375, 57.12, 58.395])
MID_GREY = 114


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution with batch norm folded in, a pooling, or a sum. `rectified` adds a ReLU."""

    kind: str
    name: str
    inputs: tuple[str, ...]
    rectified: bool
    stride: int = 1
    tensors: tuple[Array, ...] = ()

    @property
    def attributes(self) -> dict[str, Any]:
        if self.kind == "Add":
            return {}
        side = self.tensors[0].shape[-1] if self.tensors else 3
        return {"kernel_shape": [side] * 2, "pads": [side // 2] * 4, "strides": [self.stride] * 2}


def resnet_layers(weights: Mapping[str, Array]) -> list[Layer]:
    """In order. The first takes "pixels": planes of BGR grey levels, less `MID_GREY`."""
    if "layer1.2.conv1.weight" in weights or "layer1.0.conv3.weight" in weights:
        raise WeightsError("the weights are not a ResNet-18's, but a deeper network's")
    try:
        return list(_layers(weights))
    except KeyError as missing:
        raise WeightsError(f"the weights are not a ResNet-18's: they lack {missing}") from None


def _layers(weights: Mapping[str, Array]) -> Iterator[Layer]:
    def folded(convolution: str, norm: str) -> tuple[Array, Array]:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return weights[f"{convolution}.weight"] * gain[:, None, None, None], bias

    # The image's preparation is folded in too.
    kernel, bias = folded("conv1", "bn1")
    kernel = kernel[:, ::-1] / _DEVIATION[:, None, None]
    bias = bias + kernel.sum(axis=(2, 3)) @ (MID_GREY - _MEAN)
    yield Layer("Conv", STEM, ("pixels",), True, 2, (kernel, bias))
    yield Layer("MaxPool", "pool", (STEM,), False, 2)
    previous = "pool"
    for stage, index in np.ndindex(3, 2):
        block, stride = f"layer{stage + 1}.{index}", 2 if stage and not index else 1
        first, second, shortcut = f"{block}.conv1", f"{block}.conv2", previous
        yield Layer("Conv", first, (previous,), True, stride, folded(first, f"{block}.bn1"))
        yield Layer("Conv", second, (first,), False, 1, folded(second, f"{block}.bn2"))
        if stride > 1:
            shortcut = f"{block}.downsample"
            yield Layer(
                "Conv",
                shortcut,
                (previous,),
                False,
                stride,
                folded(f"{shortcut}.0", f"{shortcut}.1"),
            )
        yield Layer("Add", block, (second, shortcut), True)
        previous = block


INPUT = "image"
_TO_PLANES, _TO_ROWS = [0, 3, 1, 2], [0, 2, 3, 1]
_GROUP = 4
# Processors without VNNI add pairs of products in 16 bits, which 8-bit weights would overflow.
_LARGEST_WEIGHT = 63
_HEADROOM = 0.8


def quantised_resnet(weights: Mapping[str, Array], sample: Image) -> bytes:
    """A graph from (1, height, width, 3) uint8 BGR to (1, height/16, width/16, 256) uint8.

    The range of each layer is measured on `sample`.
    """
    layers = resnet_layers(weights)
    ranges, graph = _measure_ranges(layers, sample), _Builder()
    graph.regroup(INPUT, "pixels", 3 * _GROUP)
    for layer in layers:
        graph.add(layer, *ranges[layer.name])
    graph.node("Transpose", [layers[-1].name], "cells", perm=_TO_ROWS)
    return _graph(graph.nodes, graph.constants, INPUT, ["cells"], TensorProto.UINT8)


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: dict[str, Array] = {}
        self._scales = {"pixels": (1.0, MID_GREY)}

    def node(self, kind: str, inputs: Sequence[str], output: str, **attributes: Any) -> None:
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))

    def regroup(self, source: str, name: str, channels: int) -> None:
        """From rows of pixels, to planes in which a place holds this many adjacent numbers."""
        self.constants[f"{name}.shape"] = np.array([0, 0, -1, channels], np.int64)
        self.node("Reshape", [source, f"{name}.shape"], f"{name}.grouped")
        self.node("Transpose", [f"{name}.grouped"], name, perm=_TO_PLANES)

    def add(self, layer: Layer, low: float, high: float) -> None:
        """A layer whose values lie in a range."""
        name = layer.name
        # With its zero at 0, a layer's saturation is its ReLU.
        self._scales[name] = (high - low) / 255, round(-255 * low / (high - low))
        if layer.kind == "MaxPool":
            self._scales[name] = self._scales[layer.inputs[0]]
            self.node("MaxPool", layer.inputs, name, **layer.attributes)
        elif layer.kind == "Add":
            first, second, own = map(self._scaled, (*layer.inputs, name))
            self.node("QLinearAdd", first + second + own[1:], name, domain="com.microsoft")
        elif name == STEM:
            kernel, bias = layer.tensors
            inputs = self._convolution(layer, _grouped(kernel), np.tile(bias, 2))
            self.node("QLinearConv", inputs, "pairs", pads=[3, 1, 3, 1], strides=[2, 1])
            self.node("Transpose", ["pairs"], "rows", perm=_TO_ROWS)
            self.regroup("rows", name, len(bias))
        else:
            inputs = self._convolution(layer, *layer.tensors)
            self.node("QLinearConv", inputs, name, **layer.attributes)

    def _convolution(self, layer: Layer, kernel: Array, bias: Array) -> list[str]:
        """The names of its inputs."""
        name, source = layer.name, layer.inputs[0]
        steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-3 * np.abs(kernel).max())
        steps = (steps / _LARGEST_WEIGHT).astype(np.float32)
        own = {
            f"{name}.kernel": np.round(kernel / steps[:, None, None, None]).astype(np.int8),
            f"{name}.steps": steps,
            f"{name}.zeros": np.zeros(len(steps), np.int8),
        }
        offsets = np.round(bias / steps / self._scales[source][0]).astype(np.int32)
        self.constants |= own | {f"{name}.bias": offsets}
        return [*self._scaled(source), *own, *self._scaled(name)[1:], f"{name}.bias"]

    def _scaled(self, name: str) -> list[str]:
        scale, zero = self._scales[name]
        self.constants[f"{name}.scale"] = np.array(scale, np.float32)
        self.constants[f"{name}.zero"] = np.array(zero, np.uint8)
        return [name, f"{name}.scale", f"{name}.zero"]


def _grouped(kernel: Array) -> Array:
    """The stem's (64, 3, 7, 7) kernel as (128, 12, 7, 3), which gives two outputs from four pixels.

    The sums are the same, but onnxruntime's fast kernels need a multiple of four channels.
    """
    placed = [np.pad(kernel, [(0, 0)] * 3 + [(left, 5 - left)]) for left in (1, 3)]
    by_group = np.concatenate(placed).reshape(-1, 3, 7, 3, _GROUP)
    return by_group.transpose(0, 4, 1, 2, 3).reshape(-1, 3 * _GROUP, 7, 3)


def _measure_ranges(layers: list[Layer], sample: Image) -> dict[str, tuple[float, float]]:
    """The lowest and highest value that each layer must hold, from one pass in float32."""
    nodes = []
    constants: dict[str, Array] = {}
    for layer in layers:
        own = {
            f"{layer.name}.{index}": each.astype(np.float32)
            for index, each in enumerate(layer.tensors)
        }
        constants |= own
        output = f"{layer.name}.raw" if layer.rectified else layer.name
        nodes.append(
            helper.make_node(layer.kind, [*layer.inputs, *own], [output], **layer.attributes)
        )
        if layer.rectified:
            nodes.append(helper.make_node("Relu", [output], [layer.name]))
    names = [layer.name for layer in layers]
    network = Network(_graph(nodes, constants, "pixels", names, TensorProto.FLOAT))
    outputs = network({"pixels": sample.transpose(2, 0, 1)[None].astype(np.float32) - MID_GREY})
    return {
        name: (_HEADROOM * min(float(output.min()), 0), _HEADROOM * max(float(output.max()), 1e-3))
        for name, output in zip(names, outputs, strict=True)
    }


def _graph(
    nodes: list[Any], constants: Mapping[str, Array], source: str, outputs: list[str], kind: int
) -> bytes:
    def value(name: str) -> Any:
        return helper.make_tensor_value_info(name, kind, [1, None, None, None])

    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(
        nodes, "resnet18", [value(source)], list(map(value, outputs)), tensors
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("com.microsoft", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=7).SerializeToString())
