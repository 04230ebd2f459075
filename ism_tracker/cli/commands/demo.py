"""Teach from drawn pictures, track in a scene that was not taught, and write the video."""

import argparse
import time
from pathlib import Path

_PICTURE_FRAME = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("out/demo.mp4"),
        metavar="VIDEO",
        help="Default: %(default)s. For a web browser, end the name in .webm.",
    )
    parser.add_argument("--picture", type=Path, metavar="FILE", help="Also write one frame.")
    parser.add_argument("--save-model", type=Path, metavar="MODEL", help="Also keep the model.")
    parser.add_argument(
        "--scene",
        type=int,
        choices=range(1000),
        default=0,
        metavar="N",
        help="Which scene to track in, from 0 to 999. Default: %(default)s.",
    )


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker import Detector, Tracker, teach
    from ism_tracker.cli.streams import with_progress
    from ism_tracker.demo.scene import LABEL, Scene, teaching_pictures
    from ism_tracker.drawing import TrackPainter
    from ism_tracker.io.images import write_image
    from ism_tracker.io.outputs import check_output, refuse_overwrite
    from ism_tracker.io.video import open_video

    refuse_overwrite([arguments.out, arguments.picture, arguments.save_model], [])
    if arguments.picture:
        check_output(arguments.picture, "picture")
    if arguments.save_model:
        check_output(arguments.save_model, "model")
    scene = Scene(arguments.scene)
    with open_video(arguments.out, scene.rate) as add_frame:
        pictures = teaching_pictures()
        print(f"Teaching '{LABEL}' from {len(pictures)} drawn pictures ...", flush=True)
        start = time.perf_counter()
        model = teach(pictures, features="edges", progress=True)
        print(f"Taught in {time.perf_counter() - start:.1f} s. Tracking ...", flush=True)
        detector, tracker, painter = Detector(model), Tracker(), TrackPainter()
        ids, seconds = set(), 0.0
        for index in with_progress(range(len(scene)), len(scene), "frame"):
            image, stamp = scene.picture(index).image, index / scene.rate
            start = time.perf_counter()
            tracks = tracker.update(detector.detect(image, weak=True), stamp, image)
            seconds += time.perf_counter() - start
            ids |= {track.id for track in tracks}
            painter.draw(image, tracks, stamp)
            add_frame(image)
            if arguments.picture and index == _PICTURE_FRAME:
                write_image(arguments.picture, image)
    if arguments.save_model:
        model.save(arguments.save_model)
    print(
        f"{len(scene.truth(0))} {LABEL}s got {len(ids)} IDs over {len(scene)} frames, "
        f"at {1000 * seconds / len(scene):.1f} ms a frame."
    )
    print(f"The video is {arguments.out.absolute()}")
