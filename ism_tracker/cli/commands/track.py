"""Track objects through video, with a taught model or another detector's boxes.

With no output named, it prints MOTChallenge rows.
"""

import argparse
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import showing, streams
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
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="Write a JSON line for each frame; - prints them."
    )
    streams.add_target_frame(parser)
    showing.add_show(parser)
    streams.add_config(parser)
    add_settings(parser, TrackerSettings, "tracking")
    add_settings(parser, DetectorSettings, "detection, with --model")


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker import Pipeline
    from ism_tracker.drawing.tracks import TrackPainter, draw_map
    from ism_tracker.io.mot import mot_row
    from ism_tracker.io.track_lines import tracks_line

    groups = {"tracker": TrackerSettings, "detector": DetectorSettings}
    settings = streams.chosen_settings(arguments, groups)
    results = Results({"mot": arguments.mot, "json": arguments.json}, arguments.out)
    source = streams.open_input(arguments, results.files, [arguments.model, arguments.detections])
    reading = {name: getattr(arguments, name) for name in ("topic", "rate", "target_frame")}
    pipeline = Pipeline(
        source, arguments.model, **reading, **settings["tracker"], **settings["detector"]
    )
    detected: Iterable[tuple[Frame, Sequence[Detection] | None]]
    if arguments.model and not source.is_live and not arguments.show:
        in_order = not pipeline.frames_are_independent
        detected = streams.worked_frames(
            pipeline.detect, source, quiet=results.printed, in_order=in_order
        )
    else:
        boxes = None if arguments.model else _from_file(arguments, source)
        read = streams.frames_of(source, quiet=results.printed)
        detected = ((it, None if boxes is None else boxes.get(it.number, [])) for it in read)
    frames, painter = 0, TrackPainter()
    with results, showing.live_view(arguments, arguments.inputs, source.is_live) as page:
        results.open(source)
        for frame, found in detected:
            result, frames = pipeline.process(frame, found), frames + 1
            for track in result.tracks:
                results.write(mot_row(frame.number, track))
            if arguments.json:
                results.write(tracks_line(frame, result.tracks, result.remembered), "json")
            if page:
                page.show_tracks(result, pipeline.counts)
            if results.drawn:
                painter.draw(frame.image, result.tracks, frame.stamp)
                draw_map(frame.image, result.remembered, result.camera)
                results.drawn.write(frame, frame.image)
    counts = pipeline.counts
    by_label = ", ".join(f"{label}: {count}" for label, count in counts.items())
    logger.info(
        "Tracks: %d. Frames: %d.%s%s",
        sum(counts.values()),
        frames,
        f" Objects by label: {by_label}." if counts else "",
        results.receipt,
    )


def _from_file(
    arguments: argparse.Namespace, source: "FrameSource"
) -> "dict[int, list[Detection]]":
    from ism_tracker.api.tracking import detections_by_frame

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
