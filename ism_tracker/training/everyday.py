"""Keeping the built-in negatives from teaching that the user's cup is no cup."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.pictures import Picture

_MAX_ERASED = 0.4
_UNTOUCHED = 0.2


def nearest_kinds(
    kinds: Sequence[str], objects: Array, examples: Sequence[Array], floor: float
) -> set[str]:
    """For each label, the kind of the everyday object that is most like it, if above a cosine.

    Args:
        kinds: of the everyday objects.
        objects: (n, length) their descriptions.
        examples: for each label, (m, length) descriptions.
        floor: the cosine, about the objects' mean. Uncentred, all blurred things look alike.
    """
    mean = objects.mean(axis=0)
    prototypes = np.array([each.mean(axis=0) for each in examples]) - mean
    lengths = np.outer(np.linalg.norm(prototypes, axis=1), np.linalg.norm(objects - mean, axis=1))
    return {
        kinds[own.argmax()]
        for own in prototypes @ (objects - mean).T / lengths
        if own.max() > floor
    }


def without_kinds(pictures: Sequence[Picture], kinds: Collection[str]) -> list[Picture]:
    """With every object of some kinds painted out. A picture that shows little else is dropped."""
    kept = []
    for picture in pictures:
        erased = geometry.stack(each.box for each in picture.instances if each.label in kinds)
        if geometry.areas(erased).sum() < _MAX_ERASED * picture.image[..., 0].size:
            image = picture.image.copy()
            for box in erased:
                geometry.cut_out(image, box)[:] = geometry.cut_out(image, box).mean(axis=(0, 1))
            instances = tuple(
                each
                for each in picture.instances
                if geometry.covered(np.array([each.box]), erased).sum() < _UNTOUCHED
            )
            kept.append(replace(picture, image=image, instances=instances))
    return kept
