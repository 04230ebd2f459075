import os
import signal
import subprocess
import sys
import time

import pytest
from exports import photo, save

from ism_tracker.io.outputs import DamagedStreamError, atomic_path, refuse_overwrite
from ism_tracker.types.errors import InputError

OLD, NEW = (f'{{"image": "{name}", "detections": []}}' for name in ("old", "new"))
# A limit on file size fails writes just as a full disk does.
FULL_DISK = """
import resource, sys, numpy as np
from pathlib import Path
from ism_tracker.io.images import write_image
from ism_tracker.io.video import open_video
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
with atomic_text(sys.argv[1], "json") as file:
    print("new", file=file, flush=True)
    os.kill(os.getpid(), 9)
"""


def write(path, kind, content=b"pixels", **options):
    with atomic_path(path, kind, **options) as temporary:
        temporary.write_bytes(content)
    return path.read_bytes()


def write_and_raise(path, error):
    with atomic_path(path, "json") as temporary:
        temporary.write_text(NEW)
        raise error


@pytest.mark.parametrize(
    ("error", "left"),
    [(InputError(), OLD), (KeyboardInterrupt(), OLD), (DamagedStreamError(), NEW)],
)
def test_only_success_or_partial_results_replace_a_file(error, left, tmp_path):
    path = save(tmp_path / "a.txt", OLD)
    with pytest.raises(type(error)):
        write_and_raise(path, error)
    assert (path.read_text(), list(tmp_path.iterdir())) == (left, [path])


def test_a_full_disk_leaves_the_old_file_and_names_it(tmp_path):
    paths = [tmp_path / name for name in ("a.avi", "a.mkv", "a.mp4", "a.png")]
    old = [write(path, "picture" if path.suffix == ".png" else "video") for path in paths]
    done = subprocess.run([sys.executable, "-c", FULL_DISK, *paths], capture_output=True, text=True)
    assert all(str(path) in done.stdout for path in paths)
    assert [path.read_bytes() for path in paths] == old
    assert sorted(tmp_path.iterdir()) == paths


def test_a_kill_leaves_the_old_file(tmp_path):
    path = save(tmp_path / "a.txt", OLD)
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -9
    assert path.read_text() == OLD


def test_links_modes_and_pipes_survive(tmp_path):
    real = save(tmp_path / "real.txt", OLD)
    real.chmod(0o600)
    link, pipe = tmp_path / "link.txt", tmp_path / "pipe"
    link.symlink_to(real)
    with atomic_path(link, "json") as temporary:
        temporary.write_text(NEW)
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        NEW,
        0o600,
    )
    os.mkfifo(pipe)
    with atomic_path(pipe, "json") as temporary:
        assert temporary == pipe


def test_no_output_is_an_input_by_any_name(tmp_path):
    source = save(tmp_path / "data/a.xml", "")
    (tmp_path / "link").symlink_to(source)
    os.link(source, tmp_path / "hard")
    for output in (source, tmp_path / "data/../data/a.xml", tmp_path / "link", tmp_path / "hard"):
        with pytest.raises(InputError, match="is an input"):
            refuse_overwrite([None, output], [source])
    with pytest.raises(InputError, match="two outputs"):
        refuse_overwrite([tmp_path / "x", tmp_path / "x"], [])


OURS = {
    "json": OLD.encode(),
    "mot": b"1,1,10.00,-2.50,30.00,40.00,0.9000,-1,-1,-1\n",
    "model": b"PK\3\4" + bytes(26) + b"model.json",
    "report": b'<!DOCTYPE html><meta name="generator" content="ism_tracker">',
    **dict.fromkeys(("picture", "mask", "video"), b"pixels"),
}
THEIRS = [
    photo(),
    {"shapes": [], "imagePath": "0.jpg"},
    '{"image": "a.jpg", "label": "cat"}\n',
    "1,1,399,182,121,229,1,-1,-1,-1\n",
    "1,-1,281.93,187.46,79.93,209.53,0.9977,-1,-1,-1\n",
    "<!DOCTYPE html><p>My notes",
    b"PK\3\4" + bytes(26) + b"photos/",
]


@pytest.mark.parametrize("kind", OURS)
def test_an_output_replaces_only_an_earlier_one_of_its_kind(kind, tmp_path):
    others = [save(tmp_path / f"{index}.jpg", content) for index, content in enumerate(THEIRS)]
    for other, content in OURS.items():
        write(tmp_path / other, other, content)
        others += [tmp_path / other] * (other != kind)
    for path in others:
        before = path.read_bytes()
        with pytest.raises(InputError, match=f"not an earlier {kind} output"):
            write(path, kind)
        assert path.read_bytes() == before
    assert b"again" in write(tmp_path / kind, kind, OURS[kind] + b"again")


def test_every_replaced_model_is_kept_once(tmp_path, caplog):
    for name in (b"a", b"a", b"b", b"a", b"c"):
        write(tmp_path / "m.ism", "model", OURS["model"] + name)
    write(tmp_path / "m.ism", "model", OURS["model"] + b"d", keep_earlier=False)
    held = {path.name: path.read_bytes()[-1:] for path in tmp_path.iterdir()}
    assert held == {"m.earlier-1.ism": b"a", "m.earlier-2.ism": b"b", "m.ism": b"d"}
    assert f"is kept as {tmp_path / 'm.earlier-2.ism'}" in caplog.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_unfinished_file(number, tmp_path):
    images = [save(tmp_path / "in/a.png", photo(800, 600))] * 3000
    words = ["-m", "ism_tracker", "bag", *images, "--compressed", "-o", tmp_path / "bag"]
    with subprocess.Popen([sys.executable, *words]) as process:
        while process.poll() is None and not list(tmp_path.glob(".unfinished-*/*/*")):
            time.sleep(0.02)
        process.send_signal(number)
    assert (process.returncode, os.listdir(tmp_path)) == (128 + number, ["in"])


SIGNAL_IN_A_FINALISER = """
import signal, time
from ism_tracker.cli.main import _ending_in_order
class Signalling:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
with _ending_in_order():
    Signalling()
    time.sleep(30)
"""


def test_a_signal_during_a_finaliser_is_not_lost():
    done = subprocess.run([sys.executable, "-c", SIGNAL_IN_A_FINALISER], capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")
