"""What the nodes that answer a camera have in common."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Any

import cv2
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_srvs.srv import SetBool, Trigger
from threadpoolctl import threadpool_limits  # scikit-learn brings it.

from ism_tracker.ros import parameters
from ism_tracker.ros.base import BaseNode
from ism_tracker.ros.diagnostics import PUBLISHERS, SUBSCRIBERS, Meter, report_of
from ism_tracker.ros.inputs import CameraInput, Input
from ism_tracker.ros.logs import QUIET_SECONDS
from ism_tracker.ros.worker import Job, Worker
from ism_tracker.settings.nodes import NodeSettings
from ism_tracker.types.errors import IsmError

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0


class Stage(BaseNode):
    """A node that answers a camera's frames: it can be tuned, paused, reset and watched.

    A subclass makes its inputs and outputs, and then calls `start`.
    """

    LIVE = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.meter = Meter()
        self.paused = False
        self._inputs: list[Input] = []
        self._failure = "", -QUIET_SECONDS
        self._diagnostics = self.output(DiagnosticArray, "/diagnostics")
        self._limit_threads()

    def configure(self, chosen: parameters.Chosen, names: Collection[str]) -> None:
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
                self.meter.answered(arrival)
            else:
                self.meter.dropped += 1

        if self.worker.offer(job):
            self.meter.dropped += 1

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
            each.refresh(self.chosen[NodeSettings])

    def tick(self) -> None:
        """The housekeeping of each second."""
        self.refresh_inputs()
        figures = self.meter.read()
        if self._diagnostics.get_subscription_count():
            values = figures | self._connections()
            report = report_of(self.get_fully_qualified_name(), *self._health(), values)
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
        if time.monotonic() - when < QUIET_SECONDS:
            return DiagnosticStatus.WARN, failure
        silence = next(filter(None, (each.silence for each in self._inputs)), "")
        return (DiagnosticStatus.WARN, silence) if silence else (DiagnosticStatus.OK, "running")

    def _deliver(self, callback: Callable[[Any], None], message: Any) -> None:
        self.attempt(partial(callback, message))

    def _change(self, values: Mapping[str, Any]) -> None:
        chosen = self.chosen.changed(values)
        self.configure(chosen, values.keys())
        self.chosen = chosen
        if "threads" in values:
            self._limit_threads()

    def _limit_threads(self) -> None:
        threads = self.chosen[NodeSettings].threads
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
