import numpy as np
import pytest
from exports import extent, photo
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.evaluation.uiuc import best_f_measure, equal_error_rate, rank_uiuc
from ism_tracker.io.uiuc import read_uiuc
from ism_tracker.types import boxes
from ism_tracker.types.detections import Detection
from ism_tracker.types.pictures import Instance, Picture


def as_coco(images):
    data = COCO()
    rows = [(index, one) for index, objects in enumerate(images) for one in objects]
    data.dataset = {
        "images": [{"id": index} for index in range(len(images))],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": key, "image_id": index, "category_id": 1, "bbox": extent(one.box), "area": 1}
            | {"iscrowd": getattr(one, "ignored", False), "score": getattr(one, "score", 0)}
            for key, (index, one) in enumerate(rows, 1)
        ],
    }
    data.createIndex()
    return data


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_equals_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    scorer, truths, results = DetectionScorer(), [], []
    for _ in range(12):
        true = boxes.from_centres(random.uniform(30, 120, (5, 2)), random.uniform(30, 60, (5, 2)))
        found = true[random.integers(0, 5, 8)] + random.uniform(-13, 13, (8, 4))
        truths.append([Instance(tuple(box), "a", ignored=random.random() < 0.2) for box in true])
        results.append([Detection(tuple(box), random.random(), "a") for box in found])
        scorer.add(Picture("", photo(), tuple(truths[-1])), results[-1])
    ranking = scorer.rankings["a"]
    reference = COCOeval(as_coco(truths), as_coco(results), "bbox")
    reference.params.iouThrs = np.array([0.5])
    # One sample within each step of recall turns COCO's sampled curve into the whole curve.
    reference.params.recThrs = (np.arange(ranking.objects) + 0.5) / ranking.objects
    reference.evaluate()
    reference.accumulate()
    expected = reference.eval["precision"][0, :, 0, 0, -1].mean()
    assert 0.1 < expected < 0.9
    assert ranking.average_precision == pytest.approx(expected, abs=1e-9)


def test_scores_at_the_threshold_and_of_masks():
    full = np.ones((10, 10), bool)
    truth = [Instance((20 * n, 0, 20 * n + 10, 10), "a", full, ignored=n == 2) for n in range(3)]
    scorer = DetectionScorer()
    found = [
        Detection((2, 0, 12, 10), 0.9, "a", mask=full),
        Detection((40, 0, 50, 10), 0.8, "a"),
        Detection((0, 0, 10, 10), 0.7, "a"),
        Detection((20, 0, 30, 10), 0.2, "a", confident=False),
        Detection((20, 0, 30, 10), 0.9, "b"),
    ]
    scorer.add(Picture("", photo(), tuple(truth)), found)
    ranking = scorer.rankings["a"]
    assert (ranking.precision, ranking.recall, ranking.f1) == (0.5, 0.5, 0.5)
    assert ranking.mask_iou == pytest.approx(80 / 120)
    assert scorer.mean_average_precision == pytest.approx((1 + 2 / 3) / 2)


@pytest.mark.parametrize(
    ("change", "single", "multi"),
    [
        ((25, 0, 0), True, True),
        ((26, 0, 0), False, False),
        ((0, -10, 0), True, True),
        ((20, 7, 0), False, False),
        ((0, 0, 25), True, True),
        ((20, 0, 20), True, False),
    ],
)
def test_the_uiuc_criteria(change, single, multi):
    window = np.array([[-5.0, 30, 95, 70]])
    x, y, wider = change
    found = [Detection(tuple(window[0] + (x - wider / 2, y, x + wider / 2, y)))]
    assert rank_uiuc([(window, found)], multi_scale=False).correct == [single]
    assert rank_uiuc([(window, found)], multi_scale=True).correct == [multi]


def test_a_second_hit_on_a_car_is_false():
    windows = np.array([[0.0, 0, 100, 40], [200, 0, 300, 40]])
    found = [Detection(tuple(windows[n]), score) for n, score in ((0, 0.9), (0, 0.8), (1, 0.7))]
    ranking = rank_uiuc([(windows, found)], multi_scale=False)
    assert (equal_error_rate(ranking), best_f_measure(ranking)) == (0.5, pytest.approx(0.8))


def test_the_uiuc_truth(data):
    for multi_scale, images, cars in ((False, 170, 200), (True, 108, 139)):
        truth = read_uiuc(data / "uiuc_cars", multi_scale=multi_scale)
        assert (len(truth), sum(len(windows) for _, windows in truth)) == (images, cars)
    assert truth[0][1].tolist() == [[-1, 67, 155, 67 + 0.4 * 156]]


any_boxes = st.lists(
    st.tuples(*[st.floats(-300, 300)] * 2, *[st.floats(0.5, 400)] * 2), min_size=1, max_size=5
).map(lambda rows: boxes.from_centres(*np.hsplit(np.array(rows), 2)))


@given(any_boxes, any_boxes, st.floats(0.1, 10), st.floats(-100, 100))
def test_overlap_is_symmetric_bounded_and_blind_to_units(first, second, scale, shift):
    overlap = boxes.iou(first, second)
    np.testing.assert_allclose(overlap, boxes.iou(second, first).T)
    np.testing.assert_allclose(np.diag(boxes.iou(first, first)), 1)
    moved = boxes.iou(first * scale + shift, second * scale + shift)
    np.testing.assert_allclose(moved, overlap, atol=1e-9)
    assert np.all((overlap >= 0) & (overlap <= boxes.covered(first, second) + 1e-9))


@given(any_boxes, st.floats(-4, 4))
def test_clipping_turning_and_pixel_bounds_agree_with_areas(some, angle):
    inside = boxes.intersections(some, np.array([[0, 0, 200, 120]]))[:, 0]
    np.testing.assert_allclose(boxes.areas(boxes.clip(some, 200, 120)), inside)
    rebuilt = boxes.from_centres(boxes.centres(some), boxes.extents(some))
    np.testing.assert_allclose(rebuilt, some, atol=1e-9)
    box = boxes.as_box(some[0])
    assert np.zeros((120, 200))[boxes.pixel_bounds(box, 200, 120)].size >= inside[0] - 1e-9
    corners = boxes.corners(box, angle)
    sides = np.linalg.norm(corners[1:3] - corners[:2], axis=1)
    np.testing.assert_allclose(sides, boxes.extents(some[0]), atol=1e-9)
