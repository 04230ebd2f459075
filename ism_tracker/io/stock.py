"""The photos that come with the package, as negatives. The CREDITS.md beside them says whose."""

import json
from pathlib import Path

import cv2
import numpy as np

from ism_tracker.io.images import read_image
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import as_box
from ism_tracker.types.pictures import Instance, Picture

_DATA = Path(__file__).with_name("data")


def stock_photos() -> list[Image]:
    """Ten small public-domain photos."""
    return [read_image(path) for path in sorted(_DATA.glob("*.jpg"))]


def everyday_pictures() -> list[Picture]:
    """Rooms, streets, food and animals, with their common objects marked; some have masks."""
    pictures = []
    for name, objects in json.loads((_DATA / "everyday/objects.json").read_bytes()).items():
        instances = []
        for each in objects:
            (left, top, right, bottom), mask = each["box"], None
            if "outline" in each:
                outline = np.array(each["outline"], np.int32).reshape(1, -1, 2)
                mask = (
                    cv2.fillPoly(np.zeros((bottom - top, right - left), np.uint8), outline, 1) > 0
                )
            instances.append(Instance(as_box(each["box"]), each["label"], mask))
        pictures.append(Picture(name, read_image(_DATA / "everyday" / name), tuple(instances)))
    return pictures
