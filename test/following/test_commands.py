import os
import shutil
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
from support import command, unavailable

from ism_tracker import Detector
from ism_tracker.cli import first_box
from ism_tracker.cli.main import main
from ism_tracker.io.frames import open_frames
from ism_tracker.io.mot import read_mot
from ism_tracker.types import boxes

BOX = "76,126,124,174"


def write_video(path, images):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 30, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()
    return path


def run(*words):
    return main([str(word) for word in words])


@pytest.fixture
def clip(stage, tmp_path):
    """Thirty frames, from which the card is missing in the 11th to the 20th."""
    images = [stage.frame() if 10 <= i < 20 else stage.at(100 + i, 150) for i in range(30)]
    lines = ["0,0,0,0" if 10 <= i < 20 else f"{77 + i}\t127\t48\t48" for i in range(30)]
    (tmp_path / "groundtruth_rect.txt").write_text("\n".join(lines))
    return write_video(tmp_path / "card.avi", images)


@pytest.fixture(scope="module")
def balloon_clip(balloons, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "balloons.avi", balloons[0])


def test_follow_and_evaluate(clip, tmp_path):
    rows, drawn = tmp_path / "rows.txt", tmp_path / "drawn.avi"
    done = command("follow", clip, "--box", BOX, "--label", "card", "--mot", rows, "--out", drawn)
    assert "Frame 11: card lost.\nFrame 21: card found.\n" in done.stderr
    assert rows.read_text().startswith("1,1,77.00,127.00,48.00,48.00,")
    assert read_mot(rows).frames.tolist() == [*range(1, 11), *range(21, 31)]
    assert open_frames(drawn).count == 30
    lines = command("evaluate", "following", tmp_path, rows).stdout.splitlines()
    assert float(lines[0].removeprefix("Success area ")) > 0.85
    assert lines[2] == "Lost in 0.0% of 30 frames, a wrong box in 0.0%"


def test_follow_a_label(balloon_clip, balloons, balloon_model, tmp_path, capsys):
    balloon_model.save(tmp_path / "model.ism")
    assert run("follow", balloon_clip, "--model", tmp_path / "model.ism", "--seconds", 0.3) == 0
    (tmp_path / "rows.txt").write_text(capsys.readouterr().out)
    rows = read_mot(tmp_path / "rows.txt")
    assert rows.frames.tolist() == list(range(3, 10))
    assert boxes.iou(rows.boxes[-1:], balloons[1][8]).max() > 0.6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--box", "1,2,3"], "--box must be"),
        (["--box", "76,126,48,48"], "is empty"),
        (["--box", BOX, "--min-size", 30], "--min-size needs --model"),
    ],
)
def test_mistakes_get_one_line_and_harm_nothing(clip, tmp_path, capsys, words, message):
    rows = tmp_path / "rows.txt"
    earlier = "1,1,1.00,1.00,9.00,9.00,1.0000,-1,-1,-1\n"
    rows.write_text(earlier)
    assert run("follow", clip, "--mot", rows, *words) == 1
    assert message in capsys.readouterr().err
    assert rows.read_text() == earlier


def test_teach_from_one_box_does_not_learn_a_twin_as_background(stage, tmp_path):
    twin = (stage.card, 300, 80)
    images = [
        stage.frame((stage.card, 100 + i, 150 + i, 1 + i / 200, i / 4), twin) for i in range(30)
    ]
    clip, model = write_video(tmp_path / "pair.avi", images), tmp_path / "model.ism"
    words = ["--box", BOX, "--label", "card", "--features", "edges", "--out", tmp_path / "seen.avi"]
    assert run("teach", clip, *words, "-o", model) == 0
    found = Detector.load(model).detect(stage.frame((stage.card, 200, 240), twin))
    truth = np.array([stage.box(200, 240), stage.box(300, 80)])
    assert [each.label for each in found] == ["card", "card"]
    assert boxes.iou(boxes.stack(each.box for each in found), truth).max(axis=0).min() > 0.6
    assert open_frames(tmp_path / "seen.avi").count == 30


def test_teach_never_overwrites_its_clip(clip, capsys):
    assert run("teach", clip, "--box", BOX, "-o", clip) == 1
    assert "would be overwritten" in capsys.readouterr().err


def test_teach_from_the_middle_of_a_camera(stage, tmp_path, monkeypatch):
    class Camera:
        """Stands in for a webcam, whose first frames are black."""

        def __init__(self, number, backend):
            self.frames = 0

        def isOpened(self):  # noqa: N802
            return True

        def get(self, name):
            return 30

        def read(self):
            time.sleep(1 / 30)
            self.frames += 1
            image = stage.at(200, 150, 2, 10 * np.sin(self.frames / 5))
            return True, image * (self.frames > 2)

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    monkeypatch.setattr(first_box, "SECONDS_TO_GET_READY", 0.5)
    model = tmp_path / "model.ism"
    assert (
        run("teach", 0, "--box", "centre", "--seconds", 0.5, "--features", "edges", "-o", model)
        == 0
    )
    found = Detector.load(model).detect(stage.at(100, 200, 2))
    assert boxes.iou(np.array([found[0].box]), np.array([stage.box(100, 200, 2)])) > 0.5


def test_without_a_display_it_asks_for_a_box(clip, tmp_path):
    blind = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    done = command("teach", clip, "-o", tmp_path / "model.ism", env=blind)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "--box centre" in done.stderr


def test_dragging_a_box(clip):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        unavailable("Xvfb and xdotool are not installed")
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x1024x24", "-nolisten", "tcp"]
    screen = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
    options = {
        "env": {**os.environ, "DISPLAY": ":" + screen.stdout.readline().strip()},
        "text": True,
    }
    words = [sys.executable, "-m", "ism_tracker", "follow", clip]
    follow = subprocess.Popen(words, stdout=subprocess.PIPE, **options)

    def xdotool(*words):
        return subprocess.check_output(["xdotool", *map(str, words)], timeout=60, **options)

    try:
        window = xdotool("search", "--sync", "--onlyvisible", "--name", "Drag a box").split()[0]
        time.sleep(1)
        zoom = (
            int(xdotool("getwindowgeometry", "--shell", window).split("WIDTH=")[1].split()[0]) / 400
        )
        for x, y, button in ((76, 126, "mousedown"), (124, 174, "mouseup")):
            place = round(x * zoom), round(y * zoom)
            xdotool("mousemove", "--window", window, *place, "sleep", 0.3, button, 1)
        rows = follow.communicate(timeout=60)[0].splitlines()
    finally:
        for process in (follow, screen):
            process.terminate()
            process.communicate()
    assert list(map(float, rows[0].split(",")[2:6])) == pytest.approx([77, 127, 48, 48], abs=2)
    assert len(rows) == 20
