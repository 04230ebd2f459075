"""Score a car model on the UIUC database's two test sets, by its own criteria."""

import argparse
from pathlib import Path

from ism_tracker.cli import streams
from ism_tracker.cli.commands.evaluate.detections import WHOLE_CURVE
from ism_tracker.cli.flags import add_settings
from ism_tracker.settings.detector import VIDEO_OPTIONS, DetectorSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="Holds TestImages/ and trueLocations.txt."
    )
    parser.add_argument("--model", type=Path, required=True, help="A file made by teach.")
    parser.add_argument(
        "--set", choices=("single", "multi"), help="Only the single- or the multi-scale set."
    )
    streams.add_config(parser)
    add_settings(parser, DetectorSettings, "detection", VIDEO_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker import Detector
    from ism_tracker.evaluation.uiuc import best_f_measure, equal_error_rate, rank_uiuc
    from ism_tracker.io.images import read_image
    from ism_tracker.io.uiuc import read_uiuc
    from ism_tracker.parallel import in_processes

    settings = streams.chosen_settings(arguments, {"detector": DetectorSettings})["detector"]
    detector = Detector.load(arguments.model, **{**WHOLE_CURVE, **settings})
    for name in [arguments.set] if arguments.set else ["single", "multi"]:
        images = read_uiuc(arguments.folder, multi_scale=name == "multi")
        found = in_processes(
            lambda image: detector.detect(read_image(image[0]), weak=True),
            streams.with_progress(images, len(images), "image"),
        )
        judged = ((windows, detections) for (_, windows), detections in found)
        ranking = rank_uiuc(judged, multi_scale=name == "multi")
        print(
            f"{name}-scale, {ranking.objects} cars: "
            f"equal-error rate {100 * equal_error_rate(ranking):.1f}, "
            f"best F-measure {100 * best_f_measure(ranking):.1f}; at the threshold, "
            f"recall {100 * ranking.recall:.1f}, precision {100 * ranking.precision:.1f}, "
            f"F-measure {100 * ranking.f1:.1f}"
        )
