import math

import cv2
import numpy as np
import pytest

from ism_tracker import Camera, IsmError
from ism_tracker.geometry.camera import pose_matrix

MATRIX = np.array([[500.0, 0, 310], [0, 520, 250], [0, 0, 1]])
LENSES = [
    (False, np.zeros(0)),
    (False, np.array([-0.2, 0.05, 0.001, -0.001, 0])),
    (False, np.array([0.5, -0.1, 0.001, -0.001, 0.01, 0.7, -0.05, 0.02])),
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
    camera = Camera(MATRIX, distortion, fisheye=fisheye, size=(640, 480))
    distance = camera.distance_by_height(box, 0.3)
    assert camera.position(box, distance) == pytest.approx((0.7, 0.25, 2.0), abs=0.02)


def test_no_distance_is_guessed():
    camera = Camera(MATRIX, size=(640, 480))
    assert math.isnan(camera.distance_by_height((10, 400, 90, 480), 0.3))
    assert math.isnan(camera.distance_by_depth((10, 10, 90, 90), np.full((48, 64), np.nan)))
    assert math.isnan(camera.distance_by_depth((700, 10, 790, 90), np.ones((48, 64))))


@pytest.mark.parametrize(("fisheye", "distortion"), LENSES)
def test_rays_come_back_to_their_pixels_and_far_ones_stay_outside(fisheye, distortion):
    camera, pixels = Camera(MATRIX, distortion, fisheye=fisheye), np.array([[5, 5], [600.0, 300]])
    assert camera.pixels(camera.rays(pixels)) == pytest.approx(pixels, abs=0.3)
    assert (camera.pixels(np.outer(np.arange(1.5, 9, 0.1), (1, 0)))[:, 0] > 640).all()


def test_an_object_on_the_ground_is_found_from_a_tilted_camera():
    tilt = -math.pi / 2 - 0.4
    camera = Camera(
        MATRIX, pose=pose_matrix((0, 0, 1.5), (math.sin(tilt / 2), 0, 0, math.cos(tilt / 2)))
    )
    ends = camera.from_world(np.array([[0.3, 3, 0.9], [0.7, 3, 0.5]]))
    box = tuple(camera.pixels(ends[:, :2] / ends[:, 2:]).ravel())
    point = camera.position(box, camera.distance_by_ground(box, 0.5))
    assert camera.to_world(np.array(point)) == pytest.approx((0.5, 3, 0.7), abs=0.03)
    assert math.isnan(camera.distance_by_ground((10, 0, 30, 20), 0))


def test_a_calibration_follows_a_scaled_image_but_no_other_shape():
    camera = Camera(MATRIX, size=(640, 480))
    pixels = np.array([[100.0, 50]])
    assert camera.for_image(320, 240).rays(pixels / 2) == pytest.approx(camera.rays(pixels))
    with pytest.raises(IsmError, match="640x480"):
        camera.for_image(1280, 720)


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros((3, 3)),),
        (MATRIX.T,),
        (None,),
        (MATRIX, [0.1, 0.2]),
        (MATRIX, None, np.eye(3)),
        (MATRIX, None, 2 * np.eye(4)),
        (MATRIX, None, np.full((4, 4), np.nan)),
        (MATRIX, None, pose_matrix((1, 2, 3), (0, 0, 0, 1)).T),
    ],
)
def test_a_bad_camera_is_refused(arguments):
    with pytest.raises(IsmError):
        Camera(*arguments)
