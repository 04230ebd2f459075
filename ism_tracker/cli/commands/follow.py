"""Follow one object, from its first box or by its label, and say when it is lost.

With no output named, it prints MOTChallenge rows. A frame in which the object is lost has no row.
"""

import argparse
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import showing, streams
from ism_tracker.cli.first_box import add_box, first_box
from ism_tracker.cli.flags import add_settings, given_settings
from ism_tracker.cli.results import Results, add_outputs
from ism_tracker.settings.detector import VIDEO_OPTIONS, DetectorSettings
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.api.following import Follower
    from ism_tracker.types.detections import Detection
    from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    streams.add_input(parser)
    add_box(parser)
    parser.add_argument(
        "--model",
        type=Path,
        help="A file made by teach. It finds the object, or with --box helps to find it again.",
    )
    parser.add_argument(
        "--label", metavar="NAME", help="The kind of object. A model with one label needs none."
    )
    add_outputs(parser, "--mot", "MOTChallenge rows")
    showing.add_show(parser)
    streams.add_config(parser)
    add_settings(parser, FollowerSettings, "following")
    add_settings(parser, DetectorSettings, "detection, with --model", VIDEO_OPTIONS)
    add_settings(parser, RecognizerSettings, "recognition, with --model", without=["gather_frames"])


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.drawing.following import draw_followed
    from ism_tracker.io.mot import mot_row
    from ism_tracker.types.tracks import Track

    results = Results({"mot": arguments.mot}, arguments.out)
    source = streams.open_input(arguments, results.files, [arguments.model])
    follower, label = _follower(arguments)
    total, seen, state = 0, 0, "found" if arguments.box or not arguments.model else "searching"
    with results, showing.live_view(arguments, arguments.inputs, source.is_live) as page:
        results.open(source)
        frames = streams.frames_of(source, quiet=results.printed)
        frames = page.previewed(frames) if page else frames
        for frame, found in _follow(follower, label, frames, arguments, source.is_live):
            total, seen = total + 1, seen + (found is not None)
            if follower.state != state:
                state = follower.state
                logger.info("Frame %d: %s %s.", frame.number, label, state)
            if found:
                results.write(mot_row(frame.number, Track(1, found.box, found.score, label)))
            notice = f"{label} lost" if state == "lost" else f"searching for {label}"
            if page:
                page.show_followed(frame, [found], notice)
            if results.drawn:
                draw_followed(frame.image, found, notice)
                results.drawn.write(frame, frame.image)
    logger.info("Saw %s in %d of %d frames.%s", label, seen, total, results.receipt)


def _follower(arguments: argparse.Namespace) -> tuple["Follower", str]:
    """The follower that the arguments ask for, and its object's label."""
    from ism_tracker.api.following import Follower

    groups = {
        "follower": FollowerSettings,
        "detector": DetectorSettings,
        "recognition": RecognizerSettings,
    }
    settings = streams.chosen_settings(arguments, groups)
    if not arguments.model:
        for name in given_settings(arguments, DetectorSettings) | given_settings(
            arguments, RecognizerSettings
        ):
            raise InputError(f"--{name.replace('_', '-')} needs --model")
        return Follower(**settings["follower"]), arguments.label or "object"

    from ism_tracker.api.recognizer import Recognizer

    detector = Recognizer.load(arguments.model, **settings["detector"], **settings["recognition"])
    labels = detector.model.labels
    if not arguments.label and len(labels) > 1:
        raise InputError(f"say which --label to follow: {', '.join(labels)}")
    label = arguments.label or labels[0]
    return Follower(detector=detector, label=label, **settings["follower"]), label


def _follow(
    follower: "Follower",
    label: str,
    frames: Iterator["Frame"],
    arguments: argparse.Namespace,
    is_live: bool,
) -> Iterator[tuple["Frame", "Detection | None"]]:
    if arguments.box is not None or not arguments.model:
        frame, box = first_box(arguments.box, frames, is_live)
        yield frame, follower.start(frame.image, box, label)
    for frame in frames:
        yield frame, follower.update(frame.image)
