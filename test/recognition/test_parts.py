import cv2
import drawn
import numpy as np
import pytest
import toys

from ism_tracker.baselines.sift_nca import classifier as histograms
from ism_tracker.baselines.sift_nca.training import sturges
from ism_tracker.drawing.confusion import draw_confusion
from ism_tracker.evaluation.recognition import Confusion
from ism_tracker.recognition.answers import Confidence, Recognition
from ism_tracker.recognition.foreground import SCENE_SIZE, figure_mask, find_figures, lone_figure
from ism_tracker.recognition.smoothing import TemporalSmoother
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types.boxes import iou

COUNTS = np.random.default_rng(0).integers(0, 9, (5, 12)).astype(np.float32)


@pytest.mark.parametrize("measure", histograms.MEASURES.values())
def test_distances_are_symmetric_and_zero_only_for_equals(measure):
    table = np.array([measure(row, COUNTS) for row in COUNTS])
    assert table == pytest.approx(table.T, abs=1e-3)
    assert table.diagonal() == pytest.approx(0, abs=1e-3)
    assert table[~np.eye(5, dtype=bool)].min() > 0.02


def test_bin_ratio_equals_its_definition():
    p, q = (each / np.linalg.norm(each) for each in COUNTS[:2] + histograms.PRIOR_COUNT)
    definition = (((np.outer(p, q) - np.outer(q, p)) / (p + q)[:, None]) ** 2).sum()
    assert histograms.bin_ratio(COUNTS[0], COUNTS[1:2]) == pytest.approx(definition, rel=1e-4)


def test_overlap_distances_agree_with_opencv():
    hellinger = cv2.compareHist(COUNTS[0], COUNTS[1], cv2.HISTCMP_BHATTACHARYYA)
    pair = COUNTS[0], COUNTS[1:2]
    assert histograms.jeffreys_matusita(*pair) == pytest.approx(2**0.5 * hellinger, rel=1e-4)
    assert histograms.bhattacharyya(*pair) == pytest.approx(-np.log(1 - hellinger**2), rel=1e-4)


def test_diffusion_minds_how_far_counts_move():
    bins = np.eye(16, dtype=np.float32)
    near, far = histograms.diffusion(bins[4], bins[[5, 12]])
    assert near < far


def test_sturges():
    assert [sturges(count) for count in (1, 64, 100, 30000)] == [1, 7, 8, 16]


def test_figures_are_filled_and_not_joined_by_a_line():
    truth = np.array([(60, 100, 200, 240), (400, 150, 500, 250)])
    image = toys.scene(("ring", truth[0].tolist()), ("cross", truth[1]))
    cv2.line(image, (0, 200), (640, 200), (255, 255, 255))
    figures = find_figures(image, SCENE_SIZE)
    assert figures.plain
    assert len(figures.boxes) == 2
    assert iou(figures.boxes, truth).diagonal().min() > 0.75
    assert cv2.resize(figures.filled, (640, 480))[150, 130]


def test_a_faint_figure_needs_the_second_look():
    image = toys.scene(("cross", (60, 100, 260, 300)))
    toys.paint(image, "arrow", (400, 150, 520, 270), (image[0, 0] + 4).tolist())
    assert len(find_figures(image, SCENE_SIZE).boxes) == 1
    assert len(find_figures(image, SCENE_SIZE, faint=True).boxes) == 2


def test_only_one_object_with_a_margin_is_a_lone_figure():
    image, (left, top, right, bottom) = toys.loose("cross", 1)
    mask = figure_mask(image, lone_figure(image))
    assert mask.sum() == pytest.approx((image[..., 0] > 140).sum(), rel=0.2)
    assert lone_figure(image[top + 8 : bottom - 8, left + 8 : right - 8]) is None
    assert lone_figure(drawn.background(3)) is None
    assert lone_figure(toys.wall(0)) is None


def test_doubt_between_labels_is_not_none_of_these():
    torn, strange = Confidence(0.4, 12).chances(np.array([[0.45, 0.44], [0.1, 0]]), np.r_[0.9, 0.1])
    answers = [Recognition.of("ab", each, (0, 0, 1, 1), 0.5) for each in (torn, strange)]
    assert [answer.label for answer in answers] == ["a", None]
    assert 0.5 < answers[0].score < 0.6
    assert answers[1].score > 0.95


def _seen(left, chance_of_a):
    return Recognition.of("ab", np.r_[chance_of_a, 1 - chance_of_a], (left, 0, left + 50, 50), 0.5)


def test_gathering_outvotes_one_bad_frame_and_keeps_objects_apart():
    smoother, settings = TemporalSmoother(), RecognizerSettings()
    for step in range(4):
        smoother.update([_seen(5 * step, 0.9), _seen(200, 0.1)], settings)
    assert smoother.update([], settings) == []
    answers = smoother.update([_seen(200, 0.1), _seen(25, 0.1), _seen(400, 0.2)], settings)
    assert [(each.label, each.frames) for each in answers] == [("b", 5), ("a", 5), ("b", 1)]
    alone = smoother.update([_seen(25, 0.1)], RecognizerSettings(gather_frames=1))
    assert alone[0].label == "b"


def test_confusion_counts_untaught_labels_as_none_and_draws_any_name():
    confusion = Confusion(["cup", r"$\oops$"])
    for truth, answer in [("cup", "cup"), ("cup", None), ("hat", None), (r"$\oops$", "cup")]:
        confusion.add(truth, answer)
    assert confusion.counts.tolist() == [[1, 0, 1], [1, 0, 0], [0, 0, 1]]
    assert confusion.accuracy == 0.5
    assert draw_confusion(confusion).std() > 10
