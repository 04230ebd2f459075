"""Find taught objects in images, video or bags.

With no output named, it prints what it finds.
"""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import streams
from ism_tracker.cli.flags import add_settings
from ism_tracker.cli.results import Results, add_outputs
from ism_tracker.settings.detector import VIDEO_OPTIONS, DetectorSettings
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.types.detections import Detection

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    streams.add_input(parser)
    parser.add_argument("--model", type=Path, required=True, help="A file made by teach.")
    add_outputs(parser, "--json", "one line of JSON for each image")
    parser.add_argument(
        "--coco",
        type=Path,
        metavar="FILE",
        help="Write the confident detections as COCO labels, to mend and to teach from. The frames "
        "of a video or bag are saved in a folder beside it.",
    )
    parser.add_argument(
        "--masks",
        type=Path,
        metavar="DIR",
        help="Write a PNG for each image: 255 on its first detection, 254 on its second, and so "
        "on. The model must have been taught with masks.",
    )
    parser.add_argument(
        "--weak",
        action="store_true",
        help="Also report weak detections, marked as such. Average precision needs them.",
    )
    parser.add_argument(
        "--evidence", action="store_true", help="In --out, draw the parts that voted."
    )
    streams.add_config(parser)
    add_settings(parser, DetectorSettings, "detection", VIDEO_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker import Detector
    from ism_tracker.drawing import draw_detections
    from ism_tracker.io.coco import open_coco
    from ism_tracker.io.results import mask_image, result_line
    from ism_tracker.io.sinks import open_folder

    settings = streams.chosen_settings(arguments, {"detector": DetectorSettings})
    results = Results({"json": arguments.json}, arguments.out, arguments.masks, arguments.coco)
    source = streams.open_input(arguments, results.files, [arguments.model], steady=False)
    detector = Detector.load(arguments.model, **settings["detector"])
    if arguments.masks:
        require_masks(detector.model.has_masks, arguments.model)
    frames = found = 0
    with results:
        results.open(source)
        masks = arguments.masks and results.enter_context(
            open_folder(arguments.masks, source, "mask")
        )
        coco = arguments.coco and results.enter_context(
            open_coco(arguments.coco, source, detector.model.labels)
        )
        for frame, detections in streams.worked_frames(
            lambda frame: detector.detect(frame.image, weak=arguments.weak, masks=bool(masks)),
            source,
            quiet=results.printed,
        ):
            frames, found = frames + 1, found + len(detections)
            if arguments.json:
                results.write(result_line(frame, detections, timed=source.is_video))
            else:
                results.write(_describe(frame.name, detections))
            if coco:
                coco(frame, detections)
            if masks:
                masks.write(frame, mask_image(frame, detections))
            if results.drawn:
                draw_detections(frame.image, detections, evidence=arguments.evidence)
                results.drawn.write(frame, frame.image)
    if results.files:
        logger.info("Detections: %d. Images: %d.%s", found, frames, results.receipt)


def require_masks(has_masks: bool, model: Path) -> None:
    """Refuse --masks for a model that cannot give any."""
    if not has_masks:
        raise InputError(f"{model} gives no masks; teach it from masks or polygons")


def _describe(name: str, detections: Sequence["Detection"]) -> str:
    lines = []
    for one in detections:
        box = ",".join(f"{edge:.0f}" for edge in one.box)
        weak = " (weak)" if one.confident is False else ""
        lines.append(f"{name}: {one.label} {one.score:.2f} at {box}{weak}")
    return "\n".join(lines) or f"{name}: nothing"
