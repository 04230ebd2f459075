import numpy as np
import pytest

from ism_tracker.detection.box_regression import apply_deltas, box_deltas
from ism_tracker.detection.feature_pyramid import FeaturePyramid
from ism_tracker.detection.nms import find_peaks
from ism_tracker.detection.voting import Component, VoteTable, VoteWindow
from ism_tracker.features.hog import gradient_channels
from ism_tracker.features.pyramid import Sampling, build_pyramid
from ism_tracker.features.resampling import sample_grid, stretched_crops
from ism_tracker.types import boxes


def test_the_vote_map_the_tally_and_the_parts_agree(balloon_model, balloon_pictures):
    voter = balloon_model.shape.voter
    component, codebook = voter.proposer.components[0], voter.codebook
    pyramid = FeaturePyramid.of(balloon_pictures[1].image, 80, codebook)
    votes = next(pyramid.vote_maps(voter.proposer.table))
    for place in np.array([[2, 2], [40, 31], [votes.shape[1] - 1, 17]]):
        tally = codebook.tally(
            component.window.gather(pyramid.cells, place[None]), component.window.weights
        )
        expected = votes[place[1], place[0]] - component.bias
        assert (tally[0] * component.votes).sum() == pytest.approx(expected, abs=1e-4)
        assert pyramid.parts(component, place, 0).votes.sum() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("count", [2, 3, 11])
def test_views_vote_together_as_they_do_alone(balloon_model, balloon_pictures, count):
    codebook, random = balloon_model.shape.voter.codebook, np.random.default_rng(0)
    pyramid, components = FeaturePyramid.of(balloon_pictures[1].image, 160, codebook), []
    for extent in random.uniform(20, 120, (count, 2)):
        window = VoteWindow.around(extent, codebook)
        votes = random.standard_normal((len(window.knots), codebook.size), np.float32)
        components.append(Component(0, extent, window, votes, random.normal()))
    for component, together in zip(
        components, pyramid.vote_maps(VoteTable(components)), strict=True
    ):
        assert np.allclose(together, next(pyramid.vote_maps(VoteTable([component]))), atol=1e-4)


@pytest.mark.parametrize("extent", [(640, 480), (97, 1300), (31, 17), (1, 1)])
def test_pyramid_levels_do_not_overlap(extent):
    image = np.zeros((extent[1], extent[0], 3), np.uint8)
    canvas, layout = build_pyramid(image, 40, Sampling(48, 1.3, 4, 8))
    slots = layout.places + np.array([-8, -8, 8, 8])
    assert not np.triu(boxes.intersections(slots, slots), 1).any()
    assert np.array_equal(boxes.clip(slots, *canvas.shape[1::-1]), slots)


def test_a_spot_maps_back_from_every_level():
    image = np.zeros((300, 400, 3), np.uint8)
    image[100:140, 250:290] = 255
    canvas, layout = build_pyramid(image, 30, Sampling(48, 1.3, 4, 8))
    for level, (left, top, right, bottom) in enumerate(layout.places):
        weights = canvas[top:bottom, left:right, 0].astype(float)
        rows, columns = np.indices(weights.shape)
        centre = np.array([[np.average(each, weights=weights) for each in (columns, rows)]])
        found = layout.to_image(centre + 0.5 + (left, top), level)
        assert found[0] == pytest.approx((270, 120), abs=1)


def test_signed_channels_tell_the_two_sides_of_an_edge_apart():
    image = np.zeros((16, 16, 3), np.uint8)
    image[:, 8:] = 60
    strongest = [
        gradient_channels(each, signed).sum(axis=(1, 2)).argmax()
        for signed in (False, True)
        for each in (image, 60 - image, image.transpose(1, 0, 2).copy())
    ]
    assert strongest == [0, 0, 3, 0, 6, 3]


def test_crops_and_samples_of_whole_pixels_are_those_pixels():
    image = np.random.default_rng(0).integers(0, 255, (20, 30, 3), np.uint8)
    box = np.array([[5.0, 3, 13, 11]])
    assert np.array_equal(stretched_crops(image, box, 8)[0], image[3:11, 5:13])
    assert np.allclose(sample_grid(image, box, 8, 1)[0], image[3:11, 5:13])


def test_peaks_come_strongest_first_and_only_where_allowed():
    votes = np.zeros((9, 9), np.float32)
    votes[2, 3], votes[2, 4], votes[6, 1], votes[8, 8] = 2, 1.5, 3, 9
    allowed = np.ones((9, 9), bool)
    allowed[8] = False
    places, heights = find_peaks(votes, 0.5, allowed, 10)
    assert places.tolist() == [[1, 6], [3, 2]]
    assert heights.tolist() == [3, 2]


def test_a_move_leads_to_its_target():
    start, target = np.array([[0.0, 0, 10, 20]]), np.array([[3.0, -2, 19, 11]])
    assert np.allclose(apply_deltas(start, box_deltas(start, target)), target)
