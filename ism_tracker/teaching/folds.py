"""Which pictures are held out together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from ism_tracker.teaching.lesson import Example, Scene
from ism_tracker.vocabulary.arrays import Array

FOLDS = 3
NEVER_HELD_OUT = -1


def assign_folds(examples: Sequence[Example], scenes: Sequence[Scene]) -> tuple[Array, Array, bool]:
    """The fold of each example and scene, and whether the folds share no video."""
    independent = len({example.picture.video or example.source for example in examples}) > 1

    def group(item: Example | Scene) -> Hashable:
        return (independent and item.picture.video) or item.source

    groups: dict[str, dict[Hashable, None]] = defaultdict(dict)
    for example in examples:
        groups[example.instance.label][group(example)] = None
    folds: dict[Hashable, int] = {}
    for members in sorted(groups.values(), key=len):
        for index, member in enumerate(members):
            # Neighbouring frames are near copies, so a lone video is split into stretches.
            fold = index % FOLDS if independent else index * FOLDS // len(members)
            folds.setdefault(member, fold if len(members) > 1 else NEVER_HELD_OUT)
    for index, scene in enumerate(scenes):
        folds.setdefault(group(scene), index % FOLDS)
    example_folds, scene_folds = (
        np.array([folds[group(item)] for item in items], int) for items in (examples, scenes)
    )
    return example_folds, scene_folds, independent
