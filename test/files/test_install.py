"""The package as users get it: away from the checkout, with only the files that it declares."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import unavailable

from ism_tracker.io.frames import open_frames

ROOT = Path(__file__).parents[2]


def run(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    if "No matching distribution found for setuptools" in done.stderr:
        unavailable("building needs setuptools from the package index")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it would be committed, in a repository of its own."""
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    copy = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    settings = ("-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    run("git", *settings, "commit", "--no-verify", "-m", "Copy", cwd=copy)
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(way, repository, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    # The libraries are borrowed. A folder named in a .pth file brings no editable install along.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    source = f"git+{repository.as_uri()}"
    if way == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", repository, cwd=tmp_path)
        (source,) = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", "--no-deps", "--ignore-installed", source, cwd=tmp_path)
    home = run(python, "-c", "import ism_tracker; print(ism_tracker.__file__)", cwd=tmp_path)
    assert home.startswith(str(packages))

    printed = run(tmp_path / "env/bin/ism-tracker", "demo", cwd=tmp_path)
    assert str(tmp_path / "out/demo.mp4") in printed
    assert open_frames(tmp_path / "out/demo.mp4").count == 300


def test_each_lower_bound_is_the_version_that_the_oldest_environment_tests():
    bounds = re.findall(r'"([\w-]+)>=([\d.]+)"', (ROOT / "setup.py").read_text())
    pins = dict(re.findall(r"([\w-]+)==(\S+)", (ROOT / "requirements/humble.txt").read_text()))
    assert len(bounds) > 10
    assert [
        name for name, bound in bounds if not f"{pins.get(name)}.".startswith(f"{bound}.")
    ] == []
