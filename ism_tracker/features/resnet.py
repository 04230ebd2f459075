"""The first three stages of a ResNet-18, as an 8-bit ONNX graph made from its weights."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ism_tracker.features.network import Network
from ism_tracker.vocabulary.arrays import Array, Image
from ism_tracker.vocabulary.errors import WeightsError

INPUT = "image"
_STEM, _OUTPUT = "stem", "layer3.1"
_TO_PLANES, _TO_ROWS = [0, 3, 1, 2], [0, 2, 3, 1]
_GROUP = 4
# ImageNet's statistics, in BGR order and grey levels.
_MEAN, _DEVIATION = np.array([103.53, 116.28, 123.675]), np.array([57.375, 57.12, 58.395])
_MID_GREY = 114
# Processors without VNNI add pairs of products in 16 bits, which 8-bit weights would overflow.
_LARGEST_WEIGHT = 63
_HEADROOM = 0.8


@dataclass(frozen=True, eq=False)
class _Layer:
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


def quantised_resnet(weights: Mapping[str, Array], sample: Image) -> bytes:
    """A graph from (1, height, width, 3) uint8 BGR to (1, height/16, width/16, 256) uint8.

    The range of each layer is measured on `sample`.
    """
    try:
        layers = list(_layers(weights))
    except KeyError as missing:
        raise WeightsError(f"the weights are not a ResNet-18's: they lack {missing}") from None
    if "layer1.2.conv1.weight" in weights or "layer1.0.conv3.weight" in weights:
        raise WeightsError("the weights are not a ResNet-18's, but a deeper network's")
    ranges = _measure_ranges(layers, sample)
    scales = {"pixels": (1.0, _MID_GREY)}
    constants: dict[str, Array] = {}
    nodes = []

    def regroup(source: str, name: str, channels: int) -> None:
        """From rows of pixels, to planes in which a place holds this many adjacent numbers."""
        constants[f"{name}.shape"] = np.array([0, 0, -1, channels], np.int64)
        nodes.append(helper.make_node("Reshape", [source, f"{name}.shape"], [f"{name}.grouped"]))
        nodes.append(helper.make_node("Transpose", [f"{name}.grouped"], [name], perm=_TO_PLANES))

    def scaled(name: str) -> list[str]:
        constants[f"{name}.scale"] = np.array(scales[name][0], np.float32)
        constants[f"{name}.zero"] = np.array(scales[name][1], np.uint8)
        return [name, f"{name}.scale", f"{name}.zero"]

    regroup(INPUT, "pixels", 3 * _GROUP)
    for layer in layers:
        name, (low, high) = layer.name, ranges[layer.name]
        # With its zero at 0, a layer's saturation is its ReLU.
        scales[name] = (high - low) / 255, round(-255 * low / (high - low))
        if layer.kind == "MaxPool":
            scales[name] = scales[layer.inputs[0]]
            nodes.append(helper.make_node("MaxPool", layer.inputs, [name], **layer.attributes))
        elif layer.kind == "Add":
            inputs = scaled(layer.inputs[0]) + scaled(layer.inputs[1]) + scaled(name)[1:]
            nodes.append(helper.make_node("QLinearAdd", inputs, [name], domain="com.microsoft"))
        else:
            (kernel, bias), attributes, output = layer.tensors, layer.attributes, name
            if name == _STEM:
                kernel, bias, output = _grouped(kernel), np.tile(bias, 2), f"{name}.pairs"
                attributes = {"pads": [3, 1, 3, 1], "strides": [2, 1]}
            steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-3 * np.abs(kernel).max())
            steps = (steps / _LARGEST_WEIGHT).astype(np.float32)
            own = {
                f"{name}.kernel": np.round(kernel / steps[:, None, None, None]).astype(np.int8),
                f"{name}.steps": steps,
                f"{name}.zeros": np.zeros(len(steps), np.int8),
            }
            constants |= own
            constants[f"{name}.bias"] = np.round(bias / steps / scales[layer.inputs[0]][0]).astype(
                np.int32
            )
            inputs = [*scaled(layer.inputs[0]), *own, *scaled(name)[1:], f"{name}.bias"]
            nodes.append(helper.make_node("QLinearConv", inputs, [output], **attributes))
            if name == _STEM:
                nodes.append(helper.make_node("Transpose", [output], ["rows"], perm=_TO_ROWS))
                regroup("rows", name, len(bias) // 2)
    nodes.append(helper.make_node("Transpose", [_OUTPUT], ["cells"], perm=_TO_ROWS))
    return _graph(nodes, constants, INPUT, ["cells"], TensorProto.UINT8)


def _grouped(kernel: Array) -> Array:
    """The stem's (64, 3, 7, 7) kernel as (128, 12, 7, 3), which gives two outputs from four pixels.

    The sums are the same, but onnxruntime's fast kernels need a multiple of four channels.
    """
    placed = [np.pad(kernel, [(0, 0)] * 3 + [(left, 5 - left)]) for left in (1, 3)]
    by_group = np.concatenate(placed).reshape(-1, 3, 7, 3, _GROUP)
    return by_group.transpose(0, 4, 1, 2, 3).reshape(-1, 3 * _GROUP, 7, 3)


def _layers(weights: Mapping[str, Array]) -> Iterator[_Layer]:
    def folded(convolution: str, norm: str) -> tuple[Array, Array]:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return weights[f"{convolution}.weight"] * gain[:, None, None, None], bias

    # The first layer takes BGR grey levels less mid-grey, so the image needs no preparation.
    kernel, bias = folded("conv1", "bn1")
    kernel = kernel[:, ::-1] / _DEVIATION[:, None, None]
    bias = bias + kernel.sum(axis=(2, 3)) @ (_MID_GREY - _MEAN)
    yield _Layer("Conv", _STEM, ("pixels",), True, 2, (kernel, bias))
    yield _Layer("MaxPool", "pool", (_STEM,), False, 2)
    previous = "pool"
    for stage, index in np.ndindex(3, 2):
        block, stride = f"layer{stage + 1}.{index}", 2 if stage and not index else 1
        first, second, shortcut = f"{block}.conv1", f"{block}.conv2", previous
        yield _Layer("Conv", first, (previous,), True, stride, folded(first, f"{block}.bn1"))
        yield _Layer("Conv", second, (first,), False, 1, folded(second, f"{block}.bn2"))
        if stride > 1:
            shortcut = f"{block}.downsample"
            yield _Layer(
                "Conv",
                shortcut,
                (previous,),
                False,
                stride,
                folded(f"{shortcut}.0", f"{shortcut}.1"),
            )
        yield _Layer("Add", block, (second, shortcut), True)
        previous = block


def _measure_ranges(layers: list[_Layer], sample: Image) -> dict[str, tuple[float, float]]:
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
    outputs = network({"pixels": sample.transpose(2, 0, 1)[None].astype(np.float32) - _MID_GREY})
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
