import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import unavailable

READY = bool(os.environ.get("ISM_ROS_ISOLATED") and find_spec("rclpy"))


class NeedsRos(pytest.Module):
    def collect(self):
        unavailable("the ROS tests run through test/ros/run.sh, in a network of their own")


if hasattr(pytest, "version_tuple"):

    def pytest_pycollect_makemodule(module_path, parent):
        return None if READY else NeedsRos.from_parent(parent, path=module_path)
elif not READY:
    collect_ignore_glob = ["*"]  # Humble's pytest has another hook.


@pytest.fixture
def rig():
    from benchmarks.ros_rig import Rig

    with Rig() as rig:
        yield rig
    for process in rig.processes:
        print(process.command, process.log, sep="\n")
    for process in rig.processes:
        assert "Traceback" not in process.log


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A model of the demo's objects."""
    from ism_tracker import teach
    from ism_tracker.demo.scene import teaching_pictures

    path = tmp_path_factory.mktemp("model") / "demo.ism"
    teach(teaching_pictures(), features="edges").save(path)
    return path


@pytest.fixture(scope="session")
def scene():
    from ism_tracker.demo.scene import Scene

    return Scene(0)


@pytest.fixture(scope="session")
def frames(scene):
    """The first two seconds of the demo scene."""
    return [scene.picture(index).image for index in range(60)]


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """A workspace whose src/ holds what the package is built from."""
    workspace, root = tmp_path_factory.mktemp("workspace"), Path(__file__).parents[2]
    package = workspace / "src/ism_tracker"
    for folder in ("ism_tracker", "launch", "config", "resource", "test/ros/environment"):
        shutil.copytree(root / folder, package / folder, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "package.xml"):
        shutil.copy(root / name, package)
    return workspace


@pytest.fixture(scope="session")
def installed(checkout):
    """The environment after `colcon build` and `source install/setup.bash`, with the doubles."""
    script = "colcon build >&2 && . install/setup.bash >&2 && env -0"
    done = subprocess.run(["bash", "-c", script], cwd=checkout, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "1 package finished" in done.stderr
    environment = dict(entry.split("=", 1) for entry in done.stdout.split("\0") if entry)
    doubles, prefix = Path(__file__).with_name("doubles"), checkout / "doubles"
    index = prefix / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    for package, executable, double in (
        ("usb_cam", "usb_cam_node_exe", "camera"),
        ("v4l2_camera", "v4l2_camera_node", "camera"),
        ("rviz2", "rviz2", "rviz2"),
    ):
        (index / package).touch()
        (prefix / "share" / package).mkdir()
        (prefix / "lib" / package).mkdir(parents=True)
        shutil.copy(doubles / double, prefix / "lib" / package / executable)
    environment["AMENT_PREFIX_PATH"] += f":{prefix}"
    environment["PATH"] = f"{doubles}:{environment['PATH']}"
    return environment
