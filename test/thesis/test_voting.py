"""The thesis's stick-figure car (its figures 2.4, 2.5 and 3.1), and its formulas."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from ism_tracker.baselines.clark2005.codebook import PatchCodebook, normalised, patches_at
from ism_tracker.baselines.clark2005.training import cluster, codebook_of
from ism_tracker.baselines.clark2005.voter import Level, PatchVoter, above_largest_gap
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.types import boxes

WHEEL, ROOF = 0, 1


def stick_voter(**switches):
    """A wheel votes 70 px to either side, and a roof straight down. Margins are scores less 1."""
    return PatchVoter(
        PatchCodebook(np.eye(625, 2), np.eye(2), np.ones(2)),
        np.array([WHEEL, WHEEL, ROOF]),
        np.zeros(3, int),
        np.array([(70.0, -20), (-70, -20), (0, 30)]),
        np.array([(210.0, 70)]),
        np.array([2.0]),
        TeachingSettings(**{"vote_weights": "thesis", **switches}),
    )


def level(parts, scale=1.0):
    entries, points = zip(*parts, strict=True)
    matches = csr_matrix(np.eye(2, dtype=np.float32)[list(entries)] * 0.8)
    return Level(np.full(2, scale), np.array([800, 200]), np.array(points, float), matches)


def car(x):
    return [(WHEEL, (x - 70, 122)), (WHEEL, (x + 70, 122)), (ROOF, (x, 72))]


def scores(levels, **switches):
    found = stick_voter(**switches).hypotheses_at(levels, 10)
    return boxes.centres(found.boxes)[:, 0], found.margins + 1


def test_a_match_shares_its_correlation_among_its_vectors():
    places, weights = scores([level(car(300))], starving=False)
    assert weights == pytest.approx([1.6, 0.4, 0.4])
    assert [places[0], *sorted(places[1:])] == pytest.approx([300, 160, 440], abs=4)
    assert scores([level(car(300))], vote_weights="equal")[1] == pytest.approx([3])


def test_starving_removes_the_ghost_between_two_cars():
    street = [level(car(200) + car(480))]
    places, weights = scores(street, starving=False)
    assert (places[2], weights[2]) == pytest.approx((340, 0.8), rel=0.02)
    assert scores(street)[1] == pytest.approx([1.6, 1.6])


def test_a_ghost_that_outscores_both_cars_does_not_starve_them():
    street = [
        level(
            car(200) + car(480) + [(ROOF, (340, 72))] + [(WHEEL, (270, 122)), (WHEEL, (410, 122))]
        )
    ]
    assert scores(street, description_length=False)[0][0] == pytest.approx(340, abs=4)
    places, weights = scores(street)
    assert sorted(places[weights > 1.5]) == pytest.approx([200, 480], abs=4)


def test_starving_reaches_the_same_wheel_at_another_scale():
    levels = [level(car(300)), level([(WHEEL, (296, 98))], scale=0.8)]
    assert len(scores(levels, starving=False)[0]) == 5
    assert len(scores(levels)[0]) == 1


def test_boosting_adds_the_share_that_is_outside_the_frame():
    entering = [level(car(45)[1:])]
    (place,), (boosted,) = scores(entering, boosting=True)
    assert boosted == pytest.approx(scores(entering)[1][0] * (1 + (105 - place) / 210))


def test_mean_shift_is_more_exact_than_a_bin():
    def worst(mean_shift):
        return max(
            abs(scores([level(car(x))], mean_shift=mean_shift)[0][0] - x) for x in range(300, 321)
        )

    assert worst(True) < 4 < worst(False) < 11


def test_evidence_adds_up_to_the_score():
    found = stick_voter().hypotheses_at([level(car(300))], 10)
    parts = found.parts(0)
    assert sorted(parts.entries) == [WHEEL, WHEEL, ROOF]
    assert parts.votes.sum() == pytest.approx(found.margins[0] + 1)


@pytest.mark.parametrize(
    ("margins", "objects"), [([9, 8, 3, 2], 2), ([0.1, 0.09], 1), ([5], 1), ([], 0)]
)
def test_the_largest_gap_decides(margins, objects):
    assert above_largest_gap(np.array(margins)) == objects


def test_patches_compare_by_normalised_correlation():
    grey = np.random.default_rng(0).integers(0, 100, (25, 50), np.uint8)
    grey[:, 25:] += grey[:, :25]
    first, second = patches_at(grey, np.array([(12, 12), (37, 12)]))
    expected = np.corrcoef(grey[:, :25].ravel(), grey[:, 25:].ravel())[0, 1]
    assert first @ second == pytest.approx(expected, abs=1e-5)


def test_clustering_goes_by_the_mean_correlation():
    axes = normalised(np.random.default_rng(0).standard_normal((2, 625)).astype(np.float32))
    # The last is like its neighbour (0.77), but not like the pair as a whole (0.63).
    angles = np.radians([0, 20, 60])
    patches = normalised(np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32) @ axes)
    clusters = cluster(patches)
    assert clusters[0] == clusters[1] != clusters[2]
    matches = codebook_of(patches, clusters).match(np.vstack([patches[0], -patches[0]]))
    assert matches.toarray()[0, clusters[0]] == pytest.approx(np.cos(np.radians(10)), abs=0.01)
    assert matches.nnz == 1
