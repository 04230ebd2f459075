from dataclasses import replace

import cv2
import drawn
import numpy as np
import pytest

from ism_tracker import Detector, Instance, IsmError, Picture, teach
from ism_tracker.training.augmented_set import augment_set
from ism_tracker.training.dataset import Cropping, prepare
from ism_tracker.training.solvers import support_vector_machine
from ism_tracker.types import boxes

NEW = range(100, 108)


def edges(pictures, **options):
    return teach(pictures, features="edges", **options)


def recall(model, pictures):
    (ranking,) = (r for r in drawn.judged(Detector(model), pictures).rankings.values() if r.objects)
    return ranking.recall


def test_the_same_input_gives_the_same_file(tmp_path):
    for name in "ab":
        edges(drawn.pictures("flag", range(4))).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_one_example_is_enough():
    model = edges(drawn.pictures("cross", [0]))
    assert recall(model, drawn.pictures("cross", NEW)) > 0.7
    assert "accuracy unknown" in str(model.report)


def test_bare_crops_find_objects_and_no_ghost_between_two():
    crops = []
    for each in drawn.pictures("arrow", range(10), aspect=2):
        image = each.image[boxes.pixel_bounds(each.instances[0].box, 320, 240)]
        crops.append(Picture(each.name, image, (Instance((0, 0, *image.shape[1::-1]), "arrow"),)))
    pair = drawn.picture(60, ("arrow", (40, 90, 150, 145)), ("arrow", (160, 90, 270, 145)))
    ranking = drawn.judged(Detector(edges(crops)), [pair]).rankings["arrow"]
    assert (ranking.recall, ranking.precision) == (1, 1)


def test_shapes_of_very_different_proportions_share_a_label():
    wide, tall = (drawn.pictures("cross", range(at, at + 6), a) for at, a in ((0, 3), (6, 1 / 3)))
    model = edges(wide + tall)
    assert len(model.shape.voter.proposer.components) >= 2
    assert min(recall(model, drawn.pictures("cross", NEW, a)) for a in (3, 1 / 3)) > 0.8


def test_long_thin_boxes_are_taught():
    def bar(seed):
        return drawn.picture(seed, ("arrow", (14, 30 + seed, 785, 91 + seed)), width=800)

    assert recall(edges([bar(seed) for seed in range(5)]), [bar(70)]) == 1


def test_mirroring_can_be_switched_off():
    def mirrored(picture):
        left, top, right, bottom = picture.instances[0].box
        flipped = Instance((320 - right, top, 320 - left, bottom), "flag")
        return Picture(picture.name, picture.image[:, ::-1], (flipped,))

    taught, new = drawn.pictures("flag", range(6)), drawn.pictures("flag", NEW)
    assert recall(edges(taught), list(map(mirrored, new))) > 0.8
    one_way = edges(taught, mirror=False)
    assert recall(one_way, new) > 0.8
    assert recall(one_way, list(map(mirrored, new))) < 0.2


def test_tiny_boxes_are_skipped_by_name():
    tiny = replace(drawn.picture(9), instances=(Instance((5, 5, 11, 11), "flag"),))
    model = edges([*drawn.pictures("flag", range(2)), tiny])
    assert model.report.skipped == ("drawn-9.png: a 6x6 px flag is too small",)
    with pytest.raises(IsmError, match=r"no boxes.*drawn-9\.png"):
        edges([tiny])


def test_the_report_gives_accuracy_and_names_a_wrong_label():
    (wrong,) = drawn.pictures("cross", [30])
    wrong = replace(wrong, instances=(replace(wrong.instances[0], label="flag"),))
    report = edges(
        [*drawn.pictures("flag", range(9)), *drawn.pictures("cross", range(9, 18)), wrong]
    ).report
    assert report.labels[0].average_precision > 0.85
    assert report.suspects[0].startswith("drawn-30.png: the flag")
    assert report.suspects[0].endswith("looks like a cross")
    assert f"{report.min_size:.0f} px" in str(report)


def test_frames_of_one_video_stay_on_one_side_of_the_check():
    frames = [replace(p, video="ab"[i % 2]) for i, p in enumerate(drawn.pictures("flag", range(8)))]
    augmented = augment_set(prepare(frames, Cropping()), [], mirror=True)
    sides = {
        (e.picture.video[0], fold)
        for e, fold in zip(augmented.examples, augmented.example_folds, strict=True)
    }
    sides |= {
        (s.picture.video[0], fold)
        for s, fold in zip(augmented.scenes, augmented.scene_folds, strict=True)
        if s.picture.video
    }
    assert sides == {("a", 0), ("b", 1)}
    assert edges(frames[::2]).report.labels[0].average_precision is None


def test_unmarked_objects_in_incomplete_pictures_are_not_learned_as_negatives():
    def frame(seed):
        both = drawn.picture(seed, ("cross", (20, 30, 100, 110)), ("cross", (200, 120, 280, 200)))
        return replace(both, instances=both.instances[:1], complete=False, video="clip")

    model = edges([frame(seed) for seed in range(6)])
    assert len(Detector(model).detect(frame(3).image)) == 2


def test_a_label_is_added_without_the_original_pictures():
    model = teach(
        drawn.pictures("cross", range(6, 12)), base=edges(drawn.pictures("flag", range(6)))
    )
    assert model.labels == ("cross", "flag")
    assert min(recall(model, drawn.pictures(label, NEW)) for label in model.labels) > 0.8


def test_pictures_of_not_this_end_a_false_alarm():
    def lookalike(seed):
        each = drawn.picture(seed, ("cross", (110, 70, 190, 150)))
        cv2.circle(each.image, (150, 110), 9, (20, 20, 20), -1)
        return each

    before = edges(drawn.pictures("cross", range(8)))
    assert Detector(before).detect(lookalike(70).image)
    after = teach(base=before, backgrounds=[lookalike(seed) for seed in range(60, 66)])
    # A later lesson must not forget them.
    for model in (after, teach(drawn.pictures("cross", [20]), base=after)):
        assert Detector(model).detect(lookalike(70).image) == []
        assert recall(model, drawn.pictures("cross", NEW)) > 0.8


def test_a_picture_given_again_corrects_its_label():
    (right,) = drawn.pictures("cross", [30])
    wrong = replace(right, instances=(replace(right.instances[0], label="flag"),))
    model = teach([right], base=edges([*drawn.pictures("flag", range(3)), wrong]))
    assert [(each.label, each.examples) for each in model.report.labels] == [
        ("cross", 1),
        ("flag", 3),
    ]


def test_the_solver_agrees_with_liblinear():
    from sklearn.svm import LinearSVC

    random = np.random.default_rng(0)
    points = random.normal(size=(200, 5))
    signs = np.sign(points[:, 0] + 0.3 * random.normal(size=200))
    ours = support_vector_machine(points @ points.T, signs, 0.5) @ points
    theirs = LinearSVC(C=1, fit_intercept=False, dual=False).fit(points, signs).coef_[0]
    assert ours == pytest.approx(theirs, abs=0.05)
