"""The backends of `ism-tracker serve`, which detect in their own process."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ism_tracker.api.detector import Detector
from ism_tracker.api.following import Follower
from ism_tracker.api.pipeline import Pipeline, TrackedFrame
from ism_tracker.io.frames import FrameSource
from ism_tracker.io.images import read_image
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, IsmError
from ism_tracker.types.pictures import Frame
from ism_tracker.types.tracks import Track
from ism_tracker.web.backend import Backend, View
from ism_tracker.web.feed import Feed

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
_RECENT_FRAMES = 15


def view_of(result: TrackedFrame, **more: Any) -> View:
    """A pipeline's result for the page."""
    frame, pose = result.frame, result.camera.pose if result.camera else None
    shown = {"remembered": result.remembered, "pose": pose, "name": frame.name}
    return View(frame.image, result.tracks, **shown, **more)  # type: ignore[arg-type]


class _OwnModel(Backend):
    """Keeps the detector, and the versions that came before it."""

    def __init__(self, feed: Feed, model: str, settings: Mapping[str, Any]) -> None:
        self._feed, self._settings = feed, DetectorSettings().changed(settings)
        self.min_score = self._settings.min_score
        self._earlier: list[str] = []
        self._load(model)

    def use(self, model: str) -> None:
        before = self.model
        self._load(model)
        self._earlier.append(before)
        self._changed()

    def undo(self) -> None:
        if not self._earlier:
            raise InputError("there is no teaching to undo")
        self._load(self._earlier[-1])
        self._earlier.pop()
        self._changed()

    def set_min_score(self, score: float) -> None:
        self._settings = self._settings.changed({"min_score": score})
        self.min_score = score
        if self._detector:
            self._detector.settings = self._settings
        self._changed()

    def _load(self, model: str) -> None:
        detector = Detector.load(model, **vars(self._settings)) if model else None
        self._detector, self.model = detector, model
        self.labels = detector.model.labels if detector else ()
        self.min_size = self._settings.min_size or (detector.model.min_size if detector else 0)

    def _changed(self) -> None:
        self.can_undo = bool(self._earlier)

    def _show_detections(self, view: View) -> None:
        """Show what the present model finds in a picture that stands still."""
        found = self._detector.detect(view.image, weak=True) if self._detector else []
        self.best_score = max((each.score for each in found), default=0.0)
        tracks = [Track(0, it.bounds, it.score, it.label) for it in found if it.confident]
        self._feed.show(replace(view, tracks=tracks, taken=time.monotonic()))


class Photos(_OwnModel):
    """Shows one photo at a time, with the model's proposals."""

    kind = "photos"

    def __init__(
        self, feed: Feed, source: FrameSource, model: str, settings: Mapping[str, Any]
    ) -> None:
        super().__init__(feed, model, settings)
        self._photos = list(source.stills.items())
        self.go_to(0)

    def go_to(self, index: int) -> None:
        if not 0 <= index < len(self._photos):
            raise InputError("there is no such photo")
        (name, file), self.place = self._photos[index], (index, len(self._photos))
        try:
            self._show_detections(View(read_image(file), name=name, file=file))
            self.trouble = ""
        except InputError as error:
            self._feed.latest, self.trouble = None, str(error)

    def run(self) -> None:
        """Wait for ever: photos are worked on only when they are asked for."""
        while True:
            time.sleep(3600)

    def _changed(self) -> None:
        super()._changed()
        self.go_to(self.place[0])


class _TimedPipeline(Pipeline):
    """Notes when each frame came in."""

    taken = 0.0

    def process(self, *arguments: Any, **options: Any) -> TrackedFrame:
        self.taken = time.monotonic()
        return super().process(*arguments, **options)


class _Forgiving:
    """A source whose damaged frames are left out, and named once."""

    def __init__(self, source: FrameSource) -> None:
        self._source, self._said = source, False
        self.files, self.is_live = source.files, source.is_live

    def __iter__(self) -> Iterator[Frame]:
        try:
            yield from self._source
        except DamagedStreamError as error:
            if self.is_live:
                raise InputError(str(error).partition("; the results of")[0]) from None
            if not self._said:
                logger.warning("%s", error)
            self._said = True


class Stream(_OwnModel):
    """Tracks in a camera's frames, or in a recording that plays again and again.

    Args:
        settings: the detector's.
        options: those of `Pipeline`.
    """

    def __init__(
        self,
        feed: Feed,
        source: FrameSource,
        model: str,
        settings: Mapping[str, Any],
        **options: Any,
    ) -> None:
        super().__init__(feed, model, settings)
        self.kind = "camera" if source.is_live else "recording"
        self._pipeline = _TimedPipeline(
            _Forgiving(source), self._detector, realtime=True, loop=True, **options
        )
        self._follower: Follower | None = None
        self._scores: deque[float] = deque(maxlen=_RECENT_FRAMES)
        self._closed = False
        self._last_number, self._earlier_laps = 0, Counter[str]()

    def run(self) -> None:
        """Track until `close`, and rest while nobody looks. A lost camera is opened again."""
        while True:
            try:
                for result in self._pipeline:
                    self._show(result)
                    while not self._feed.is_wanted(wait=1) and not self._closed:
                        pass
                return
            except IsmError as error:
                if self._pipeline.latest is None:
                    raise
                if str(error) != self.trouble:
                    logger.error("%s", error)
                self.trouble = str(error)
            time.sleep(RETRY_SECONDS)
            self._pipeline.tracker.reset()

    def close(self) -> None:
        """Let `run` return, from another thread."""
        self._closed = True
        self._pipeline.close()

    def follow(self, track: int) -> None:
        follower, result = None, self._pipeline.latest
        if track:
            found = [each for each in (result.tracks if result else ()) if each.id == track]
            if not result or not found:
                raise InputError(f"track {track} is no longer in view")
            follower = Follower(detector=self._tracked)
            follower.start(result.frame.image, found[0].box, found[0].label)
        self._follower, self.following = follower, follower.state if follower else "idle"
        if self.paused and (view := self._feed.latest):
            box = found[0].box if track else None
            self._feed.show(replace(view, followed=box, taken=time.monotonic()))

    def play(self, how: str) -> None:
        if self.kind == "camera":
            raise self._cannot("be paused")
        getattr(self._pipeline, how)()
        self.paused = self._pipeline.paused

    def _changed(self) -> None:
        super()._changed()
        self._pipeline.set_model(self._detector)
        if self.paused and self._feed.latest:
            self._show_detections(self._feed.latest)

    def _show(self, result: TrackedFrame) -> None:
        self._scores.append(max((each.score for each in result.detections), default=0.0))
        if result.frame.number <= self._last_number and self.kind == "recording":
            self._earlier_laps.update(self.counts)  # Its objects come again, under new IDs.
        self.counts = Counter(self._pipeline.counts) - self._earlier_laps
        self.best_score, self.trouble = max(self._scores), ""
        self._last_number = result.frame.number
        followed = self._followed(result.frame.image)
        self._feed.show(view_of(result, followed=followed, taken=self._pipeline.taken))

    def _followed(self, image: Image) -> Box | None:
        found = follower.update(image) if (follower := self._follower) else None
        self.following = follower.state if (follower := self._follower) else "idle"
        return found.box if found else None

    def _tracked(self, _image: Image) -> Sequence[Detection]:
        tracks = self._pipeline.latest.tracks if self._pipeline.latest else ()
        return [Detection(each.box, each.score, each.label) for each in tracks if each.seen]
