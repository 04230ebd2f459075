"""Real nodes in processes of their own, and a node here that talks to them.

The ROS tests and benchmarks share this. Both run through test/ros/run.sh.
"""

import contextlib
import functools
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import rclpy
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header

from ism_tracker.ros.messages import SECOND, image_message, stamp_of
from ism_tracker.types.arrays import Image

ROOT = Path(__file__).parent.parent
IMAGE_PROFILE = {"FASTRTPS_DEFAULT_PROFILES_FILE": str(ROOT / "config" / "fastdds_images.xml")}
LARGE_PROFILE = dict.fromkeys(IMAGE_PROFILE, str(ROOT / "config" / "fastdds_large_images.xml"))
PATIENCE = float(os.environ.get("ISM_PATIENCE", 90))
"""Seconds. Only a failure, or a very busy machine, takes anything like it."""

_rig_numbers = itertools.count()


def until(condition: Callable[[], Any], what: str = "", patience: float = PATIENCE) -> Any:
    """Wait for a condition to hold, and give its value."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting for {what or 'a condition'}")
        time.sleep(0.005)
    return result


def header_at(seconds: float) -> Header:
    """A camera's header."""
    header = Header(frame_id="camera")
    header.stamp.sec, header.stamp.nanosec = divmod(round(seconds * SECOND), SECOND)
    return header


def paced(items: Iterable[Any], rate: float) -> Iterable[Any]:
    """The items, so many a second. After a hold-up it does not rush, as a camera would not."""
    due = time.monotonic()
    for item in items:
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due, time.monotonic() - 0.25 / rate) + 1 / rate
        yield item


def feed(
    send: Callable[[float], object],
    condition: Callable[[], Any],
    start: float = 1,
    rate: float = 15,
) -> float:
    """Call `send(seconds)` with rising stamps until a condition holds. Gives the next stamp."""
    stamps = (start + index / rate for index in itertools.count())

    def step() -> Any:
        send(next(stamps))
        time.sleep(1 / rate)
        return condition()

    until(step, "an answer")
    return next(stamps)


def warm_up(camera: Any, inbox: "Inbox", pixels: Image) -> None:
    """Prove a path with frames stamped before 100, and leave the inbox empty.

    One end of a connection may know of it before the other does, and lose a first message.
    """

    def send(seconds: float) -> None:
        camera.publish(image_message(header_at(seconds / 20), pixels))

    feed(send, lambda: len(inbox) > 3)
    last = image_message(header_at(99), pixels)
    camera.publish(last)
    until(lambda: inbox.answer_to(last), "the last frame of the warm-up")
    inbox.clear()
    inbox.arrivals.clear()


def megabytes(pid: int, kind: str) -> float:
    """Resident memory; `RssAnon` leaves out libraries and shared memory; `VmHWM` is the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{kind}:")[2].split()[0]) * 1024 / 1e6


class Process:
    """A program in a process group of its own, with its output kept."""

    def __init__(self, command: Sequence[Any], environment: Mapping[str, str], **how: Any) -> None:
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.command = [str(word) for word in command]
        self.popen = subprocess.Popen(
            self.command,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **environment},
            start_new_session=True,
            **how,
        )

    @property
    def log(self) -> str:
        return Path(self._output.name).read_text(errors="replace")

    @property
    def alive(self) -> bool:
        return self.popen.poll() is None

    def says(self, text: str) -> None:
        """Wait until its output holds the text."""
        until(lambda: text in self.log or not self.alive, repr(text))
        assert text in self.log

    def stop(self, number: int = signal.SIGINT) -> int:
        """Signal it, and give its exit status."""
        self.popen.send_signal(number)
        return self.popen.wait(PATIENCE)

    def cpu_seconds(self) -> float:
        """Of all its threads."""
        tasks = Path(f"/proc/{self.popen.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / SECOND

    def megabytes(self, kind: str = "VmRSS") -> float:
        return megabytes(self.popen.pid, kind)

    def close(self) -> None:
        """End it, kindly first, since a launcher has children to end."""
        if self.alive:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.stop()
        if self.alive:
            os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()


class Inbox(list[Any]):
    """The messages of a topic, with the `time.monotonic()` of each in `arrivals`."""

    def __init__(self) -> None:
        super().__init__()
        self.arrivals: list[float] = []

    def take(self, message: Any) -> None:
        self.arrivals.append(time.monotonic())
        self.append(message)

    @property
    def stamps(self) -> list[int]:
        return [stamp_of(message) for message in self[:]]

    def answer_to(self, sent: Any) -> Any:
        """The latest message with another's header, if there is one yet."""
        return next((each for each in reversed(self[:]) if each.header == sent.header), None)


