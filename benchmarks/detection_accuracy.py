"""Accuracy on the public still images. Arguments choose among edges, deep and dlib."""

import sys
from collections.abc import Iterator, Sequence

from benchmarks.common import data_folder, print_table
from benchmarks.dlib_peer import DlibDetector
from benchmarks.still_sets import still_set, uiuc_crops
from ism_tracker import Detector, teach
from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.evaluation.uiuc import best_f_measure, equal_error_rate, rank_uiuc
from ism_tracker.io.images import read_image
from ism_tracker.io.uiuc import read_uiuc
from ism_tracker.types.pictures import Picture

TASKS = [(name, count) for name in ("horses", "raccoon", "white cells") for count in (10, 100)]
TASKS.append(("faces", 18))


def taught(pictures: Sequence[Picture], features: str) -> Detector:
    """A detector with the default settings, whose weak detections reach down to nothing."""
    return Detector(teach(pictures, features=features), weak_score=0)


def scored(detector: Detector | DlibDetector, pictures: Sequence[Picture]) -> DetectionScorer:
    """Every detection in the pictures, judged."""
    scorer = DetectionScorer()
    for picture in pictures:
        scorer.add(picture, detector.detect(picture.image, weak=True))
    return scorer


def one_label_rows(method: str) -> Iterator[list[object]]:
    """AP50, F1 at the default and at the best threshold, and false alarms on the other sets."""
    for name, count in TASKS:
        pictures = still_set(name).first(count)
        detector = DlibDetector(pictures) if method == "dlib" else taught(pictures, method)
        (ranking,) = scored(detector, still_set(name).test).rankings.values()
        # The horse and raccoon photos show faces too, so faces are only tried on blood cells.
        others = {"horses", "raccoon", "faces"} - {name} if name != "faces" else {"white cells"}
        photos = [picture.image for other in sorted(others) for picture in still_set(other).test]
        alarms = sum(len(detector.detect(photo)) for photo in photos) / len(photos)
        figures = (ranking.average_precision, ranking.f1, best_f_measure(ranking))
        yield [name, count, *(f"{100 * figure:.1f}" for figure in figures), f"{alarms:.2f}"]


def uiuc_rows(features: str) -> Iterator[list[object]]:
    """Equal-error rates on both test sets."""
    for cars in (10, 550):
        detector, rates = taught(uiuc_crops(cars), features), []
        for multi_scale in (False, True):
            images = read_uiuc(data_folder() / "uiuc_cars", multi_scale=multi_scale)
            found = [
                (truth, detector.detect(read_image(path), weak=True)) for path, truth in images
            ]
            rates.append(f"{100 * equal_error_rate(rank_uiuc(found, multi_scale=multi_scale)):.1f}")
        yield [cars, *rates]


def blood_cell_rows(features: str) -> Iterator[list[object]]:
    """AP50 of three labels in one model, and their mean."""
    cells = still_set("blood cells")
    scorer = scored(taught(cells.train, features), cells.test)
    for label, ranking in sorted(scorer.rankings.items()):
        yield [label, f"{100 * ranking.average_precision:.1f}"]
    yield ["mean", f"{100 * scorer.mean_average_precision:.1f}"]


def main() -> None:
    for method in sys.argv[1:] or ("edges", "deep", "dlib"):
        header = [method, "examples", "AP50", "F1", "best F1", "false alarms an image"]
        print_table(header, one_label_rows(method))
        if method == "edges":
            print_table(["UIUC cars taught", "single scale", "multi-scale"], uiuc_rows(method))
        if method != "dlib":
            print_table([f"blood cells, {method}", "AP50"], blood_cell_rows(method))


if __name__ == "__main__":
    main()
