"""The voting head, and its training on the frozen backbone's features of composed scenes.

The head is a small feature pyramid (Lin et al., 2017) with one output level. Its losses are the
quality focal loss (Li et al., 2020) under a Gaussian, GIoU (Rezatofighi et al., 2019), and
cross-entropy.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ism_tracker.detection.voting_network import (
    CENTRE,
    LABELS,
    SIDES,
    STRIDE,
    VOTING,
    VotingNetwork,
)
from ism_tracker.features.network import Network
from ism_tracker.training.composition import IGNORED, ComposedScene
from ism_tracker.training.deep.networks import MobileNet, exported
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_FOR_WHITENING = 40
_WARM_UP = 15


@dataclass(frozen=True)
class HeadParameters:
    """Set by hand, except `dropout` and `decay`, which were compared at three values on the
    validation pictures of six robot sets.
    """

    dimensions: tuple[int, int, int] = (96, 256, 256)
    """Principal components kept of the backbone's three levels."""
    whitening: float = 0.35
    """The power of its variance by which each is divided; a half would whiten it fully."""
    fine_width: int = 48
    coarse_width: int = 64
    dropout: float = 0.3
    spread: float = 0.17
    """Of the Gaussian about an object's centre, as a fraction of its sides."""
    batch: int = 8
    adam_rate: float = 0.01
    muon_rate: float = 0.03
    decay: float = 0.3
    centre_weight: float = 4.0
    box_weight: float = 3.0


HEAD = HeadParameters()


def _convolutions(width: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for _ in range(2)
            for layer in (
                nn.Conv2d(width, width, 3, 1, 1, bias=False),
                nn.BatchNorm2d(width),
                nn.ReLU(),
            )
        )
    )


