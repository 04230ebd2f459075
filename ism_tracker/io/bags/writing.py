"""Frames as a ROS 2 bag."""

import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

import numpy as np

from ism_tracker.io.bags.reading import COMPRESSED_IMAGE, IMAGE, require_rosbags
from ism_tracker.io.images import encode_image
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.io.video import DEFAULT_RATE
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

# Version 9 writes QoS profiles as a list, where Humble's parser expects a string.
_METADATA_VERSION: Final = 8
# To ROS a stamp of zero means "unset", so a video's clock starts here.
_EARLIEST_STAMP = 1.0


def write_bag(
    path: Path,
    frames: Iterable[Frame],
    *,
    topic: str,
    frame_id: str = "camera",
    storage: str = "sqlite3",
    compressed: bool = False,
) -> int:
    """Write a new bag folder that Humble and Jazzy can play, and return how many images it holds.

    Args:
        path: must not exist.
        frames: in order.
        topic: gets `/compressed` appended if `compressed`.
        frame_id: for each header.
        storage: "sqlite3" or "mcap".
        compressed: JPEG in `CompressedImage`, in place of `bgr8` in `Image`.
    """
    require_rosbags()
    from rosbags.rosbag2 import StoragePlugin, Writer

    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", topic, re.ASCII):
        raise InputError(f"'{topic}' is not a valid ROS topic name")
    if path.exists():
        raise InputError(f"{path} exists already; remove it or choose another name")
    if storage == "sqlite3" and re.search(r"[?#%]", str(path.absolute())):
        raise InputError(f"{path}: the path of an sqlite3 bag cannot hold ?, # or %")
    topic = "/" + topic.removeprefix("/")
    if compressed:
        topic = topic.removesuffix("/compressed") + "/compressed"
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as scratch:
        unfinished, damage = Path(scratch, path.name), None
        plugin = StoragePlugin[storage.upper()]
        try:
            with Writer(unfinished, version=_METADATA_VERSION, storage_plugin=plugin) as writer:
                try:
                    _write_frames(writer, frames, topic, frame_id, compressed)
                except DamagedStreamError as error:
                    damage = error
        except sqlite3.Error as error:
            raise InputError(f"{path} could not be written: {error}") from None
        unfinished.rename(path)
    if damage:
        raise damage
    return sum(writer.counts.values())


def _write_frames(
    writer: Any, frames: Iterable[Frame], topic: str, frame_id: str, compressed: bool
) -> None:
    from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    types: Any = store.types
    kind = COMPRESSED_IMAGE if compressed else IMAGE
    connection = writer.add_connection(topic, kind, typestore=store)
    offset, stamp = 0.0, _EARLIEST_STAMP - 1 / DEFAULT_RATE
    for frame in frames:
        # A player sorts by time, so an input that starts again is put after the one before.
        if frame.stamp + offset <= stamp:
            offset = stamp + 1 / DEFAULT_RATE - frame.stamp
        stamp = frame.stamp + offset
        nanoseconds = round(stamp * 1e6) * 1000
        time = types["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
        header = types["std_msgs/msg/Header"](time, frame_id)
        if compressed:
            data = np.frombuffer(encode_image(frame.image, ".jpg"), np.uint8)
            message = types[kind](header, "bgr8; jpeg compressed bgr8", data)
        else:
            height, width = frame.image.shape[:2]
            message = types[kind](header, height, width, "bgr8", 0, 3 * width, frame.image.ravel())
        writer.write(connection, nanoseconds, store.serialize_cdr(message, kind))
