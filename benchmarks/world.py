"""One ID for each object in the rendered room, as the camera's data gets worse.

The boxes are the true ones, made noisy and partly left out, so that only the tracker is measured.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import print_table
from ism_tracker import Detection, Track, Tracker
from ism_tracker.demo.room import LABEL, Room, RoomFrame
from ism_tracker.io.stock import stock_photos
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array


class Desk(Room):
    """Twelve things, large and small, that hide one another on a table. Three are alike.

    The camera walks right round them at arm's length, and glances about, at up to 100 degrees a
    second. Each side of a thing has a photo of its own.
    """

    shelf = (-0.8, -0.5, 0.0), (0.8, 0.5, 0.7)

    def __init__(self, seed: int, width: int, height: int, noise: float) -> None:
        super().__init__(seed, width, height, away=10, noise=noise)
        random, photos = np.random.default_rng(seed), stock_photos()
        self.shapes, self._fronts = {}, {}
        for key, cell in enumerate(random.permutation(15)[:12], 1):
            extent = random.uniform(0.06, 0.14 if key % 3 or key == 3 else 0.28, 3)
            tint = np.diag(random.uniform(0.5, 1.1, 3))
            sides = [
                cv2.resize(photos[n], (32, 32), interpolation=cv2.INTER_AREA)
                for n in random.choice(len(photos), 6)
            ]
            own = extent, [cv2.transform(side, tint) for side in sides]
            extent, _ = self.shapes[key] = self.shapes[1] if key in (2, 3) else own
            place = 0.3 * (np.array(divmod(cell, 3)) - (2, 1)) + random.uniform(-0.04, 0.04, 2)
            self._fronts[key] = np.array([place[0], place[1] - extent[1] / 2, 0.7 + extent[2] / 2])

    def cartons(self, stamp: float) -> dict[int, Array]:
        return self._fronts

    def pose(self, stamp: float) -> Array:
        round_ = 2 * np.pi * stamp / 20
        glance = np.sin(stamp * np.array([1.1, 2.9, 1.7, 0.8]) + self._phases[:4])
        pose = np.eye(4)
        angles = (
            -2.05 + 0.2 * glance[2],
            0.1 * glance[3],
            round_ + 0.8 * glance[0] + 0.2 * glance[1],
        )
        pose[:3, :3] = Rotation.from_euler("xyz", angles).as_matrix()
        pose[:3, 3] = 1.4 * np.sin(round_), -1.15 * np.cos(round_), 1.35
        return pose


@dataclass(frozen=True)
class Trouble:
    """What goes wrong, besides the room's own `noise`.

    Attributes:
        missed: fraction of the time for which an object goes undetected, in runs of up to a second.
        blur: pixels of motion blur, for each pixel that the image moves between frames.
        no_pose, no_depth: fractions of the frames.
        late: frames by which the pose lags.
        slivers: whether objects are detected however little of them shows.
    """

    noise: float = 1.0
    missed: float = 0.0
    blur: float = 0.0
    no_pose: float = 0.0
    no_depth: float = 0.0
    late: int = 0
    stride: int = 1
    image: bool = True
    slivers: bool = False


@dataclass
class Outcome:
    """For each true object, the IDs that it had and the errors of their positions in metres."""

    ids: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    errors: list[float] = field(default_factory=list)
    remembered: list[Track] = field(default_factory=list)


def play(frames: Iterable[RoomFrame], trouble: Trouble, tracker: Tracker, seed: int = 0) -> Outcome:
    """Track through frames, with the trouble added."""
    random, outcome, cameras = np.random.default_rng(seed), Outcome(), []
    missed_until: dict[int, float] = defaultdict(float)
    seen_until: dict[int, float] = defaultdict(float)
    for frame in frames:
        cameras.append(frame.camera)
        found, truths = [], {}
        for true in frame.truth:
            if frame.stamp >= seen_until[true.id]:
                run = random.uniform(0.1, 1)
                seen_until[true.id] = frame.stamp + run
                missed_until[true.id] = frame.stamp + run * (random.random() < trouble.missed)
            shows = true.seen or (trouble.slivers and boxes.extents(np.array(true.box)).min() > 5)
            if shows and frame.stamp >= missed_until[true.id]:
                box = np.array(true.box)
                box += random.normal(0, 0.025, 4) * np.tile(boxes.extents(box), 2)
                found.append(Detection(boxes.as_box(box), random.uniform(0.7, 0.95), LABEL))
                truths[found[-1].score] = true
        image, camera = frame.image, cameras[max(len(cameras) - 1 - trouble.late, 0)]
        if trouble.blur and len(cameras) > 1:
            turned = np.linalg.norm((cameras[-1].pose - cameras[-2].pose)[:3, 2])  # type: ignore[operator]
            image = cv2.blur(image, (1 + round(trouble.blur * turned * camera.matrix[0, 0]), 1))
        tracks = tracker.update(
            found,
            frame.stamp,
            image if trouble.image else None,
            camera=camera.at(None) if random.random() < trouble.no_pose else camera,
            depth=None if random.random() < trouble.no_depth else frame.depth,
        )
        for track in tracks:
            # A score is drawn anew for each box, so it says which one a track took.
            if track.seen and track.score in truths:
                true = truths[track.score]
                outcome.ids[true.id].add(track.id)
                if track.position and true.position:
                    outcome.errors.append(math.dist(track.position, true.position))
    outcome.remembered = tracker.remembered()
    return outcome


BAD = Trouble(noise=3, missed=0.3, blur=0.7, no_pose=0.2, no_depth=0.2, late=1)
TROUBLES = {
    "exact poses": Trouble(noise=0),
    "noisy poses and depth": Trouble(),
    "30 % missed": Trouble(missed=0.3),
    "slivers detected too": Trouble(slivers=True),
    "no depth": Trouble(no_depth=1),
    "no image": Trouble(image=False),
    "3 frames a second": Trouble(stride=5),
    "three times the noise": Trouble(noise=3),
    "and blur, misses, late and missing poses and depth": BAD,
    "the same at 5 frames a second": replace(BAD, stride=3, late=0),
    "no pose at all": Trouble(no_pose=1),
}


def frames_of(scene: str, seed: int, noise: float) -> list[RoomFrame]:
    if scene == "desk":
        return list(Desk(seed, 320, 240, noise))
    room = Room(seed, 320, 240, noise=noise)
    # Nothing is in view for most of the minute, so few of its frames are worth rendering.
    return [room.frame(n) for n in range(len(room)) if not 120 < n < 990 or n % 15 == 0]


def rows(scene: str, seeds: int) -> Iterator[list[object]]:
    outcomes = defaultdict(list)
    for seed in range(seeds):
        for noise in sorted({trouble.noise for trouble in TROUBLES.values()}):
            frames = frames_of(scene, seed, noise)
            for name, trouble in TROUBLES.items():
                if trouble.noise == noise:
                    outcomes[name].append(play(frames[:: trouble.stride], trouble, Tracker(), seed))
    for name in TROUBLES:
        ids = [list(each.ids.values()) for each in outcomes[name]]
        own = sum(
            len(it) == 1 and sum(bool(it & other) for other in each) == 1
            for each in ids
            for it in each
        )
        # The truth is each thing's front, which on the desk is seldom the side that is seen.
        errors = [
            100 * error for each in outcomes[name] for error in each.errors if scene == "room"
        ]
        cells = [f"{np.percentile(errors, level):.1f}" if errors else "" for level in (50, 95)]
        yield [
            name,
            f"{own} of {sum(map(len, ids))}",
            f"{np.mean([len(it) for each in ids for it in each]):.2f}",
            *cells,
        ]


if __name__ == "__main__":
    header = ["Objects with one ID of their own", "IDs for each", "Error, cm: median", "95 %"]
    for scene in ("room", "desk"):
        print_table([scene, *header], rows(scene, int(sys.argv[1]) if sys.argv[1:] else 5))
