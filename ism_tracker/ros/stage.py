"""What the nodes that answer a camera have in common: a worker, services and diagnostics."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from std_srvs.srv import SetBool, Trigger
from threadpoolctl import threadpool_limits  # scikit-learn brings it.

from ism_tracker.ros import parameters
from ism_tracker.ros.base import THROTTLE_SECONDS, BaseNode
from ism_tracker.ros.inputs import CameraInput, Input
from ism_tracker.settings.nodes import NodeSettings
from ism_tracker.types.errors import IsmError

Job = Callable[[], None]


class Worker:
    """One thread that runs every submitted job in turn, and of the frames only the latest."""

    def __init__(self, run: Callable[[Job], object]) -> None:
        self._run = run
        self._jobs: deque[Job] = deque()
        self._frame: Job | None = None
        self._changed = threading.Condition()
        threading.Thread(target=self._work, daemon=True).start()

    def offer(self, frame: Job) -> bool:
        """Make this the next frame. True if it pushed out one that was still waiting."""
        with self._changed:
            replaced, self._frame = self._frame is not None, frame
            self._changed.notify()
        return replaced

    def submit(self, job: Job) -> None:
        """Run this before the next frame."""
        with self._changed:
            self._jobs.append(job)
            self._changed.notify()

    def _work(self) -> None:
        while True:
            self._run(self._next())

    def _next(self) -> Job:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._frame)
            if self._jobs:
                return self._jobs.popleft()
            job, self._frame = self._frame, None
            assert job is not None
            return job


PUBLISHERS, SUBSCRIBERS = "publishers", "subscribers"
"""With a space and a topic after them, the keys of how many of those a node is connected to."""


class FrameStatistics:
    """Counts frames, and times each from its arrival to its answer."""

    def __init__(self) -> None:
        self.dropped = 0
        self._answered = 0
        self._delays: list[float] = []
        self._since = time.monotonic()

    def answered(self, arrival: float) -> None:
        """Note the answer to a frame that arrived at that `time.monotonic()`."""
        self._answered += 1
        self._delays.append(time.monotonic() - arrival)

    def read(self) -> dict[str, object]:
        """Rate and latency since the last call, and the counts since the start."""
        delays, self._delays = self._delays, []
        then, self._since = self._since, time.monotonic()
        return {
            "rate_hz": f"{len(delays) / (self._since - then):.1f}",
            "latency_ms": f"{sum(delays) / max(len(delays), 1) * 1000:.1f}",
            "max_latency_ms": f"{max(delays, default=0) * 1000:.1f}",
            "answered_frames": self._answered,
            "dropped_frames": self.dropped,
        }


logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0


class Stage(BaseNode):
    """A node that answers a camera's frames: it can be tuned, paused, reset and watched.

    A subclass makes its inputs and outputs, and then calls `start`.
    """

    LIVE = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.statistics = FrameStatistics()
        self.paused = False
        self._inputs: list[Input] = []
        self._failure = "", -THROTTLE_SECONDS
        self._diagnostics = self.output(DiagnosticArray, "/diagnostics")
        self._limit_threads()

    def configure(self, params: parameters.NodeParameters, names: Collection[str]) -> None:
        """Take up new values of the named parameters, or raise an IsmError and change nothing."""

    def reset(self) -> None:
        """Forget whatever earlier frames have left."""

    def fault(self) -> str:
        """What keeps the node from working until the user acts; empty if nothing does."""
        return ""

    def start(self) -> None:
        """Begin to listen. A subscription therefore shows that the node is ready."""
        parameters.on_change(self, self._change)
        self.create_service(SetBool, "~/pause", self._on_pause)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.every(TICK_SECONDS, self.tick)
        self.refresh_inputs()

    def listen(self, name: str, kind: type, callback: Callable[[Any], None], **how: bool) -> Input:
        """An `Input` whose bad messages do the node no harm."""
        self._inputs.append(Input(self, name, kind, partial(self._deliver, callback), **how))
        return self._inputs[-1]

    def watch(self, callback: Callable[[Any], None], *, essential: bool = True) -> Input:
        """As `listen`, for the camera."""
        camera = CameraInput(self, partial(self._deliver, callback), essential=essential)
        self._inputs.append(camera)
        return camera

    @cached_property
    def worker(self) -> Worker:
        """The thread for slow work, started on first use."""
        return Worker(self.attempt)

    def answer_soon(self, answer: Callable[..., None], *frame: Any) -> None:
        """Have the worker call `answer(*frame)`, unless a newer frame comes first."""
        arrival = time.monotonic()

        def job() -> None:
            if self.attempt(partial(answer, *frame)):
                self.statistics.answered(arrival)
            else:
                self.statistics.dropped += 1

        if self.worker.offer(job):
            self.statistics.dropped += 1

    def attempt(self, job: Job) -> bool:
        """Run a job and say whether it worked. One bad message must not blind a robot."""
        try:
            job()
        except Exception as error:
            text = str(error) if isinstance(error, IsmError | OSError) else repr(error)
            self._failure = text, time.monotonic()
            logger.error("%s", text)
            return False
        return True

    def refresh_inputs(self) -> None:
        """Bring the subscriptions in line with the graph."""
        for each in self._inputs:
            each.refresh(self.params[NodeSettings])

    def tick(self) -> None:
        """The housekeeping of each second."""
        self.refresh_inputs()
        figures = self.statistics.read()
        if self._diagnostics.get_subscription_count():
            status = DiagnosticStatus(name=self.get_fully_qualified_name(), hardware_id="none")
            status.level, status.message = self._health()
            values = figures | self._connections()
            status.values = [KeyValue(key=key, value=str(each)) for key, each in values.items()]
            report = DiagnosticArray(status=[status])
            report.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(report)

    def _connections(self) -> dict[str, int]:
        inputs = {
            f"{PUBLISHERS} {each.source}": each.offered for each in self._inputs if each.source
        }
        return inputs | {
            f"{SUBSCRIBERS} {output.topic_name}": output.get_subscription_count()
            for output in self.publishers
            if output.topic_name not in ("/diagnostics", "/parameter_events")
        }

    def _health(self) -> tuple[bytes, str]:
        if fault := self.fault():
            return DiagnosticStatus.ERROR, fault
        if self.paused:
            return DiagnosticStatus.OK, "paused"
        failure, when = self._failure
        if time.monotonic() - when < THROTTLE_SECONDS:
            return DiagnosticStatus.WARN, failure
        silence = next(filter(None, (each.silence for each in self._inputs)), "")
        return (DiagnosticStatus.WARN, silence) if silence else (DiagnosticStatus.OK, "running")

    def _deliver(self, callback: Callable[[Any], None], message: Any) -> None:
        self.attempt(partial(callback, message))

    def _change(self, values: Mapping[str, Any]) -> None:
        params = self.params.changed(values)
        self.configure(params, values.keys())
        self.params = params
        if "threads" in values:
            self._limit_threads()

    def _limit_threads(self) -> None:
        threads = self.params[NodeSettings].threads
        cv2.setNumThreads(threads)
        threadpool_limits(threads)

    def _on_pause(self, request: Any, response: Any) -> Any:
        self.paused = request.data
        response.success, response.message = True, "paused" if self.paused else "running"
        return response

    def _on_reset(self, _request: Any, response: Any) -> Any:
        self.reset()
        response.success = True
        return response
