"""The calibration, depth and poses that a bag holds beside its images."""

import bisect
import logging
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ism_tracker.geometry.camera import Camera, pose_matrix
from ism_tracker.io.bags import reading
from ism_tracker.io.image_messages import decode_depth
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

logger = logging.getLogger(__name__)

_INFO = "sensor_msgs/msg/CameraInfo"
_TOLERANCE = 0.1  # seconds from an image to its depth, or past the end of its transforms
_MAX_GAP = 1.0  # seconds between two transforms that are interpolated


class Transforms:
    """A tree of frames over time, as tf2 keeps it."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._static: set[str] = set()
        # By child, in order: the stamp, the translation and the quaternion.
        self._rows: dict[str, list[tuple[float, ...]]] = {}

    def add(self, message: Any, static: bool) -> None:
        """Take a `TransformStamped`."""
        child, move = _name(message.child_frame_id), message.transform
        self._parents[child] = _name(message.header.frame_id)
        at, turn = move.translation, move.rotation
        row = reading.stamp_of(message), at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w
        if np.isfinite(row).all() and any(row[4:]):
            bisect.insort(self._rows.setdefault(child, []), row)
        if static:
            self._static.add(child)

    def chain(self, frame: str) -> list[str]:
        """A frame, its parent, and so on to the root."""
        chain = [frame]
        while (parent := self._parents.get(chain[-1])) is not None and parent not in chain:
            chain.append(parent)
        return chain

    def usual_world(self, frame: str) -> str | None:
        """`odom` or else the root, if something moves between it and the frame."""
        chain = self.chain(frame)
        # Unlike `map`, `odom` never jumps.
        chain = chain[: chain.index("odom") + 1] if "odom" in chain else chain
        return chain[-1] if set(chain[:-1]) - self._static else None

    def pose(self, target: str, frame: str, stamp: float) -> Array | None:
        """(4, 4) from a frame to a connected target, or None where the recording has a gap."""
        chains, poses = (self.chain(frame), self.chain(target)), [np.eye(4), np.eye(4)]
        for side in (0, 1):
            for child in chains[side]:
                if child in chains[1 - side]:
                    break
                if (step := self._step(child, stamp)) is None:
                    return None
                poses[side] = step @ poses[side]
        return np.linalg.inv(poses[1]) @ poses[0]

    def _step(self, child: str, stamp: float) -> Array | None:
        rows = self._rows.get(child)
        if not rows:
            return None
        index = len(rows) if child in self._static else bisect.bisect(rows, (stamp,))
        before, after = np.array([rows[max(index - 1, 0)], rows[min(index, len(rows) - 1)]])
        span, nearest = after[0] - before[0], min(abs(before[0] - stamp), abs(after[0] - stamp))
        if child not in self._static and nearest > _TOLERANCE and not 0 < span <= _MAX_GAP:
            return None
        after[4:] *= 1 if before[4:] @ after[4:] >= 0 else -1
        row = before + (after - before) * ((stamp - before[0]) / span if span else 0)
        return pose_matrix(row[1:4], row[4:])


class BagGeometry:
    """Gives the camera and the depth at each image's stamp.

    Args:
        files: of the bag.
        topic: of the images, if there is a choice.
        target_frame: the world. By default `odom`, or else the root of the tree.

    Attributes:
        lack: why there are no poses; empty if there are.
        has_parts: whether the bag has depth or transforms at all.
    """

    def __init__(self, files: Sequence[Path], topic: str | None, target_frame: str | None) -> None:
        self._files, counts = files, reading.topic_counts(files)
        self._topics = [key for key, count in counts.items() if count]
        image = reading.choose_topic(files[0], counts, topic)
        self._frame = self._frame_of(image)
        depths = [
            key for key in self._topics if key[1] in reading.IMAGES and "depth" in key[0].lower()
        ]
        tfs = [key for key in self._topics if key[1].lower().endswith("/tfmessage")]
        self.has_parts = bool(depths or tfs)
        self._transforms, self._target, self.lack = Transforms(), "", ""
        self._depth_topic: tuple[str, str] | None = None
        self._depths: Iterator[Any] = iter(())
        self._near: list[Any] = []
        self._stamp = np.inf
        try:
            self._camera = self._calibration(image[0])
            self._read_poses(tfs, target_frame)
        except InputError as error:
            self.lack = str(error)
        else:
            self._depth_topic = self._aligned([key for key in depths if key != image])

    def at(self, stamp: float) -> tuple[Camera | None, Array | None]:
        """The camera with its pose, and the depth in metres. Either may be missing."""
        if self.lack:
            return None, None
        pose = self._transforms.pose(self._target, self._frame, stamp)
        return self._camera.at(pose), self._depth(stamp)

    def _read(self, key: tuple[str, str]) -> Iterator[Any]:
        items = reading.messages(self._files, *key)
        return (item[0] for item in items if not isinstance(item, InputError))

    def _frame_of(self, key: tuple[str, str]) -> str:
        return next((_name(message.header.frame_id) for message in self._read(key)), "")

    def _calibration(self, topic: str) -> Camera:
        topic = topic.removesuffix("/compressed")
        infos = [key for key in self._topics if key[1] == _INFO]
        beside = [key for key in infos if posixpath.dirname(key[0]) == posixpath.dirname(topic)]
        for key in beside or [key for key in infos if self._frame_of(key) == self._frame]:
            for info in self._read(key):
                return Camera.from_info(info, rectified="rect" in posixpath.basename(topic))
        raise InputError(f"the bag has no camera_info for {topic}")

    def _read_poses(self, tfs: Sequence[tuple[str, str]], target: str | None) -> None:
        for topic, _ in tfs:
            for message in self._read((topic, reading.TRANSFORMS)):
                for transform in message.transforms:
                    self._transforms.add(transform, static=topic.endswith("static"))
        chain = self._transforms.chain(self._frame)
        target = self._transforms.usual_world(self._frame) if target is None else _name(target)
        if target is None:
            raise InputError(
                f"no transform in the bag moves the frame '{self._frame}'. "
                f"If the camera stood still, give --target-frame {chain[-1]}"
            )
        if self._transforms.chain(target)[-1] != chain[-1]:
            raise InputError(f"no transform leads to '{target}'; there are {', '.join(chain)}")
        self._target = target

    def _aligned(self, depths: Sequence[tuple[str, str]]) -> tuple[str, str] | None:
        for key in sorted(depths, key=lambda key: key[1] != reading.IMAGE):
            if self._frame_of(key) == self._frame:
                logger.info("Positions are in '%s', with depth from %s.", self._target, key[0])
                return key
        logger.warning(
            "the bag has no depth in the frame '%s'; positions need --object-height or --on-ground",
            self._frame,
        )
        return None

    def _depth(self, stamp: float) -> Array | None:
        if self._depth_topic is None:
            return None
        if stamp < self._stamp - 1:
            self._depths, self._near = self._read(self._depth_topic), []
        self._stamp = stamp
        while not self._near or reading.stamp_of(self._near[-1]) < stamp:
            if (message := next(self._depths, None)) is None:
                break
            self._near = [*self._near[-1:], message]
        gaps = [abs(reading.stamp_of(message) - stamp) for message in self._near]
        if not gaps or min(gaps) > _TOLERANCE:
            return None
        try:
            return decode_depth(self._near[int(np.argmin(gaps))])
        except InputError as error:
            logger.warning("%s is not used: %s", self._depth_topic[0], error)
            self._depth_topic = None
            return None


def bag_geometry(
    files: Sequence[Path], topic: str | None, target_frame: str | None
) -> BagGeometry | None:
    """That of the bag among an input's files, if it has poses. Otherwise it says why not."""
    stored = [file for file in files if reading.is_bag(file) and file.name != "metadata.yaml"]
    geometry = BagGeometry(stored, topic, target_frame) if stored else None
    if target_frame is not None and (geometry is None or geometry.lack):
        cause = geometry.lack if geometry else "only a bag holds poses"
        raise InputError(f"tracks cannot be placed in '{target_frame}': {cause}")
    if geometry and geometry.lack and geometry.has_parts:
        logger.info("Tracks get no position: %s.", geometry.lack)
    return geometry if geometry and not geometry.lack else None


def _name(frame: str) -> str:
    return frame.lstrip("/")  # ROS 1 allowed a leading slash.
