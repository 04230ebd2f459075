import cv2
import numpy as np
import pytest

from ism_tracker.baselines.clark2005.corners import find_corners

VERTICES = np.array(
    [(30, 30), (130, 30), (130, 120), (30, 120), (350, 250), (470, 260), (420, 120)]
)


def shapes():
    image = np.full((300, 500), 40, np.uint8)
    cv2.fillPoly(image, [VERTICES[:4].astype(np.int32), VERTICES[4:].astype(np.int32)], 220)
    return cv2.circle(image, (250, 90), 60, 220, -1)


@pytest.mark.parametrize(("kind", "error"), [("harris", 13), ("css", 3)])
def test_each_vertex_is_a_corner_and_a_circle_has_none(kind, error):
    found = find_corners(shapes(), kind)
    assert len(found) == len(VERTICES)
    assert np.linalg.norm(found[:, None] - VERTICES, axis=2).min(axis=0).max() < error


def test_curvature_finds_a_t_junction():
    image = np.full((120, 120), 20, np.uint8)
    image[60:, :60], image[60:, 60:] = 130, 250
    assert np.linalg.norm(find_corners(image, "css") - 60, axis=1).min() < 5


def test_joint_corners_cover_both_kinds_without_repeats():
    image = cv2.resize(np.random.default_rng(0).integers(0, 256, (20, 20), np.uint8), (240, 240))
    joint = find_corners(image, "joint")
    apart = np.linalg.norm(joint[:, None] - joint, axis=2) + 9 * np.eye(len(joint))
    assert apart.min() > 3
    for kind in ("harris", "css"):
        own = find_corners(image, kind)
        assert len(own) < len(joint)
        assert np.median(np.linalg.norm(own[:, None] - joint, axis=2).min(axis=1)) == 0


@pytest.mark.parametrize("kind", ["harris", "css", "joint"])
def test_a_blank_image_has_none(kind):
    assert find_corners(np.full((40, 50), 9, np.uint8), kind).shape == (0, 2)
