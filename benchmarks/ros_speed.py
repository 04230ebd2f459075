"""What the nodes cost: frames answered at 30 Hz, delay, their own CPU time, start and memory.

test/ros/run.sh python -m benchmarks.ros_speed [--stock-dds]
"""

import argparse
import copy
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from benchmarks.common import print_table
from benchmarks.inputs import TENFOLD
from benchmarks.ros_rig import (
    ROOT,
    Inbox,
    Process,
    Rig,
    feed,
    header_at,
    paced,
    until,
)
from ism_tracker.demo.scene import LABEL, Scene
from ism_tracker.ros.inputs import COMPRESSED
from ism_tracker.ros.messages import as_bytes, image_message, stamp_of

RATE, FRAMES, MIN_SIZE = 30, 300, 80
SETTLE_SECONDS, IDLE_SECONDS = 6, 5
"""A node that hears nothing first says so, once."""
# Each node reports the CPU time of its calls into the library, so that the rest is its own.
STOPWATCH = """
import os, time
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
from ism_tracker import {0}
def timed(call):
    def method(*arguments, **options):
        start = time.thread_time()
        result = call(*arguments, **options)
        os.write(1, b"library %f\\n" % (time.thread_time() - start))
        return result
    return method
for name in {1}:
    setattr({0}, name, timed(getattr({0}, name)))
"""


# A publisher finds any new subscriber within 0.1 to 3 s, so the node itself says when it listens.
ANNOUNCER = """
import os, time
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
from rclpy.executors import SingleThreadedExecutor as Executor
def add_node(self, node, add=Executor.add_node):
    os.write(1, b"ready %f\\n" % time.monotonic())
    return add(self, node)
Executor.add_node = add_node
"""
TEACH = """
import sys
from ism_tracker import teach
from ism_tracker.demo.scene import teaching_pictures
teach(teaching_pictures(), features=sys.argv[1]).save(sys.argv[2])
"""
BARE_NODE = """
import rclpy, sensor_msgs.msg
rclpy.init()
(node := rclpy.create_node("bare")).create_subscription(sensor_msgs.msg.Image, "image", print, 1)
rclpy.spin(node)
"""


@dataclass(frozen=True)
class Case:
    """A camera, and how the detector is to treat its frames."""

    name: str
    size: tuple[int, int] = (640, 480)
    features: str = "edges"
    rotation: bool = False
    masks: bool = False
    compressed: bool = False


CASES = (
    Case("320x240", (320, 240)),
    Case("640x480"),
    Case("1280x720", (1280, 720)),
    Case("{}x{}".format(*TENFOLD), TENFOLD),
    Case("JPEG", compressed=True),
    Case("masks", masks=True),
    Case("`rotation`", rotation=True),
    Case("`deep`", features="deep"),
    Case("`patches`", features="patches"),
)


def library_seconds(node: Process) -> list[float]:
    return list(map(float, re.findall(r"library (\S+)", node.log)))


def frames(case: Case) -> Iterator[Any]:
    """The demo scene, stretched to the case's size."""
    scene = Scene(0)
    for index in range(FRAMES):
        header = header_at(100 + index / RATE)
        image = cv2.resize(scene.picture(index).image, case.size)
        if case.compressed:
            data = as_bytes(cv2.imencode(".jpg", image)[1])
            yield CompressedImage(header=header, format="jpeg", data=data)
        else:
            yield image_message(header, image)


def play(camera: Any, sent: list[Any], answers: Inbox, nodes: list[Process]) -> list[str]:
    """The share answered, the 95th percentile of the delay, and each node's costs."""
    warm = copy.copy(sent[0])

    def send(seconds: float) -> None:
        warm.header = header_at(seconds / 20)
        camera.publish(warm)

    feed(send, lambda: len(answers) > 3, rate=5)
    time.sleep(1)
    before, departures = [(node.cpu_seconds(), len(library_seconds(node))) for node in nodes], {}
    for message in paced(sent, RATE):
        departures[stamp_of(message)] = time.monotonic()
        camera.publish(message)
    time.sleep(1)
    arrivals = zip(answers.stamps, answers.arrivals, strict=True)
    delays = [1000 * (then - departures[stamp]) for stamp, then in arrivals if stamp in departures]
    cells = [f"{len(delays) / len(sent):.0%}", f"{np.percentile(delays, 95):.0f}"]
    for node, (cpu, calls) in zip(nodes, before, strict=True):
        library = library_seconds(node)[calls:]
        own = (node.cpu_seconds() - cpu - sum(library)) / len(sent)
        cells.append(f"{1000 * np.mean(library):.1f} + {1000 * own:.1f}")
    return cells


def pipeline(case: Case, models: Path) -> list[str]:
    with Rig() as rig:
        detector = rig.start(
            "detector",
            model=models / case.features,
            min_size=MIN_SIZE,
            rotation=case.rotation,
            prelude=STOPWATCH.format("VideoDetector", ["detect"]),
        )
        tracker = rig.start("tracker", prelude=STOPWATCH.format("Tracker", ["update", "carry"]))
        if case.masks:
            rig.inbox(Image, "masks")
        sent = list(frames(case))
        camera = rig.publisher(type(sent[0]), "image" + COMPRESSED * case.compressed, 2)
        cells = play(camera, sent, rig.inbox(Detection2DArray, "tracks"), [detector, tracker])
        return [case.name, *cells, f"{detector.megabytes():.0f}"]


def following(case: Case, models: Path) -> list[str]:
    with Rig() as rig:
        stopwatch = STOPWATCH.format("Follower", ["update"])
        node = rig.start("follower", model=models / "edges", label=LABEL, prelude=stopwatch)
        sent, camera = list(frames(case)), rig.publisher(Image, "image")
        return [case.name, *play(camera, sent, rig.inbox(Detection2DArray, "followed"), [node])]


def at_rest(name: str, models: Path) -> list[str]:
    with Rig() as rig:
        start = time.monotonic()
        if name == "bare rclpy":
            node = rig.run(sys.executable, "-c", ANNOUNCER + BARE_NODE)
        else:
            node = rig.start(name, model=models / "edges", prelude=ANNOUNCER)
        ready = float(until(lambda: re.search(r"ready (\S+)", node.log))[1]) - start
        time.sleep(SETTLE_SECONDS)
        before = node.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        idle = 100 * (node.cpu_seconds() - before) / IDLE_SECONDS
        return [name, f"{ready:.2f}", f"{idle:.2f}", f"{node.megabytes():.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--stock-dds", action="store_true", help="Give the camera no profile from config/."
    )
    if parser.parse_args().stock_dds:
        os.environ["ISM_STOCK_DDS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        models = Path(folder)
        for features in {case.features for case in CASES}:
            # Teaching `deep` needs PyTorch, which only the development environment has.
            command: list[Any] = [
                ROOT / ".venv-dev/bin/python",
                "-c",
                TEACH,
                features,
                models / features,
            ]
            subprocess.run(command, cwd=ROOT, env=os.environ | {"LD_LIBRARY_PATH": ""}, check=True)
        first = ("camera", "answered", "delay, ms")
        print_table(
            (*first, "detector: library + own ms", "tracker: the same", "detector, MB"),
            (pipeline(case, models) for case in CASES),
        )
        print_table(
            (*first, "follower: library + own ms"), (following(case, models) for case in CASES[:4])
        )
        print_table(
            ("node", "ready after, s", "idle, % of a core", "MB"),
            (at_rest(name, models) for name in ("bare rclpy", "detector", "tracker", "follower")),
        )


if __name__ == "__main__":
    main()
