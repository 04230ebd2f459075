"""Teaching from 2,000 twelve-megapixel photos: time and peak memory."""

import json
import os
import resource
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import print_table, seconds
from ism_tracker import teach
from ism_tracker.demo.scene import LABEL, Scene
from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.images import write_image

PHOTOS, DISTINCT = 2000, 8
WIDTH, HEIGHT, ENLARGED = 4000, 3000, 6.25


def write_photos(folder: Path) -> None:
    """A COCO export of enlarged demo scenes. Most photos are links, to spare the disk."""
    objects = []
    for index in range(DISTINCT):
        picture = Scene(index).picture(30)
        write_image(folder / f"{index}.jpg", cv2.resize(picture.image, (WIDTH, HEIGHT)))
        objects.append([(np.array(one.box) * ENLARGED, one.ignored) for one in picture.instances])
    for index in range(DISTINCT, PHOTOS):
        os.link(folder / f"{index % DISTINCT}.jpg", folder / f"{index}.jpg")
    document = {
        "categories": [{"id": 1, "name": LABEL}],
        "images": [{"id": index, "file_name": f"{index}.jpg"} for index in range(PHOTOS)],
        "annotations": [
            {
                "image_id": index,
                "category_id": 1,
                "bbox": [*box[:2], *(box[2:] - box[:2])],
                "iscrowd": int(ignored),
            }
            for index in range(PHOTOS)
            for box, ignored in objects[index % DISTINCT]
        ],
    }
    (folder / "set.json").write_text(json.dumps(document))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_photos(Path(folder))
        reading = seconds(lambda: read_dataset(folder))
        teaching = seconds(lambda: teach(folder, features="edges"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print_table(
        ("photos", "reading annotations, s", "teaching, s", "peak memory, MB"),
        [(PHOTOS, f"{reading:.2f}", f"{teaching:.0f}", f"{peak:.0f}")],
    )


if __name__ == "__main__":
    main()
