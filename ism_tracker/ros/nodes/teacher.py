"""`teacher`: an `example` or a label to `forget` in; a new model, which the detector takes up."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from std_msgs.msg import String
from vision_msgs.msg import Detection2D, Detection2DArray, VisionInfo

from ism_tracker.api.teaching_process import TeachingProcess
from ism_tracker.following.collect import ViewCollector
from ism_tracker.ros.messages import BoxMessages, ImageFrame, has_box
from ism_tracker.ros.remote import ANSWER_SECONDS, RemoteNodes
from ism_tracker.ros.selection import Selector, described
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.state import home
from ism_tracker.settings.declaration import unknown_name
from ism_tracker.settings.nodes import HandOverSettings, TeacherSettings
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, IsmError

logger = logging.getLogger(__name__)

VIEWS_BYTES = 120e6
MIN_VIEWS = 3
"""With fewer, an example must have been in view for half of the time."""


@dataclass
class _Request:
    """An example, or a label to forget. `since` is when it came, and then when it was first seen.

    It passes from waiting to collecting (`views`), teaching (`process`) and `committed`.
    """

    example: Detection2D | None
    label: str = ""
    name: str = field(default_factory=lambda: f"{datetime.now():%Y%m%d-%H%M%S-%f}")
    since: float = field(default_factory=time.monotonic)
    last_seen: float = 0.0
    views: ViewCollector | None = None
    process: TeachingProcess | None = None
    committed: bool = False


class TeacherNode(Stage):
    """Follows an example for some seconds, and teaches from the views that it collects."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("teacher", overrides)
        self._boxes = self.output(Detection2DArray, "example_box")
        self._tell_state = self.text_output("teaching_state")
        self._tell_progress = self.text_output("teaching_progress")
        self._reply = self.text_output("teaching_reply")
        self._lock = threading.RLock()
        self._request: _Request | None = None
        self._remote = RemoteNodes(self)
        self._detectors_model: str | None = None
        self._taught = ""
        self.listen("vision_info", VisionInfo, self._on_model, latched=True)
        self._selector = Selector(self, self._on_image)
        self.listen("example", Detection2D, self._on_example)
        self.listen("forget", String, self._on_forget)
        self.serve("~/cancel", self._cancel)
        self._end(None, "idle")
        self.start()

    def reset(self) -> None:
        with self._lock:
            request = self._request
            if request and request.committed:
                raise IsmError("the detector is taking the new model; its undo service goes back")
            self._end(request, "idle", "cancelled" if request else "")

    def tick(self) -> None:
        super().tick()
        if (request := self._request) and not request.process:
            self.worker.submit(partial(self._work_on, request, self._check_time))

    def _cancel(self) -> str:
        if self._request is None:
            raise IsmError("nothing is being taught")
        self.reset()
        return "cancelled; the detector keeps its model"

    def _on_model(self, info: VisionInfo) -> None:
        with self._lock:
            before, self._detectors_model = self._detectors_model, info.database_location
            if self._request is None and "" != self._taught == before != info.database_location:
                self._end(None, "idle", "the detector has another model now")

    def _on_image(self, frame: ImageFrame) -> None:
        if (request := self._request) and not request.process and not self.paused:
            if request.views:
                self._selector.drop_frames()  # The views need the room.
            self.answer_soon(self._work_on, request, self._collect, frame)

    def _on_example(self, example: Detection2D) -> None:
        flaw = "" if has_box(example) or example.id else "an example needs a box or a track's ID"
        self._begin(_Request(example), described(example), flaw, "waiting")

    def _on_forget(self, message: String) -> None:
        label, labels = message.data, self._selector.labels or []
        flaw = "" if label in labels else str(unknown_name("label", label, labels))
        request = _Request(None, label)
        with self._lock:
            if self._begin(request, f"forget {label}", flaw, f"forgetting: {label}"):
                self._teach_soon(request, {"forget": [label]}, f"forgot {label}")

    def _begin(self, request: _Request, what: str, flaw: str, state: str) -> bool:
        """Answer a request, and say whether it is taken. It replaces one that only collects."""
        with self._lock:
            if self._request and self._request.process:
                flaw = f"still busy with '{self._request.label}'; wait, or cancel that"
            self._reply(f"refused: {flaw}" if flaw else f"accepted: {what}")
            if not flaw:
                self._request, self._taught = request, ""
                self._report(request, state)
            elif self._request is None:
                self._end(None, f"failed: {flaw}")
            else:
                logger.error("%s", flaw)
            return not flaw

    def _work_on(self, request: _Request, part: Callable[..., None], *arguments: Any) -> None:
        """Run a part of a request, unless that has ended. An error ends it."""
        self.log.attach()
        try:
            if request is self._request:
                part(request, *arguments)
        except Exception as error:
            self._end(request, f"failed: {error}")

    def _collect(self, request: _Request, frame: ImageFrame) -> None:
        if request.process:
            return
        if request.views is None:
            if (selection := self._selector.find(request.example, frame)) is None:
                return
            request.label, request.since = selection.label, time.monotonic()
            request.views = ViewCollector(
                selection.image, selection.box, request.label, request.name, VIEWS_BYTES
            )
            self._report(request, f"collecting: {request.label}")
            for earlier in selection.since:
                request.views.add(earlier)
        if box := request.views.add(frame.pixels):
            request.last_seen = time.monotonic()
        found = [Detection(box, label=request.label)] if box else []
        self._boxes.publish(BoxMessages().make(frame.header, found))
        self._check_time(request)

    def _check_time(self, request: _Request) -> None:
        seconds, elapsed = self.params[TeacherSettings].seconds, time.monotonic() - request.since
        if request.process:
            return
        if request.views is None:
            if elapsed > ANSWER_SECONDS:
                raise InputError("the example never came into view")
        elif elapsed < seconds:
            self._progress(
                request, f"collecting, {len(request.views.pictures())} views", elapsed / seconds
            )
        else:
            self._finish_collecting(request, request.views, seconds)

    def _finish_collecting(self, request: _Request, views: ViewCollector, seconds: float) -> None:
        count = f"{len(views.pictures())} view{'s' * (len(views.pictures()) != 1)}"
        in_view = max(request.last_seen - request.since, 0)
        if len(views.pictures()) < MIN_VIEWS and (
            views.lost_frames > views.frames / 2 or in_view < seconds / 2 - 1
        ):
            raise InputError(f"the example was out of sight for most of the time, and gave {count}")
        seen = f"{views.frames - views.lost_frames} of {views.frames} frames"
        arguments, request.views = {"data": views.pictures()}, None
        self._report(request, f"teaching: {request.label}")
        self._teach_soon(request, arguments, f"taught {request.label} from {count}, seen in {seen}")

    def _teach_soon(self, request: _Request, arguments: dict[str, Any], summary: str) -> None:
        with self._lock:
            if request is self._request:
                request.process = TeachingProcess()
                job = partial(self._work_on, request, self._teach, arguments, summary)
                threading.Thread(target=job, daemon=True).start()

    def _teach(self, request: _Request, arguments: dict[str, Any], summary: str) -> None:
        assert request.process is not None
        settings, hand_over = self.params[TeacherSettings], self.params[HandOverSettings]
        present = self._await_detector()
        base = present if settings.extend or request.example is None else ""
        if request.example is None and self._selector.labels == [request.label]:
            path = ""
        else:
            folder = Path(hand_over.folder or home()).expanduser().absolute()
            path = str(folder / f"taught-{request.name}.ism")
            # What is left at its default is left to the model that is taught further.
            arguments |= self.params.chosen(TeachingSettings)
            request.process.run(base or "", Path(path), arguments, partial(self._progress, request))
        with self._lock:
            request.committed = request is self._request
        if not request.committed:
            return
        if settings.extend and present is None and self._detectors_model != "":
            refusal = "no vision_info came from it in time, so its labels would be lost"
        elif settings.extend and self._detectors_model != (present or ""):
            refusal = "its model has changed meanwhile"
        else:
            refusal = self._remote.set_parameter(hand_over.detector, "model", path)
        if refusal:
            saved = f"{path} is saved, but " if path else ""
            raise IsmError(f"{saved}'{hand_over.detector}' did not take it: {refusal}")
        self._end(request, f"done: {path}" if path else "idle", summary, path)

    def _await_detector(self) -> str | None:
        """The detector's model, "" if it has none, or None if there is no detector.

        Teaching before it is known would lose the labels that the detector has.
        """
        deadline = time.monotonic() + ANSWER_SECONDS / 3
        while self._detectors_model is None and time.monotonic() < deadline:
            time.sleep(0.05)
        return self._detectors_model

    def _progress(self, request: _Request, doing: str, done: float) -> None:
        with self._lock:
            if request is self._request:
                self._tell_progress(f"{100 * done:.0f} % {doing}")

    def _report(self, request: _Request | None, state: str) -> None:
        with self._lock:
            if request is self._request:
                self._tell_state(state)
                logger.log(logging.ERROR if state.startswith("failed") else logging.INFO, state)

    def _end(
        self, request: _Request | None, state: str, summary: str = "", taught: str = ""
    ) -> None:
        with self._lock:
            if request and request.process:
                request.process.cancel()
            if request is self._request:
                self._tell_progress(summary)
                if summary:
                    logger.info("%s", summary)
                self._report(request, state)
                self._request, self._taught = None, taught