@functools.cache
def join_network() -> Any:
    """Start ROS in this process, with a node that stays.

    Without it each rig would end the DDS participant, in which Fast DDS now and then crashes.
    This process is often the camera, so it gets the profile for that unless ISM_STOCK_DDS is set.
    """
    with mock.patch.dict(os.environ, {} if os.environ.get("ISM_STOCK_DDS") else IMAGE_PROFILE):
        rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
        return rclpy.create_node("anchor", start_parameter_services=False)


class Rig:
    """Everything that it starts lives in one fresh namespace, and ends with it."""

    def __init__(self) -> None:
        join_network()
        self.namespace = f"/rig{next(_rig_numbers)}"
        self.node = rclpy.create_node("probe", namespace=self.namespace)
        self.processes: list[Process] = []
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._open = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for process in self.processes:
            if failure:
                print(process.command, f"status {process.popen.poll()}", process.log, sep="\n")
            process.close()
        self._open = False
        self.node.create_guard_condition(lambda: None).trigger()
        self._thread.join()
        self.node.destroy_node()

    def _spin(self) -> None:
        while self._open:
            self._executor.spin_once()

    def run(self, *command: Any, environment: Mapping[str, str] = {}, **how: Any) -> Process:
        """Start any program."""
        self.processes.append(Process(command, environment, **how))
        return self.processes[-1]

    def start(
        self,
        name: str,
        *,
        remap: Mapping[str, str] = {},
        prelude: str = "",
        nodes: Sequence[str] = (),
        overrides: Mapping[str, Any] = {},
        prefix: Sequence[str] = (),
        environment: Mapping[str, str] = {},
        **parameters: Any,
    ) -> Process:
        """Start a node from the source tree, after the Python of `prelude`."""
        program = f"{prelude}\nfrom ism_tracker.ros.main import {name}\n{name}()"
        words = [f"-r {old}:={new}" for old, new in {"__ns": self.namespace, **remap}.items()]
        words += [f"-p {key}:={value}" for key, value in parameters.items()]
        arguments = [part for word in words for part in word.split(" ", 1)]
        command = [*prefix, sys.executable, "-c", program, *nodes]
        command += ["--overrides", json.dumps(overrides), "--ros-args", *arguments]
        return self.run(*command, environment=environment, cwd=ROOT)

    def publisher(self, kind: type, topic: str, listeners: int = 1, reliable: bool = True) -> Any:
        """A publisher, once so many subscriptions have matched it."""
        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        publisher = self.node.create_publisher(
            kind, topic, QoSProfile(depth=10, reliability=policy)
        )
        until(lambda: publisher.get_subscription_count() >= listeners, f"listeners on {topic}")
        return publisher

    def inbox(self, kind: type, topic: str, latched: bool = False, wait: bool = True) -> Inbox:
        """Collect a topic. With `wait`, return once a publisher has matched."""
        inbox = Inbox()
        durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
        qos = QoSProfile(depth=200, durability=durability)
        subscription = self.node.create_subscription(kind, topic, inbox.take, qos)
        until(lambda: not wait or subscription.get_publisher_count(), f"a publisher of {topic}")
        return inbox

    def call(self, kind: Any, service: str, **fields: Any) -> Any:
        """Call a service. An answer can be lost while the two ends are still meeting."""
        client = self.node.create_client(kind, service)
        until(client.service_is_ready, service)
        for _ in range(6):
            future, deadline = client.call_async(kind.Request(**fields)), time.monotonic() + 15
            while not future.done() and time.monotonic() < deadline:
                time.sleep(0.005)
            if future.done():
                return future.result()
        raise TimeoutError(f"{service} does not answer")

    def set(self, node: str, name: str, value: Any) -> Any:
        """Set a parameter, and give the `SetParametersResult`."""
        change = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=change).results[0]
