"""The nodes in one process, and in one each: frames answered, delay, CPU and memory.

test/ros/run.sh python -m benchmarks.ros_processes [--seconds 10]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sensor_msgs.msg import CompressedImage
from vision_msgs.msg import Detection2DArray

from benchmarks.common import print_table
from benchmarks.ros_rig import IMAGE_PROFILE, ROOT, Rig, until
from ism_tracker.api.teaching_process import load_model
from ism_tracker.ros.messages import SECOND
from ism_tracker.settings.nodes import DEMO_MODEL

RATE, MIN_SIZE = 30, 80
NODES = ["detector", "tracker", "viewer"]
SIZES = (640, 480), (1280, 720), (1920, 1080)


def measure(
    model: Path, size: tuple[int, int], watched: bool, one: bool, seconds: float
) -> list[str]:
    with Rig() as rig:
        camera = [sys.executable, "-m", "benchmarks.ros_camera", *size, RATE, 0]
        place = ["--ros-args", "-r", f"__ns:={rig.namespace}"]
        rig.run(*camera, *place, environment=IMAGE_PROFILE, cwd=ROOT)
        settings = {"detector": {"model": str(model), "min_size": MIN_SIZE * size[1] / 480}}
        starts = [("pipeline", NODES)] if one else [(name, []) for name in NODES]
        processes = [rig.start(name, nodes=nodes, overrides=settings) for name, nodes in starts]
        tracks, found = (rig.inbox(Detection2DArray, name) for name in ("tracks", "detections"))
        pictures = rig.inbox(CompressedImage, "annotated_image/compressed") if watched else [None]
        until(lambda: len(tracks) > 2 * RATE and pictures)
        skipped, detected = len(tracks), len(found)
        before, epoch = (
            sum(each.cpu_seconds() for each in processes),
            time.time() - time.monotonic(),
        )
        time.sleep(seconds)
        cpu = sum(each.cpu_seconds() for each in processes) - before
        pairs = list(zip(tracks.stamps, tracks.arrivals, strict=False))[skipped:]
        delays = [1000 * (epoch + arrival - stamp / SECOND) for stamp, arrival in pairs]
        return [
            "{}x{}".format(*size) + ", watched" * watched,
            "one" if one else "three",
            f"{len(delays) / seconds / RATE:.0%}",
            f"{(len(found) - detected) / seconds / RATE:.0%}",
            f"{np.percentile(delays, 95):.0f}",
            f"{100 * cpu / seconds:.0f}",
            f"{sum(each.megabytes('RssAnon') for each in processes):.0f}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--sizes", type=int, default=len(SIZES), help="How many sizes to try.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        load_model(DEMO_MODEL).save(model := Path(folder, "demo.ism"))
        print_table(
            ("camera", "processes", "tracked", "detected", "delay, ms", "% of a core", "own MB"),
            (
                measure(model, size, watched, one, options.seconds)
                for size in SIZES[: options.sizes]
                for watched in (False, True)
                for one in (False, True)
            ),
        )


if __name__ == "__main__":
    main()
