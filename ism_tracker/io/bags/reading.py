"""A bag's image topic as a clip."""

import itertools
import statistics
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ism_tracker.io.folders import natural_order
from ism_tracker.io.image_messages import message_samples
from ism_tracker.io.text import read_yaml
from ism_tracker.io.video import DEFAULT_RATE, Clip, RawFrame
from ism_tracker.types.errors import InputError, MissingExtraError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
IMAGES = IMAGE, COMPRESSED_IMAGE
TRANSFORMS = "tf2_msgs/msg/TFMessage"

_ROS1_ENDINGS = (".bag", ".bag.active")
_ENDINGS = (*_ROS1_ENDINGS, ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_MESSAGES_FOR_RATE = 15


def require_rosbags() -> None:
    """Say what to install if bags cannot be read or written."""
    if find_spec("rosbags") is None:
        raise MissingExtraError("Reading and writing bags", "bags")


def is_bag(path: Path) -> bool:
    """Whether the path is a bag's file, its `metadata.yaml`, or a folder with such files."""
    return bool(_storage_files(path))


def _storage_files(path: Path) -> list[Path]:
    if path.name == "metadata.yaml":
        path = path.parent
    files = path.iterdir() if path.is_dir() else [path]
    found = {
        file
        for file in files
        if file.name.lower().endswith(_ENDINGS) and file.is_file() and file.name[0] != "."
    }
    # Playing a compressed bag leaves its unpacked files beside the packed ones.
    unique = [file for file in found if file.with_suffix("") not in found]
    return sorted(unique, key=lambda file: natural_order(file.name))


def bag_clip(path: Path, topic: str | None) -> Clip:
    """The images of one topic, from all the files of a bag, which needs no metadata."""
    files = _storage_files(path)
    counts = topic_counts(files)
    topic, kind = choose_topic(path, counts, topic)
    with closing(messages(files, topic, kind)) as items:
        first = itertools.islice(items, _MESSAGES_FOR_RATE)
        stamps = [item[1] for item in first if not isinstance(item, InputError)]
    steps = [later - earlier for earlier, later in itertools.pairwise(stamps) if later > earlier]
    metadata = files[0].with_name("metadata.yaml")
    whole = path.is_dir() or path == metadata

    def read() -> Iterator[RawFrame | InputError]:
        for index, item in enumerate(messages(files, topic, kind), 1):
            if isinstance(item, InputError):
                yield item
                continue
            try:
                image = message_samples(item[0])
            except InputError as error:
                yield InputError(f"{path}, message {index} of {topic}: {error}")
            else:
                yield RawFrame(image if image.flags.writeable else image.copy(), item[1])
        if whole:
            _check_complete(metadata, files)

    rate = 1 / statistics.median(steps) if steps else DEFAULT_RATE
    return Clip(path.absolute().name, read, counts[topic, kind], rate, (*files, metadata))


def topic_counts(files: Sequence[Path]) -> Counter[tuple[str, str]]:
    """How many messages each (topic, type) has."""
    require_rosbags()
    from ism_tracker.io.bags.storage import count_messages

    counts: Counter[tuple[str, str]] = Counter()
    failures = []
    for file in files:
        try:
            counts.update(count_messages(file))
        except InputError as error:
            failures.append(error)
    if failures and not counts:
        raise failures[0]
    return counts


def choose_topic(
    path: Path, counts: Mapping[tuple[str, str], int], wanted: str | None
) -> tuple[str, str]:
    """The (topic, type) of the images that are wanted, or of the only ones."""
    images = {key: count for key, count in counts.items() if count and key[1] in IMAGES}
    if not images:
        raise InputError(f"{path} holds no Image or CompressedImage messages")
    if wanted:
        names = (wanted.strip("/"), wanted.strip("/") + "/compressed")
        fitting = [key for key in images if key[0].strip("/") in names]
    else:
        fitting = [key for key in images if "depth" not in key[0].lower()] or list(images)
    copies = {(f"{name}/compressed", COMPRESSED_IMAGE) for name, _ in fitting}
    fitting = [key for key in fitting if key not in copies]
    if len(fitting) == 1:
        return fitting[0]
    choices = ", ".join(f"{name} ({count})" for (name, _), count in sorted(images.items()))
    problem = f"has no images on {wanted}" if wanted else "has several image topics"
    raise InputError(f"{path} {problem}; choose with --topic from {choices}")


def messages(
    files: Sequence[Path], topic: str, kind: str
) -> Generator[tuple[Any, float] | InputError, None, None]:
    """Each message with its stamp in seconds, or an error in its place."""
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    from ism_tracker.io.bags.storage import read_messages

    clock = _StampFiller()
    for file in files:
        if file.name.lower().endswith(_ROS1_ENDINGS):
            store = get_typestore(Stores.ROS1_NOETIC)
            if TRANSFORMS not in store.types:
                fields = "geometry_msgs/TransformStamped[] transforms"
                store.register(get_types_from_msg(fields, TRANSFORMS))
            deserialize = store.deserialize_ros1
        else:
            deserialize = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
        try:
            for received, data in read_messages(file, topic):
                try:
                    message: Any = deserialize(data, kind)
                except (SerdeError, AssertionError, ValueError):
                    yield InputError(f"{file}: a message of {topic} is damaged")
                    continue
                header = stamp_of(message) if kind != TRANSFORMS else 0.0
                yield message, clock.stamp(header, received / 1e9)
        except InputError as error:
            yield error


def stamp_of(message: Any) -> float:
    """Its header's, in seconds."""
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


class _StampFiller:
    """Header stamps, with the recorder's clock filling in where they are zero or stand still."""

    def __init__(self) -> None:
        self._header = 0.0
        self._received = 0.0
        self._given: float | None = None

    def stamp(self, header: float, received: float) -> float:
        if self._given is None:
            given = header or received
        elif header in (0, self._header):
            passed = received - self._received
            given = self._given + (passed if passed > 0 else 1 / DEFAULT_RATE)
        elif self._header < header <= self._given:
            given = self._given + 1e-3  # What was filled in must not look like a jump back.
        else:
            given = header
        self._header, self._received, self._given = header or self._header, received, given
        return given


def _check_complete(metadata: Path, files: Sequence[Path]) -> None:
    try:
        listed = read_yaml(metadata)["rosbag2_bagfile_information"]["relative_file_paths"]
        names = [Path(name).name for name in listed]
    except (InputError, LookupError, TypeError):
        return
    present = {file.name.removesuffix(".zstd") for file in files}
    missing = [name for name in names if name.removesuffix(".zstd") not in present]
    if missing and len(names) > len(files):
        raise InputError(f"{metadata.parent} lacks its file {missing[0]}")
