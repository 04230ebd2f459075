"""Where to look: the one object of an image, and all the objects of a scene."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from itertools import compress

import numpy as np

from ism_tracker.detection.nms import conflicts_of, nms
from ism_tracker.detection.shape_model import ShapeModel
from ism_tracker.recognition.answers import Classifier, Recognition
from ism_tracker.recognition.foreground import (
    SAME_BOX,
    SCENE_SIZE,
    SMALLEST_AREA,
    Foreground,
    find_figures,
    lone_figure,
    pieces,
)
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import cut_out
from ism_tracker.types.detections import Detection

_MAX_CUT = 4
_UPRIGHT = 0.3
_SUREST = 0.9999
_BATCH = 16


@dataclass(frozen=True)
class SearchParameters:
    """Which proposals are believed.

    Set by hand, and not searched for. `benchmarks.recognition` measures the result.
    """

    odds_limits: tuple[float, float] = (0.15, 1.5)
    """How far the recogniser may multiply a detection's odds. It knows less of clutter."""
    roughest: float = 22.0
    """The mean gradient from which a scene's background is clutter, however strong its edges."""
    misframed: float = 0.1
    """Wholeness below which an outline gets no label, and then from which it is taken as it is."""
    whole: float = 0.5
    doubtful: float = 0.65
    """A figure less whole than this may be several objects that touch."""
    guess_penalty: float = 0.2
    """Wholeness taken from a piece of a figure, as the best of many guesses flatters."""
    smallest_figure: float = 0.5
    """As a fraction of `min_size`."""
    sure_within: float = 0.75
    """The score at which one of the many things in an image names the whole of it."""


SEARCH = SearchParameters()


@dataclass(frozen=True, eq=False)
class _Classified:
    """(n, 4) `boxes` with their (n, labels) `chances` and (n,) `wholeness`."""

    boxes: Array
    chances: Array
    wholeness: Array

    def doubted(self, penalty: float = 0.0) -> "_Classified":
        wholeness = self.wholeness - penalty
        trust = np.interp(wholeness, (SEARCH.misframed, SEARCH.whole), (1e-3, 1))
        return _Classified(self.boxes, self.chances * trust[:, None], wholeness)


