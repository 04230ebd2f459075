"""Examples to teach from, gathered by following one box through a clip."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ism_tracker.following import poses
from ism_tracker.following.long_term import Pursuit
from ism_tracker.following.window import Window
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.boxes import Box
from ism_tracker.types.pictures import Instance, Picture

MAX_VIEWS = 60
MAX_BYTES = 400e6
"""Large frames are kept in smaller numbers. Shrinking them would misstate the object's size."""
FEWEST_VIEWS = 8
SURE_SCORE = 0.7
SETTLING = 3
"""Frames in a row that the follower must have been sure of."""
CUT_OFF = 0.85
"""A view in which the image's border leaves less than this share of the object is passed over."""
SAME = 0.02
"""Views that differ by less are one."""
LOOK_CELLS = 6
ZOOM_WEIGHT = 0.7


class ViewCollector:
    """Follows the object in a box, and keeps varied views of it that the follower is sure of.

    Args:
        video: names the clip in the pictures.

    Attributes:
        frames: how many it has been given, the first included.
        lost_frames: in how many of them the object was lost.
    """

    def __init__(self, image: Image, box: Box, label: str, video: str = "clip") -> None:
        image = as_bgr(image)
        self._pursuit = Pursuit(image, box, FollowerSettings())
        self._label, self._video = label, video
        self._room = int(np.clip(MAX_BYTES / image.nbytes, FEWEST_VIEWS, MAX_VIEWS))
        self._sure_frames = SETTLING
        self._pictures: list[Picture] = []
        self._looks: list[Array] = []
        self.frames, self.lost_frames = 1, 0
        self._offer(image)

    def add(self, image: Image) -> Box | None:
        """Take the next frame; give the object's box in it, or None while it is lost."""
        image, pursuit = as_bgr(image), self._pursuit
        self.frames += 1
        seen = pursuit.update(image)
        sure = seen and pursuit.score >= SURE_SCORE and pursuit.learned
        self._sure_frames = self._sure_frames + 1 if sure else 0
        if self._sure_frames >= SETTLING and pursuit.in_view >= CUT_OFF:
            self._offer(image)
        self.lost_frames += not seen
        return pursuit.box if seen else None

    @property
    def score(self) -> float:
        """0 to 1, how well the object matched in the latest frame."""
        return self._pursuit.score

    def pictures(self) -> list[Picture]:
        """The views kept so far, in the order of the clip. The first is the box that was given."""
        return list(self._pictures)

    def _offer(self, image: Image) -> None:
        """Keep a view that is new. When there is no room, the later of the two closest goes."""
        box = self._pursuit.box
        look = _look(image, box)
        if any(np.sum((look - other) ** 2) < SAME for other in self._looks):
            return
        name, instances = f"{self._video}#{self.frames}", (Instance(box, self._label),)
        self._pictures.append(Picture(name, image.copy(), instances, self._video, complete=False))
        self._looks.append(look)
        if len(self._looks) > self._room:
            distances = squareform(pdist(np.array(self._looks), "sqeuclidean"))
            np.fill_diagonal(distances, np.inf)
            later = max(np.unravel_index(distances.argmin(), distances.shape))
            del self._pictures[later], self._looks[later]


def _look(image: Image, box: Box) -> Array:
    """A short vector of a view: its channels at unit length, then its size."""
    pose = poses.from_box(box)
    channels = Window(image, pose, np.full(2, LOOK_CELLS), LOOK_CELLS).channels.ravel()
    size = ZOOM_WEIGHT * pose[poses.EXTENT]
    return np.concatenate([channels / (np.linalg.norm(channels) + 1e-6), size])
