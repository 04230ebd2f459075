"""Teaching drops, misreads and accuses no example in silence or in error."""

from dataclasses import replace

import drawn
import numpy as np
import pytest

from ism_tracker import Detection, Detector, Instance, IsmError, Model, Picture, Recognizer, teach
from ism_tracker.cli.main import main
from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.images import write_image
from ism_tracker.training import dataset
from ism_tracker.training.dataset import Cropping, prepare
from ism_tracker.training.incremental import revised
from ism_tracker.training.mirroring import mirrorable_labels

BOX = (110, 70, 190, 150)
CROSS = drawn.picture(0, ("cross", BOX))


def with_instance(*arguments, image=CROSS.image):
    return prepare([Picture("a.png", image, [Instance(*arguments)])], Cropping())


def mirrored(picture, label):
    left, top, right, bottom = picture.instances[0].box
    instance = Instance((320 - right, top, 320 - left, bottom), label)
    return Picture(picture.name, picture.image[:, ::-1], (instance,))


def signs(seeds):
    return [
        mirrored(p, "left") if seed % 2 else p
        for seed in seeds
        for p in drawn.pictures("arrow", [seed])
    ]


def test_labels_that_mirror_each_other_are_told_apart():
    model = teach(signs(range(10)) + drawn.pictures("flag", range(10, 15)), features="edges")
    assert "confuse them: arrow, left." in str(model.report)
    new = [*signs(range(40, 50)), mirrored(drawn.pictures("flag", [50])[0], "flag")]
    found = [[each.label for each in Detector(model).detect(picture.image)] for picture in new]
    assert found == [[picture.instances[0].label] for picture in new]


def test_one_example_of_each_shows_that_they_mirror():
    assert mirrorable_labels(prepare(signs(range(2)), Cropping()).examples) == set()


def test_teaching_further_keeps_the_features():
    first = teach(drawn.pictures("cross", [0]), features="edges")
    automatic = replace(first, settings=replace(first.settings, features="auto"))
    further = teach(base=automatic, backgrounds=[drawn.picture(9)])
    assert further.features == "edges"
    assert "edges, as before" in str(further.report)


@pytest.mark.parametrize("complete", [False, True])
def test_a_second_box_adds_unless_the_picture_is_labelled_anew(complete):
    both = drawn.picture(0, ("cross", (20, 30, 100, 110)), ("cross", (200, 120, 280, 200)))
    first, second = (
        prepare([replace(both, instances=[each], complete=complete)], Cropping())
        for each in both.instances
    )
    joined = revised(first, second)
    assert len(joined.examples) == 2 - complete
    assert ["(20, 30), as its picture" in line for line in joined.skipped] == [True] * complete


@pytest.mark.parametrize("noise", [0, 3])
def test_blank_examples_are_named_and_never_learned(noise):
    image = np.random.default_rng(0).normal(31, noise, (240, 320, 3)).astype(np.uint8)
    with pytest.raises(IsmError, match=r"a\.png: the cross at \(110, 70\) is blank"):
        teach([Picture("a.png", image, CROSS.instances)])
    image[70:150, 110:190] = 45
    assert len(with_instance(BOX, "plain", image=image).examples) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (((400, 10, 480, 90), "cross"), "outside the 320x240 image"),
        (((0.3, 0.3, 0.6, 0.6), "cross"), "fractions"),
        ((BOX, "cross", np.zeros((80, 80), bool)), "mask of the cross at (110, 70) is empty"),
    ],
)
def test_a_skipped_example_is_named_with_the_cause(arguments, cause):
    (line,) = with_instance(*arguments).skipped
    assert cause in line


def test_a_box_that_may_be_a_corner_and_a_size_is_queried(caplog):
    with_instance((110, 120, 80, 80), "cross")
    assert "x, y, width and height" in caplog.text


