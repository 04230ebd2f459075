"""The manual and the parameter file say what the code does."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from ros.talk import code_in, found
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray

from benchmarks.ros_rig import PATIENCE, ROOT, feed
from ism_tracker.io.bags.writing import write_bag
from ism_tracker.io.images import write_image
from ism_tracker.ros.messages import best_guess, has_box
from ism_tracker.settings import nodes
from ism_tracker.settings.declaration import Settings
from ism_tracker.types.pictures import Frame

NODES = sorted(file.stem for file in ROOT.glob("ism_tracker/ros/nodes/[a-z]*.py"))
PAGE = (ROOT / "docs/nodes.md").read_text()


def defaults_of(name):
    return {one.name: one.default for group in nodes.NODES[name] for one in group.declarations()}


def test_the_parameter_file_holds_the_defaults():
    for section, body in yaml.safe_load((ROOT / "config/nodes.yaml").read_text()).items():
        assert body["ros__parameters"].items() <= defaults_of(section.removeprefix("/**/")).items()


def test_each_setting_of_the_nodes_is_listed_with_its_default():
    groups = [group for group in Settings.__subclasses__() if group.__module__ == nodes.__name__]
    for declared in (one for group in groups for one in group.declarations()):
        (default,) = set(re.findall(rf"^\| `{declared.name}` \| `(.*?)` \|", PAGE, re.M))
        assert yaml.safe_load(default) == declared.default


@pytest.mark.parametrize("name", NODES)
def test_each_topic_is_listed(name):
    source = (ROOT / f"ism_tracker/ros/nodes/{name}.py").read_text()
    section = PAGE.partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    assert section
    for output, given in re.findall(
        r'\.(?:output\(\w+, |text_output\(|serve\()"([\w~/]+)"|\.listen\("(\w+)"', source
    ):
        assert f"`{output or given}`" in section


def ros2_lines(verb):
    pages = (page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    lines = {
        line for page in pages for line in re.findall(rf"ros2 {verb} (ism_.*?)(?:`|$)", page, re.M)
    }
    return sorted(shlex.split(line, comments=True) for line in lines)


@pytest.fixture
def home(model, frames, tmp_path):
    """A folder with the files that the manual mentions."""
    shutil.copy(model, tmp_path / "mug.ism")
    write_bag(tmp_path / "walk", [Frame(frames[0], 0, 1, "")], topic="image_raw")
    (tmp_path / "walk.mp4").touch()
    (tmp_path / "photos").mkdir()
    write_image(tmp_path / "photos/mug.png", frames[0][:100, :100])
    return tmp_path


@pytest.mark.parametrize("words", ros2_lines("launch"), ids=" ".join)
def test_each_launch_line_gives_its_nodes(words, installed, home):
    declared = "".join(file.read_text() for file in ROOT.glob("launch/*.py"))
    declared += (ROOT / "ism_tracker/ros/launching.py").read_text()
    for name in (word.partition(":=")[0] for word in words[2:]):
        node, _, setting = name.rpartition(".")
        owners = [node] if node in nodes.STAGES else nodes.STAGES
        is_setting = any(setting in defaults_of(owner) for owner in owners)
        assert is_setting or node == "camera" or f'"{name}"' in declared
    if words[1] == "usb_camera.launch.py":
        words = [word for word in words if "device" not in word] + ["device:=/dev/null"]
    command = ["play_launch", "dump", "launch", *words]
    done = subprocess.run(command, cwd=home, env=installed, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ism_tracker" in (home / "system_model.yaml").read_text()


@pytest.mark.parametrize("words", ros2_lines("run"), ids=" ".join)
def test_each_run_line_works(words, rig, installed, checkout, home):
    package, name, *arguments = words
    program = checkout / "install" / package / "lib" / package / name
    if name != "ism-tracker":
        # On a shared topic, the last test's subscriber could be taken for this one's.
        arguments += ["--ros-args", "-r", f"__ns:={rig.namespace}"]
    process = rig.run(program, *arguments, environment=installed, cwd=home)
    if name == "ism-tracker":
        assert process.popen.wait(PATIENCE) == 0
    else:
        rig.publisher(Image, "image_raw")


def test_the_subscriber_prints_id_label_and_corners(rig):
    program = code_in("nodes.md", "create_subscription")
    assert program == code_in("../README.md", "create_subscription")
    assert len([line for line in program.splitlines() if line]) <= 10
    node = rig.run(sys.executable, "-u", "-c", program)
    message = found(1, (10, 20, 50, 80))
    message.detections[0].id = "3"
    tracks = rig.publisher(Detection2DArray, "/tracks")
    feed(lambda _: tracks.publish(message), lambda: "3 mug 10.0 20.0 50.0 80.0" in node.log)
    # Stopped in order: later tests' nodes have gone without images after it was killed.
    node.stop()
    rig.processes.remove(node)  # So short a program ends in a traceback.


def fill(message, fields):
    """As `ros2 topic pub` does."""
    for name, value in fields.items():
        if isinstance(value, dict):
            fill(getattr(message, name), value)
        elif name == "results":
            message.results = [fill(found(0, (0,) * 4).detections[0].results[0], *value)]
        else:
            setattr(message, name, type(getattr(message, name))(value))
    return message


def test_the_requests_are_messages_that_name_something():
    requests = re.findall(
        r"Detection2D\s*\\?\s*'(.*?)'", (ROOT / "docs/robot.md").read_text(), re.S
    )
    assert len(requests) >= 4
    for text in requests:
        message = fill(Detection2D(), yaml.safe_load(text))
        assert has_box(message) or message.id or best_guess(message)[0]
