import drawn
import numpy as np
import pytest
import toys
from support import unavailable

from ism_tracker import Follower, IsmError, Model, teach
from ism_tracker.api.recognizer import Recognizer
from ism_tracker.baselines.sift_nca.classifier import VARIANTS
from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.images import read_image
from ism_tracker.types.boxes import iou
from ism_tracker.types.errors import MissingExtraError, WeightsError

LABELS = ("arrow", "cross", "flag")
OBJECTS = [
    ("arrow", (40, 60, 150, 170)),
    ("cross", (260, 250, 380, 370)),
    ("flag", (470, 80, 580, 200)),
]


@pytest.fixture(params=["shapes", "sift_shapes"])
def either(request):
    return request.getfixturevalue(request.param)


def overlap(first, second):
    return iou(np.array([first], float), np.array([second], float)).item()


@pytest.mark.parametrize("label", LABELS)
def test_loose_images_tight_crops_and_boxes(either, label):
    recognizer = Recognizer(either)
    image, box = toys.loose(label, 50)
    answer = recognizer.recognize(image)
    assert (answer.label, overlap(answer.box, box) > 0.8) == (label, True)
    assert recognizer.recognize(image[box[1] : box[3], box[0] : box[2]]).label == label
    assert recognizer.recognize(image, box).label == label
    assert recognizer.recognize(image[..., 1].copy()).label == label


def test_none_of_these(either):
    negatives = [drawn.background(seed) for seed in range(10)]
    labels = [Recognizer(either).recognize(each).label for each in negatives]
    assert labels.count(None) >= (7 if either.settings.recognizer == "sift" else 9)
    assert Recognizer(either, none_below=0).recognize(negatives[0]).label in LABELS


@pytest.mark.parametrize(("distance", "nca"), VARIANTS)
def test_each_distance_with_and_without_nca(sift_shapes, distance, nca):
    recognizer = Recognizer(sift_shapes, distance=distance, nca=nca)
    assert tuple(recognizer.recognize(toys.loose(each, 51)[0]).label for each in LABELS) == LABELS


def test_a_scene_lists_named_objects_and_then_unknown_ones(shapes):
    image = toys.scene(*OBJECTS, ("ring", (60, 300, 180, 420)))
    assert sorted(each.label for each in Recognizer(shapes).find(image) if each.label) == list(
        LABELS
    )
    answers = Recognizer(shapes, proposals="outlines").find(image)
    assert [each.label is None for each in answers] == [False, False, False, True]
    boxes = {each.label: each.box for each in answers}
    assert min(overlap(boxes[label], box) for label, box in OBJECTS) > 0.8


def test_objects_that_touch_are_parted(shapes):
    image = toys.scene(("cross", (200, 200, 310, 310)), ("arrow", (305, 200, 415, 310)))
    assert len(Recognizer(shapes, proposals="outlines").find(image)) == 1
    assert sorted(each.label for each in Recognizer(shapes).find(image)) == ["arrow", "cross"]


@pytest.fixture(scope="module")
def crosses():
    return teach(drawn.pictures("cross", range(10)), features="edges")


def test_one_label_in_clutter(crosses):
    recognizer = Recognizer(crosses)
    for picture in drawn.pictures("cross", range(20, 23)):
        best = recognizer.find(picture.image)[0]
        assert (best.label, overlap(best.box, picture.instances[0].box) > 0.6) == ("cross", True)
        assert recognizer.recognize(picture.image).label == "cross"
    for picture in drawn.pictures("flag", range(20, 23)):
        assert recognizer.recognize(picture.image, picture.instances[0].box).label is None


def test_the_detector_s_settings_apply_to_its_proposals(crosses):
    picture = drawn.pictures("cross", [20])[0]
    usual, strict = (Recognizer(crosses, proposals="detector", min_score=s) for s in (0.5, 1))
    assert max((each.score for each in strict.find(picture.image)), default=0) < 0.7
    assert usual.find(picture.image)[0].score > 0.9
    assert Recognizer(crosses, proposals="detector", min_size=200).find(picture.image) == []


def test_a_follower_takes_the_named_object(shapes):
    follower = Follower(detector=Recognizer(shapes), label="flag")
    found = [follower.update(np.roll(toys.scene(*OBJECTS), step, axis=1)) for step in range(4)]
    assert found[0] is None
    assert overlap(found[-1].box, OBJECTS[2][1]) > 0.7


def test_corrections_take_effect_and_last(shapes, tmp_path):
    recognizer = Recognizer(shapes)
    odd = toys.paint(toys.wall(7, 160, 160), "cross", (20, 50, 140, 110), (60, 60, 240))
    ring = toys.loose("ring", 3)[0]
    assert recognizer.recognize(odd).label == "cross"
    assert recognizer.recognize(ring).label is None
    recognizer.correct(odd, None)
    recognizer.correct(ring, "ring")
    recognizer.model.save(tmp_path / "m.ism")
    images = (odd, ring, toys.loose("cross", 50)[0])
    again = Recognizer.load(tmp_path / "m.ism")
    assert [again.recognize(each).label for each in images] == [None, "ring", "cross"]


def test_a_saved_model_answers_alike(either, tmp_path):
    either.save(tmp_path / "m.ism")
    image = toys.loose("flag", 52)[0]
    first, second = (
        Recognizer(m).recognize(image) for m in (either, Model.load(tmp_path / "m.ism"))
    )
    assert first.chances == second.chances


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3), (64, 64)])
def test_any_image_gets_an_answer(either, shape):
    answer = Recognizer(either).recognize(np.zeros(shape, np.uint8))
    assert answer.label is None
    assert 0.5 <= answer.score <= 1


def test_bad_input(shapes):
    with pytest.raises(IsmError, match="holds no part"):
        Recognizer(shapes).recognize(toys.wall(0), (400, 0, 500, 50))
    with pytest.raises(IsmError, match="did you mean 'none_below'"):
        Recognizer(shapes, non_below=0.1)


@pytest.mark.parametrize(
    "settings", [{"features": "patches"}, {"features": "edges", "recognizer": "sift"}]
)
def test_one_example_is_enough(settings):
    crops = toys.crops(["cross"], [1])
    assert Recognizer(teach(crops, **settings)).recognize(crops[0].image).label == "cross"


@pytest.mark.parametrize(
    ("features", "goal"), [("edges", 0.85), pytest.param("deep", 0.95, marks=pytest.mark.torch)]
)
def test_unseen_objects_of_eth80(data, features, goal):
    def views(numbers):
        folders = [data / "eth80" / "images" / each for each in ("car", "cup", "pear", "horse")]
        return [f for d in folders for n in numbers for f in sorted(d.glob(f"*[a-z]{n}-*"))[n::6]]

    try:
        model = teach(read_dataset(views(range(3, 7))).pictures(), features=features)
    except (MissingExtraError, WeightsError) as error:
        unavailable(str(error))
    recognizer = Recognizer(model)
    right = [recognizer.recognize(read_image(f)).label == f.parent.name for f in views([1, 2])]
    assert np.mean(right) >= goal
