"""Test files: photos, and their labels as each labelling tool would export them."""

import json
import struct
from types import SimpleNamespace
from xml.sax.saxutils import escape, quoteattr

import cv2
import numpy as np

from ism_tracker.io.frames import open_frames
from ism_tracker.types.errors import InputError

WIDTH, HEIGHT = 200, 120
PHOTOS = {
    "a": [("mug", (10.0, 20.0, 60.5, 90.0)), ("tea pot", (100.25, 5.0, 180.0, 70.0))],
    "b": [("mug", (30.0, 40.0, 90.0, 110.0))],
}


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
    elif isinstance(content, dict):
        content = json.dumps(content, indent=1)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def photo(width=WIDTH, height=HEIGHT, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return cv2.resize(coarse, (width, height))


def message(samples, encoding, padding=0, big_endian=False, height=None):
    rows = samples.astype(samples.dtype.newbyteorder(">" if big_endian else "<"), order="C")
    rows = rows.reshape(len(rows), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    return SimpleNamespace(
        width=samples.shape[1],
        height=height or len(samples),
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=rows.tobytes(),
    )


def frames_and_error(path, **options):
    frames = []
    try:
        frames.extend(open_frames(path, **options))
    except InputError as error:
        return frames, error
    return frames, None


def with_orientation(image, orientation):
    """A JPEG that stores these pixels and an EXIF tag."""
    data = cv2.imencode(".jpg", image)[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
    return data[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + data[2:]


def voc_text(name, objects, width=WIDTH, height=HEIGHT):
    items = "".join(
        f"  <object>\n    <name>{escape(label)}</name>\n    <bndbox><xmin>{box[0]}</xmin>"
        f"<ymin>{box[1]}</ymin><xmax>{box[2]}</xmax><ymax>{box[3]}</ymax></bndbox>\n  </object>\n"
        for label, box in objects
    )
    return (
        f"<annotation>\n  <filename>{escape(name)}</filename>\n"
        f"  <size><width>{width}</width><height>{height}</height></size>\n{items}</annotation>\n"
    )


def labels_of(photos):
    return sorted({label for objects in photos.values() for label, _ in objects})


def extent(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def voc(folder, photos=PHOTOS):
    for stem, objects in photos.items():
        save(folder / "JPEGImages" / f"{stem}.jpg", photo())
        save(folder / "Annotations" / f"{stem}.xml", voc_text(f"{stem}.jpg", objects))


def coco_document(photos=PHOTOS):
    ids = {label: 12 + index for index, label in enumerate(labels_of(photos))}
    return {
        "images": [
            {"id": index, "file_name": f"{stem}.jpg", "width": WIDTH, "height": HEIGHT}
            for index, stem in enumerate(photos)
        ],
        "categories": [{"id": key, "name": label} for label, key in ids.items()],
        "annotations": [
            {"image_id": index, "category_id": ids[label], "bbox": extent(box), "segmentation": []}
            for index, objects in enumerate(photos.values())
            for label, box in objects
        ],
    }


def coco(folder, photos=PHOTOS):
    for stem in photos:
        save(folder / "images" / f"{stem}.jpg", photo())
    save(folder / "annotations" / "instances_default.json", coco_document(photos))


def yolo(folder, photos=PHOTOS):
    labels = labels_of(photos)
    save(folder / "data.yaml", f"nc: {len(labels)}\nnames: {json.dumps(labels)}\n")
    for stem, objects in photos.items():
        rows = ""
        for label, box in objects:
            left, top, width, height = np.divide(extent(box), (WIDTH, HEIGHT) * 2)
            values = (left + width / 2, top + height / 2, width, height)
            rows += f"{labels.index(label)} {' '.join(f'{value:.6f}' for value in values)}\n"
        save(folder / "images" / f"{stem}.jpg", photo())
        save(folder / "labels" / f"{stem}.txt", rows)


def labelme_document(name, shapes):
    return {"shapes": shapes, "imagePath": name, "imageWidth": WIDTH, "imageHeight": HEIGHT}


def labelme(folder, photos=PHOTOS):
    for stem, objects in photos.items():
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": [box[:2], box[2:]]}
            for label, box in objects
        ]
        save(folder / f"{stem}.jpg", photo())
        save(folder / f"{stem}.json", labelme_document(f"{stem}.jpg", shapes))


def dlib(folder, photos=PHOTOS):
    text = ""
    for stem, objects in photos.items():
        save(folder / f"{stem}.jpg", photo())
        text += f"<image file='{stem}.jpg'>\n"
        for label, box in objects:
            left, top, width, height = extent(box)
            text += f"<box top='{top}' left='{left}' width='{width}' height='{height}'>"
            text += f"<label>{escape(label)}</label></box>\n"
        text += "</image>\n"
    save(folder / "boxes.xml", f"<dataset>\n<images>\n{text}</images>\n</dataset>\n")


def cvat(folder, photos=PHOTOS):
    text = ""
    for stem, objects in photos.items():
        save(folder / "images" / f"{stem}.jpg", photo())
        text += f'<image name="{stem}.jpg" width="{WIDTH}" height="{HEIGHT}">\n'
        for label, (left, top, right, bottom) in objects:
            text += f'<box label={quoteattr(label)} xtl="{left}" ytl="{top}" '
            text += f'xbr="{right}" ybr="{bottom}"/>\n'
        text += "</image>\n"
    save(folder / "annotations.xml", f"<annotations>\n{text}</annotations>\n")


def mot(folder, photos=PHOTOS):
    labels, rows = labels_of(photos), ""
    for frame, objects in enumerate(map(photos.get, sorted(photos)), 1):
        save(folder / "img1" / f"{frame:06d}.jpg", photo())
        for track, (label, box) in enumerate(objects, 1):
            left, top, width, height = extent(box)
            kind = labels.index(label) + 1
            rows += f"{frame},{track},{left + 1},{top + 1},{width},{height},1,{kind},1\n"
    save(folder / "gt" / "gt.txt", rows)
    save(folder / "gt" / "labels.txt", "\n".join(labels))


WRITERS = (voc, coco, yolo, labelme, dlib, cvat, mot)
