"""An object's mask from its box, by SAM 2 (Ravi et al., 2024).

It is made for 1024 px, but is given a crop of 224 around one object, at a twentieth of the cost.
Its third and fourth stages then fit one window each.
"""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ism_tracker.features.resampling import warped
from ism_tracker.training.deep.networks import Pretrained, attention
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.pictures import Picture

_SIDE, _GROWTH = 224, 1.5
_WINDOWS = (8, 8, 4, 4, 14, 14, 14, 14, 14, 14, 14, 7)
"""Of each block of Hiera-tiny, in its input's cells."""
_HEAD_WIDTH, _DECODER_HEADS = 96, 8
_MASK_TOKEN = 2


class Sam(Pretrained):
    """Hiera-tiny and the mask decoder, for one box."""

    @torch.no_grad()
    def segment(self, picture: Picture) -> Array:
        """A `Segment`. A thin box is stretched half-way to a square."""
        box = np.array(picture.instances[0].box)
        extent = geometry.extents(box)
        zooms = _SIDE / (_GROWTH * np.sqrt(extent * extent.max()))
        shift = _SIDE / 2 - zooms * geometry.centres(box)
        crop = warped(picture.image, np.diag(zooms), shift, (_SIDE, _SIDE))
        corners = box.reshape(2, 2) * zooms + shift
        stages = self._encode(self.planes(torch.from_numpy(crop[None])))
        odds = self._decode(stages, torch.from_numpy(corners / _SIDE).float()).numpy()
        return np.clip(
            geometry.cut_out(cv2.resize(odds, (_SIDE,) * 2), corners.ravel()) + 0.5, 0, 1
        )

    def _encode(self, planes: Tensor) -> list[Tensor]:
        """(1, 256, rows, columns) for each of the four stages, the finest first."""
        name = "vision_encoder.backbone"
        x = functional.conv2d(planes, *self.layer(f"{name}.patch_embed.projection"), 4, 3)
        x = x + functional.interpolate(
            self.tensors[f"{name}.pos_embed"], x.shape[2:], mode="bicubic"
        )
        x = x + self.tensors[f"{name}.pos_embed_window"].tile(x.shape[2] // 8, x.shape[3] // 8)
        x, stages = x[0].permute(1, 2, 0), []
        for index, window in enumerate(_WINDOWS):
            begins_stage = f"{name}.blocks.{index}.proj.weight" in self.tensors
            if begins_stage:
                stages.append(x)
            x = self._block(x, f"{name}.blocks.{index}", window, begins_stage)
        return [
            self._convolved(each.permute(2, 0, 1)[None], f"vision_encoder.neck.convs.{3 - index}")
            for index, each in enumerate([*stages, x])
        ]

    def _block(self, x: Tensor, name: str, window: int, halves: bool) -> Tensor:
        """Attention within windows of (side, side, width) cells. It may halve the side."""

        def halved(cells: Tensor) -> Tensor:
            return functional.max_pool2d(cells.movedim(-1, -3), 2).movedim(-3, -1)

        normal, count = self.norm(x, f"{name}.layer_norm1"), len(x) // window
        windows = normal.reshape(count, window, count, window, -1).transpose(1, 2).flatten(0, 1)
        query, key, value = self.linear(windows, f"{name}.attn.qkv").chunk(3, dim=3)
        if halves:
            x, query, window = (
                halved(self.linear(normal, f"{name}.proj")),
                halved(query),
                window // 2,
            )
        width = x.shape[2]
        query, key, value = (each.flatten(1, 2) for each in (query, key, value))
        mixed = attention(query, key, value, width // _HEAD_WIDTH, width)
        mixed = mixed.reshape(count, count, window, window, width).transpose(1, 2).reshape(x.shape)
        x = x + self.linear(mixed, f"{name}.attn.proj")
        wide = self.linear(self.norm(x, f"{name}.layer_norm2"), f"{name}.mlp.proj_in")
        return x + self.linear(functional.gelu(wide), f"{name}.mlp.proj_out")

    def _decode(self, stages: list[Tensor], corners: Tensor) -> Tensor:
        """Log odds at a quarter of the crop's side, given (2, 2) corners in fractions of it."""
        tensors, name = self.tensors, "mask_decoder"
        fine, middle, coarse, coarsest = stages
        coarse = coarse + functional.interpolate(coarsest, scale_factor=2)
        cells = coarse.flatten(2).transpose(1, 2) + tensors["no_memory_embedding"]
        cells = cells + tensors["prompt_encoder.no_mask_embed.weight"]
        steps = (torch.arange(coarse.shape[2]) + 0.5) / coarse.shape[2]
        places = self._positions(torch.cartesian_prod(steps, steps).flip(1))
        prompt = torch.cat(
            [
                *(
                    tensors[f"{name}.{each}.weight"]
                    for each in ("obj_score_token", "iou_token", "mask_tokens")
                ),
                self._positions(corners) + tensors["prompt_encoder.point_embed.weight"][2:],
                tensors["prompt_encoder.not_a_point_embed.weight"],
            ]
        )[None]
        tokens, cells = self._two_way(prompt, cells, places)
        x = cells.transpose(1, 2).reshape(coarse.shape)
        x = functional.conv_transpose2d(x, *self.layer(f"{name}.upscale_conv1"), 2)
        x = x + self._convolved(middle, f"{name}.conv_s1")
        x = functional.gelu(self.norm(x.movedim(1, 3), f"{name}.upscale_layer_norm")).movedim(3, 1)
        x = functional.conv_transpose2d(x, *self.layer(f"{name}.upscale_conv2"), 2)
        x = functional.gelu(x + self._convolved(fine, f"{name}.conv_s0"))
        token, name = tokens[0, _MASK_TOKEN], f"{name}.output_hypernetworks_mlps.0"
        for layer in ("proj_in", "layers.0"):
            token = self.linear(token, f"{name}.{layer}").relu()
        return torch.tensordot(self.linear(token, f"{name}.proj_out"), x[0], 1)

    def _two_way(self, prompt: Tensor, cells: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        """The prompt's tokens and the image's cells, after each has attended to the other."""

        def attend(name: str, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            query = self.linear(query, f"{name}.q_proj")
            key, value = self.linear(key, f"{name}.k_proj"), self.linear(value, f"{name}.v_proj")
            mixed = attention(query, key, value, _DECODER_HEADS, query.shape[2])
            return self.linear(mixed, f"{name}.o_proj")

        def norm(x: Tensor, name: str) -> Tensor:
            return self.norm(x, name, 1e-5)

        whole, tokens = "mask_decoder.transformer", prompt
        for index in range(2):
            name, keys = f"{whole}.layers.{index}", cells + places
            placed = tokens + prompt if index else tokens
            mixed = attend(f"{name}.self_attn", placed, placed, tokens)
            tokens = norm(tokens + mixed if index else mixed, f"{name}.layer_norm1")
            mixed = attend(f"{name}.cross_attn_token_to_image", tokens + prompt, keys, cells)
            tokens = norm(tokens + mixed, f"{name}.layer_norm2")
            wide = self.linear(tokens, f"{name}.mlp.proj_in").relu()
            tokens = norm(tokens + self.linear(wide, f"{name}.mlp.proj_out"), f"{name}.layer_norm3")
            mixed = attend(f"{name}.cross_attn_image_to_token", keys, tokens + prompt, tokens)
            cells = norm(cells + mixed, f"{name}.layer_norm4")
        mixed = attend(f"{whole}.final_attn_token_to_image", tokens + prompt, cells + places, cells)
        return norm(tokens + mixed, f"{whole}.layer_norm_final_attn"), cells

    def _positions(self, points: Tensor) -> Tensor:
        """(n, 256) Fourier features of (n, 2) x and y, in fractions of the crop."""
        waves = self.tensors["shared_image_embedding.positional_embedding"]
        phases = math.tau * (2 * points - 1) @ waves
        return torch.cat([phases.sin(), phases.cos()], dim=1)

    def _convolved(self, x: Tensor, name: str) -> Tensor:
        return functional.conv2d(x, *self.layer(name))