class Head(nn.Module):
    """From three levels of features to each fine cell's raw votes, and the entries behind them."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        fine, coarse, outputs = HEAD.fine_width, HEAD.coarse_width, LABELS.start + labels + 1
        self.laterals = nn.ModuleList(
            nn.Conv2d(inputs, width, 1)
            for inputs, width in zip(HEAD.dimensions, (fine, coarse, coarse), strict=True)
        )
        self.coarse, self.narrow = _convolutions(coarse), nn.Conv2d(coarse, fine, 1)
        self.fine = _convolutions(fine)
        self.votes = nn.Conv2d(fine, outputs, 1)
        self.coarse_votes = nn.Conv2d(coarse, outputs, 1, bias=False)
        assert self.votes.bias is not None
        with torch.no_grad():
            self.votes.weight *= 0.1
            self.coarse_votes.weight *= 0.1
            self.votes.bias[CENTRE], self.votes.bias[SIDES], self.votes.bias[LABELS] = -3, 1, 0

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        def doubled(x: Tensor) -> Tensor:
            return functional.interpolate(x, scale_factor=2, mode="bilinear")

        fine, middle, coarse = (
            lateral(functional.dropout2d(level, HEAD.dropout) if self.training else level)
            for lateral, level in zip(self.laterals, levels, strict=True)
        )
        middle = (middle + doubled(coarse)).relu()
        middle = middle + self.coarse(middle)
        fine = (fine + doubled(self.narrow(middle))).relu()
        entries = fine + self.fine(fine)
        votes = self.votes(entries) + doubled(self.coarse_votes(middle))
        return votes.permute(0, 2, 3, 1), entries


def _sides(votes: Tensor) -> Tensor:
    """Cells from a voter to each side of its box. It may lie half a cell outside a tiny one."""
    return votes[..., SIDES].clamp(max=5).exp() - 0.5


class _Whole(nn.Module):
    """From pixels to what a `VotingNetwork` reads."""

    def __init__(
        self, backbone: MobileNet, whitening: Sequence[tuple[Tensor, Tensor]], head: Head
    ) -> None:
        """Whitening is folded into the laterals, since both are linear."""
        super().__init__()
        self.backbone, self.head = backbone, copy.deepcopy(head).requires_grad_(False)
        for lateral, (axes, shift) in zip(self.head.laterals, whitening, strict=True):
            assert isinstance(lateral, nn.Conv2d)
            assert lateral.bias is not None
            weights = lateral.weight.flatten(1)
            lateral.bias += weights @ shift
            lateral.weight.data = (weights @ axes.flatten(1))[..., None, None]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        votes, entries = self.head(self.backbone(images))
        centres, labels = votes[..., :1].sigmoid(), votes[..., LABELS].softmax(dim=3)
        votes = torch.cat([centres, _sides(votes).clamp(min=0.1), labels], dim=3)
        return votes, entries.permute(0, 2, 3, 1)


class HeadTrainer:
    """Keeps the features of all scenes so far, so that each goes through the backbone once."""

    def __init__(self, backbone: MobileNet, labels: int) -> None:
        self._backbone, self._network = backbone, Network(exported(backbone))
        self._head = Head(labels).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._whitening: list[tuple[Tensor, Tensor]] = []
        self._levels: list[list[Tensor]] = []
        self._targets: list[list[Array]] = []

    def add(self, scenes: Sequence[ComposedScene]) -> None:
        """More to train on. The first scenes also fix the features' principal axes."""
        if not self._whitening:
            levels = zip(*map(self._features, scenes[:_FOR_WHITENING]), strict=True)
            self._whitening = list(map(_whitening, map(torch.cat, levels), HEAD.dimensions))
        for scene in scenes:
            whitened = self._whiten(self._features(scene))
            self._levels.append([each[0].permute(1, 2, 0).contiguous().half() for each in whitened])
            self._targets.append(_targets(scene))

    def train(
        self, steps: int, random: np.random.Generator, progress: Callable[[float], None]
    ) -> VotingNetwork:
        """Go on from the head as it is."""
        head = self._head.train()
        outputs = {*head.votes.parameters(), *head.coarse_votes.parameters()}
        kernels = [each for each in head.parameters() if each.ndim == 4 and each not in outputs]
        rest = [each for each in head.parameters() if each.ndim < 4 or each in outputs]
        adam = torch.optim.AdamW(rest, betas=(0.9, 0.98), fused=True)
        momenta = [torch.zeros_like(each) for each in kernels]
        for step in range(steps):
            rate = min((step + 1) / _WARM_UP, 1, 1.5 * (1 - step / steps))
            chosen = random.choice(len(self._levels), HEAD.batch, replace=False).tolist()
            levels = zip(*(self._levels[index] for index in chosen), strict=True)
            targets = zip(*(self._targets[index] for index in chosen), strict=True)
            votes, _ = head([torch.stack(each).float().permute(0, 3, 1, 2) for each in levels])
            head.zero_grad()
            _loss(votes, *(torch.from_numpy(np.array(each)) for each in targets)).backward()
            adam.param_groups[0]["lr"] = rate * HEAD.adam_rate
            adam.step()
            _muon_step(kernels, momenta, rate * HEAD.muon_rate)
            progress((step + 1) / steps)
        graph = exported(_Whole(self._backbone, self._whitening, head))
        return VotingNetwork(graph, head.votes.weight[CENTRE].detach().numpy().ravel().copy())

    def _features(self, scene: ComposedScene) -> list[Tensor]:
        return list(map(torch.from_numpy, self._network({"image": scene.image[None]})))

    def _whiten(self, levels: Sequence[Tensor]) -> list[Tensor]:
        return [functional.conv2d(x, *own) for x, own in zip(levels, self._whitening, strict=True)]


