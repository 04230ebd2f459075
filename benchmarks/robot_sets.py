"""The sets of what robots see, and of everyday photos, split as docs/figures.md describes."""

from collections import Counter
from functools import cache

from benchmarks.common import data_folder
from ism_tracker.io.datasets import read_dataset
from ism_tracker.types.pictures import Picture

TUNED_ON = ("lmo", "lmo_cad", "chess", "robocup_msl", "tools", "buoys")
"""Settings were chosen on the `val` pictures of these, and on no picture of the others."""
LEFT_ALONE = ("hope", "dreambooth", "apples")
SETS = (*TUNED_ON, *LEFT_ALONE)
BOXES = 10


@cache
def pictures_of(folder: str) -> list[Picture]:
    """Those of a folder such as robots/lmo/val or everyday/test, in their published order."""
    return list(read_dataset(data_folder() / folder / "annotations.json").pictures())


def teaching_pictures(name: str) -> list[Picture]:
    """The first that give every label ten boxes, without those that add only to full labels."""
    chosen, counts = [], Counter[str]()
    for picture in pictures_of(f"robots/{name}/train"):
        labels = [each.label for each in picture.instances if not each.ignored]
        if any(counts[label] < BOXES for label in labels):
            chosen.append(picture)
            counts.update(labels)
    return chosen
