"""Frames in, tracks out: the one loop of reading, detecting and tracking."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ism_tracker.api.detector import Detector, VideoDetector
from ism_tracker.api.model import Model
from ism_tracker.api.tracking import Tracker
from ism_tracker.geometry.camera import Camera
from ism_tracker.io.bags.geometry import bag_geometry
from ism_tracker.io.frames import open_frames
from ism_tracker.settings.declaration import unknown_name
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame
from ism_tracker.types.tracks import Track

Detect = Callable[[Image], Sequence[Detection]]
AnyModel = str | os.PathLike[str] | Model | Detector | Detect | None

_MAX_WAIT = 0.1  # seconds for which a frame is held back for a detector that keeps up
_MAX_GAP = 1.0  # seconds between two frames of a recording that are played as they are
_MAX_IDS = 10_000  # whose labels may still change


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """One frame's results.

    Attributes:
        detections: those taken in at this frame, weak ones included. From a slow detector they
            belong to an earlier frame, and most frames have none.
        remembered: every object with a position in the world, in view or not.
        camera: as it was given, or as the bag has it.
    """

    frame: Frame
    tracks: list[Track]
    detections: Sequence[Detection]
    remembered: list[Track]
    camera: Camera | None


class Pipeline:
    """Iterate over it for a `TrackedFrame` of each frame, or hand frames to `process`.

    One thread iterates. Any other may call `set_model`, `pause`, `resume`, `step` and `close`, and
    read `latest`.

    Args:
        source: what `track` takes as its input, or any iterable of `Frame`; None for `process`.
        model: a model or its file, a `Detector`, or a function from an image to detections.
        realtime: keep to the clock. The detector then takes the newest frame in a thread of its
            own, and tracks are carried through the others. By default, only for a camera.
        loop: play a recording again and again.
        masks: give tracks masks, if the model was taught with them.
        topic, rate, seconds, target_frame: as the flags of `track`.
        settings: those of `TrackerSettings` and `DetectorSettings`.

    Attributes:
        source: the frames.
        tracker: its settings may be replaced between frames.
        latest: the newest result, or None.
    """

    def __init__(
        self,
        source: Any = None,
        model: AnyModel = None,
        *,
        realtime: bool | None = None,
        loop: bool = False,
        masks: bool = False,
        topic: str | None = None,
        rate: float | None = None,
        seconds: float | None = None,
        target_frame: str | None = None,
        **settings: Any,
    ) -> None:
        detecting, tracking = vars(DetectorSettings()), vars(TrackerSettings())
        for name in settings.keys() - {*detecting, *tracking, "first_id"}:
            raise unknown_name("setting", name, [*detecting, *tracking])
        self._detecting = {name: settings.pop(name) for name in detecting if name in settings}
        self.tracker, self._masks, self._loop = Tracker(**settings), masks, loop
        self.set_model(model)
        paths = source if isinstance(source, list | tuple) else [source]
        if all(isinstance(each, str | int | os.PathLike) for each in paths):
            source = open_frames(paths, topic=topic, rate=rate, seconds=seconds)
        self.source: Iterable[Frame] | None = source
        self._geometry = None
        if rate is not None and target_frame is not None:
            raise InputError("poses go by the bag's own stamps, so a target frame allows no rate")
        if rate is None:
            self._geometry = bag_geometry(getattr(source, "files", ()), topic, target_frame)
        self._is_live: bool = getattr(source, "is_live", False)
        self._realtime = self._is_live if realtime is None else realtime
        self.latest: TrackedFrame | None = None
        self._labels: dict[int, str] = {}
        self._counted: Counter[str] = Counter()
        self._pool = ThreadPoolExecutor(1, "ism_detector")
        self._job: tuple[Future[Sequence[Detection]], Callable[..., list[Track]]] | None = None
        self._detector_seconds = 0.0
        self._changed = threading.Condition()
        self._paused, self._steps, self._closed = False, 0, False

    def set_model(self, model: AnyModel) -> None:
        """Detect with another model from the next frame on, or with none. Tracks go on."""
        if isinstance(model, str | os.PathLike):
            model = Model.load(model)
        if isinstance(model, Model):
            model = Detector(model)
        if isinstance(model, Detector):
            model = (
                Detector(model.model, **vars(model.settings) | self._detecting)
                if self._detecting
                else model
            )
        elif model is not None and not callable(model):
            raise InputError(f"a model must be a file, a Model or a function, not {model!r:.40}")
        self._model = VideoDetector(model) if isinstance(model, Detector) else model

    @property
    def frames_are_independent(self) -> bool:
        """Whether `detect` may take frames in any order."""
        model = self._model
        return not (isinstance(model, VideoDetector) and model.detector.settings.search_period)

    def detect(self, frame: Frame) -> Sequence[Detection]:
        """What the present model finds in the next frame."""
        model, start = self._model, time.monotonic()
        found: Sequence[Detection]
        if isinstance(model, VideoDetector):
            found = model.detect(frame.image, frame.stamp, weak=True, masks=self._masks)
        else:
            found = model(frame.image) if model else []
        self._detector_seconds = time.monotonic() - start
        return found

    def process(
        self,
        frame: Frame,
        detections: Sequence[Detection] | None = None,
        *,
        camera: Camera | None = None,
        depth: Array | None = None,
    ) -> TrackedFrame:
        """Track in the next frame, with the model's detections unless others are given.

        A bag that is the `source` gives the `camera` and the `depth`.
        """
        last = self.latest.frame if self.latest else None
        if last and frame.stamp <= last.stamp and _clip_of(frame) != _clip_of(last):
            self._start_again()
        if camera is None and self._geometry:
            camera, depth = self._geometry.at(frame.stamp)
        if detections is None and self._realtime and not self._paused:
            detections, tracks = self._keep_up(frame, camera, depth)
        else:
            self._collect(None)
            detections = self.detect(frame) if detections is None else detections
            tracks = self.tracker.update(
                detections, frame.stamp, frame.image, camera=camera, depth=depth
            )
        return self._publish(frame, tracks, detections, camera)

    def carry(self, frame: Frame, *, camera: Camera | None = None) -> TrackedFrame:
        """The tracks in a frame whose detections, if any, will be given to `process` later."""
        tracks = self.tracker.carry(frame.stamp, frame.image, camera=camera)
        return self._publish(frame, tracks, [], camera)

    def __iter__(self) -> Iterator[TrackedFrame]:
        if self.source is None:
            raise InputError("this pipeline has no source; give its frames to process()")
        try:
            while True:
                due, last = 0.0, None
                for frame in self.source:
                    if last is not None and self._realtime and not self._is_live:
                        due += min(max(frame.stamp - last, 0), _MAX_GAP)
                    # Time that was lost, as in a pause, is not made up for.
                    due, last = (
                        max(due, time.monotonic() - _MAX_WAIT * (last is not None)),
                        frame.stamp,
                    )
                    if not self._await_turn(due):
                        return
                    yield self.process(frame)
                if not self._loop or last is None:
                    return
                self._start_again()
        finally:
            self._abandon_job()

    @property
    def counts(self) -> dict[str, int]:
        """How many objects of each label have been tracked so far."""
        return dict(sorted((self._counted + Counter(list(self._labels.values()))).items()))

    @property
    def paused(self) -> bool:
        """Whether iteration waits for `resume` or `step`."""
        return self._paused

    def pause(self) -> None:
        """Hold the next frame back."""
        self._control(True, 0)

    def resume(self) -> None:
        """Go on after `pause` or `step`."""
        self._control(False, 0)

    def step(self) -> None:
        """Let one frame through, with detections of its own, and pause."""
        with self._changed:
            self._control(True, self._steps + 1)

    def close(self) -> None:
        """End the iteration at the next frame."""
        self._closed = True
        self._control(False, 0)

    def _start_again(self) -> None:
        self._abandon_job()
        self.tracker.reset()

    def _abandon_job(self) -> None:
        if self._job:
            wait([self._job[0]])  # A video's detector takes one frame at a time.
        self._job = None

    def _control(self, paused: bool, steps: int) -> None:
        with self._changed:
            self._paused, self._steps = paused, steps
            self._changed.notify_all()

    def _await_turn(self, due: float) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._paused, due - time.monotonic())
            self._changed.wait_for(lambda: self._closed or self._steps or not self._paused)
            self._steps = max(self._steps - 1, 0)
            return not self._closed

    def _keep_up(
        self, frame: Frame, camera: Camera | None, depth: Array | None
    ) -> tuple[Sequence[Detection], list[Track]]:
        """Tracks at once, whatever the detector is doing."""
        late = self._collect(0)
        if self._job is None:
            own = replace(frame, image=frame.image.copy())  # The caller may draw on the other.
            kept = None if depth is None else depth.copy()
            update = partial(
                self.tracker.update, stamp=own.stamp, image=own.image, camera=camera, depth=kept
            )
            period = frame.stamp - self.latest.frame.stamp if self.latest else 0.0
            patience = min(period, _MAX_WAIT) if self._detector_seconds < period else 0.0
            self._job = self._pool.submit(self.detect, own), update
            if (found := self._collect(patience)) is not None:
                return found, self.tracker.tracks()
        return late or [], self.tracker.carry(frame.stamp, frame.image, camera=camera)

    def _collect(self, seconds: float | None) -> Sequence[Detection] | None:
        """Give the tracker the detector's answer, if it comes within some time."""
        if self._job is None or not wait([self._job[0]], seconds).done:
            return None
        (answer, update), self._job = self._job, None
        update(answer.result())
        return answer.result()

    def _publish(
        self, frame: Frame, tracks: list[Track], found: Sequence[Detection], camera: Camera | None
    ) -> TrackedFrame:
        for track in tracks:
            self._labels.pop(track.former_id, None)
            self._labels[track.id] = track.label
        while len(self._labels) > _MAX_IDS:
            self._counted[self._labels.pop(next(iter(self._labels)))] += 1
        self.latest = TrackedFrame(frame, tracks, found, self.tracker.remembered(), camera)
        return self.latest


def _clip_of(frame: Frame) -> str:
    return frame.name.rpartition("#")[0]
