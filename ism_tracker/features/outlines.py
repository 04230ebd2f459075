"""What a whole box looks like: histograms of gradients, their strength, and coarse colour."""

import numpy as np

from ism_tracker.features.channels import ORIENTATIONS, chroma_channels, gradient_channels
from ism_tracker.features.crops import stretched_crops
from ism_tracker.features.pooling import neighbour_pooling, tent_pooling
from ism_tracker.vocabulary.arrays import Array, Image

SIDE = 64
"""Pixels to which a box and its context are stretched."""
GRID, CHROMA_GRID = 8, 4
# A histogram is divided by the energy of its neighbours, some of the whole crop's, and a floor.
WHOLE_CROP, FLOOR, CAP = 0.3, 3.0, 0.5
SIGNED_WEIGHT, STRENGTH_WEIGHT, CHROMA_WEIGHT = 0.7, 0.3, 0.3


def describe_outlines(image: Image, boxes: Array, margin: float, colour: float = 1.0) -> Array:
    """(n, length) float32 for (n, 4) boxes.

    `margin` is the share of each side that is context, and `colour` weighs the chroma.
    """
    strip = stretched_crops(image, boxes, SIDE, margin).reshape(-1, SIDE, 3)
    signed = _pooled(gradient_channels(strip, signed=True), GRID)
    unsigned = signed[:ORIENTATIONS] + signed[ORIENTATIONS:]
    energy = (unsigned**2).sum(axis=0)
    strength = np.log(np.sqrt(energy)[None] + FLOOR)
    energy = energy @ neighbour_pooling(GRID) + WHOLE_CROP * _means(energy)
    gain = 1 / (np.sqrt(energy) + FLOOR)
    parts = (
        (strength - _means(strength)) * STRENGTH_WEIGHT,
        np.minimum(unsigned * gain, CAP),
        np.minimum(signed * gain, CAP) * SIGNED_WEIGHT,
        _pooled(chroma_channels(strip), CHROMA_GRID) * (colour * CHROMA_WEIGHT),
    )
    return np.concatenate([part.swapaxes(0, 1).reshape(len(boxes), -1) for part in parts], axis=1)


def _means(values: Array) -> Array:
    """Along the last axis. `mean` itself takes longer to start than to run."""
    return np.add.reduce(values, axis=-1, keepdims=True) / values.shape[-1]


def _pooled(channels: Array, grid: int) -> Array:
    """(channels, crops, grid^2) from the channels of a vertical strip of square crops."""
    side = channels.shape[2]
    flat = channels.reshape(-1, side * side).astype(np.float32)
    return (flat @ tent_pooling(side, grid)).reshape(len(channels), -1, grid * grid)
