"""The manual's `ism-tracker` lines and Python run as written, and its links lead somewhere.

A clip stands in for the camera. The ROS examples are left to test/ros.
"""

import re
import shlex
import shutil
from pathlib import Path

import cv2
import drawn
import exports
import pytest

from ism_tracker import Detector, teach
from ism_tracker.cli.main import build_parser, main
from ism_tracker.io.config import read_config
from ism_tracker.io.video import open_video
from ism_tracker.settings.detector import DetectorSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
ROS = r"import rclpy|from launch"
BOX = (120, 80, 200, 160)


def blocks(*languages):
    for page in PAGES:
        for language, text in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S):
            if language in languages:
                yield page.name, text


def sessions():
    for page, text in blocks("bash", "sh"):
        lines = text.replace("\\\n", " ").splitlines()
        if commands := [line for line in lines if line.startswith("ism-tracker ")]:
            yield pytest.param(commands, id=page)
    for page in PAGES:
        # In running text and tables, a whole example is one that names a file.
        for line in re.findall(r"`(ism-tracker [^`]*\.\w[^`]*)`", page.read_text("utf-8")):
            yield pytest.param([line], id=page.name)


def labelled(folder, **shapes):
    for first, (label, shape) in enumerate(shapes.items()):
        for picture in drawn.pictures(shape, range(10 * first, 10 * first + 3)):
            name = f"{label}{picture.name}"
            text = exports.voc_text(name, [(label, picture.instances[0].box)], 320, 240)
            exports.save((folder / name).with_suffix(".xml"), text)
            cv2.imwrite(str(folder / name), picture.image)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """Every file that the manual mentions."""
    root = tmp_path_factory.mktemp("manual")
    for folder in ("photos", "more_photos", "cars", "export/train", "export/valid"):
        labelled(root / folder, mug="cross")
    for folder in ("toys", "held_out"):
        labelled(root / folder, mug="cross", cup="flag")
    labelled(root / "VOC2012", cat="cross")
    names = "\n".join(path.stem for path in (root / "VOC2012").glob("*.png"))
    exports.save(root / "VOC2012/ImageSets/Main/trainval.txt", names)
    image = drawn.picture(5, ("cross", BOX), width=400, height=300).image
    for name in ("desk", "shelf", "street"):
        cv2.imwrite(str(root / f"{name}.jpg"), image)
    for folder in ("kitchen", "lookalikes", "mistakes", "new"):
        exports.save(
            root / folder / "a.jpg", cv2.imencode(".jpg", drawn.background(7))[1].tobytes()
        )
    for name in ("camera", "clip", "desk", "kitchen", "mug", "street", "walk"):
        with open_video(root / f"{name}.mp4", 10) as add:
            for step in range(6):
                box = (150 + step, 100, 250 + step, 200)
                add(drawn.picture(5, ("cross", box), width=400, height=300).image)
    rows = "".join(
        f"{frame},1,151.00,101.00,100.00,100.00,1.0000,-1,-1,-1\n" for frame in range(1, 7)
    )
    for name in ("det.txt", "tracks.txt", "rows.txt", "SEQUENCE/gt/gt.txt"):
        exports.save(root / name, rows)
    exports.save(root / "groundtruth_rect.txt", "151,101,100,100\n" * 6)
    for ending, truth in (("", "0: (100,110)"), ("_Scale", "0: (100,110,100)")):
        exports.save(root / f"CarData/trueLocations{ending}.txt", truth)
        (root / f"CarData/TestImages{ending}").mkdir()
        cv2.imwrite(str(root / f"CarData/TestImages{ending}/test-0.pgm"), image[..., 0])
    one, two = (teach(root / folder, features="edges") for folder in ("photos", "toys"))
    for name in ("mug", "car", "cars", "person", "things", "toys"):
        (two if name in ("things", "toys") else one).save(root / f"{name}.ism")
    shutil.copytree(ROOT / "config", root / "config")
    return root


@pytest.fixture
def _workspace(originals, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "work"))
    # With deep, the examples only take longer; other tests cover that.
    monkeypatch.setattr("ism_tracker.api.front_ends.deep_installed", lambda: False)


@pytest.mark.usefixtures("_workspace")
@pytest.mark.parametrize("commands", list(sessions()))
def test_commands(commands, capsys):
    for line in commands:
        _, verb, *words = shlex.split(line, comments=True)
        if verb == "serve":  # It runs until it is stopped; test/web runs it.
            assert build_parser().parse_args([verb, *words])
            continue
        words[0] = "camera.mp4" if words[0] == "0" else words[0]
        if verb == "teach" and words[0].endswith(".mp4") and "--box" not in words:
            words += ["--box", "150,100,250,200"]  # Here a user would drag it.
        assert main([verb, *words]) == 0, f"{line}\n{capsys.readouterr().err}"


@pytest.mark.usefixtures("_workspace")
@pytest.mark.parametrize(
    "code",
    [pytest.param(text, id=page) for page, text in blocks("python") if not re.search(ROS, text)],
)
def test_python(code):
    bgr = cv2.imread("desk.jpg")
    given = dict(zip(("left", "top", "right", "bottom"), BOX, strict=True))
    given |= {"bgr": bgr, "first_bgr": bgr, "later_frames": [bgr] * 3, "box": BOX}
    given |= {"stamp": 0.0, "later": 0.1, "detector": Detector.load("mug.ism")}
    exec(code, given)


@pytest.mark.parametrize("text", [text for _, text in blocks("yaml")])
def test_settings_files(text, tmp_path):
    settings = read_config(exports.save(tmp_path / "a.yaml", text), {"detector": DetectorSettings})
    assert settings == {"detector": {"min_score": 0.6}}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
