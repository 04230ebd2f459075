"""What went wrong in the thesis must not go wrong under default settings."""

import numpy as np
import pytest

from benchmarks.streets import CAR_LENGTH, TAUGHT, empty_street, park
from ism_tracker import Detector
from ism_tracker.types import boxes


def overlaps(model, cars, parked, gap):
    """(cars, detections) for cars that are parked in a row."""
    street = empty_street(cars[TAUGHT:], 60 + len(parked) * (CAR_LENGTH + gap))
    truth = boxes.stack(
        park(street, car, 30 + place * (CAR_LENGTH + gap))[0] for place, car in enumerate(parked)
    )
    return boxes.iou(truth, boxes.stack(each.box for each in Detector(model).detect(street)))


@pytest.fixture
def saloons(cars):
    """Cars that were not taught, without the vans and lorries among them."""
    others = cars[TAUGHT:]
    extents = boxes.extents(boxes.stack(each.instances[0].box for each in others))
    return [each for each, (long, high) in zip(others, extents, strict=True) if long > 3.1 * high]


# At a gap of 30 px, two cars' nearest wheels are about one wheelbase apart.
@pytest.mark.parametrize("gap", [2, 30, 50])
def test_no_ghost_between_two_cars(car_model, cars, saloons, gap):
    pairs = [overlaps(car_model, cars, saloons[first:][:2], gap) > 0.5 for first in range(0, 12, 2)]
    assert all(hits.any(axis=0).all() for hits in pairs)
    assert sum(hits.any(axis=1).all() for hits in pairs) >= 4


def test_no_ghost_in_a_row_of_cars_of_any_kind(car_model, cars):
    rows = [overlaps(car_model, cars, cars[at:][:7], 40) for at in range(TAUGHT, len(cars), 7)]
    assert all((row > 0.3).any(axis=0).all() for row in rows)
    assert np.concatenate([(row > 0.5).any(axis=1) for row in rows]).mean() > 0.8


def test_five_cars_give_five_detections(car_model, cars, saloons):
    hits = overlaps(car_model, cars, saloons[-5:], 30) > 0.5
    assert hits.shape == (5, 5)
    assert hits.any(axis=1).all()


def test_nothing_is_found_in_an_empty_street(car_model, cars):
    street = empty_street(cars[TAUGHT:], 6000)
    assert street.shape[1] == 6000
    for stretch in np.split(street, 10, axis=1):
        assert Detector(car_model).detect(stretch) == []