def test_a_mask_of_the_whole_image_is_read_as_such():
    whole = np.zeros((240, 320), np.uint8)
    whole[70:150, 110:150] = 255
    (example,) = with_instance(BOX, "cross", whole).examples
    assert example.instance.mask[:, :40].all()
    assert not example.instance.mask[:, 40:].any()


def test_examples_beyond_the_limit_are_counted(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_EXAMPLES", 2)
    assert (
        "3 of the 5 examples" in prepare(drawn.pictures("cross", range(5)), Cropping()).skipped[0]
    )


def test_scenes_without_boxes_are_told_to_get_some():
    with pytest.raises(IsmError, match=r"mark the objects.*--box"):
        teach([drawn.picture(0), drawn.picture(1)])


def test_progress_may_be_a_function():
    seen = []
    teach([CROSS], features="edges", progress=lambda *step: seen.append(step))
    fractions = [fraction for _, fraction in seen]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda _: Picture("p", None),
        lambda _: Picture("p", CROSS.image, None),
        lambda _: Picture("p", CROSS.image, [BOX]),
        lambda _: Instance((1, 2, 3), "a"),
        lambda _: Instance(BOX, None),
        lambda _: Detection((1, 2, 3)),
        lambda _: Detection("1234"),
        lambda _: Detection(BOX, None),
        lambda _: Detection(BOX, "mug"),
        lambda _: teach(None),
        lambda _: teach([CROSS.image]),
        lambda _: teach([CROSS], backgrounds=CROSS.image),
        lambda _: teach([CROSS], base="mug.ism"),
        lambda _: teach([CROSS], labels=3),
        lambda _: teach([CROSS], forget="cross"),
        lambda _: teach([Picture("p", np.zeros(5, np.uint8), CROSS.instances)]),
        lambda _: with_instance((0, 0, np.nan, 50), "a"),
        lambda _: Model.load(None),
        lambda _: Detector("mug.ism"),
        lambda _: Recognizer(None),
        lambda model: model.save(None),
        lambda model: Recognizer(model).recognize(CROSS.image, (1, 2, 3)),
        lambda model: Recognizer(model).recognize(CROSS.image, (0, 0, np.nan, 50)),
        lambda model: Recognizer(model).gather([BOX]),
        lambda model: Recognizer(model).correct(CROSS.image, 3),
    ],
)
def test_a_callers_mistake_is_an_ism_error(balloon_model, mistake):
    with pytest.raises(IsmError):
        mistake(balloon_model)


def test_each_box_of_the_command_is_an_example(tmp_path):
    both = drawn.picture(0, ("cross", (20, 30, 100, 110)), ("cross", (200, 120, 280, 200)))
    write_image(photo := tmp_path / "two.png", both.image)
    common = ["teach", str(photo), "--features", "edges", "-o", str(model := tmp_path / "m.ism")]
    first, second = ["--box", "20,30,100,110"], ["--box", "200,120,280,200"]
    assert main([*common, *first, *second]) == 0
    assert len(Detector.load(model).detect(both.image)) == 2
    assert main([*common, *first]) == main([*common, *second, "--add-to", str(model)]) == 0
    for path in (model, tmp_path / "m.earlier-1.ism"):
        assert Model.load(path).report.labels[0].examples == 2
    assert not (tmp_path / "m.earlier-2.ism").exists()


def test_alike_labels_are_named_as_the_cause_and_none_is_blamed():
    pictures = [
        replace(each, instances=[replace(each.instances[0], label="ab"[seed % 2])])
        for seed, each in enumerate(drawn.pictures("cross", range(14)))
    ]
    report = teach(pictures, features="edges").report
    assert report.suspects == ()
    assert "tells them apart" in report.advice


def test_correct_labels_of_fruit_and_cups_are_not_blamed(data):
    folders = [data / "eth80" / "images" / each for each in ("apple", "cup", "pear", "tomato")]
    files = [file for folder in folders for file in sorted(folder.iterdir())[::29]]
    assert teach(read_dataset(files), features="edges").report.suspects == ()
