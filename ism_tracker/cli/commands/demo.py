"""Teach from drawn pictures, track in a scene that was not taught, and write the video."""

import argparse
import time
from pathlib import Path

_PICTURE_FRAME = 130
_AWAY_SECONDS = 4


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
        "--room",
        action="store_true",
        help="Track in the world instead: a camera with depth and odometry sweeps a shelf, turns "
        "away, and finds one carton moved and one gone.",
    )
    parser.add_argument(
        "--scene",
        type=int,
        choices=range(1000),
        default=0,
        metavar="N",
        help="Which scene to track in, from 0 to 999. Default: %(default)s.",
    )


def run(arguments: argparse.Namespace) -> None:
    from ism_tracker import Pipeline, teach
    from ism_tracker.cli.streams import with_progress
    from ism_tracker.demo import room, scene
    from ism_tracker.drawing.tracks import TrackPainter, draw_map
    from ism_tracker.io.images import write_image
    from ism_tracker.io.outputs import check_output, refuse_overwrite
    from ism_tracker.io.video import open_video
    from ism_tracker.types.pictures import Frame

    refuse_overwrite([arguments.out, arguments.picture, arguments.save_model], [])
    if arguments.picture:
        check_output(arguments.picture, "picture")
    if arguments.save_model:
        check_output(arguments.save_model, "model")
    stage = (
        room.Room(arguments.scene, away=_AWAY_SECONDS)
        if arguments.room
        else scene.Scene(arguments.scene)
    )
    label, teaching = (
        (room.LABEL, room.teaching_pictures)
        if arguments.room
        else (scene.LABEL, scene.teaching_pictures)
    )
    with open_video(arguments.out, stage.rate) as add_frame:
        pictures = teaching()
        print(f"Teaching '{label}' from {len(pictures)} drawn pictures ...", flush=True)
        start = time.perf_counter()
        model = teach(pictures, features="edges", progress=True)
        print(f"Taught in {time.perf_counter() - start:.1f} s. Tracking ...", flush=True)
        pipeline, painter, seconds = Pipeline(None, model), TrackPainter(), 0.0
        for index in with_progress(range(len(stage)), len(stage), "frame"):
            if isinstance(stage, room.Room):
                seen = stage.frame(index)
                image, camera, depth = seen.image, seen.camera, seen.depth
            else:
                image, camera, depth = stage.picture(index).image, None, None
            frame, start = Frame(image, index / stage.rate, index + 1, ""), time.perf_counter()
            result = pipeline.process(frame, camera=camera, depth=depth)
            seconds += time.perf_counter() - start
            painter.draw(image, result.tracks, frame.stamp)
            draw_map(image, result.remembered, camera)
            add_frame(image)
            if arguments.picture and index == (
                len(stage) - 1 if arguments.room else _PICTURE_FRAME
            ):
                write_image(arguments.picture, image)
    if arguments.save_model:
        model.save(arguments.save_model)
    count = len(stage.shapes if isinstance(stage, room.Room) else stage.truth(0))
    print(
        f"{count} {label}s got {sum(pipeline.counts.values())} IDs over {len(stage)} frames, "
        f"at {1000 * seconds / len(stage):.1f} ms a frame."
    )
    for each in result.remembered:
        place = ", ".join(f"{value:.2f}" for value in each.position or ())
        print(f"{label} {each.id} is at ({place}) m{'' if each.seen else ', out of view'}.")
    print(f"The video is {arguments.out.absolute()}")
