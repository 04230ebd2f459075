import numpy as np
import pytest

from ism_tracker import IsmError
from ism_tracker.baselines.ivt.subspace import IncrementalPca
from ism_tracker.evaluation.following import score_following
from ism_tracker.following import collect as views
from ism_tracker.following import poses
from ism_tracker.following.held import held_box
from ism_tracker.following.long_term import SWEEP_CELLS, sweep
from ism_tracker.following.window import OBJECT_CELLS
from ism_tracker.types import boxes


def test_incremental_pca_equals_batch_pca_when_nothing_is_forgotten():
    vectors = np.random.default_rng(0).normal(size=(21, 8)) + np.arange(21)[:, None] / 3
    pca = IncrementalPca(vectors[0], 8, 1.0)
    for batch in np.split(vectors[1:], 4):
        pca.update(batch)
    _, values, directions = np.linalg.svd(vectors - vectors.mean(axis=0))
    assert pca.mean == pytest.approx(vectors.mean(axis=0))
    assert pca.singular_values == pytest.approx(values)
    assert np.abs(directions @ pca.basis) == pytest.approx(np.eye(8), abs=1e-6)


def test_incremental_pca_forgets():
    pca = IncrementalPca(np.zeros(3), 1, 0.5)
    for direction in [(9, 0, 0)] * 5 + [(0, 1, 0)] * 12:
        pca.update(np.outer([-1, 1], direction) + np.array(direction[::-1]) * (direction[0] > 0))
    assert np.abs(pca.basis[:, 0]) == pytest.approx((0, 1, 0), abs=0.01)
    assert pca.mean == pytest.approx(0, abs=0.01)
    assert pca.count == pytest.approx(4, abs=0.01)


def test_the_sweep_covers_a_large_image():
    last = poses.from_box((100, 100, 160, 160))
    regions = np.array([sweep(last, 1920, 1080, turn) for turn in range(21)])
    reach = (SWEEP_CELLS / OBJECT_CELLS - 1) / 2 * np.exp(regions[:, poses.EXTENT])
    places = np.mgrid[30:1891:20, 30:1051:20].reshape(2, -1).T
    inside = (np.abs(places[:, None] - regions[:, poses.CENTRE]) <= reach).all(axis=2)
    assert inside.any(axis=1).all()


def test_scores_by_hand():
    box, nothing = (0, 0, 10, 10), (np.nan,) * 4
    truth = np.array([box, box, box, box, nothing])
    scores = score_following(truth, np.array([box, (0, 0, 10, 5.2), nothing, (50, 0, 60, 10), box]))
    assert scores.success_area == pytest.approx((20 + 11) / 21 / 4)
    assert (scores.precision, scores.lost, scores.wrong) == (0.5, 0.25, 0.4)


def test_views_are_sure_varied_and_few(stage, monkeypatch):
    monkeypatch.setattr(views.PARAMS, "max_views", 10)
    first = stage.at(100, 150)
    collector = views.ViewCollector(first, stage.box(100, 150), "card", "desk")
    first[:] = 0
    for _ in range(20):
        collector.add(stage.at(100, 150))
    assert len(collector.pictures()) == 1
    for step in range(60):
        hidden = [(stage.other, 100, 150)] * (20 <= step < 30)
        collector.add(stage.frame((stage.card, 100, 150, 1 + step / 200, step / 2), *hidden))
    pictures = collector.pictures()
    numbers = [int(picture.name.removeprefix("desk#")) for picture in pictures]
    assert (len(numbers), numbers[0], collector.lost_frames) == (10, 1, 10)
    assert numbers[-1] > 70
    assert not set(numbers) & set(range(42, 52))
    assert pictures[0].image.any()
    assert {(each.video, each.complete, each.instances[0].label) for each in pictures} == {
        ("desk", False, "card")
    }


def test_the_held_object_is_boxed(stage):
    image = stage.frame()
    image[90:230, 170:245] = (30, 40, 220)
    image[120:150, 170:245] = (250, 250, 250)
    assert boxes.iou(np.array([held_box(image)]), np.array([(170, 90, 245, 230)])) > 0.85


def test_an_empty_view_holds_nothing():
    wall = np.random.default_rng(0).integers(120, 126, (300, 400, 3), np.uint8)
    with pytest.raises(IsmError, match="nothing stands out"):
        held_box(wall)
