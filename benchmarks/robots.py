"""Taught here, found there: accuracy, false detections and time on what robots see.

python -m benchmarks.robots [--features F] [--seeds N ...] [--parts PART ...] [--sets SET ...]
"""

import argparse
import multiprocessing
import resource
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, islice, product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder, print_table, seconds
from benchmarks.false_tracks import ELSEWHERE, frames_of, taught
from benchmarks.robot_sets import SETS, pictures_of, teaching_pictures
from ism_tracker import Detection, Detector, Instance, Picture, teach
from ism_tracker.evaluation.detections import DetectionScorer, Ranking
from ism_tracker.evaluation.uiuc import best_f_measure
from ism_tracker.io.images import list_images, read_image
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image

OF_THE_KIND = {
    "apples": {"apple"},
    "dreambooth": {"backpack", "teddy bear", "bowl", "clock", "vase", "bottle"},
    "hope": {"bottle"},
    "robocup_msl": {"sports ball"},
}
"""Everyday photos with these in them may rightly give a detection, and are left out."""
FRAME_STEP, TRIES = 10, 20
PARTS = "sets", "clips", "match", "teach"


def scores_of(name: str, features: str, seed: int) -> list[float]:
    """AP50, F1 over all labels at the default and the best threshold, and false detections."""
    detector = Detector(teach(teaching_pictures(name), features=features, seed=seed), weak_score=0)
    scorer, pooled = DetectionScorer(), Ranking()
    for picture in pictures_of(f"robots/{name}/test"):
        scorer.add(picture, detector.detect(picture.image, weak=True))
    for ranking in scorer.rankings.values():
        pooled.objects += ranking.objects
        pooled.scores += ranking.scores
        pooled.correct += ranking.correct
        pooled.confident += ranking.confident
    photos = [
        picture.image
        for picture in pictures_of("everyday/test")
        if not OF_THE_KIND.get(name, set()) & {each.label for each in picture.instances}
    ]
    false = statistics.mean(len(detector.detect(photo)) for photo in photos)
    return [
        100 * scorer.mean_average_precision,
        100 * pooled.f1,
        100 * best_f_measure(pooled),
        false,
    ]


def accuracy_rows(
    kinds: Sequence[str], seeds: Sequence[int], names: Sequence[str]
) -> Iterator[list[str]]:
    """Each kind of features side by side; for `deep`, means over the seeds."""

    def cells(runs: Array) -> list[str]:
        mean, spread = runs.mean(axis=0), f" ({runs[:, 0].min():.1f} to {runs[:, 0].max():.1f})"
        accuracy = f"{mean[0]:.1f}{spread * (len(runs) > 1)}"
        return [accuracy, f"{mean[1]:.1f} ({mean[2]:.1f})", f"{mean[3]:.2f}"]

    every: dict[str, list[Array]] = {features: [] for features in kinds}
    for name in names:
        for features, sets in every.items():
            own = seeds if features == "deep" else [0]
            sets.append(np.array([scores_of(name, features, seed) for seed in own]))
        yield [name, *(cell for sets in every.values() for cell in cells(sets[-1]))]
    yield ["mean", *(cell for sets in every.values() for cell in cells(np.mean(sets, axis=0)))]


def _on(found: Sequence[Detection], box: Array) -> bool:
    return bool(boxes.iou(box[None], boxes.stack(each.box for each in found)).max(initial=0) >= 0.5)


