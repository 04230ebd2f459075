"""Kills each node and a subscriber in turn, until the pipeline is back with what it was taught.

test/ros/run.sh python -m benchmarks.ros_recovery [--kills 100] [--reliable] [--one-process]

The transport is that of usb_camera.launch.py; with --reliable, that of the other launch files.
"""

import argparse
import itertools
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import String
from vision_msgs.msg import Detection2D, Detection2DArray

from benchmarks.common import print_table
from benchmarks.ros_camera import example
from benchmarks.ros_rig import IMAGE_PROFILE, LARGE_PROFILE, ROOT, Process, Rig, until
from ism_tracker.ros.messages import best_guess
from ism_tracker.settings.nodes import STAGES

NODES = [name for name in STAGES if name != "web"]
RESPAWN_SECONDS, GOAL_SECONDS = 1.0, 10.0
SUBSCRIBER = """
import rclpy, sensor_msgs.msg, signal, vision_msgs.msg
signal.signal(signal.SIGINT, signal.SIG_DFL)
rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
node = rclpy.create_node("subscriber")
node.create_subscription(sensor_msgs.msg.Image, "image", lambda _: None, 10, raw=True)
node.create_subscription(sensor_msgs.msg.Image, "annotated_image", lambda _: None, 1, raw=True)
node.create_subscription(vision_msgs.msg.Detection2DArray, "tracks", lambda _: None, 10)
rclpy.spin(node)
"""


class Robot:
    """A camera, all five nodes with no model, and a subscriber, supervised as a launch would."""

    def __init__(
        self,
        rig: Rig,
        size: tuple[int, int] = (640, 480),
        rate: int = 30,
        lap: int = 0,
        reliable: bool = False,
        stock_dds: bool = False,
        one_process: bool = False,
    ) -> None:
        self._rig, self._size = rig, size
        self._place = ["--ros-args", "-r", f"__ns:={rig.namespace}"]
        camera = [sys.executable, "-m", "benchmarks.ros_camera", *size, rate, lap, *self._place]
        profile = LARGE_PROFILE if size[0] > 1280 else IMAGE_PROFILE
        self._reliability = "auto" if reliable or stock_dds else "live"
        rig.run(*camera, environment={} if stock_dds else profile, cwd=ROOT)
        names = ["pipeline"] if one_process else NODES
        self.processes = {name: self._start(name) for name in [*names, "subscriber"]}
        self._boxes = [
            rig.inbox(Detection2DArray, topic) for topic in ("detections", "tracks", "followed")
        ]
        self._pictures = rig.inbox(CompressedImage, "annotated_image/compressed")
        self._reports = rig.inbox(DiagnosticArray, "/diagnostics")
        self._states = rig.inbox(String, "teaching_state", latched=True)
        self._examples = rig.publisher(Detection2D, "example")
        self._forget = rig.publisher(String, "forget")

    def teach(self, label: str = "sign") -> None:
        self._ask(self._examples, example(*self._size, label))

    def forget(self, label: str) -> None:
        self._ask(self._forget, String(data=label))

    def kill(self, name: str) -> float:
        """Seconds from the SIGKILL until all outputs hold the taught object again."""
        start = time.monotonic()
        self.processes[name].stop(signal.SIGKILL)
        time.sleep(RESPAWN_SECONDS)
        self.processes[name] = self._start(name)
        self.await_answers()
        return time.monotonic() - start

    def await_answers(self, label: str = "sign") -> None:
        self.drop_messages()

        def is_answering() -> bool:
            for name, process in self.processes.items():
                assert process.alive, f"{name} has ended by itself"
            found = (
                any(best_guess(box)[0] == label for each in inbox[-5:] for box in each.detections)
                for inbox in self._boxes
            )
            return all(found) and bool(self._pictures) and self._teacher_is_ready()

        until(is_answering, "the pipeline")

    def drop_messages(self) -> None:
        for inbox in (*self._boxes, self._pictures, self._reports):
            inbox.clear()
            inbox.arrivals.clear()

    def _teacher_is_ready(self) -> bool:
        statuses = (report.status[0] for report in self._reports[-20:])
        name = f"{self._rig.namespace}/teacher"
        return any(each.name == name and each.level == DiagnosticStatus.OK for each in statuses)

    def _ask(self, publisher: Any, request: Any) -> None:
        until(self._teacher_is_ready, "the teacher")
        self._states.clear()
        publisher.publish(request)
        end = ("done", "failed")
        until(lambda: any(each.data.startswith(end) for each in self._states[:]), "the model", 600)
        assert self._states[-1].data.startswith("done"), self._states[-1].data

    def _start(self, name: str) -> Process:
        if name == "subscriber":
            return self._rig.run(sys.executable, "-c", SUBSCRIBER, *self._place)
        settings: dict[str, Any] = {
            "detector": {"min_size": 75 * np.sqrt(np.prod(self._size) / (640 * 480))},
            "follower": {"label": "sign"},
            "teacher": {"features": "edges", "seconds": 2.0},
        }
        nodes = NODES if name == "pipeline" else []
        environment = IMAGE_PROFILE if name in ("viewer", "pipeline") else {}
        return self._rig.start(
            name,
            nodes=nodes,
            overrides=settings,
            environment=environment,
            reliability=self._reliability,
        )


def kills(robot: Robot, count: int) -> Iterator[tuple[str, float]]:
    """Each victim, and the seconds that the pipeline took to answer again."""
    robot.teach()
    robot.await_answers()
    for name in itertools.islice(itertools.cycle(list(robot.processes)), count):
        yield name, robot.kill(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--reliable", action="store_true", help="Subscribe reliably.")
    parser.add_argument("--stock-dds", action="store_true", help="Give the camera no profile.")
    parser.add_argument("--one-process", action="store_true")
    options = parser.parse_args()
    seconds: dict[str, list[float]] = {}
    with Rig() as rig:
        robot = Robot(
            rig,
            reliable=options.reliable,
            stock_dds=options.stock_dds,
            one_process=options.one_process,
        )
        for number, (name, taken) in enumerate(kills(robot, options.kills), 1):
            print(f"{number} {name}: {taken:.1f} s", file=sys.stderr, flush=True)
            seconds.setdefault(name, []).append(taken)
        restarts = sum(each.log.count("restarting on other ports") for each in rig.processes)
    print_table(
        ("killed", "times", "median, s", "longest, s", f"over {GOAL_SECONDS:.0f} s"),
        (
            [
                name,
                len(each),
                f"{np.median(each):.1f}",
                f"{max(each):.1f}",
                sum(taken > GOAL_SECONDS for taken in each),
            ]
            for name, each in seconds.items()
        ),
    )
    print(f"A node that could not hear restarted itself {restarts} times.")


if __name__ == "__main__":
    main()
