"""Each launch file, from a colcon build, through play_launch.

Doubles stand in for the camera drivers, `ros2 bag` and RViz.
"""

import ast
import contextlib
import signal
from pathlib import Path

import pytest
import yaml
from rcl_interfaces.srv import GetParameters
from rclpy.serialization import deserialize_message
from ros.talk import frame, ids_in
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import Image
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray

from benchmarks.ros_rig import ROOT, feed, until
from ism_tracker.io.bags.writing import write_bag
from ism_tracker.io.images import write_image
from ism_tracker.ros.messages import stamp_of
from ism_tracker.types.pictures import Frame


@pytest.fixture
def launch(rig, installed, tmp_path):
    def start(name, **arguments):
        given = {"namespace": rig.namespace, "rviz": "false", **arguments}
        words = [f"{key}:={value}" for key, value in given.items()]
        options = ["--disable-all", "--log-dir", tmp_path / "logs"]
        command = ["play_launch", "launch", "ism_tracker", f"{name}.launch.py", *words, *options]
        return rig.run(*command, environment=installed, cwd=tmp_path)

    yield start
    for process in rig.processes:
        process.close()
    print(output_of_nodes(tmp_path))
    assert "Traceback" not in output_of_nodes(tmp_path)


def output_of_nodes(folder):
    files = [*folder.glob("logs/2*/**/err"), *folder.glob("logs/2*/**/out")]
    return "".join(file.read_text() for file in files)


def running_in(folder):
    """The processes whose command lines mention a folder, by ID."""
    lines = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            lines[int(process.name)] = (process / "cmdline").read_bytes()
    return [pid for pid, line in lines.items() if bytes(folder) in line]


def has_tracks(inbox):
    return until(lambda: any(ids_in(message) for message in inbox[:]), "tracks")


def parameter(rig, node, name):
    return rig.call(GetParameters, f"{node}/get_parameters", names=[name]).values[0]


def bag_of(frames, path, count, **options):
    stills = [Frame(frames[index], 1000 + index / 30, index + 1, "") for index in range(count)]
    write_bag(path, stills, topic="/front/image_raw", **options)
    return path


def test_the_demo_needs_nothing_and_ctrl_c_leaves_nothing(rig, launch, checkout):
    launcher = launch("demo", rviz="true", rate=10)
    has_tracks(rig.inbox(Detection2DArray, "tracks"))
    shown = rig.inbox(String, "rviz_shows")
    until(lambda: {message.data for message in shown[:]} == {"Tracks", "Markers"}, "RViz")
    assert len(running_in(checkout)) == 5
    launcher.stop(signal.SIGINT)
    until(lambda: not running_in(checkout), "the nodes to end")


def test_the_demo_plays_a_folder_once_and_ends(launch, model, frames, tmp_path):
    (tmp_path / "pictures").mkdir()
    for index in range(8):
        write_image(tmp_path / f"pictures/{index}.jpg", frames[index])
    launcher = launch("demo", source="pictures", model=model, loop="false", nodes="detector")
    until(lambda: not launcher.alive, "the launch to end")
    assert "player] exited (code 0)" in launcher.log


def test_two_cameras_in_two_namespaces(rig, launch, model, frames, tmp_path):
    write_image(tmp_path / "left.png", frames[0])
    write_image(tmp_path / "right.png", frames[0] * 0)
    (tmp_path / "mine.yaml").write_text(
        "/**/detector:\n  ros__parameters:\n    min_score: 0.4\n    max_detections: 7\n"
    )
    for side, driver in (("left", "usb_cam"), ("right", "v4l2_camera")):
        launch(
            "usb_camera",
            namespace=f"{rig.namespace}/{side}",
            driver=driver,
            device=f"{side}.png",
            model=model,
            nodes="detector tracker",
            params_file="mine.yaml",
            min_score=0.45,
        )
    left, right = (rig.inbox(Detection2DArray, f"{side}/tracks") for side in ("left", "right"))
    has_tracks(left)
    until(lambda: len(right) > 5)
    assert not any(map(ids_in, right[:]))
    assert {left[0].header.frame_id, right[0].header.frame_id} == {"camera"}
    assert parameter(rig, "left/detector", "max_detections").integer_value == 7
    assert parameter(rig, "left/detector", "min_score").double_value == 0.45


