"""Average precision of a model, or of a file of results, on annotated images.

Of an export with splits it takes the test part, or else the valid part.
"""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import streams
from ism_tracker.cli.commands.detect import require_masks
from ism_tracker.cli.flags import add_settings
from ism_tracker.settings.detector import VIDEO_OPTIONS, DetectorSettings
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.evaluation.detections import DetectionScorer
    from ism_tracker.types.detections import Detection
    from ism_tracker.types.pictures import Picture

logger = logging.getLogger(__name__)

WHOLE_CURVE = {"weak_score": 0.01}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="Anything that teach reads.")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--model", type=Path, help="Run this model, with a --weak-score of 0.01 unless told."
    )
    source.add_argument(
        "--json", type=Path, metavar="FILE", help="Score what `detect --weak --json` wrote."
    )
    parser.add_argument(
        "--label", action="append", default=[], metavar="NAME", help="Score only this label."
    )
    parser.add_argument(
        "--iou", type=float, default=0.5, help="Overlap that counts as a hit. Default: 0.5."
    )
    parser.add_argument(
        "--masks", action="store_true", help="With --model, score the masks of the hits too."
    )
    streams.add_config(parser)
    add_settings(parser, DetectorSettings, "detection, with --model", VIDEO_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.evaluation.detections import DetectionScorer
    from ism_tracker.io.datasets import read_dataset
    from ism_tracker.io.results import ResultFile
    from ism_tracker.parallel import in_processes
    from ism_tracker.types import boxes

    if not 0 < arguments.iou <= 1:
        raise InputError(f"--iou must lie above 0 and at most at 1, not {arguments.iou:g}")
    settings = streams.chosen_settings(arguments, {"detector": DetectorSettings})["detector"]
    if arguments.model:
        from ism_tracker import Detector

        detector = Detector.load(arguments.model, **{**WHOLE_CURVE, **settings})
        labels = detector.model.labels
        if arguments.masks:
            require_masks(detector.model.has_masks, arguments.model)
    else:
        results = ResultFile(arguments.json, settings.get("min_score"))
        labels = tuple(results.labels)
    dataset = read_dataset(
        arguments.data, arguments.label or labels, held_out=True, lenient=not arguments.label
    )
    for note in dataset.notes:
        logger.info("%s", note)

    def find(picture: "Picture") -> list["Detection"]:
        if arguments.model:
            return detector.detect(picture.image, weak=True, masks=arguments.masks)
        return results.take(picture.name)

    scorer, images = DetectionScorer(arguments.iou), 0
    sizes: list[float] = []
    pictures = streams.with_progress(dataset.pictures(), len(dataset), "image")
    workers = min(len(dataset), dataset.max_workers) if arguments.model else 1
    for picture, found in in_processes(find, pictures, workers):
        scorer.add(picture, [one for one in found if one.label in dataset.labels])
        images += 1
        wanted = (one.box for one in picture.instances if not one.ignored)
        sizes += boxes.sizes(boxes.stack(wanted)).tolist()
    if not images:
        raise InputError("none of the annotated images could be read")
    if arguments.json:
        results.check_coverage()
    _print_scores(scorer, images, f"AP{100 * arguments.iou:.0f}")
    if arguments.model:
        _print_unsearched(sizes, detector.model.shape.searched_from(detector.settings))


def _print_unsearched(sizes: list[float], min_size: float) -> None:
    small = sum(size < min_size for size in sizes)
    cure = " They count, though few can be found; --min-size lowers it." if small else ""
    print(f"Objects below the size searched ({min_size:.0f} px): {small} of {len(sizes)}.{cure}")


def _print_scores(scorer: "DetectionScorer", images: int, title: str) -> None:
    rankings = sorted(scorer.rankings.items())
    has_masks = any(ranking.mask_overlaps for _, ranking in rankings)
    rows = [["label", "objects", title, "precision", "recall", "F1"] + ["mask IoU"] * has_masks]
    for label, ranking in rankings:
        shares = [ranking.average_precision, ranking.precision, ranking.recall, ranking.f1]
        shares += [ranking.mask_iou or 0] * has_masks
        rows.append([label, str(ranking.objects), *(f"{100 * share:.1f}" for share in shares)])
    width = max(len(row[0]) for row in rows)
    for label, *cells in rows:
        print(label.ljust(width) + "".join(cell.rjust(11) for cell in cells))
    print(f"Mean {title}: {100 * scorer.mean_average_precision:.1f}. Images: {images}.")
