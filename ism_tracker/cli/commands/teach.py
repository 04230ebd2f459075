"""Teach a model from labelled pictures, or from one box in a video.

DATA is a folder or file in VOC, COCO, YOLO, labelme, dlib or MOTChallenge form, images/ with
masks/, or one folder of crops for each label. With --box it is a video or a camera's number.
"""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ism_tracker.cli import clip_teaching
from ism_tracker.cli.flags import add_settings, given_settings
from ism_tracker.settings.teaching import BASELINE_OPTIONS, TeachingSettings

if TYPE_CHECKING:
    from ism_tracker.api.model import Model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", metavar="DATA", help="What to learn from.")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="MODEL", help="The file to write."
    )
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="NAME",
        help="Keep only this label, or name objects that the data does not. May be repeated.",
    )
    parser.add_argument(
        "--backgrounds",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="Images or a video in which none of the objects appear. May be repeated.",
    )
    parser.add_argument(
        "--add-to",
        type=Path,
        metavar="MODEL",
        help="Teach this model further, without its original pictures. It may be the output.",
    )
    parser.add_argument(
        "--forget",
        action="append",
        default=[],
        metavar="NAME",
        help="With --add-to: leave nothing of this label, picture or video. May be repeated.",
    )
    parser.add_argument(
        "--no-pictures",
        action="store_true",
        help="Save for sharing: the file holds no picture, and cannot be taught further. "
        "With --add-to and nothing else, it only copies that model.",
    )
    clip_teaching.add_arguments(parser)
    usual = {each.name for each in TeachingSettings.declarations()} - set(BASELINE_OPTIONS)
    add_settings(parser, TeachingSettings, "model", without=BASELINE_OPTIONS)
    add_settings(parser, TeachingSettings, "baselines: the papers' methods", without=usual)


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker.api.model import Model
    from ism_tracker.api.teaching import teach
    from ism_tracker.io.datasets import read_dataset
    from ism_tracker.io.outputs import check_output, refuse_overwrite
    from ism_tracker.types.errors import InputError

    if not arguments.data and not arguments.add_to:
        raise InputError("name the DATA to learn from")
    is_clip = clip_teaching.is_clip(arguments)
    data: Any = arguments.data
    refuse_overwrite([arguments.output], [*data, *arguments.backgrounds])
    check_output(arguments.output, "model")
    if data and not is_clip:
        data = read_dataset(data, arguments.label)
    base = Model.load(arguments.add_to) if arguments.add_to else None
    settings = given_settings(arguments, TeachingSettings)
    changes = arguments.data or arguments.backgrounds or arguments.forget or settings
    if base and arguments.no_pictures and not changes:
        base.save(arguments.output, pictures=False)
        print(f"Saved {arguments.output}, without pictures.")
        return
    model = teach(
        clip_teaching.clip_pictures(arguments) if is_clip else data,
        labels=arguments.label,
        backgrounds=arguments.backgrounds,
        base=base,
        forget=arguments.forget,
        progress=True,
        **settings,
    )
    # A model that is taught further in place loses only what was to be taken out, copies and all.
    in_place = base and arguments.output.exists() and arguments.output.samefile(arguments.add_to)
    pictures = not arguments.no_pictures
    model.save(arguments.output, pictures=pictures, keep_earlier=not (in_place and pictures))
    print(model.report)
    print(f"Saved {arguments.output}. Time for a 640x480 frame: {_frame_time(model) * 1e3:.0f} ms.")


def _frame_time(model: "Model") -> float:
    import cv2

    from ism_tracker.api.detector import Detector
    from ism_tracker.io.stock import stock_photos

    detector, times = Detector(model), []
    for photo in stock_photos()[:2]:
        frame, start = cv2.resize(photo, (640, 480)), time.perf_counter()
        detector.detect(frame)
        times.append(time.perf_counter() - start)
    return min(times)
