"""The part of `teach` that turns a clip and its first boxes into labelled pictures."""

import argparse
import logging
import math
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ism_tracker.cli import showing, streams
from ism_tracker.cli.first_box import add_box, first_boxes
from ism_tracker.cli.results import add_out
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.types.pictures import Picture

logger = logging.getLogger(__name__)

CAMERA_SECONDS = 15.0
FEW_VIEWS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """--box, --out, --show and the options for reading frames."""
    add_box(parser, several=True)
    add_out(parser)
    showing.add_show(parser)
    streams.add_reading_options(parser)


def is_clip(arguments: argparse.Namespace) -> bool:
    """Whether DATA is footage to follow a box through, rather than labelled pictures."""
    if arguments.box is not None or any(map(_is_footage, arguments.data)):
        return True
    for name in ("out", "topic", "rate", "seconds", "show", "host", "port"):
        if getattr(arguments, name) is not None:
            raise InputError(f"--{name} is for teaching from a video, a bag or a camera")
    return False


def clip_pictures(arguments: argparse.Namespace) -> "list[Picture]":
    """Follow each box through the clip, and give the views to teach from."""
    from ism_tracker.drawing.following import draw_followed
    from ism_tracker.following.collect import PARAMS, ViewCollector
    from ism_tracker.io.frames import open_frames
    from ism_tracker.io.outputs import DamagedStreamError, refuse_overwrite
    from ism_tracker.io.sinks import open_sink
    from ism_tracker.types.detections import Detection

    count, labels = len(arguments.box or [None]), arguments.label or ["object"]
    if len(labels) not in (1, count):
        raise InputError("one box shows one object: give one --label, or one for each --box")
    labels = labels * (count // len(labels))
    reading = {"topic": arguments.topic, "rate": arguments.rate}
    source = open_frames(arguments.data, **reading, seconds=arguments.seconds)
    seconds = math.inf
    if source.is_live:
        # A camera's seconds count from when the box is chosen.
        source, seconds = open_frames(arguments.data), arguments.seconds or CAMERA_SECONDS
    refuse_overwrite([arguments.output, arguments.out], [*source.files, *arguments.backgrounds])
    refuse_overwrite([arguments.out], [arguments.add_to])
    with ExitStack() as stack:
        drawn = arguments.out and stack.enter_context(open_sink(arguments.out, source))
        page = stack.enter_context(showing.live_view(arguments, arguments.data, source.is_live))
        frames = streams.frames_of(source)
        frames = page.previewed(frames) if page else frames
        first, boxes = first_boxes(arguments.box, frames, source.is_live)
        name = first.name.rpartition("#")[0] or first.name
        collectors = [
            ViewCollector(first.image, box, label, name, PARAMS.max_bytes / count)
            for box, label in zip(boxes, labels, strict=True)
        ]
        if source.is_live:
            logger.info("Turn and move it slowly for %g s. Ctrl-C ends sooner.", seconds)
        try:
            for frame in chain([first], frames):
                found = boxes if frame is first else [each.add(frame.image) for each in collectors]
                sightings = [
                    box and Detection(box, each.score, label)
                    for box, each, label in zip(found, collectors, labels, strict=True)
                ]
                if page:
                    page.show_followed(frame, sightings, "the object is lost; bring it back")
                if drawn:
                    for sighting, label in zip(sightings, labels, strict=True):
                        draw_followed(frame.image, sighting, f"{label} lost")
                    drawn.write(frame, frame.image)
                if frame.stamp - first.stamp >= seconds:
                    break
        except DamagedStreamError as error:
            logger.warning("%s", error)
    pictures: dict[str, Picture] = {}
    for each, label in zip(collectors, labels, strict=True):
        views, seen = each.pictures(), each.frames - each.lost_frames
        logger.info(
            "Followed %s in %d of %d frames, and kept %d views.",
            label,
            seen,
            each.frames,
            len(views),
        )
        for view in views:
            others = pictures[view.name].instances if view.name in pictures else ()
            pictures[view.name] = replace(view, instances=others + view.instances)
    if min(len(each.pictures()) for each in collectors) < FEW_VIEWS:
        logger.warning(
            "That is few: show the object from more sides and against other backgrounds."
        )
    return list(pictures.values())


def _is_footage(source: str) -> bool:
    from ism_tracker.io.bags.reading import is_bag
    from ism_tracker.io.video import VIDEO_SUFFIXES, as_camera

    path = Path(source)
    if path.is_file() or path.is_dir():
        return is_bag(path) or (path.is_file() and path.suffix.lower() in VIDEO_SUFFIXES)
    return as_camera(source) is not None
