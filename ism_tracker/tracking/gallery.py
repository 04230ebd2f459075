"""A few varied views of each object, by which it is known after a gap or a change of light.

The running mean of `appearance` follows an object from frame to frame; a gallery, as in DeepSORT
(Wojke et al., 2017), outlasts it. Each view is described as it is and also relit by the grey-world
assumption on its surroundings, and by the detector's embedding where there is one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from ism_tracker.tracking.appearance import image_descriptors
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection


class GalleryParameters:
    """The distances were read off the true boxes of three sets of household objects and two
    MOTChallenge sequences: those at which one object and two are about equally likely.
    """

    even_image, even_embedding = 0.40, 0.33  # cosine distances
    gain = 6.0  # log odds for each factor e in distance
    together = 0.75  # weight of each where there are both, since they err alike
    min_distance = 0.08
    relit_fraction = 0.6  # of their distance, under which two views differ by the light
    max_views = 6
    seconds = 0.75  # between views that are offered
    same_view = 6.0  # log odds above which a view adds nothing


PARAMS = GalleryParameters()
_WIDTH, _HEIGHT, _GREY = 48, 84, 118


@dataclass(frozen=True, eq=False)
class View:
    """A box: (2, d) descriptors of its pixels, plain and relit; its embedding and codebook."""

    pixels: Array | None
    embedding: Array | None = None
    codebook: int = 0

    @classmethod
    def of(cls, image: Image | None, box: Array, detection: Detection | None = None) -> "View":
        """Of a box, with the embedding of its detection."""
        pixels = None
        if image is not None and (crop := boxes.cut_out(image, box)).size > 3:
            around = boxes.from_centres(boxes.centres(box), 3 * boxes.extents(box))
            surroundings = boxes.cut_out(image, around)
            step = 1 + min(surroundings.shape[:2]) // 16
            light = np.maximum(cv2.mean(surroundings[::step, ::step])[:3], 4)
            crop = cv2.resize(crop, (_WIDTH, _HEIGHT))
            pair = np.vstack([crop, cv2.transform(crop, np.diag(_GREY / light))])
            halves = np.array([[0, 0, 1, 1], [0, 1, 1, 2]]) * (_WIDTH, _HEIGHT, _WIDTH, _HEIGHT)
            pixels = image_descriptors(pair, halves).vectors
        if detection is None or detection.embedding is None:
            return cls(pixels)
        return cls(pixels, detection.embedding, getattr(detection.evidence, "codebook", 0))

    def odds(self, other: "View") -> float:
        """Log odds that two views show one object; 0 if they cannot be compared."""
        ratios = []
        if self.pixels is not None and other.pixels is not None:
            likeness = float(np.einsum("kd,kd->k", self.pixels, other.pixels).max())
            ratios.append(PARAMS.even_image / max(1 - likeness, PARAMS.min_distance))
        if self.shares_embedding(other):
            likeness = float(np.vdot(self.embedding, other.embedding))  # type: ignore[arg-type]
            ratios.append(PARAMS.even_embedding / max(1 - likeness, PARAMS.min_distance))
        return PARAMS.gain * sum(map(math.log, ratios)) * (PARAMS.together if ratios[1:] else 1)

    def is_relit(self, other: "View") -> bool:
        """Whether a change of light explains much of their difference."""
        if self.pixels is None or other.pixels is None:
            return False
        plain, relit = 1 - np.einsum("kd,kd->k", self.pixels, other.pixels)
        return bool(relit < PARAMS.relit_fraction * plain)

    def shares_embedding(self, other: "View") -> bool:
        """Whether both have one, from the same network."""
        if self.embedding is None or other.embedding is None:
            return False
        return self.codebook == other.codebook and self.embedding.shape == other.embedding.shape


@dataclass(eq=False)
class Gallery:
    """One object's views.

    Attributes:
        stamp: when a view was last offered.
        clear: whether they are of the whole object. A poor one is kept only until then.
        impostor: the highest log odds that another object, in view beside it, has reached.
    """

    views: list[View] = field(default_factory=list)
    stamp: float = -math.inf
    clear: bool = False
    impostor: float = 0.0

    def odds(self, views: Sequence[View]) -> float:
        """Log odds that the best of some views shows this object."""
        return max((own.odds(view) for own in self.views for view in views), default=0.0)

    def wants(self, stamp: float, clear: bool) -> bool:
        """Whether it is worth making a view to `add`."""
        due = stamp - self.stamp >= PARAMS.seconds
        return clear > self.clear or (due and clear == self.clear)

    def add(self, view: View, stamp: float, clear: bool) -> None:
        """Keep a view that is new. When there is no room, the one most like it goes."""
        if not self.clear:
            self.views = []
        self.stamp, self.clear = stamp, clear
        odds = [own.odds(view) for own in self.views]
        if max(odds, default=0) < PARAMS.same_view:
            if len(odds) == PARAMS.max_views:
                del self.views[int(np.argmax(odds))]
            self.views.append(view)
