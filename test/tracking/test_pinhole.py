import math

import cv2
import numpy as np
import pytest

from ism_tracker.geometry.camera import Pinhole

MATRIX = np.array([[500.0, 0, 310], [0, 520, 250], [0, 0, 1]])
LENSES = [
    (False, np.zeros(0)),
    (False, np.array([-0.2, 0.05, 0.001, -0.001, 0])),
    (True, np.array([0.05, -0.01, 0.002, 0])),
]


@pytest.mark.parametrize(("fisheye", "distortion"), LENSES)
def test_a_projected_object_is_found_where_it_stands(fisheye, distortion):
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    ends = np.array([[[0.7, 0.1, 2.0], [0.7, 0.4, 2.0]]])
    coefficients = distortion if distortion.size else None
    pixels = project(ends, np.zeros(3), np.zeros(3), MATRIX, coefficients)[0].reshape(2, 2) + 0.5
    x = pixels[:, 0].mean()
    box = x - 20, pixels[0, 1], x + 20, pixels[1, 1]
    camera = Pinhole(MATRIX, distortion, fisheye, 640, 480)
    distance = camera.distance_by_height(box, 0.3)
    assert camera.position(box, distance) == pytest.approx((0.7, 0.25, 2.0), abs=0.02)


def test_no_distance_is_guessed():
    camera = Pinhole(MATRIX, np.zeros(0), False, 640, 480)
    assert math.isnan(camera.distance_by_height((10, 400, 90, 480), 0.3))
    assert math.isnan(camera.distance_by_depth((10, 10, 90, 90), np.full((48, 64), np.nan)))
    assert math.isnan(camera.distance_by_depth((700, 10, 790, 90), np.ones((48, 64))))
