"""Each launch file, from a colcon build, through play_launch and through a double of `ros2 launch`.

Doubles also stand in for the camera drivers, `ros2 bag` and RViz.
"""

import contextlib
import os
import re
import shutil
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from rcl_interfaces.srv import GetParameters
from rclpy.serialization import deserialize_message, serialize_message
from ros.talk import code_in, found, frame, ids_in
from rosbags.rosbag2 import Reader, Writer
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray, Detection3DArray

from benchmarks.ros_rig import PATIENCE, ROOT, feed, header_at, until
from benchmarks.ros_world import transform
from ism_tracker.io.bags.writing import write_bag
from ism_tracker.io.images import write_image
from ism_tracker.ros.messages import best_guess, pixels_of, stamp_of
from ism_tracker.types.pictures import Frame


@pytest.fixture
def launch(rig, installed, tmp_path):
    def start(name, launcher="ros2", environment=(), **arguments):
        given = {"namespace": rig.namespace, "rviz": "false", **arguments}
        words = [f"{key}:={value}" for key, value in given.items() if value is not None]
        file = [name] if isinstance(name, Path) else ["ism_tracker", f"{name}.launch.py"]
        options = [] if launcher == "ros2" else ["--disable-all", "--log-dir", tmp_path / "logs"]
        command = [launcher, "launch", *file, *words, *options]
        return rig.run(*command, environment=installed | dict(environment), cwd=tmp_path)

    yield start
    for process in rig.processes:
        process.close()
    files = [*tmp_path.glob("logs/2*/**/err"), *tmp_path.glob("logs/2*/**/out")]
    print(output := "".join(file.read_text() for file in files))
    assert "Traceback" not in output


def pids_of(launcher, name):
    return [int(pid) for pid in re.findall(rf"\[{name}\] started with pid (\d+)", launcher.log)]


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


def recorded(bag, topic, kind):
    with Reader(bag) as reader:
        return [
            deserialize_message(bytes(data), kind)
            for connection, _, data in reader.messages()
            if connection.topic.endswith(topic)
        ]


def bag_of(frames, path, count, **options):
    stills = [Frame(frames[index], 1000 + index / 30, index + 1, "") for index in range(count)]
    write_bag(path, stills, topic="/front/image_raw", **options)
    return path


def test_the_demo_needs_nothing_and_ctrl_c_leaves_nothing(rig, launch, checkout):
    launcher = launch("demo", "play_launch", rviz="true", rate=10)
    has_tracks(rig.inbox(Detection2DArray, "tracks"))
    shown = rig.inbox(String, "rviz_shows")
    until(lambda: {message.data for message in shown[:]} == {"Tracks", "Markers"}, "RViz")
    assert len(running_in(checkout)) == 3
    launcher.stop(signal.SIGINT)
    until(lambda: not running_in(checkout), "the nodes to end")


def test_the_demo_plays_a_folder_once_and_ends(launch, model, frames, tmp_path):
    (tmp_path / "pictures").mkdir()
    for index in range(8):
        write_image(tmp_path / f"pictures/{index}.jpg", frames[index])
    launcher = launch("demo", source="pictures", model=model, loop="False", one_process="false")
    assert launcher.popen.wait(PATIENCE) == 0
    assert "[player] ended with status 0" in launcher.log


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
    assert left[0].header.frame_id == f"{rig.namespace[1:]}_left_camera_optical_frame"
    assert right[0].header.frame_id == f"{rig.namespace[1:]}_right_camera_optical_frame"
    assert parameter(rig, "left/detector", "max_detections").integer_value == 7
    assert parameter(rig, "left/detector", "min_score").double_value == 0.45
    assert parameter(rig, "left/detector", "reliability").string_value == "live"


@pytest.mark.parametrize("options", [{}, {"compressed": True, "storage": "mcap"}])
def test_a_bag_loses_no_frame_and_ends_the_launch(options, launch, model, frames, tmp_path):
    bag = bag_of(frames, tmp_path / "bag", 12, **options)
    launcher = launch("bag_replay", bag=bag, model=model, rate=0.2, record="results")
    until(lambda: not launcher.alive, "the launch to end")
    messages = recorded(tmp_path / "results", "/tracks", Detection2DArray)
    stamps = [stamp_of(message) / 1e9 for message in messages]
    assert stamps == pytest.approx([1000 + index / 30 for index in range(12)], abs=1e-5)
    assert ids_in(messages[-1])


def test_a_looping_bag_goes_on_under_simulated_time(rig, launch, model, frames, tmp_path):
    bag = bag_of(frames, tmp_path / "bag", 10)
    launcher = launch(
        "bag_replay", bag=bag, model=model, rate=0.3, loop="true", image="front/image_raw"
    )
    tracks = rig.inbox(Detection2DArray, "tracks")

    def last_ids():
        return {tuple(ids_in(each)) for each in tracks[:] if stamp_of(each) > 1000.29e9} - {()}

    until(lambda: len(last_ids()) > 1, "new IDs on a later lap")
    assert parameter(rig, "tracker", "use_sim_time").bool_value
    assert rig.node.count_publishers("/clock") == 1
    assert "time went back" in launcher.log