def _posed(image: Image, box: Array, zoom: float, degrees: float) -> tuple[Image, Array]:
    """The image scaled and turned about a box's centre, and the box of the ellipse in that box."""
    warp = cv2.getRotationMatrix2D(tuple(boxes.centres(box)), degrees, zoom)
    moved = cv2.warpAffine(image, warp, image.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    extent = np.linalg.norm(warp[:, :2] * boxes.extents(box), axis=1)
    return moved, boxes.clip(boxes.from_centres(boxes.centres(box), extent), *image.shape[1::-1])


def clip_rows(features: str) -> Iterator[list[str]]:
    """Taught from a clip's first box and first half. Other videos are tried every tenth frame."""
    for name, others in ELSEWHERE.items():
        detector, frames, truth = taught(name, features)
        untaught = [(frame.image, box) for frame, box in zip(frames, truth, strict=True)][::2]
        found = np.mean([_on(detector.detect(image), box) for image, box in untaught])
        elsewhere = (
            frame for other in others for frame in islice(frames_of(other), 0, None, FRAME_STEP)
        )
        false = np.mean([len(detector.detect(frame.image)) for frame in elsewhere])
        tries = [untaught[i] for i in np.linspace(0, len(untaught) - 1, TRIES).astype(int)]
        poses = []
        for zoom, degrees in ((0.5, 0), (2, 0), (1, 30)):
            posed = (_posed(*each, zoom, degrees * (-1) ** i) for i, each in enumerate(tries))
            poses.append(str(sum(_on(detector.detect(image), box) for image, box in posed)))
        yield [name, f"{found:.0%}", f"{false:.3f}", *poses]


def _cup(path: Path, video: str = "") -> Picture:
    mask = read_image(data_folder() / "eth80/masks/cup" / f"{path.stem}.png")[..., 0] > 127
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    box = (left, top, left + width, top + height)
    return Picture(path.name, read_image(path), (Instance(box, "cup"),), video)


def match_rows(features: str) -> Iterator[list[str]]:
    """Every other view of ETH-80's most colourful cup teaches, as one clip."""
    views: dict[str, list[Path]] = {}
    for path in list_images(data_folder() / "eth80/images/cup"):
        views.setdefault(path.name.partition("-")[0], []).append(path)

    def redness(name: str) -> float:
        cup = _cup(views[name][20])
        blue, _, red = boxes.cut_out(cup.image, cup.instances[0].box).mean(axis=(0, 1))
        return float(red - blue)

    own = [_cup(path, "clip") for path in views.pop(max(views, key=redness))]
    others = [_cup(path) for paths in views.values() for path in paths[::3]]
    copies = []
    for picture in own[1::2]:
        for order in ([2, 1, 0], [0, 2, 1]):
            image, mask = picture.image.copy(), picture.image[..., 2] > picture.image[..., 0]
            image[mask] = image[mask][:, order]
            copies.append(Picture("copy", image, picture.instances))
    for match in ("kind", "instance"):
        detector = Detector(teach(own[::2], features=features, match=match))
        cells = [match]
        for group in (own[1::2], copies, others):
            hits = (_on(detector.detect(p.image), np.array(p.instances[0].box)) for p in group)
            cells.append(f"{sum(hits)} of {len(group)}")
        yield cells


def _teaching_cost(name: str, features: str) -> list[str]:
    pictures = teaching_pictures(name)
    time = seconds(partial(teach, pictures, features=features))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    labels = {each.label for picture in pictures for each in picture.instances}
    return [name, str(len(labels)), f"{time:.0f}", f"{peak:.2f}"]


def teaching_rows(features: str) -> Iterator[list[str]]:
    """Each in a new process, with its imports. Run it with ISM_THREADS=2."""
    for name in ("buoys", "hope"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(_teaching_cost, name, features).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", default=["deep", "edges"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="for deep")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    asked = parser.parse_args()
    if "sets" in asked.parts:
        columns = ([f"`{each}`: AP50", "F1", "false a photo"] for each in asked.features)
        rows = accuracy_rows(asked.features, asked.seeds, asked.sets)
        print_table(["Set", *chain.from_iterable(columns)], rows)
    tables = {
        "clips": (["found", "false a frame", "half size", "twice", "30 degrees"], clip_rows),
        "match": (["that cup", "recoloured copies", "other cups"], match_rows),
        "teach": (["labels", "seconds", "peak GB"], teaching_rows),
    }
    for features, (part, (header, rows_of)) in product(asked.features, tables.items()):
        if part in asked.parts:
            print_table([f"`{features}`", *header], rows_of(features))


if __name__ == "__main__":
    main()
