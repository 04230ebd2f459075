import cv2
import numpy as np
import pytest

from ism_tracker import Correction, Detector, Instance, IsmError, correct
from ism_tracker.api import gathering
from ism_tracker.cli.main import main
from ism_tracker.io.datasets import read_dataset
from ism_tracker.types import boxes


def test_not_this_removes_a_mistake_and_spares_the_unmarked_objects(balloon_model, scene):
    image = scene.picture(130).image
    true = Detector(balloon_model).detect(image)
    # A grey balloon is close enough to be taken for one, and far enough to be told apart.
    crop = boxes.cut_out(image, true[0].box)
    crop[:] = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)[..., None] * 0.3 + crop[..., ::-1] * 0.7
    found = Detector(balloon_model).detect(image)
    (wrong,) = (
        it for it in found if boxes.iou(*(boxes.stack([x.box]) for x in (it, true[0]))) > 0.5
    )
    after = Detector(correct(balloon_model, Correction(image, wrong=[wrong]))).detect(image)
    overlaps = boxes.iou(*(boxes.stack(it.box for it in each) for each in (found, after)))
    assert (overlaps.max(axis=1) > 0.5).tolist() == [each is not wrong for each in found]


def test_a_true_object_in_a_wrong_box_is_not_taught_as_background():
    image = np.zeros((200, 200, 3), np.uint8)
    image[80:120, 80:120] = 255
    mug = Instance((80, 80, 120, 120), "mug")
    whole, negative = Correction(image, [mug], [(20, 20, 180, 180)]).pictures()
    assert not whole.complete
    assert negative.is_background
    assert negative.image.max() < 50


@pytest.mark.parametrize("wrong", [[], [(300, 0, 400, 9)], [(0, 0, np.nan, 9)], (1, 2, 3, 4), 5])
def test_bad_corrections(wrong, balloon_model):
    with pytest.raises(IsmError):
        correct(balloon_model, [Correction(np.zeros((99, 99, 3), np.uint8), wrong=wrong)])


def test_detect_writes_coco_that_is_read_back(photos, clip, model_file, balloon_model, tmp_path):
    from pycocotools.coco import COCO

    def detect(source, output, *more):
        return main(["detect", *map(str, (source, "--model", model_file, "--coco", output, *more))])

    assert detect(photos, photos / "found.json") == detect(photos, photos / "found.json") == 0
    assert len(COCO(photos / "found.json").imgs) == 3
    assert detect(clip, tmp_path / "out/clip.json", "--seconds", 0.2) == 0
    assert len(read_dataset(tmp_path / "out/clip.json")) == 2
    for picture in read_dataset(photos).pictures():
        found = sorted(each.box for each in Detector(balloon_model).detect(picture.image))
        assert np.allclose([each.box for each in picture.instances], found, atol=0.02)
    (tmp_path / "mine.json").write_text('{"info": {}, "images": [], "annotations": []}')
    assert detect(photos, tmp_path / "mine.json") == 1


def test_a_backlog_is_thinned_evenly_and_gives_the_newest(monkeypatch):
    monkeypatch.setattr(gathering, "MAX_BYTES", 10)
    backlog = gathering.Backlog()
    for number in range(1, 33):
        backlog.add(np.array([number], np.uint8))
    assert [int(each[0]) for each in backlog.take(64)] == list(range(4, 33, 4))
