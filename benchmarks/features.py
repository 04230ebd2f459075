"""The other features from Python, on small, usual and tenfold inputs, beside a peer if any."""

import contextlib
import io
import math
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.common import data_folder, print_table, seconds
from benchmarks.dlib_peer import DlibDetector
from benchmarks.inputs import TENFOLD, lengthened_truth, street_frames
from benchmarks.still_sets import still_set
from benchmarks.streets import TAUGHT, caltech_cars
from ism_tracker import Detection, Detector, Model, Recognizer, inspect_model, teach
from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.evaluation.tracks import score_tracks
from ism_tracker.io.bags.writing import write_bag
from ism_tracker.io.frames import open_frames
from ism_tracker.io.mot import read_mot
from ism_tracker.types.arrays import Image
from ism_tracker.types.pictures import Frame

Work = Callable[[], object]

SIZES = ((320, 240), (640, 480), TENFOLD)
BAG_FRAMES, _TURNS = 60, 16


@cache
def model(features: str) -> Model:
    """Cars for `patches`, as in the thesis, and otherwise horses."""
    if features == "patches":
        return teach(caltech_cars(data_folder())[:TAUGHT], features=features)
    return teach(still_set("horses").first(30), features=features)


def cell(ours: Work, peer: Work | None = None, count: int = 1) -> str:
    """Milliseconds for each of `count` items, and the share of the peer's."""
    ours()
    time = seconds(ours, 3)
    return f"{1e3 * time / count:.1f}" + (f" ({time / seconds(peer, 3):.2f})" if peer else "")


def turning(detect: Callable[[Image], object], image: Image) -> None:
    """What users of an upright detector must do for objects at any angle."""
    size = np.array(image.shape[1::-1])
    for angle in np.arange(_TURNS) * 360 / _TURNS:
        warp = cv2.getRotationMatrix2D((size / 2).tolist(), angle, 1)
        extent = np.abs(warp[:, :2]) @ size
        warp[:, 2] += (extent - size) / 2
        detect(cv2.warpAffine(image, warp, extent.round().astype(int).tolist()))


def bag_cell(image: Image, compressed: bool) -> str:
    """Reading frames, beside rosbags and OpenCV called directly."""
    from rosbags.highlevel import AnyReader

    def plainly(path: Path) -> None:
        with AnyReader([path]) as reader:
            for connection, _, data in reader.messages():
                message: Any = reader.deserialize(data, connection.msgtype)
                cv2.imdecode(message.data, cv2.IMREAD_COLOR) if compressed else message.data.copy()

    with tempfile.TemporaryDirectory() as folder:
        frames = (Frame(image, number / 30, number, "") for number in range(1, BAG_FRAMES + 1))
        write_bag(bag := Path(folder, "bag"), frames, topic="image", compressed=compressed)
        return cell(lambda: sum(1 for _ in open_frames(bag)), partial(plainly, bag), BAG_FRAMES)


def frame_rows() -> Iterator[list[str]]:
    """Objects are searched for from 80 px, which is dlib's least."""
    dlib, sift = DlibDetector(still_set("horses").first(30)).detect, cv2.SIFT_create()
    edges, recognizer = Detector(model("edges"), min_size=80), Recognizer(model("edges"))
    turned = Detector(model("edges"), min_size=80, rotation=True)
    pairs: dict[tuple[str, str], tuple[Callable[[Image], object], Any]] = {
        ("`detect`, `patches`", "dlib"): (Detector(model("patches"), min_size=80).detect, dlib),
        ("`detect`, with masks", "dlib, without"): (partial(edges.detect, masks=True), dlib),
        ("`detect`, any angle", "dlib at 16 turns"): (turned.detect, partial(turning, dlib)),
        ("`recognize`", "SIFT alone"): (recognizer.recognize, partial(sift.detect, mask=None)),
        ("`find`", "dlib"): (Recognizer(model("edges"), min_size=80).find, dlib),
        ("`inspect_model`", ""): (
            lambda image: inspect_model(model("edges"), [Frame(image, 0, 1, "street")]),
            None,
        ),
    }
    horse = still_set("horses").test[0].image
    for names, (ours, peer) in pairs.items():
        images = [street_frames(size)[0] for size in SIZES]
        for image in images:  # So that there is an object to outline and to name.
            width = min(horse.shape[1], image.shape[1] // 2)
            height = math.floor(width * horse.shape[0] / horse.shape[1])
            image[-height:, :width] = cv2.resize(horse, (width, height))
        yield [*names, *(cell(partial(ours, it), peer and partial(peer, it)) for it in images)]
    for name, compressed in (("a bag's raw frame", False), ("a bag's JPEG frame", True)):
        yield [name, "rosbags", *(bag_cell(street_frames(size)[0], compressed) for size in SIZES)]


def detection_scoring(laps: int) -> str:
    """Average precision at one overlap, on the test blood cells with shifted boxes as results."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    pictures, random = still_set("blood cells").test * laps, np.random.default_rng(0)
    found = [
        [
            Detection(tuple(one.box + random.normal(0, 5, 4)), random.random(), one.label)
            for one in picture.instances
        ]
        for picture in pictures
    ]

    def ours() -> float:
        scorer = DetectionScorer()
        for picture, detections in zip(pictures, found, strict=True):
            scorer.add(picture, detections)
        return scorer.mean_average_precision

    def coco(objects: Any) -> Any:
        flat = [(index, one) for index, own in enumerate(objects) for one in own]
        labels, given = sorted({one.label for _, one in flat}), COCO()
        given.dataset = {
            "images": [{"id": index} for index in range(len(pictures))],
            "categories": [{"id": label} for label in labels],
            "annotations": [
                {"id": number, "image_id": index, "category_id": one.label, "area": 1, "iscrowd": 0}
                | {"bbox": [*one.box[:2], *np.subtract(one.box[2:], one.box[:2])]}
                | {"score": getattr(one, "score", 1)}
                for number, (index, one) in enumerate(flat, 1)
            ],
        }
        given.createIndex()
        return given

    def peer() -> None:
        evaluation = COCOeval(truth, results, "bbox")
        evaluation.params.iouThrs, evaluation.params.maxDets = np.array([0.5]), [100]
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.evaluate()
        evaluation.accumulate()

    with contextlib.redirect_stdout(io.StringIO()):
        truth, results = coco(each.instances for each in pictures), coco(found)
        return cell(ours, peer)


def track_scoring(laps: int) -> str:
    """HOTA, IDF1 and MOTA from files."""
    from trackers.eval import evaluate_mot_sequence

    with tempfile.TemporaryDirectory() as folder:
        lengthened_truth(laps, path := Path(folder, "rows.txt"))
        return cell(
            lambda: score_tracks(read_mot(path), read_mot(path)),
            lambda: evaluate_mot_sequence(path, path, ["CLEAR", "HOTA", "Identity"]),
        )


def main() -> None:
    print_table(["ms (ratio)", "peer", *("{}x{}".format(*size) for size in SIZES)], frame_rows())
    scorers = {
        ("detections, 72 images", "pycocotools"): detection_scoring,
        ("tracks, 795 frames", "trackers.eval"): track_scoring,
    }
    print_table(
        ["scoring, ms (ratio)", "peer", "usual", "tenfold"],
        ([*names, score(1), score(10)] for names, score in scorers.items()),
    )


if __name__ == "__main__":
    main()
