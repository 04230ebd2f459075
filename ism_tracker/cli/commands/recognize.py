"""Say which taught label each image shows, or that it shows none of them.

It prints one line of JSON for each image, whose label is null for "none of these". To correct
it, run: ism-tracker teach IMAGE --label NAME --add-to MODEL -o MODEL
"""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import streams
from ism_tracker.cli.flags import add_settings
from ism_tracker.cli.results import SCREEN, Results, add_outputs
from ism_tracker.settings.detector import VIDEO_OPTIONS, DetectorSettings
from ism_tracker.settings.recognition import RecognizerSettings

if TYPE_CHECKING:
    from ism_tracker.recognition.answers import Recognition
    from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    streams.add_input(parser)
    parser.add_argument("--model", type=Path, required=True, help="A file made by teach.")
    add_outputs(parser, "--json", "the lines to this file")
    parser.add_argument(
        "--scene",
        action="store_true",
        help="List all the objects in each image, with their boxes. The image's own label is "
        "that of the surest.",
    )
    streams.add_config(parser)
    add_settings(parser, RecognizerSettings, "recognition")
    add_settings(parser, DetectorSettings, "proposals from the detector", VIDEO_OPTIONS)


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.api.recognizer import Recognizer
    from ism_tracker.drawing import draw_detections
    from ism_tracker.io.results import recognition_line

    groups = {"recognition": RecognizerSettings, "detector": DetectorSettings}
    settings = streams.chosen_settings(arguments, groups)
    results = Results({"json": arguments.json or SCREEN}, arguments.out)
    source = streams.open_input(arguments, results.files, [arguments.model], steady=False)
    recognizer = Recognizer.load(arguments.model, **settings["recognition"], **settings["detector"])

    def look(frame: "Frame") -> tuple[list["Recognition"], list["Recognition"]]:
        """The objects, and the answer for the whole image where there are none."""
        if not arguments.scene:
            return [recognizer.recognize(frame.image)], []
        found = recognizer.find(frame.image)
        return found, [] if found else [recognizer.recognize(frame.image)]

    images, named, clip = 0, 0, ""
    with results:
        results.open(source)
        for frame, (answers, whole) in streams.worked_frames(look, source, quiet=results.printed):
            if source.is_video:
                previous, clip = clip, frame.name.rpartition("#")[0]
                if source.has_stills:
                    clip = clip or frame.name
                if clip != previous:
                    recognizer.reset()
                answers = recognizer.gather(answers)
            best = max(answers or whole, key=lambda each: (each.label is not None, each.score))
            images, named = images + 1, named + (best.label is not None)
            objects = answers if arguments.scene else None
            results.write(recognition_line(frame, best, objects, timed=source.is_video))
            if results.drawn:
                draw_detections(frame.image, [answer.as_detection() for answer in answers])
                results.drawn.write(frame, frame.image)
    if results.files:
        logger.info("Named an object in %d of %d images.%s", named, images, results.receipt)