@dataclass(frozen=True)
class Search:
    """A classifier, with the detector that proposes objects to it in clutter."""

    classifier: Classifier
    settings: RecognizerSettings
    shape: ShapeModel
    detector_settings: DetectorSettings
    propose: Callable[[Image], list[Detection]]

    def in_box(self, image: Image, box: Array) -> Recognition:
        """What fills a (4,) box."""
        return self._answer(self._classify(image, box[None]).chances[0], box)

    def main_object(self, image: Image) -> Recognition:
        """The first that is known of: a lone figure, the whole image, the best object in it."""
        figures = lone_figure(image)
        whole = np.array([0, 0, *image.shape[1::-1]], float)
        unknown = []
        for box in [figures.boxes[0], whole] if figures else [whole]:
            answer = self.in_box(image, box)
            if answer.label is not None:
                return answer
            unknown.append(answer)
        within = [] if figures else self.objects(image)
        sure = (
            each for each in within if each.label is not None and each.score >= SEARCH.sure_within
        )
        return next(sure, unknown[0])

    def objects(self, image: Image) -> list[Recognition]:
        """One answer for each object: the named ones, best first, and then unknown figures."""
        if image[..., 0].size < SMALLEST_AREA:
            return []
        source = self.settings.proposals
        figures = find_figures(image, SCENE_SIZE)
        outlined = source == "outlines" or (
            source == "auto" and figures.plain and figures.roughness < SEARCH.roughest
        )
        boxes = _with_faint(image, figures) if outlined else np.empty((0, 4))
        min_size = self.detector_settings.min_size or self.shape.min_size
        boxes = boxes[geometry.sizes(boxes) >= SEARCH.smallest_figure * min_size]
        outlines = self._classify(image, boxes)
        found = [outlines.doubted()]
        doubtful = found[0].wholeness < SEARCH.doubtful
        if source == "auto":
            for index in np.flatnonzero(doubtful)[:_MAX_CUT]:
                # Some piece of an unknown thing is bound to resemble a known one.
                penalty = SEARCH.guess_penalty * (2 - outlines.chances[index].sum())
                found.append(
                    self._classify(image, pieces(image, figures, boxes[index])).doubted(penalty)
                )
        if source != "outlines" and (doubtful.any() or not len(boxes)):
            found.append(self._detected(image, boxes[~doubtful]))
        return self._one_for_each(found)

    def _one_for_each(self, found: list[_Classified]) -> list[Recognition]:
        """The figures come first. Of the other proposals, only named ones count."""
        boxes, chances, wholeness = (
            np.concatenate(column) for column in zip(*map(astuple, found), strict=True)
        )
        named = chances.sum(axis=1) >= self.settings.none_below
        listed = np.flatnonzero(named | (np.arange(len(boxes)) < len(found[0].boxes)))
        conflicts = conflicts_of(boxes[listed], np.zeros(len(listed)))
        kept = listed[nms(conflicts, (wholeness + named)[listed])]
        answers = [self._answer(chances[index], boxes[index]) for index in kept]
        return sorted(answers, key=lambda answer: (answer.label is None, -answer.score))

    def _detected(self, image: Image, figures: Array) -> _Classified:
        found = self.propose(image)
        boxes = geometry.stack(each.bounds for each in found)
        # A box with much background around a figure says less than the figure does.
        loose = (geometry.covered(figures, boxes).T > 0.9) & (geometry.iou(boxes, figures) < 0.6)
        tight = loose.sum(axis=1) == 0
        found = list(compress(found, tight.tolist()))
        judged = self._classify(image, boxes[tight])
        # The recogniser knows only upright objects, and has no say on turned ones.
        upright = np.array([abs(each.angle) < _UPRIGHT for each in found], bool)
        known = judged.chances.sum(axis=1) * upright
        odds = _odds(np.array([each.score for each in found])) / _odds(
            np.array([self.detector_settings.min_score])
        )
        odds *= np.where(upright, np.sqrt(_odds(known)).clip(*SEARCH.odds_limits), 1)
        # Where the recogniser sees nothing that it knows, the detector's label stands.
        voted = np.eye(len(self.shape.labels))[[self.shape.labels.index(d.label) for d in found]]
        fractions = judged.chances * upright[:, None] + (1 - known)[:, None] * voted
        chances = fractions * (odds / (1 + odds))[:, None]
        return _Classified(judged.boxes, chances, SEARCH.doubtful * chances.sum(axis=1))

    def _classify(self, image: Image, boxes: Array) -> _Classified:
        batches = [(np.empty((0, len(self.shape.labels))), np.empty(0))]
        for start in range(0, len(boxes), _BATCH):
            crops = [cut_out(image, box) for box in boxes[start : start + _BATCH]]
            # OpenCV 4.5 cannot resize a single pixel.
            crops = [np.tile(crop, (2, 2, 1)) if crop.size == 3 else crop for crop in crops]
            batches.append(self.classifier.classify(crops, self.settings))
        return _Classified(boxes, *map(np.concatenate, zip(*batches, strict=True)))

    def _answer(self, chances: Array, box: Array) -> Recognition:
        return Recognition.of(self.shape.labels, chances, box, self.settings.none_below)


def _odds(chances: Array) -> Array:
    chances = chances.clip(1 - _SUREST, _SUREST)
    return chances / (1 - chances)


def _with_faint(image: Image, figures: Foreground) -> Array:
    """The figures' (n, 4) boxes, and those that only faint edges give."""
    faint = find_figures(image, SCENE_SIZE, faint=True).boxes
    new = geometry.iou(faint, figures.boxes).max(axis=1, initial=0) < SAME_BOX
    return np.vstack([figures.boxes, faint[new]])
