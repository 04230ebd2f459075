"""Objects that stay where they are when the camera looks away."""

import json
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from tracking.clips import RED, found, ids, square

from benchmarks.world import Trouble, play
from ism_tracker import Camera, IsmError, Tracker
from ism_tracker.cli.main import main
from ism_tracker.demo.room import MOVED, REMOVED, Room
from ism_tracker.io.bags.geometry import Transforms
from ism_tracker.tracking import memory

MATRIX = np.array([[400.0, 0, 239.5], [0, 400, 179.5], [0, 0, 1]])
STILL = Camera(MATRIX, pose=np.eye(4))


@pytest.fixture(scope="module")
def room():
    return Room(0, 256, 192, rate=10)


@pytest.fixture(scope="module")
def frames(room):
    return [room.frame(n) for n in range(len(room)) if not 75 < n < 665 or n % 15 == 0]


@pytest.mark.parametrize(
    ("trouble", "settings"),
    [
        (Trouble(), {}),
        (Trouble(blur=0.7, no_pose=0.1, no_depth=0.2), {}),
        (Trouble(stride=3), {}),
        (Trouble(no_depth=1), {"object_height": 0.32}),
        (Trouble(no_depth=1), {"on_ground": True, "ground_z": 0.8}),
    ],
)
def test_after_a_minute_every_carton_has_its_id(room, frames, trouble, settings):
    outcome = play(frames[:: trouble.stride], trouble, Tracker(**settings))
    assert sorted(map(list, outcome.ids.values())) == [[number] for number in range(1, 7)]
    assert np.median(outcome.errors) < (0.15 if settings else 0.05)
    places = {min(outcome.ids[key]): place for key, place in room.cartons(100).items()}
    assert min(outcome.ids[REMOVED]) not in places
    assert ids(outcome.remembered) == sorted(places)
    for each in outcome.remembered:
        assert math.dist(each.position, places[each.id]) < (0.3 if settings else 0.15)


def test_what_is_out_of_view_is_remembered_with_growing_doubt(frames):
    tracker = Tracker()
    before = play(frames[:76], Trouble(), tracker).remembered
    after = play(frames[76:110], Trouble(), tracker).remembered
    assert (tracker.tracks(hidden=True), len(after)) == ([], 6)
    for then, now in zip(before, after, strict=True):
        assert (now.position, now.seen, now.world_velocity) == (then.position, False, (0, 0, 0))
        assert now.size[1:] == pytest.approx((0.26, 0.32), abs=0.04)
        assert np.trace(now.covariance) > np.trace(then.covariance)


def test_an_object_found_elsewhere_first_gets_its_id_back_when_its_place_is_seen(room, frames):
    backwards = [room.frame(n) for n in range(len(room) - 1, len(room) - 55, -1)]
    later = [type(it)(it.image, it.depth, it.camera, 200 - it.stamp, it.truth) for it in backwards]
    outcome = play(frames[:76] + later, Trouble(), Tracker())
    first, meanwhile = sorted(outcome.ids[MOVED])
    (moved,) = [each for each in outcome.remembered if each.id in (first, meanwhile)]
    assert (moved.id, moved.former_id) == (first, meanwhile)
    assert math.dist(moved.position, room.cartons(100)[MOVED]) < 0.15


def test_a_detector_that_misses_an_object_does_not_make_it_forgotten(draw):
    tracker, image, depth = Tracker(), draw((square(100), RED)), np.full((36, 48), 2.0)
    for frame in range(120):
        seen = [found(square(100))] * (frame < 10)
        tracker.update(seen, frame / 10, image, camera=STILL, depth=depth)
    assert ids(tracker.remembered()) == [1]
    for frame in range(120, 150):
        tracker.update([], frame / 10, draw(), camera=STILL, depth=depth)
    assert tracker.remembered() == []


def test_what_moves_has_a_velocity_and_is_not_remembered_where_it_left(draw):
    tracker, depth, numbers = Tracker(), np.full((36, 48), 2.0), set()
    for frame in range(200):
        things = [(square(x), RED) for x in (8 * (frame % 100),) if x < 440]
        boxes = [found(box) for box, _ in things]
        tracks = tracker.update(boxes, frame / 20, draw(*things), camera=STILL, depth=depth)
        numbers |= set(ids(tracks))
        if frame == 30:
            assert tracks[0].position == pytest.approx((0.1, -0.05, 2), abs=0.02)
            assert tracks[0].world_velocity == pytest.approx((0.8, 0, 0), abs=0.08)
    assert (numbers, tracker.remembered()) == ({1, 2}, [])


