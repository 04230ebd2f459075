"""Examples to teach from, gathered by following one box through a clip."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ism_tracker.following import poses
from ism_tracker.following.correlation import CorrelationTracker
from ism_tracker.following.long_term import LongTermTracker
from ism_tracker.following.window import SearchWindow
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.boxes import Box
from ism_tracker.types.pictures import Instance, Picture


class CollectorParameters:
    """Set by hand, by what models taught on half of each single-object video find in the rest."""

    max_views = 60
    # large frames are kept in smaller numbers; shrunk, they would misstate the object's size
    max_bytes = 400e6
    min_views = 4
    sure_score = 0.7
    settling = 3  # frames in a row that the follower must have been sure of
    # a view is passed over if the image's border leaves less than this of the object
    cut_off = 0.85
    same = 0.02  # views that differ by less are one
    descriptor_cells = 6
    zoom_weight = 0.7


PARAMS = CollectorParameters()


class ViewCollector:
    """Follows the object in a box, and keeps varied views of it that the follower is sure of.

    Args:
        video: names the clip in the pictures.
        max_bytes: that the views may take.

    Attributes:
        frames: how many it has been given, the first included.
        lost_frames: in how many of them the object was lost.
    """

    def __init__(
        self,
        image: Image,
        box: Box,
        label: str,
        video: str = "clip",
        max_bytes: float = PARAMS.max_bytes,
    ) -> None:
        image = as_bgr(image)
        self._tracker = LongTermTracker(image, box, FollowerSettings(), CorrelationTracker)
        self._label, self._video = label, video
        self._room = int(np.clip(max_bytes / image.nbytes, PARAMS.min_views, PARAMS.max_views))
        self._sure_frames = PARAMS.settling
        self._pictures: list[Picture] = []
        self._descriptors: list[Array] = []
        self.frames, self.lost_frames = 1, 0
        self._offer(image)

    def add(self, image: Image) -> Box | None:
        """Take the next frame; give the object's box in it, or None while it is lost."""
        image, tracker = as_bgr(image), self._tracker
        self.frames += 1
        seen = tracker.update(image)
        sure = seen and tracker.score >= PARAMS.sure_score and tracker.learned
        self._sure_frames = self._sure_frames + 1 if sure else 0
        if self._sure_frames >= PARAMS.settling and tracker.in_view >= PARAMS.cut_off:
            self._offer(image)
        self.lost_frames += not seen
        return tracker.box if seen else None

    @property
    def score(self) -> float:
        """0 to 1, how well the object matched in the latest frame."""
        return self._tracker.score

    def pictures(self) -> list[Picture]:
        """The views kept so far, in the order of the clip. The first is the box that was given."""
        return list(self._pictures)

    def _offer(self, image: Image) -> None:
        """Keep a view that is new. When there is no room, the later of the two closest goes."""
        box = self._tracker.box
        descriptor = _descriptor(image, box)
        if any(np.sum((descriptor - other) ** 2) < PARAMS.same for other in self._descriptors):
            return
        name, instances = f"{self._video}#{self.frames}", (Instance(box, self._label),)
        self._pictures.append(Picture(name, image.copy(), instances, self._video, complete=False))
        self._descriptors.append(descriptor)
        if len(self._descriptors) > self._room:
            distances = squareform(pdist(np.array(self._descriptors), "sqeuclidean"))
            np.fill_diagonal(distances, np.inf)
            later = max(np.unravel_index(distances.argmin(), distances.shape))
            del self._pictures[later], self._descriptors[later]


def _descriptor(image: Image, box: Box) -> Array:
    """A short vector of a view: its channels at unit length, then its size."""
    pose = poses.from_box(box)
    channels = SearchWindow(
        image, pose, np.full(2, PARAMS.descriptor_cells), PARAMS.descriptor_cells
    ).channels.ravel()
    size = PARAMS.zoom_weight * pose[poses.EXTENT]
    return np.concatenate([channels / (np.linalg.norm(channels) + 1e-6), size])