@pytest.mark.parametrize("options", [{}, {"compressed": True, "storage": "mcap"}])
def test_a_bag_loses_no_frame_and_ends_the_launch(options, launch, model, frames, tmp_path):
    bag = bag_of(frames, tmp_path / "bag", 12, **options)
    launcher = launch("bag_replay", bag=bag, model=model, rate=0.2, record="results")
    until(lambda: not launcher.alive, "the launch to end")
    with Reader(tmp_path / "results") as reader:
        messages = [
            deserialize_message(bytes(data), Detection2DArray)
            for connection, _, data in reader.messages()
            if connection.topic.endswith("/tracks")
        ]
    stamps = [stamp_of(message) / 1e9 for message in messages]
    assert stamps == pytest.approx([1000 + index / 30 for index in range(12)], abs=1e-5)
    assert ids_in(messages[-1])


def test_a_looping_bag_goes_on_under_simulated_time(rig, launch, model, frames, tmp_path):
    bag = bag_of(frames, tmp_path / "bag", 10)
    launch("bag_replay", bag=bag, model=model, rate=0.3, loop="true", image="front/image_raw")
    tracks = rig.inbox(Detection2DArray, "tracks")

    def last_ids():
        return {tuple(ids_in(each)) for each in tracks[:] if stamp_of(each) > 1000.29e9} - {()}

    until(lambda: len(last_ids()) > 1, "new IDs on a later lap")
    assert parameter(rig, "tracker", "use_sim_time").bool_value
    assert rig.node.count_publishers("/clock") == 1
    assert "time went back" in output_of_nodes(tmp_path)


def test_the_follower_finds_its_label(rig, launch, model, scene, frames):
    launch("follower", model=model, label=scene.truth(0)[0].label, image="lens")
    camera, followed = rig.publisher(Image, "lens", 3), rig.inbox(Detection2DArray, "followed")
    feed(
        lambda seconds: camera.publish(frame(seconds, frames[0])),
        lambda: followed and followed[-1].detections,
    )


def test_with_no_model_the_teacher_waits(rig, launch):
    launch("pipeline", nodes="detector")
    states = rig.inbox(String, "teaching_state", latched=True)
    assert until(lambda: states)[0].data == "idle"


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("pipeline", {"model": "gone.ism"}, "model:=gone.ism does not name a file"),
        ("pipeline", {"nodes": "traker"}, "did you mean 'tracker'"),
        ("usb_camera", {"device": "no-camera"}, "device:=no-camera does not name a file"),
        ("bag_replay", {"bag": "bag", "image": "rear"}, "are: /front/image_raw"),
    ],
)
def test_a_wrong_argument_is_named(name, arguments, complaint, rig, launch, frames, tmp_path):
    bag_of(frames, tmp_path / "bag", 1)
    launcher = launch(name, **arguments)
    assert launcher.popen.wait(60) != 0
    assert complaint in launcher.log
    rig.processes.remove(launcher)  # The launcher itself may print a traceback.


def test_only_keywords_that_ros2_launch_documents():
    """play_launch takes any keyword, so it proves nothing about these."""
    process = {"output", "additional_env", "on_exit", "respawn", "respawn_delay", "name"}
    node = {"package", "executable", "namespace", "parameters", "remappings", "arguments"}
    documented = {
        "Node": process | node,
        "ExecuteProcess": process | {"cmd"},
        "DeclareLaunchArgument": {"default_value", "description", "choices"},
        "IncludeLaunchDescription": {"launch_arguments"},
        "OpaqueFunction": {"function"},
        "Shutdown": set(),
    }
    calls = [
        call
        for file in [*ROOT.glob("launch/*.py"), ROOT / "ism_tracker/ros/launching.py"]
        for call in ast.walk(ast.parse(file.read_text()))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in documented
    ]
    assert {call.func.id for call in calls} == set(documented)
    for call in calls:
        assert {keyword.arg for keyword in call.keywords} - {None} <= documented[call.func.id]


def test_rviz_needs_only_stock_displays():
    manager = yaml.safe_load((ROOT / "config/tracks.rviz").read_text())["Visualization Manager"]
    assert {display["Class"].split("/")[0] for display in manager["Displays"]} == {
        "rviz_default_plugins"
    }
    assert manager["Global Options"]["Fixed Frame"] == "camera"
