"""Track objects through video, with a taught model or another detector's boxes.

With no output named, it prints MOTChallenge rows.
"""

import argparse
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ism_tracker.cli import streams
from ism_tracker.cli.flags import add_settings, given_settings
from ism_tracker.cli.results import Results, add_outputs
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.io.frames import FrameSource
    from ism_tracker.types.detections import Detection
    from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    streams.add_input(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model", type=Path, help="A file made by teach.")
    source.add_argument(
        "--detections",
        type=Path,
        metavar="FILE",
        help="Any detector's boxes as a MOTChallenge det.txt, with scores on any scale.",
    )
    add_outputs(parser, "--mot", "MOTChallenge rows")
    streams.add_config(parser)
    add_settings(parser, TrackerSettings, "tracking")
    add_settings(parser, DetectorSettings, "detection, with --model")


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker import Tracker
    from ism_tracker.drawing import TrackPainter
    from ism_tracker.io.mot import mot_row

    groups = {"tracker": TrackerSettings, "detector": DetectorSettings}
    settings = streams.chosen_settings(arguments, groups)
    results = Results({"mot": arguments.mot}, arguments.out)
    source = streams.open_input(arguments, results.files, [arguments.model, arguments.detections])
    tracker, painter = Tracker(**settings["tracker"]), TrackPainter()
    if arguments.model:
        detect = _with_model(arguments.model, settings["detector"])
        detected = streams.worked_frames(detect, source, quiet=results.printed)
    else:
        boxes = _from_file(arguments, source)
        read = streams.frames_of(source, quiet=results.printed)
        detected = ((frame, boxes.get(frame.number, [])) for frame in read)
    frames, last_id = 0, 0
    with results:
        results.open(source)
        for frame, found in detected:
            tracks = tracker.update(found, frame.stamp, frame.image)
            frames, last_id = frames + 1, max([last_id, *(track.id for track in tracks)])
            for track in tracks:
                results.write(mot_row(frame.number, track))
            if results.drawn:
                painter.draw(frame.image, tracks, frame.stamp)
                results.drawn.write(frame, frame.image)
    logger.info("Tracks: %d. Frames: %d.%s", last_id, frames, results.receipt)


def _with_model(path: Path, settings: dict[str, Any]) -> "Callable[[Frame], list[Detection]]":
    from ism_tracker import Detector

    detector = Detector.load(path, **settings)
    return lambda frame: detector.detect(frame.image, weak=True)


def _from_file(
    arguments: argparse.Namespace, source: "FrameSource"
) -> "dict[int, list[Detection]]":
    from ism_tracker.api.boxes_file import detections_by_frame

    for name in given_settings(arguments, DetectorSettings):
        raise InputError(
            f"--{name.replace('_', '-')} needs --model; "
            "with --detections, --start-score says which boxes may start a track"
        )
    found = detections_by_frame(arguments.detections)
    last = max(found, default=0)
    if source.count and last > source.count and not arguments.seconds:
        logger.warning(
            "%s goes on to frame %d, but the input has %d", arguments.detections, last, source.count
        )
    return found
