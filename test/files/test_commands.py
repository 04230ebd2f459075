import json
import re
import sys

import cv2
import exports
import numpy as np
import pytest
from exports import save
from support import command

from ism_tracker import Detector, Instance, Picture, teach
from ism_tracker.cli.main import main
from ism_tracker.demo.scene import Scene, teaching_pictures
from ism_tracker.io.frames import open_frames
from ism_tracker.io.video import open_video
from ism_tracker.types import boxes


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "balloon.ism"
    teach(teaching_pictures(), features="edges").save(path)
    return path


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Three frames of the scene as labelme files, and a blank image with no annotation."""
    folder = tmp_path_factory.mktemp("photos")
    for index in (30, 100, 190):
        picture = Scene(0).picture(index)
        shapes = [
            {
                "label": one.label,
                "shape_type": "rectangle",
                "points": [one.box[:2], one.box[2:]],
                "flags": {"difficult": one.ignored},
            }
            for one in picture.instances
        ]
        save(folder / f"é {index}.png", picture.image)
        save(folder / f"é {index}.json", {"shapes": shapes})
    save(folder / "blank.jpg", np.zeros((100, 100), np.uint8))
    return folder


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_detect_prints_when_no_output_is_named(run, model, photos):
    lines = run("detect", photos, "--model", model).splitlines()
    assert lines[0] == "blank.jpg: nothing"
    assert re.fullmatch(r"é 30.png: balloon [01]\.\d\d at \d+,\d+,\d+,\d+", lines[1])


def test_detect_writes_results_and_pictures(run, model, photos, tmp_path):
    outputs = ("--json", tmp_path / "found.json", "--out", tmp_path / "drawn", "--evidence")
    assert run("detect", photos, "--model", model, *outputs) == ""
    blank, first, *_ = records((tmp_path / "found.json").read_text())
    assert (blank, first["image"]) == ({"image": "blank.jpg", "detections": []}, "é 30.png")
    assert {key for one in first["detections"] for key in one} == {"box", "score", "label"}
    found = boxes.stack(one["box"] for one in first["detections"])
    truth = boxes.stack(one.box for one in Scene(0).picture(30).instances if not one.ignored)
    assert boxes.iou(truth, found).max(axis=1).min() > 0.6
    assert len(list((tmp_path / "drawn").iterdir())) == 4
    assert not np.array_equal(
        cv2.imread(str(tmp_path / "drawn/é 30.png")), Scene(0).picture(30).image
    )


def test_masks_are_written_and_scored(run, model, tmp_path):
    picture = Scene(0).picture(190)
    truth = np.zeros(picture.image.shape[:2], np.uint8)
    for value, one in enumerate(picture.instances, 1):
        truth[boxes.pixel_bounds(one.box, 640, 480)][one.mask] = value
    save(tmp_path / "set/images/a.jpg", picture.image)
    save(tmp_path / "set/masks/a.png", truth)
    run("detect", tmp_path / "set", "--model", model, "--masks", tmp_path / "found")
    found = cv2.imread(str(tmp_path / "found/a.png"), cv2.IMREAD_UNCHANGED)
    assert np.unique(found).tolist() == [0, 252, 253, 254, 255]
    assert ((found > 0) & (truth > 0)).sum() > 0.7 * ((found > 0) | (truth > 0)).sum()
    scores = run("evaluate", "detections", tmp_path / "set", "--model", model, "--masks")
    header, row, *_ = scores.splitlines()
    assert header.endswith("mask IoU")
    assert float(row.split()[-1]) > 70


def test_flags_win_over_the_config_file(run, model, photos, tmp_path):
    config = save(tmp_path / "one.yaml", "detector:\n  max_detections: 1")
    words = ("detect", photos / "é 30.png", "--model", model, "--json", "-", "--config", config)
    assert len(records(run(*words))[0]["detections"]) == 1
    assert len(records(run(*words, "--max-detections", 2))[0]["detections"]) == 2


def test_a_cut_video_keeps_its_results_and_fails(run, model, tmp_path):
    video, scene = tmp_path / "a.avi", Scene(0)
    with open_video(video, 10) as add:
        for index in range(10):
            add(scene.picture(index).image)
    save(video, video.read_bytes()[: video.stat().st_size // 2])
    outputs = ("--json", tmp_path / "found.json", "--out", tmp_path / "drawn.mp4")
    assert "a.avi is cut short" in run("detect", video, "--model", model, *outputs, status=1)
    kept = records((tmp_path / "found.json").read_text())
    assert 2 <= len(kept) == open_frames(tmp_path / "drawn.mp4").count < 10
    assert (kept[1]["frame"], kept[1]["stamp"], kept[1]["image"]) == (2, 0.1, "a.avi#2")


def test_detect_overwrites_no_input(run, model, photos):
    image = photos / "é 30.png"
    before = image.read_bytes(), model.read_bytes()
    for flag, target in (
        ("--out", image),
        ("--out", photos),
        ("--masks", photos),
        ("--json", model),
    ):
        assert "overwritten" in run("detect", image, "--model", model, flag, target, status=1)
    assert (image.read_bytes(), model.read_bytes()) == before


def test_a_label_chooses_no_path_and_boxes_give_no_masks(run, tmp_path):
    pictures = [
        Picture(
            picture.name,
            picture.image,
            tuple(Instance(one.box, "../../x", ignored=one.ignored) for one in picture.instances),
        )
        for picture in teaching_pictures()[:4]
    ]
    teach(pictures, features="edges").save(tmp_path / "a/b/m.ism")
    image = save(tmp_path / "a/b/in.png", pictures[0].image)
    outputs = ("--out", tmp_path / "a/b/out", "--json", "-")
    words = ("detect", image, "--model", tmp_path / "a/b/m.ism")
    assert '"../../x"' in run(*words, *outputs)
    assert "gives no masks" in run(*words, "--masks", tmp_path / "masks", status=1)
    assert sorted(file.name for file in tmp_path.rglob("*.*")) == ["in.png", "in.png", "m.ism"]


def test_detect_starts_without_the_slow_libraries(model, photos):
    options = {"env": {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": ":".join(sys.path)}}
    done = command("detect", photos / "blank.jpg", "--model", model, **options)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "cv2" in imported) == (0, True)
    slow = imported & {"scipy", "sklearn", "tqdm", "matplotlib", "yaml", "rosbags"}
    assert not slow


def test_a_model_and_its_saved_results_score_the_same(run, model, photos, tmp_path):
    from_model = run("evaluate", "detections", photos, "--model", model)
    weak = ("--weak", "--weak-score", 0.01, "--json", tmp_path / "found.json")
    run("detect", photos, "--model", model, *weak)
    from_file = run("evaluate", "detections", photos, "--json", tmp_path / "found.json")
    assert from_model.splitlines()[:-1] == from_file.splitlines()
    assert float(re.search(r"Mean AP50: ([\d.]+)\. Images: 3", from_model)[1]) > 90


def test_evaluation_counts_the_objects_that_were_too_small_to_be_searched(run, model, photos):
    scored = ("evaluate", "detections", photos, "--model", model, "--min-size")
    assert re.search(r"below the size searched \(20 px\): 0 of [1-9]", run(*scored, 20))
    assert re.search(r"below the size searched \(900 px\): (\d+) of \1\.", run(*scored, 900))


def test_results_for_other_images_are_refused(run, photos, tmp_path):
    results = save(tmp_path / "found.json", '{"image": "z.jpg", "detections": []}')
    assert "names none" in run("evaluate", "detections", photos, "--json", results, status=1)


def test_uiuc_scores_both_sets(run, model, tmp_path):
    image = Scene(0).picture(30).image
    x, y = boxes.centres(np.array(Detector.load(model).detect(image)[0].box)).astype(int)
    for ending, width in (("", ""), ("_Scale", ",400")):
        save(tmp_path / f"TestImages{ending}/test-0.pgm", cv2.imencode(".png", image)[1].tobytes())
        save(tmp_path / f"trueLocations{ending}.txt", f"0: ({y - 20},{x - 50}{width})\n")
    single, multi = run("evaluate", "uiuc", tmp_path, "--model", model).splitlines()
    assert single.startswith("single-scale, 1 cars: equal-error rate 100.0")
    assert multi.startswith("multi-scale, 1 cars: equal-error rate 0.0")


def test_different_formats_teach_the_same_model(tmp_path):
    models = set()
    for write in (exports.voc, exports.coco, exports.yolo):
        write(tmp_path / write.__name__)
        detector = Detector(teach(tmp_path / write.__name__, labels=["mug"], features="edges"))
        models.add(tuple((one.box, one.score) for one in detector.detect(exports.photo())))
    assert len(models) == 1
    assert models != {()}


def test_the_demo_gives_each_balloon_one_id(run, tmp_path):
    printed = run("demo", "--out", tmp_path / "a.mp4", "--picture", tmp_path / "a.jpg")
    assert "4 balloons got 4 IDs" in printed
    assert cv2.imread(str(tmp_path / "a.jpg")).shape == (480, 640, 3)
