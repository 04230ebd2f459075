"""See, teach and correct in a browser.

It prints the page's address, and runs until Ctrl-C. A recording plays again and again. Images are
shown one at a time, to be labelled; with --rate they are played as a video.
"""

import argparse
import os
from pathlib import Path

from ism_tracker.cli import showing, streams
from ism_tracker.cli.flags import add_settings, given_settings
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.teaching import BASELINE_OPTIONS, TeachingSettings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.settings.web import ServerSettings
from ism_tracker.types.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    streams.add_input(parser)
    parser.add_argument("--model", type=Path, help="The model to start from. It is never changed.")
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path("taught"),
        metavar="DIR",
        help="Where each new model and your marks are kept. Default: %(default)s.",
    )
    streams.add_target_frame(parser)
    streams.add_config(parser)
    add_settings(parser, ServerSettings, "the page")
    add_settings(parser, TeachingSettings, "teaching", without=BASELINE_OPTIONS)
    add_settings(parser, DetectorSettings, "detection")
    add_settings(parser, TrackerSettings, "tracking")


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.web.feed import Feed
    from ism_tracker.web.local import Photos, Stream
    from ism_tracker.web.session import Session

    if arguments.folder.exists() and not arguments.folder.is_dir():
        raise InputError(f"{arguments.folder} is a file; give --folder a folder")
    groups = {"tracker": TrackerSettings, "detector": DetectorSettings}
    settings, source = streams.chosen_settings(arguments, groups), streams.open_input(arguments)
    feed, model = Feed(), os.path.abspath(arguments.model) if arguments.model else ""
    backend: Photos | Stream
    if source.is_video or source.is_live or arguments.rate:
        reading = {name: getattr(arguments, name) for name in ("topic", "rate", "target_frame")}
        backend = Stream(
            feed, source, model, settings["detector"], **reading, **settings["tracker"]
        )
    else:
        backend = Photos(feed, source, model, settings["detector"])
    backend.title = showing.title_of(arguments.inputs)
    named = [os.path.realpath(each) if source.files else each for each in arguments.inputs]
    session = Session(backend, feed, arguments.folder, f"{backend.kind} {named}")
    session.settings = given_settings(arguments, TeachingSettings)
    with showing.serving(session, arguments):
        backend.run()
