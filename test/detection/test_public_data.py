"""Accuracy on real pictures must not slip. The floors lie a little under docs/figures.md."""

import pytest
from support import unavailable

from benchmarks.still_sets import still_set, uiuc_crops
from ism_tracker import Detector, teach
from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.evaluation.uiuc import equal_error_rate, rank_uiuc
from ism_tracker.io.images import read_image
from ism_tracker.io.uiuc import read_uiuc
from ism_tracker.types.errors import MissingExtraError, WeightsError


@pytest.mark.usefixtures("data")
@pytest.mark.parametrize(
    ("features", "name", "examples", "floor"),
    [
        ("edges", "horses", 10, 0.93),
        ("edges", "white cells", 10, 0.9),
        ("edges", "faces", 18, 0.95),
        pytest.param("deep", "raccoon", 10, 0.72, marks=pytest.mark.torch),
    ],
)
def test_a_few_examples_find_new_ones(features, name, examples, floor):
    try:
        model = teach(still_set(name).first(examples), features=features)
    except (MissingExtraError, WeightsError) as error:
        unavailable(str(error))
    detector = Detector(model, weak_score=0)
    scorer = DetectionScorer()
    for picture in still_set(name).test:
        scorer.add(picture, detector.detect(picture.image, weak=True))
    assert scorer.mean_average_precision > floor


def test_ten_bare_crops_find_the_cars_of_uiuc(data):
    detector = Detector(teach(uiuc_crops(10), features="edges"), weak_score=0)
    images = read_uiuc(data / "uiuc_cars", multi_scale=False)
    found = [(truth, detector.detect(read_image(path), weak=True)) for path, truth in images]
    assert equal_error_rate(rank_uiuc(found, multi_scale=False)) > 0.94
