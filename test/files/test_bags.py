import shutil
import sqlite3

import numpy as np
import pytest
import yaml
from exports import frames_and_error, photo, save
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from ism_tracker.cli.main import main
from ism_tracker.io.frames import open_frames
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.types.errors import InputError

IMAGE = "sensor_msgs/msg/Image"
STAMPS = [100 + index / 10 for index in range(20)]
KINDS = ["ros1", "ros1-lz4", "ros1-bz2", "sqlite3", "mcap", "mcap-storage"]
KINDS += ["sqlite3-file", "mcap-file", "sqlite3-message"]


def pixels(index):
    return np.random.default_rng(index).integers(0, 256, (160, 200, 3), np.uint8)


def record(folder, kind="sqlite3", stamps=STAMPS, topics=("/camera/image",), first=0):
    """A bag of `rgb8` images, received every 0.1 s from 500 s on."""
    storage, _, compression = kind.upper().partition("-")
    store = get_typestore(Stores.ROS1_NOETIC if storage == "ROS1" else Stores.ROS2_HUMBLE)
    if storage == "ROS1":
        path, serialize, sequence = folder / "run.bag", store.serialize_ros1, [0]
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 300_000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        path, serialize, sequence = folder / "run", store.serialize_cdr, []
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = [writer.add_connection(topic, IMAGE, typestore=store) for topic in topics]
        for index, stamp in enumerate(stamps, first):
            time = store.types["builtin_interfaces/msg/Time"](*divmod(round(stamp * 1e9), 10**9))
            header = store.types["std_msgs/msg/Header"](*sequence, time, "camera")
            data = pixels(index)[..., ::-1].ravel()
            message = store.types[IMAGE](header, 160, 200, "rgb8", 0, 600, data)
            for connection in connections:
                writer.write(connection, (5000 + index) * 10**8, serialize(message, IMAGE))
    return path


def assert_first_frames(frames):
    assert [frame.stamp for frame in frames] == pytest.approx(STAMPS[: len(frames)], abs=1e-6)
    assert all(np.array_equal(frame.image, pixels(frame.number - 1)) for frame in frames)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_bag_reads_whole_without_metadata_and_up_to_a_cut(kind, tmp_path):
    path = record(tmp_path, kind)
    source = open_frames(path)
    assert (source.count, source.rate) == (20, pytest.approx(10))
    if path.is_dir():
        (path / "metadata.yaml").unlink()
    frames = list(open_frames(path))
    assert len(frames) == 20
    assert_first_frames(frames)

    file = next(path.iterdir()) if path.is_dir() else path
    save(file, file.read_bytes()[: file.stat().st_size * 3 // 4 + 77])
    frames, error = frames_and_error(path)
    assert 11 <= len(frames) <= 15
    assert_first_frames(frames)
    assert isinstance(error, DamagedStreamError)
    assert f"{file.name} is cut short" in str(error)


def test_what_a_killed_recorder_left_in_its_log_is_read(tmp_path):
    (file,) = record(tmp_path, stamps=STAMPS[:3]).glob("*.db3")
    recorder = sqlite3.connect(file)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages SELECT id + 3, topic_id, timestamp, data FROM messages")
    recorder.commit()
    copy = shutil.copytree(file.parent, tmp_path / "what? #1")
    recorder.close()
    assert len(list(open_frames(copy))) == 6


def test_split_bags_read_in_order_and_a_missing_part_is_named(tmp_path):
    names = [f"run_{part}.db3" for part in (0, 2, 10)]
    listing = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    bag = save(tmp_path / "bag/metadata.yaml", yaml.dump(listing)).parent
    for part, name in enumerate(names):
        recorded = record(tmp_path / name, stamps=STAMPS[2 * part :][:2], first=2 * part)
        (recorded / "run.db3").rename(bag / name)
    frames = list(open_frames(bag))
    assert len(frames) == 6
    assert_first_frames(frames)
    (bag / names[1]).unlink()
    frames, error = frames_and_error(bag)
    assert (len(frames), "lacks its file run_2.db3" in str(error)) == (4, True)


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([0, 0, 0], [500, 500.1, 500.2]),
        ([7, 7, 7], [7, 7.1, 7.2]),
        ([7, 0, 7.2], [7, 7.1, 7.2]),
        ([7, 7, 7.05, 7.2], [7, 7.1, 7.101, 7.2]),
        ([10, 10.1, 10], [10, 10.1, 10]),
    ],
)
def test_stamps_that_are_zero_or_equal_follow_the_recorder(stamps, expected, tmp_path):
    frames = open_frames(record(tmp_path, stamps=stamps))
    assert [frame.stamp for frame in frames] == pytest.approx(expected, abs=1e-6)


def test_the_topic_is_picked_or_the_choices_are_listed(tmp_path):
    one = record(tmp_path / "one", stamps=[1], topics=["/color/image", "/depth/image"])
    assert len(list(open_frames(one))) == 1
    two = record(tmp_path / "two", stamps=[1], topics=["/left", "/right"])
    assert len(list(open_frames(two, topic="right"))) == 1
    for topic in (None, "/middle"):
        with pytest.raises(InputError, match=r"--topic from /left \(1\), /right \(1\)"):
            open_frames(two, topic=topic)


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3", "a.db3.zstd"])
def test_a_file_that_is_no_bag_is_named(name, tmp_path):
    with pytest.raises(InputError, match=f"{name} is cut short or damaged"):
        open_frames(save(tmp_path / name, b"something else entirely" * 9))


@pytest.mark.parametrize(
    ("name", "topic", "shape"),
    [
        ("ctu_raw.bag", "/spot/camera/hand_color/image", (480, 640, 3)),
        ("ctu_compressed.bag", "/spot/camera/hand_color/image", (480, 640, 3)),
        ("fiducials_aruco_images.bag", None, (960, 1280, 3)),
        ("ait_images", None, (2, 2, 3)),
    ],
)
def test_real_bags(data, name, topic, shape):
    frames = list(open_frames(data / "bags" / name, topic=topic))
    assert {frame.image.shape for frame in frames} == {shape}


@pytest.mark.parametrize("options", [[], ["--storage", "mcap"], ["--compressed"]])
def test_the_bag_command_writes_what_humble_can_read(options, tmp_path, capsys):
    for index in range(3):
        save(tmp_path / "in" / f"{index}.png", photo(seed=index))
    words = ["bag", str(tmp_path / "in"), "-o", str(tmp_path / "bag"), "--rate", "5", *options]
    assert main(words) == 0
    for index, frame in enumerate(open_frames(tmp_path / "bag", topic="image_raw")):
        assert frame.stamp == pytest.approx(1 + index / 5)
        assert np.abs(frame.image - photo(seed=index).astype(int)).mean() < 2
    with AnyReader([tmp_path / "bag"]) as reader:
        assert [time for _, time, _ in reader.messages()] == [10**9, 12 * 10**8, 14 * 10**8]
    metadata = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text())
    (topic,) = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
    assert topic["topic_metadata"]["offered_qos_profiles"] == ""
    assert main(words) == 1
    assert "exists already" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bag", "in"]