def test_the_follower_finds_its_label(rig, launch, model, scene, frames):
    launch("follower", model=model, label=scene.truth(0)[0].label, image="lens")
    camera, followed = rig.publisher(Image, "lens"), rig.inbox(Detection2DArray, "followed")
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
        ("pipeline", {"min_scor": 0.3}, "unknown argument 'min_scor'; did you mean 'min_score'"),
        ("pipeline", {"min_score": 50}, "min_score must lie between 0 and 1"),
        ("pipeline", {"tracker.min_size": 9}, "unknown setting of the tracker 'min_size'"),
        ("pipeline", {"params_file": "misspelt.yaml"}, "'min_scor'; did you mean 'min_score'"),
        ("pipeline", {"params_file": "bad.yaml"}, "min_score must lie between 0 and 1"),
        ("demo", {"loop": "never"}, "loop must be true or false"),
        ("usb_camera", {"device": "bag", "pixel_format": "MJPG"}, "pixel_format:=mjpeg2rgb"),
        ("usb_camera", {"device": "bag", "width": "wide"}, "width must be a whole number"),
        ("usb_camera", {"device": "no-camera"}, "device:=no-camera does not name a file"),
        ("bag_replay", {"bag": "bag", "image": "rear"}, "are: /front/image_raw"),
    ],
)
def test_a_wrong_argument_is_refused_once(name, arguments, complaint, launch, frames, tmp_path):
    bag_of(frames, tmp_path / "bag", 1)
    for file, line in (("misspelt", "min_scor: 0.3"), ("bad", "min_score: 50")):
        (tmp_path / f"{file}.yaml").write_text(f"/**/detector:\n  ros__parameters:\n    {line}\n")
    launcher = launch(name, **arguments)
    assert launcher.popen.wait(PATIENCE) == 1
    (line,) = launcher.log.splitlines()
    assert complaint in line


def test_any_setting_goes_on_the_launch_line(rig, launch, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "/**:\n  ros__parameters:\n    threads: 3\n"
        "/**/tracker:\n  ros__parameters:\n    object_height: 9.0\n    memory: 1e1\n"
    )
    given = {"object_height": 0.2, "rotation": "True", "label": "1e3", "use_sim_time": "True"}
    given |= {"tracker.threads": 2, "show_masks": "true", "params_file": "mine.yaml"}
    launcher = launch("pipeline", nodes="detector tracker follower", one_process="true", **given)
    assert parameter(rig, "tracker", "object_height").double_value == 0.2
    assert parameter(rig, "tracker", "memory").double_value == 10
    assert parameter(rig, "tracker", "threads").integer_value == 2
    assert parameter(rig, "teacher", "threads").integer_value == 3
    assert parameter(rig, "detector", "rotation").bool_value
    assert parameter(rig, "detector", "use_sim_time").bool_value
    assert parameter(rig, "follower", "label").string_value == "1e3"
    assert "show_masks:= has no effect without the viewer" in launcher.log
    assert launcher.log.count("started with pid") == 1


def test_the_manuals_bring_up_keeps_two_cameras_and_its_parent_apart(rig, launch, model, tmp_path):
    shutil.copy(model, tmp_path / "mug.ism")
    (file := tmp_path / "robot.launch.py").write_text(code_in("robot.md", "GroupAction"))
    launch(file, model="robot.urdf", params_file="nav2.yaml", rotation=90)
    assert parameter(rig, "/front/detector", "min_size").double_value == 60
    assert parameter(rig, "/rear/detector", "min_size").double_value == 0
    assert parameter(rig, "/rear/detector", "model").string_value == str(tmp_path / "mug.ism")
    for side, depth in (("front", "/front/aligned_depth"), ("rear", "/rear/depth")):
        topics = partial(rig.node.get_subscriber_names_and_types_by_node, "detector", f"/{side}")
        until(lambda topics=topics, depth=depth: depth in dict(topics()))


UNSCOPED = """
from ament_index_python.packages import get_package_share_directory as share
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription, OpaqueFunction
def generate_launch_description():
    tell = lambda context: print("afterwards:", *sorted(context.launch_configurations), flush=True)
    ours = IncludeLaunchDescription(share("ism_tracker") + "/launch/pipeline.launch.py")
    return LaunchDescription([ours, OpaqueFunction(function=tell)])
"""


def test_an_unscoped_parent_is_not_surprised(rig, launch, tmp_path):
    (file := tmp_path / "robot.launch.py").write_text(UNSCOPED)
    given = {"model": "waffle", "world": "maze", "min_scor": 0.2, "nodes": "detector"}
    launcher = launch(file, **given)
    assert parameter(rig, "detector", "model").string_value == ""
    assert "afterwards: min_scor model namespace nodes rviz world\n" in launcher.log
    assert "passed over: model:=waffle" in launcher.log
    assert "unknown argument 'min_scor'; did you mean 'min_score'" in launcher.log
    assert "'world'" not in launcher.log


