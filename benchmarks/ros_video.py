"""The nodes with default settings on a moving 640x480 camera at 30 Hz, in which objects turn up.

test/ros/run.sh python -m benchmarks.ros_video
"""

import time
from itertools import islice

import numpy as np
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from benchmarks.clips import RATE, clips_with_an_object
from benchmarks.common import print_table
from benchmarks.models import model_file
from benchmarks.ros_rig import Rig, header_at, paced, warm_up
from ism_tracker import Detector
from ism_tracker.ros.messages import box_of, image_message, stamp_of
from ism_tracker.types import boxes

CLIPS, FRAMES, ARRIVAL = 10, 60, 30
NODES = ["detector", "tracker"]


def measure(name: str, features: str, one_process: bool) -> list[str]:
    """The clips follow each other with a cut. Delays are by the clock, from a frame's sending."""
    model, objects = model_file(name, features), []
    sent: list[Image] = []
    for number, (clip, box) in enumerate(
        islice(clips_with_an_object(name, Detector.load(model)), CLIPS)
    ):
        arrival = ARRIVAL + number % 5
        places = [(len(sent) + index, clip.box_at(index, box)) for index in range(arrival, FRAMES)]
        objects.append(places)
        for index in range(FRAMES):
            image = clip.frame(index, box if index < arrival else None).image
            sent.append(image_message(header_at(100 + len(sent) / RATE), image))
    with Rig() as rig:
        starts = [("pipeline", NODES)] if one_process else [(each, []) for each in NODES]
        settings = {"detector": {"model": str(model)}}
        processes = [rig.start(each, nodes=nodes, overrides=settings) for each, nodes in starts]
        camera, tracks = (
            rig.publisher(Image, "image", len(starts)),
            rig.inbox(Detection2DArray, "tracks"),
        )
        warm_up(camera, tracks, image)
        cpu, departures = -sum(each.cpu_seconds() for each in processes), []
        for message in paced(sent, RATE):
            departures.append(time.monotonic())
            camera.publish(message)
        time.sleep(0.5)
        cpu += sum(each.cpu_seconds() for each in processes)
    by_stamp = dict(zip(tracks.stamps, zip(tracks.arrivals, tracks, strict=True), strict=True))
    answers = {i: by_stamp[stamp_of(it)] for i, it in enumerate(sent) if stamp_of(it) in by_stamp}
    delays, waits = [1000 * (then - departures[i]) for i, (then, _) in answers.items()], []
    for places in objects:
        reported = (
            answers[index][0] - departures[places[0][0]]
            for index, box in places
            if index in answers
            and (
                boxes.iou(box[None], boxes.stack(map(box_of, answers[index][1].detections))) > 0.3
            ).any()
        )
        waits.append(next(reported, np.inf))
    return [
        f"`{features}`, {name}",
        "one" if one_process else "two",
        f"{len(answers) / len(sent):.1%}",
        f"{np.percentile(delays, 95):.0f}",
        f"{np.median(waits):.2f}; {sum(each <= 0.2 for each in waits)} of {len(waits)}",
        f"{100 * cpu * RATE / len(sent):.0f}",
    ]


if __name__ == "__main__":
    print_table(
        [
            "Model",
            "Processes",
            "Answered",
            "Delay, ms: 95 %",
            "New object: median s; within 0.2 s",
            "% of a core",
        ],
        (
            measure(*case)
            for case in (
                ("buoys", "deep", True),
                ("buoys", "deep", False),
                ("hope", "deep", True),
                ("buoys", "edges", True),
            )
        ),
    )
