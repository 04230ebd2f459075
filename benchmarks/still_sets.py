"""The public sets of still images, split as docs/figures.md describes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from benchmarks.common import data_folder
from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.images import read_image
from ism_tracker.types.pictures import Instance, Picture


@dataclass(frozen=True)
class StillSet:
    """Training pictures in their published order, and test pictures."""

    train: list[Picture]
    test: list[Picture]

    def first(self, examples: int) -> list[Picture]:
        """The first training pictures that hold this many boxes."""
        chosen: list[Picture] = []
        for picture in self.train:
            if sum(len(each.instances) for each in chosen) >= examples:
                break
            chosen.append(picture)
        return chosen


def _read(path: str, labels: Iterable[str] = ()) -> list[Picture]:
    return list(read_dataset(data_folder() / path, labels).pictures())


@cache
def still_set(name: str) -> StillSet:
    """horses, raccoon, white cells, blood cells or faces."""
    if name == "horses":
        return StillSet(_read("horses/train", ["horse"]), _read("horses/test", ["horse"]))
    if name == "faces":
        return StillSet(_read("faces/training.xml", ["face"]), _read("faces/testing.xml", ["face"]))
    if name == "raccoon":
        pictures = _read("raccoon")
        pictures.sort(key=lambda picture: int(picture.name.rpartition("-")[2].partition(".")[0]))
        return StillSet(pictures[:150], pictures[150:])
    labels = {"white cells": ["WBC"], "blood cells": []}[name]
    lists = "blood_cells/ImageSets/Main"
    return StillSet(_read(f"{lists}/train.txt", labels), _read(f"{lists}/test.txt", labels))


def uiuc_crops(cars: int) -> list[Picture]:
    """The first training crops of cars, and all 500 crops of other things."""
    folder = data_folder() / "uiuc_cars" / "TrainImages"
    car = (Instance((0, 0, 100, 40), "car"),)
    names = [f"pos-{index}.pgm" for index in range(cars)] + [f"neg-{i}.pgm" for i in range(500)]
    return [
        Picture(name, read_image(folder / name), car * name.startswith("pos")) for name in names
    ]
