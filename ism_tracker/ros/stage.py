"""What the nodes that answer a camera have in common: a worker, services and diagnostics."""

import faulthandler
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import Image
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from threadpoolctl import threadpool_limits  # scikit-learn brings it.

from ism_tracker.ros import parameters
from ism_tracker.ros.base import THROTTLE_SECONDS, BaseNode
from ism_tracker.ros.inputs import COMPRESSED, SILENCE_SECONDS, Input, leave_cameras
from ism_tracker.ros.state import DeafnessRecovery
from ism_tracker.settings.nodes import NodeSettings
from ism_tracker.types.errors import IsmError

Job = Callable[[], None]


class Worker:
    """One thread that runs every submitted job in turn, and of the frames only the latest.

    Attributes:
        slowest: the seconds that its longest frame took.
    """

    def __init__(self, run: Callable[[Job], object]) -> None:
        self._run = run
        self._jobs: deque[Job] = deque()
        self._frame: Job | None = None
        self._changed = threading.Condition()
        self._began = math.inf
        self.slowest = 0.0
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def busy_seconds(self) -> float:
        """How long the present job has run."""
        return max(time.monotonic() - self._began, 0.0)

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
            job, is_frame = self._next()
            self._began = time.monotonic()
            self._run(job)
            self.slowest = max(self.slowest, self.busy_seconds * is_frame)
            self._began = math.inf
            del job  # It holds a frame.

    def _next(self) -> tuple[Job, bool]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._frame)
            if self._jobs:
                return self._jobs.popleft(), False
            job, self._frame = self._frame, None
            assert job is not None
            return job, True


PUBLISHERS, SUBSCRIBERS = "publishers", "subscribers"
"""With a space and a topic after them, the keys of how many of those a node is connected to."""


class FrameStatistics:
    """Counts frames, and times each from its arrival to its answer."""

    def __init__(self) -> None:
        self.dropped = 0
        self.answered_frames = 0
        self._delays: list[float] = []
        self._since = time.monotonic()

    def answered(self, arrival: float) -> None:
        """Note the answer to a frame that arrived at that `time.monotonic()`."""
        self.answered_frames += 1
        self._delays.append(time.monotonic() - arrival)

    def read(self) -> dict[str, object]:
        """Rate and latency since the last call, and the counts since the start."""
        delays, self._delays = self._delays, []
        then, self._since = self._since, time.monotonic()
        return {
            "rate_hz": f"{len(delays) / (self._since - then):.1f}",
            "latency_ms": f"{sum(delays) / max(len(delays), 1) * 1000:.1f}",
            "max_latency_ms": f"{max(delays, default=0) * 1000:.1f}",
            "answered_frames": self.answered_frames,
            "dropped_frames": self.dropped,
        }


logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
REMINDER = 60.0
"""Seconds after which a lasting warning is logged again."""
SLOW_FACTOR = 10
"""A frame hangs if it takes this many times the slowest so far; a first one, times `watchdog`."""


