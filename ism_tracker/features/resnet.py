"""The first three stages of a ResNet-18, as a list of layers made from its weights."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ism_tracker.vocabulary.arrays import Array
from ism_tracker.vocabulary.errors import WeightsError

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