def _whitening(level: Tensor, dimensions: int) -> tuple[Tensor, Tensor]:
    """A 1x1 convolution onto the principal axes of (n, channels, rows, columns) features."""
    cells = level.permute(0, 2, 3, 1).flatten(0, 2)
    cells = cells[:: 1 + len(cells) // 8000]
    variances, axes = torch.linalg.eigh(torch.cov(cells.T))
    variances = variances[-dimensions:].clamp(min=1e-8)
    gains = variances**-HEAD.whitening
    axes = axes[:, -dimensions:] * gains / (variances * gains**2).mean().sqrt()
    return axes.T[..., None, None].contiguous(), -cells.mean(dim=0) @ axes


def _targets(scene: ComposedScene) -> list[Array]:
    """For each cell: nearness to a centre, that object's sides and label, a weight, and whether
    the cell counts at all.
    """
    y, x = (np.indices([side // STRIDE for side in scene.image.shape[:2]]) + 0.5) * STRIDE
    nearness, weights = np.zeros((2, *x.shape), np.float32)
    sides, labels = np.ones((*x.shape, 4), np.float32), np.zeros(x.shape, np.int64)
    known = np.ones(x.shape, bool)
    for box, label in zip(scene.boxes, scene.labels, strict=True):
        centre, extent = geometry.centres(box), geometry.extents(box)
        spread = np.maximum(HEAD.spread * extent, STRIDE / 2)
        own = np.exp(-(((x - centre[0]) / spread[0]) ** 2 + ((y - centre[1]) / spread[1]) ** 2) / 2)
        own /= own.max()
        voters = own > 0.05
        if label == IGNORED or extent.max() > 1.3 * VOTING.reach:
            known &= ~voters
            continue
        voters &= own > nearness
        nearness[voters], labels[voters] = own[voters], label
        weights[voters] = own[voters] / np.sqrt(own.sum())
        sides[voters] = np.dstack([x - box[0], y - box[1], box[2] - x, box[3] - y])[voters] / STRIDE
    return [nearness, sides, labels, weights, known | (nearness > 0)]


def _loss(
    votes: Tensor, nearness: Tensor, sides: Tensor, labels: Tensor, weights: Tensor, known: Tensor
) -> Tensor:
    def area(own: Tensor) -> Tensor:
        return (own[:, :2] + own[:, 2:]).clamp(min=0).prod(dim=1)

    voters = weights > 0
    cast, true = votes[voters], sides[voters]
    voted = _sides(cast)
    shared = area(torch.minimum(voted, true))
    union = area(voted) + area(true) - shared
    box_errors = 2 - shared / union - union / area(torch.maximum(voted, true))
    label_errors = functional.cross_entropy(
        cast[:, LABELS], labels[voters], reduction="none", label_smoothing=0.05
    )
    # A cell learns how good its own box is, so that the best boxes come first.
    quality = torch.zeros_like(nearness)
    quality[voters] = nearness[voters].sqrt() * (shared / union).detach()
    odds = votes[..., CENTRE]
    errors = functional.binary_cross_entropy_with_logits(odds, quality, reduction="none")
    focal = (errors * (odds.sigmoid() - quality).square() * known).sum() / (quality.sum() + 1)
    of_objects = (HEAD.box_weight * box_errors + label_errors) @ weights[voters]
    return HEAD.centre_weight * focal + of_objects / (weights.sum() + 1e-3)


@torch.no_grad()
def _muon_step(kernels: Sequence[Tensor], momenta: Sequence[Tensor], rate: float) -> None:
    """Muon (Jordan et al., 2024): momentum, made nearly orthogonal by Newton-Schulz iteration.

    PyTorch's own takes only matrices, and works in bfloat16, which most processors lack.
    """
    for kernel, momentum in zip(kernels, momenta, strict=True):
        assert kernel.grad is not None
        momentum.mul_(0.9).add_(kernel.grad)
        step = (kernel.grad + 0.9 * momentum).flatten(1)
        step = step / (step.norm() + 1e-7)
        for _ in range(4):
            gram = step @ step.T
            step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
        kernel.mul_(1 - rate * HEAD.decay).sub_(step.view(kernel.shape), alpha=rate)