def test_the_pose_says_where_each_box_goes():
    tracker, points = Tracker(), np.array([[0.3, 0, 1], [0.0, 0.4, 4]])
    for frame, x in enumerate([0, 0, 0, 0, 0.3, -0.1, 0.4]):
        pose = np.eye(4)
        pose[:3, 3], depth = (x, 0, 0), np.ones((360, 480))
        depth[200:] = 4
        camera = STILL.at(pose)
        centres = camera.pixels(camera.from_world(points)[:, :2] / points[:, 2:])
        boxes = [square(left - 10, top - 10, 20) for left, top in centres]
        tracks = tracker.update(map(found, boxes), frame / 10, camera=camera, depth=depth)
        if frame > 1:
            assert ids(tracks) == [1, 2]
            assert np.abs([track.velocity for track in tracks]).max() < 5


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(memory.PARAMS, "max_objects", 5)
    tracker, pose = Tracker(confirm_hits=1), np.eye(4)
    for frame in range(200):
        pose[0, 3] = 5 * (frame // 10)
        tracker.update(
            [found(square(200))], frame / 5, camera=STILL.at(pose), depth=np.ones((3, 4))
        )
    assert ids(tracker.remembered()) == list(range(15, 21))


def test_without_a_pose_or_a_distance_there_is_no_position():
    for more in ({"camera": STILL}, {"camera": STILL.at(None), "depth": np.ones((3, 4))}):
        assert Tracker(confirm_hits=1).update([found(square(9))], 0, **more)[0].position is None


@pytest.mark.parametrize(
    "more",
    [
        {"camera": MATRIX},
        {"camera": STILL, "depth": np.ones((360, 480), np.uint16)},
        {"camera": STILL, "depth": np.ones((360, 360))},
        {"camera": STILL, "depth": np.ones(5)},
    ],
)
def test_bad_geometry_is_refused(draw, more):
    with pytest.raises(IsmError):
        Tracker().update([], 0, draw(), **more)


def write_bag(path, frames, ros1):
    """Images, depth, calibration, odometry at other moments than the images, and a static mount."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if ros1:
        store.register(
            get_types_from_msg(
                "geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"
            )
        )

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    def header(stamp, frame):
        time = make("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9))
        return make("std_msgs/Header", *[0] * ros1, time, "/" * ros1 + frame)

    def transforms(stamp, parent, child, pose):
        turn = make("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
        move = make("geometry_msgs/Transform", make("geometry_msgs/Vector3", *pose[:3, 3]), turn)
        return make(
            "tf2_msgs/TFMessage",
            [make("geometry_msgs/TransformStamped", header(stamp, parent), child, move)],
        )

    def image(stamp, encoding, pixels):
        shape = *pixels.shape[:2], encoding, 0, pixels.strides[0]
        return make(
            "sensor_msgs/Image", header(stamp, "optical"), *shape, pixels.view(np.uint8).ravel()
        )

    mount, connections = np.eye(4), {}
    mount[:3, 3] = 0.1, 0.2, 0.3
    roi = make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    lens = (
        "plumb_bob",
        np.zeros(5),
        frames[0].camera.matrix.ravel(),
        np.eye(3).ravel(),
        np.zeros(12),
    )
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        for frame in frames:
            stamp, base = 10 + frame.stamp, frame.camera.pose @ np.linalg.inv(mount)
            for topic, message in {
                "/tf_static": transforms(0, "base", "optical", mount),
                "/tf": transforms(stamp + 0.005, "odom", "base", base),
                "/rgb/camera_info": make(
                    "sensor_msgs/CameraInfo",
                    header(stamp, "optical"),
                    *frame.depth.shape,
                    *lens,
                    0,
                    0,
                    roi,
                ),
                "/rgb/image_raw": image(stamp, "bgr8", frame.image),
                "/depth/image_raw": image(
                    stamp + 0.01, "16UC1", (1000 * frame.depth).astype(np.uint16)
                ),
            }.items():
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                data = (store.serialize_ros1 if ros1 else store.serialize_cdr)(message, kind)
                writer.write(connections[topic], round(stamp * 1e9), data)


@pytest.mark.parametrize("name", ["room", "room.bag"])
def test_track_takes_calibration_depth_and_poses_from_a_bag(frames, tmp_path, caplog, capsys, name):
    pytest.importorskip("rosbags")
    bag, boxes, out, shown = tmp_path / name, tmp_path / "det.txt", tmp_path / "t.json", frames[:45]
    write_bag(bag, shown, name.endswith(".bag"))
    rows = [
        f"{number},-1,{left + 1},{top + 1},{right - left},{bottom - top},0.9\n"
        for number, frame in enumerate(shown, 1)
        for left, top, right, bottom in (each.box for each in frame.truth if each.seen)
    ]
    boxes.write_text("".join(rows))
    command = ["track", str(bag), "--detections", str(boxes), "--json", str(out)]
    assert [main(command), main(command)] == [0, 0]
    assert "object: 6" in caplog.text
    lines = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(line["frame"], line["stamp"]) for line in lines[:2]] == [(1, 10.0), (2, 10.1)]
    assert {"id", "label", "box", "score", "velocity", "seen"} < set(lines[-1]["tracks"][0])
    places = sorted(each["position"] for each in lines[-1]["tracks"] + lines[-1]["remembered"])
    assert np.array(places) == pytest.approx(np.array([*Room().cartons(0).values()]), abs=0.06)
    assert main([*command, "--target-frame", "map"]) == 1
    assert "optical, base, odom" in capsys.readouterr().err


def test_transforms_are_interpolated_across_branches_but_not_across_gaps():
    from types import SimpleNamespace as Fields

    tree = Transforms()
    for second, child, x, sign in [(1, "a", 0, 1), (2, "a", 2, -1), (9, "a", 9, 1), (0, "b", 5, 1)]:
        header = Fields(frame_id="root", stamp=Fields(sec=second, nanosec=0))
        move = Fields(translation=Fields(x=x, y=0, z=0), rotation=Fields(x=0, y=0, z=0, w=sign))
        tree.add(Fields(header=header, child_frame_id=child, transform=move), static=child == "b")
    assert tree.pose("b", "a", 1.5)[:3, 3] == pytest.approx((-4, 0, 0))
    assert [tree.pose("b", "a", stamp) for stamp in (0.5, 5, 10)] == [None] * 3
    assert (tree.usual_world("a"), tree.usual_world("b")) == ("root", None)
