import os
import subprocess
import sys

import pytest
from exports import save

from ism_tracker.io.outputs import DamagedStreamError, atomic_path, refuse_overwrite
from ism_tracker.types.errors import InputError

# A limit on file size fails writes just as a full disk does.
FULL_DISK = """
import resource, sys, numpy as np
from pathlib import Path
from ism_tracker.io.images import write_image
from ism_tracker.io.video_writing import open_video
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
noise = np.random.default_rng(0).integers(0, 256, (40, 200, 200, 3), np.uint8)
for path in map(Path, sys.argv[1:]):
    try:
        if path.suffix == ".png":
            write_image(path, noise[0])
        else:
            with open_video(path, 30) as add:
                list(map(add, noise))
    except OSError as error:
        print(error)
"""
KILLED = """
import os, sys
from ism_tracker.io.outputs import atomic_text
with atomic_text(sys.argv[1]) as file:
    print("new", file=file, flush=True)
    os.kill(os.getpid(), 9)
"""


def write_and_raise(path, error):
    with atomic_path(path) as temporary:
        temporary.write_text("new")
        raise error


@pytest.mark.parametrize(
    ("error", "left"),
    [(InputError(), "old"), (KeyboardInterrupt(), "old"), (DamagedStreamError(), "new")],
)
def test_only_success_or_partial_results_replace_a_file(error, left, tmp_path):
    path = save(tmp_path / "a.txt", "old")
    with pytest.raises(type(error)):
        write_and_raise(path, error)
    assert (path.read_text(), list(tmp_path.iterdir())) == (left, [path])


def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path):
    paths = [save(tmp_path / name, "old") for name in ("a.avi", "a.mkv", "a.mp4", "a.png")]
    done = subprocess.run([sys.executable, "-c", FULL_DISK, *paths], capture_output=True, text=True)
    assert all(str(path) in done.stdout and path.read_bytes() == b"old" for path in paths)
    assert sorted(tmp_path.iterdir()) == paths


def test_a_kill_leaves_the_old_file(tmp_path):
    path = save(tmp_path / "a.txt", "old")
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -9
    assert path.read_text() == "old"


def test_links_modes_and_pipes_survive(tmp_path):
    real = save(tmp_path / "real.txt", "old")
    real.chmod(0o600)
    link, pipe = tmp_path / "link.txt", tmp_path / "pipe"
    link.symlink_to(real)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
    os.mkfifo(pipe)
    with atomic_path(pipe) as temporary:
        assert temporary == pipe


def test_no_output_is_an_input_by_any_name(tmp_path):
    source = save(tmp_path / "data/a.xml", "")
    (tmp_path / "link").symlink_to(source)
    os.link(source, tmp_path / "hard")
    for output in (source, tmp_path / "data/../data/a.xml", tmp_path / "link", tmp_path / "hard"):
        with pytest.raises(InputError, match="is an input"):
            refuse_overwrite([None, output], [source])
    with pytest.raises(InputError, match="is an input"):
        refuse_overwrite([source], [source.parent])
    with pytest.raises(InputError, match="two outputs"):
        refuse_overwrite([tmp_path / "x", tmp_path / "x"], [])
    refuse_overwrite([save(tmp_path / "data/a.ism", ""), tmp_path / "data/new"], [source.parent])