def test_a_respawn_resumes_the_latest_model_and_a_new_launch_does_not(rig, launch, model, tmp_path):
    taught = str(shutil.copy(model, tmp_path / "taught.ism"))
    launcher = launch("pipeline", nodes="detector", model=model)
    assert rig.set("detector", "model", taught).successful
    os.kill(pids_of(launcher, "detector")[0], signal.SIGKILL)
    until(lambda: launcher.log.count(f"with {taught}") == 2, "the respawn")
    launcher.stop()
    launch("pipeline", nodes="detector", model=model).says(f"with {model}")


def test_a_damaged_model_ends_the_demo_with_the_cause(launch, model, tmp_path):
    (tmp_path / "damaged.ism").write_bytes(model.read_bytes()[:999])
    launcher = launch("demo", model="damaged.ism", loop="false", nodes="detector")
    assert launcher.popen.wait(PATIENCE) == 1
    assert re.search(r"player: the detector cannot work: .*damaged.ism", launcher.log)


def test_usb_cam_by_its_link_compressed_and_with_its_own_parameters(rig, launch, frames, tmp_path):
    write_image(tmp_path / "video0.png", frames[0])
    (tmp_path / "by-id").symlink_to("video0.png")
    (tmp_path / "mine.yaml").write_text("/**/camera:\n  ros__parameters:\n    image_width: 320\n")
    given = {"driver": "usb_cam", "device": "by-id", "image": "lens/compressed", "nodes": "viewer"}
    launcher = launch("usb_camera", params_file="mine.yaml", **given, **{"camera.framerate": 15})
    pictures = rig.inbox(Image, "annotated_image")
    pixels = pixels_of(until(lambda: pictures)[0])
    assert pixels.shape == (480, 320, 3)
    assert np.ptp(pixels, axis=2).max() > 50, "in colour"
    assert parameter(rig, "camera", "framerate").double_value == 15
    assert "brightness" not in launcher.log


def test_a_camera_is_unplugged_and_comes_back_as_another_device(rig, launch, frames, tmp_path):
    write_image(tmp_path / "video0.png", frames[0] * 0)
    (link := tmp_path / "by-id").symlink_to("video0.png")
    launcher = launch("usb_camera", device="by-id", frame_id="eye", nodes="viewer")
    pictures = rig.inbox(Image, "annotated_image")
    assert until(lambda: pictures)[0].header.frame_id == "eye"
    link.unlink()
    (tmp_path / "video0.png").unlink()
    launcher.says("by-id is unplugged")
    write_image(tmp_path / "video2.png", frames[0])
    link.symlink_to("video2.png")
    until(lambda: pixels_of(pictures[-1]).any(), "the new device's pictures")


@pytest.mark.parametrize("chosen", [{}, {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}])
def test_the_users_choice_of_transports_holds(chosen, rig, launch):
    launcher = launch("pipeline", nodes="viewer", environment=chosen)
    parameter(rig, "viewer", "threads")
    (pid,) = pids_of(launcher, "viewer")
    environment = Path(f"/proc/{pid}/environ").read_bytes()
    assert (b"fastdds_images.xml" in environment) == (not chosen)


def test_a_bag_of_all_topics_plays_only_inputs_and_tf(launch, model, frames, tmp_path):
    lens = CameraInfo(width=640, height=480, k=np.array([500.0, 0, 320, 0, 500, 240, 0, 0, 1]))
    old = found(0, (1, 1, 9, 9), label="old")
    with Writer(tmp_path / "bag", version=8) as writer:
        connections = {}
        for index in range(15):
            lens.header = old.header = header_at(seconds := 1000 + index / 10)
            messages = {"/tf": transform(seconds, np.eye(4)), "/camera_info": lens, "/tracks": old}
            messages |= {"/image_raw": frame(seconds, frames[index]), "/detections": old}
            for topic, message in messages.items():
                if topic not in connections:
                    kind = f"{message.__module__.partition('.')[0]}/msg/{type(message).__name__}"
                    how = {"msgdef": "#", "rihs01": "RIHS01_"}
                    connections[topic] = writer.add_connection(topic, kind, **how)
                writer.write(connections[topic], stamp_of(lens), serialize_message(message))
    given = {"namespace": None, "target_frame": "odom", "object_height": 0.3, "rate": 0.4}
    launcher = launch("bag_replay", bag="bag", model=model, record="results", **given)
    assert launcher.popen.wait(PATIENCE) == 0
    assert "reading 16 messages ahead" in launcher.log
    tracks = recorded(tmp_path / "results", "/tracks", Detection2DArray)
    assert len(tracks) == 15
    assert {best_guess(box)[0] for each in tracks for box in each.detections} == {"balloon"}
    assert recorded(tmp_path / "results", "/objects", Detection3DArray)[-1].detections


def test_rviz_needs_only_stock_displays():
    manager = yaml.safe_load((ROOT / "config/tracks.rviz").read_text())["Visualization Manager"]
    assert {display["Class"].split("/")[0] for display in manager["Displays"]} == {
        "rviz_default_plugins"
    }
    assert manager["Global Options"]["Fixed Frame"] == "camera"
