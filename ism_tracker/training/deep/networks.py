"""The frozen networks that go into a model, as functions of their published weights.

timm and transformers define them too, but need torchvision or take seconds to import.
"""

import io
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from ism_tracker.features.crop_encoder import PATCH, POOLED, SIDE, TOKENS, WIDTH
from ism_tracker.features.resampling import tent_pooling
from ism_tracker.types.arrays import Array

# ImageNet's statistics, in RGB order and grey levels.
_MEAN, _DEVIATION = torch.tensor([123.675, 116.28, 103.53]), torch.tensor([58.395, 57.12, 57.375])


class Pretrained(nn.Module):
    """Applies layers by their names in a file of weights."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        super().__init__()
        self.tensors = {name: torch.from_numpy(each) for name, each in weights.items()}

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]

    def linear(self, values: Tensor, name: str) -> Tensor:
        return functional.linear(values, *self.layer(name))

    def norm(self, values: Tensor, name: str, epsilon: float = 1e-6) -> Tensor:
        gain, bias = self.layer(name)
        return functional.layer_norm(values, (int(gain.shape[0]),), gain, bias, epsilon)

    @staticmethod
    def planes(images: Tensor) -> Tensor:
        """Standardised (n, 3, height, width) RGB, from (n, height, width, 3) uint8 BGR."""
        planes = images.permute(0, 3, 1, 2)[:, [2, 1, 0]].float()
        return (planes - _MEAN[:, None, None]) / _DEVIATION[:, None, None]


def attention(query: Tensor, key: Tensor, value: Tensor, heads: int, width: int) -> Tensor:
    """Multi-head attention over (n, tokens, width)."""
    size = width // heads
    query, key, value = (
        each.unflatten(2, (heads, size)).transpose(1, 2) for each in (query, key, value)
    )
    weights = (query @ key.transpose(2, 3) / size**0.5).softmax(dim=3)
    return (weights @ value).transpose(1, 2).flatten(2)


class MobileNet(Pretrained):
    """MobileNetV3-Large (Howard et al., 2019).

    It gives the wide activations at strides 8, 16 and 32, square-rooted to unit length.
    """

    BLOCKS = (2, 3, 4, 2, 3)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = functional.hardswish(self._convolved(self.planes(images), "conv_stem", "bn1", 2))
        wide = self._convolved(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").relu()
        x = x + self._convolved(wide, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
        outputs = []
        for stage, count in enumerate(self.BLOCKS, 1):
            activation = functional.relu if stage < 3 else functional.hardswish
            for index in range(count):
                name = f"blocks.{stage}.{index}"
                wide = activation(self._convolved(x, f"{name}.conv_pw", f"{name}.bn1"))
                if index == 0 and stage in (3, 5):
                    outputs.append(wide)
                stride = 2 if index == 0 and stage != 4 else 1
                wide = activation(self._convolved(wide, f"{name}.conv_dw", f"{name}.bn2", stride))
                if f"{name}.se.conv_reduce.weight" in self.tensors:
                    wide = wide * self._excitation(wide, f"{name}.se")
                narrow = self._convolved(wide, f"{name}.conv_pwl", f"{name}.bn3")
                x = x + narrow if index else narrow
        outputs.append(self._convolved(x, "blocks.6.0.conv", "blocks.6.0.bn1"))
        rectified = (each.relu() for each in outputs)
        return [(each / (each.sum(dim=1, keepdim=True) + 1e-3)).sqrt() for each in rectified]

    def _convolved(self, x: Tensor, name: str, norm: str, stride: int = 1) -> Tensor:
        """With its batch norm folded in."""
        gain, bias = self.layer(norm)
        gain = gain / (self.tensors[f"{norm}.running_var"] + 1e-5).sqrt()
        kernel = self.tensors[f"{name}.weight"]
        outputs, inputs, side, _ = map(int, kernel.shape)
        bias = bias - gain * self.tensors[f"{norm}.running_mean"]
        groups = outputs if inputs == 1 else 1
        return functional.conv2d(
            x, kernel * gain[:, None, None, None], bias, stride, side // 2, 1, groups
        )

    def _excitation(self, x: Tensor, name: str) -> Tensor:
        squeezed = functional.adaptive_avg_pool2d(x, 1)
        squeezed = functional.conv2d(squeezed, *self.layer(f"{name}.conv_reduce")).relu()
        return functional.hardsigmoid(
            functional.conv2d(squeezed, *self.layer(f"{name}.conv_expand"))
        )


class Dino(Pretrained):
    """DINOv2-small (Oquab et al., 2024), giving the first two parts of a crop's description."""

    LAYERS, MIDDLE, HEADS = 12, 6, 6

    def __init__(self, weights: Mapping[str, Array]) -> None:
        super().__init__(weights)
        positions = self.tensors["embeddings.position_embeddings"]
        side = round((positions.shape[1] - 1) ** 0.5)
        grid = positions[:, 1:].transpose(1, 2).unflatten(2, (side, side))
        grid = functional.interpolate(grid, (TOKENS, TOKENS), mode="bicubic")
        self._positions = grid.flatten(2).transpose(1, 2)
        self._class_token = self.tensors["embeddings.cls_token"] + positions[:, :1]

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        embedding = self.layer("embeddings.patch_embeddings.projection")
        x = functional.conv2d(self.planes(crops), *embedding, PATCH).flatten(2).transpose(1, 2)
        x = torch.cat([self._class_token.expand(x.shape[0], -1, -1), x + self._positions], dim=1)
        for index in range(self.LAYERS):
            if index == self.MIDDLE:
                middle = self.norm(x, "layernorm")[:, 1:]
            x = self._block(x, f"encoder.layer.{index}")
        x = self.norm(x, "layernorm")
        inner = x[:, 1:].unflatten(1, (TOKENS, TOKENS))[:, 1:-1, 1:-1].mean(dim=(1, 2))
        pooled = middle.transpose(1, 2) @ torch.from_numpy(tent_pooling(TOKENS, POOLED))
        semantic = functional.normalize(torch.stack([x[:, 0], inner], dim=1), dim=2)
        return semantic.flatten(1), functional.normalize(pooled, dim=1).flatten(1) / POOLED

    def _block(self, x: Tensor, name: str) -> Tensor:
        normal, own = self.norm(x, f"{name}.norm1"), f"{name}.attention"
        query, key, value = (
            self.linear(normal, f"{own}.attention.{each}") for each in ("query", "key", "value")
        )
        mixed = self.linear(attention(query, key, value, self.HEADS, WIDTH), f"{own}.output.dense")
        x = x + mixed * self.tensors[f"{name}.layer_scale1.lambda1"]
        wide = functional.gelu(self.linear(self.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        return (
            x + self.linear(wide, f"{name}.mlp.fc2") * self.tensors[f"{name}.layer_scale2.lambda1"]
        )


def exported(network: nn.Module, side: int = 64, free_axes: tuple[int, ...] = (1, 2)) -> bytes:
    """An ONNX graph whose input, "image", is (n, height, width, 3) uint8."""
    graph, sample = io.BytesIO(), torch.zeros(1, side, side, 3, dtype=torch.uint8)
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes a tenth of its successor's time.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            (sample,),
            graph,  # type: ignore[arg-type]
            input_names=["image"],
            dynamic_axes={"image": {axis: f"axis{axis}" for axis in free_axes}},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


def quantised_dino(weights: Mapping[str, Array]) -> bytes:
    """The graph of a `CropEncoder`, with its matrix products in 8 bits."""
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.quantization.shape_inference import quant_pre_process

    with tempfile.TemporaryDirectory() as folder:
        plain, folded, quantised = (Path(folder, f"{each}.onnx") for each in range(3))
        plain.write_bytes(exported(Dino(weights), SIDE, (0,)))
        quant_pre_process(str(plain), str(folded), skip_symbolic_shape=True)
        quantize_dynamic(
            folded,
            quantised,
            ["MatMul"],
            per_channel=True,
            # Processors without VNNI add pairs of products in 16 bits, which 8 would overflow.
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
        graph = onnx.load(quantised)
    # The tools list every domain of operators that they know, which older runtimes refuse.
    used = {node.domain for node in graph.graph.node}
    for unused in [each for each in graph.opset_import if each.domain not in used]:
        graph.opset_import.remove(unused)
    return bytes(graph.SerializeToString())