class Stage(BaseNode):
    """A node that answers a camera's frames: it can be tuned, paused, reset and watched.

    A subclass makes its inputs and outputs, and then calls `start`.
    """

    LIVE = True

    def __init__(self, name: str, overrides: Mapping[str, Any]) -> None:
        super().__init__(name, overrides)
        self.worker = Worker(self.attempt)
        self.statistics = FrameStatistics()
        self.paused = False
        self._recovery = DeafnessRecovery(self.get_fully_qualified_name())
        self._warned: dict[str, float] = {}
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

    def warning(self) -> str:
        """What is amiss while the node works; empty if nothing is."""
        return ""

    def start(self) -> None:
        """Begin to listen. A subscription therefore shows that the node is ready."""
        parameters.on_change(self, self._change)
        self.create_service(SetBool, "~/pause", self._on_pause)
        self.serve("~/reset", self.reset)
        self.every(TICK_SECONDS, partial(self.attempt, self.tick))
        self.refresh_inputs()

    def listen(self, name: str, kind: type, callback: Callable[[Any], None], **how: Any) -> Input:
        """An `Input` whose bad messages do the node no harm."""
        deliver = partial(self._deliver, callback, not (how.get("steady") or how.get("latched")))
        self._inputs.append(Input(self, name, kind, deliver, **how))
        return self._inputs[-1]

    def watch(self, callback: Callable[[Any], None], *, essential: bool = True) -> Input:
        """As `listen`, for the camera: `image` or `image/compressed`, whichever is there."""
        how = {"essential": essential, "steady": True, "compressed": COMPRESSED}
        return self.listen("image", Image, callback, **how)

    def serve(self, name: str, action: Callable[[], str | None]) -> None:
        """A `Trigger` service that answers with the action's text, or fails with its IsmError."""

        def answer(_request: Any, response: Any) -> Any:
            self.log.attach()
            try:
                response.message, response.success = action() or "", True
            except (IsmError, OSError) as error:
                response.message = str(error)
            return response

        self.create_service(Trigger, name, answer)

    def text_output(self, topic: str) -> Callable[[str], None]:
        """A function that publishes its text on a latched topic."""
        publisher = self.output(String, topic, latched=True)
        return lambda text: publisher.publish(String(data=text))

    def feed_watchdog(self, factor: float = 1) -> None:
        """Put off the process's end. faulthandler's timer needs no GIL, and shows what hung."""
        if not (seconds := self.params[NodeSettings].watchdog):
            faulthandler.cancel_dump_traceback_later()
            return
        faulthandler.dump_traceback_later(factor * seconds + TICK_SECONDS, exit=True)
        limit = max(SLOW_FACTOR * (self.worker.slowest or seconds), 2 * seconds)
        if self.worker.busy_seconds > limit:
            faulthandler.dump_traceback()
            self.outcome = f"one frame has hung for {limit:.0f} s; `watchdog` sets this limit"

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
        self.log.attach()
        try:
            job()
        except Exception as error:
            text = str(error) if isinstance(error, IsmError | OSError) else repr(error)
            self._failure = text, time.monotonic()
            logger.error("%s", text)
            return False
        return True

    def warn(self, text: str) -> None:
        """Show a condition in the diagnostics for as long as it recurs, and log it seldom."""
        now = time.monotonic()
        self._failure = text, now
        recent = {said: then for said, then in self._warned.copy().items() if now - then < REMINDER}
        if text not in recent:
            logger.warning("%s", text)
        self._warned = {text: now} | recent

    def refresh_inputs(self) -> None:
        """Bring the subscriptions in line with the graph."""
        for each in self._inputs:
            each.refresh(self.params[NodeSettings])

    def destroy_node(self) -> None:
        self._recovery.close()
        super().destroy_node()

    def tick(self) -> None:
        """The housekeeping of each second."""
        self.feed_watchdog()
        self.refresh_inputs()
        self._recovery.check(max(each.deaf_seconds for each in self._inputs), leave_cameras)
        if warning := self.warning():
            self.warn(warning)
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
        if self.worker.busy_seconds > SILENCE_SECONDS:
            return DiagnosticStatus.WARN, f"one frame has taken {self.worker.busy_seconds:.0f} s"
        warning = next(filter(None, [self.warning(), *(each.silence for each in self._inputs)]), "")
        return (DiagnosticStatus.WARN, warning) if warning else (DiagnosticStatus.OK, "running")

    def _deliver(self, callback: Callable[[Any], None], is_request: bool, message: Any) -> None:
        DeafnessRecovery.at_stake |= is_request or self.statistics.answered_frames > 0
        self.attempt(partial(callback, message))

    def _change(self, values: Mapping[str, Any]) -> None:
        self.log.attach()
        params = self.params.changed(values)
        self.feed_watchdog(SLOW_FACTOR)  # A model may take long to load.
        self.configure(params, values.keys())
        self.params, self.worker.slowest, DeafnessRecovery.at_stake = params, 0.0, True
        self.feed_watchdog()
        if "threads" in values:
            self._limit_threads()

    def _limit_threads(self) -> None:
        threads = self.params[NodeSettings].threads
        cv2.setNumThreads(threads)
        threadpool_limits(threads)

    def _on_pause(self, request: Any, response: Any) -> Any:
        self.paused, DeafnessRecovery.at_stake = request.data, True
        response.success, response.message = True, "paused" if self.paused else "running"
        return response
