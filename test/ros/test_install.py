"""The ways to install: colcon, pip, and a venv for the extras beside a distribution's libraries."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from xml.etree import ElementTree

import pytest
from ros.talk import ask, code_in, connect, frame

from benchmarks.ros_rig import ROOT

OFFLINE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"{sys.prefix}/wheels", "PIP_NO_COMPILE": "0"}
# What a robot's shell would have: none of this environment's Python or libraries.
PLAIN = {"PATH": "/usr/bin:/bin", **OFFLINE}


def run(*words, cwd=None, env=PLAIN):
    done = subprocess.run(list(map(str, words)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def fresh_source(checkout, workspace):
    return shutil.copytree(checkout / "src/ism_tracker", workspace / "src/ism_tracker")


def test_colcon_puts_every_command_where_ros2_run_looks(checkout, installed):
    folder = checkout / "install/ism_tracker/lib/ism_tracker"
    nodes = {file.stem for file in ROOT.glob("ism_tracker/ros/nodes/[a-z]*.py")}
    assert {file.name for file in folder.iterdir()} == nodes | {"ism-tracker", "pipeline"}
    assert "teach" in run(folder / "ism-tracker", "--help", env=installed)


@pytest.mark.parametrize("way", [[], ["--editable"]])
def test_pip_puts_the_command_on_the_path(way, checkout, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    run(*pip, "install", "--no-deps", *way, fresh_source(checkout, tmp_path))
    assert run(tmp_path / "env/bin/ism-tracker", "--version").strip()
    node = subprocess.run(
        [tmp_path / "env/bin/detector"], env=PLAIN, capture_output=True, text=True
    )
    assert node.returncode == 1
    assert node.stderr.count("\n") == 1
    assert "source the ROS setup file" in node.stderr


def test_the_manual_installs_the_extras_beside_debians_libraries(
    rig, checkout, model, frames, tmp_path
):
    home = {**PLAIN, "HOME": str(tmp_path)}
    fresh_source(checkout, tmp_path / "ros2_ws")
    script = code_in("robot.md", "--system-site-packages")
    for extra in re.findall(r'"(?:bags|deep)": \[(.*)\]', (ROOT / "setup.py").read_text()):
        assert all(name in script for name in set(re.findall(r'"(\w+)', extra)) - {"torch"})
    run("bash", "-ec", script, env=home)

    # A new shell has no venv active, and even a careless pip there leaves NumPy alone.
    python = tmp_path / "ism_venv/bin/python"
    run(python, "-m", "pip", "install", "--upgrade", "numpy", env=home)
    trial = (
        "import cv2, cv_bridge, numpy, onnx, onnxruntime, rosbags.rosbag2;"
        "cv_bridge.CvBridge().cv2_to_imgmsg(numpy.zeros((2, 2), numpy.uint8), 'mono8');"
        "print(numpy.__file__, cv2.__file__)"
    )
    assert all(path.startswith("/usr/lib/") for path in run(python, "-c", trial).split())
    install = tmp_path / "ros2_ws/install"
    commands = install / "ism_tracker/lib/ism_tracker"
    bag = f"{commands}/ism-tracker bag {ROOT}/docs/demo.jpg -o {tmp_path}/bag"
    assert "Wrote 1" in run("bash", "-ec", f". {install}/setup.bash; {bag}", env=home)

    # ROS's own Python packages come first on the path, as /opt/ros would, and only they.
    (tmp_path / "ros").mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if re.fullmatch(
            r"rclpy|rpyutils|ament_index_python|rosidl_\w+|\w+_(msgs|srvs|interfaces)", entry.name
        ):
            (tmp_path / "ros" / entry.name).symlink_to(entry)
    (built,) = install.glob("ism_tracker/lib/python3*/site-packages")
    path = {"PYTHONPATH": f"{built}:{tmp_path}/ros:{os.environ['PYTHONPATH']}"}
    arguments = ["--ros-args", "-r", f"__ns:={rig.namespace}", "-p", f"model:={model}"]
    for name in ("detector", "tracker"):
        rig.run(commands / name, *arguments, environment=path)
    camera, tracks = connect(rig, "tracks", 2)
    assert [ask(camera, frame(100 + n / 30, frames[n]), tracks) for n in range(9)][-1].detections


@pytest.mark.parametrize("version", ["6.2.5", "7.4.4"], ids=["Humble", "Jazzy"])
def test_colcon_test_runs_with_the_distributions_pytest(version, checkout, tmp_path):
    """On Debian's own libraries, with nothing else from pip. It collects all, and runs a few."""
    source = fresh_source(checkout, tmp_path)
    for folder in ("test", "benchmarks", "docs"):
        shutil.copytree(ROOT / folder, source / folder, dirs_exist_ok=True)
    for page in ROOT.glob("*.md"):
        shutil.copy(page, source)
    plain = {**PLAIN, "HOME": str(tmp_path), "PYTHONPATH": f"{sys.prefix}/pytest-{version}"}
    colcon = ["/usr/bin/python3", "-m", "colcon"]
    run(*colcon, "build", cwd=tmp_path, env=plain)
    options = ["--event-handlers", "console_direct+", "--return-code-on-test-failure"]
    options += ["--pytest-args", "-k", "imports_point_down"]
    output = run(*colcon, "test", *options, cwd=tmp_path, env=plain)
    assert f"pytest-{version}" in output
    assert "1 passed" in output


def test_the_command_needs_no_pip_metadata_of_its_dependencies(checkout, installed, tmp_path):
    """scikit-learn 0.23 imports pkg_resources, which demands what colcon's script names."""
    script = checkout / "install/ism_tracker/lib/ism_tracker/ism-tracker"
    (tmp_path / "sitecustomize.py").write_text(
        "import atexit, sys\n"
        "atexit.register(lambda: print(hasattr(sys.modules['__main__'], '__requires__')))"
    )
    path = {"PYTHONPATH": f"{tmp_path}:{installed['PYTHONPATH']}"}
    assert run(script, "--version", env=installed | path).endswith("False\n")


def test_the_headless_line_skips_only_what_is_declared():
    keys = re.search(r'--skip-keys "(.*?)"', code_in("robot.md", "--skip-keys"))[1].split()
    declared = ElementTree.parse(ROOT / "package.xml").findall("exec_depend")
    assert "rviz2" in keys
    assert set(keys) <= {element.text for element in declared}


def test_package_xml_declares_what_is_imported():
    manifest = ElementTree.parse(ROOT / "package.xml")
    declared = {element.text for element in manifest.findall("exec_depend")}
    keys = {"cv2": "opencv", "threadpoolctl": "sklearn", "PIL": "pil"}
    source = "\n".join(
        file.read_text() for file in [*ROOT.glob("ism_tracker/**/*.py"), *ROOT.glob("launch/*.py")]
    )
    imported = set(re.findall(r"^(?:import (\w+)[\w. ]*$|from (\w+)[\w.]* import )", source, re.M))
    extras = {"rosbags", "onnx", "onnxruntime", "safetensors", "huggingface_hub", "ism_tracker"}
    extras |= {"torch"}
    extras |= {"lz4"}  # rosbags brings it.
    names = {plain or dotted for plain, dotted in imported} - sys.stdlib_module_names - extras
    assert {"rclpy", "launch_ros", "numpy"} <= names
    assert not {name for name in names if not {name, f"python3-{keys.get(name, name)}"} & declared}
