import cv2
import numpy as np
import pytest

from ism_tracker import Detection, Detector, Follower, IsmError
from ism_tracker.api.following import LOYAL_FRAMES
from ism_tracker.types import boxes


class Script:
    """Proposes what it is told to, and counts its calls."""

    def __init__(self):
        self.proposals, self.calls = [], 0

    def __call__(self, image):
        self.calls += 1
        return self.proposals


def centre(found):
    return pytest.approx(boxes.centres(np.array(found.box)), abs=4)


def test_confidence_is_gathered_over_frames(stage):
    script = Script()
    follower = Follower(detector=script, label="card")
    steady, another_kind = (
        Detection(stage.box(100, 150), 0.6, "card"),
        Detection(stage.box(200, 50)),
    )
    answers = []
    for ghost in (200, 280, 360):
        script.proposals = [Detection(stage.box(ghost, 250), 0.99, "card"), steady, another_kind]
        answers.append((follower.state, follower.update(stage.at(100, 150))))
    assert answers[:2] == [("searching", None)] * 2
    assert answers[2][1].box == steady.box
    follower.update(stage.at(100, 150))
    assert script.calls == 3


def test_weak_proposals_choose_nothing(stage):
    weak = Detection(stage.box(100, 150), 0.3, "card", confident=False)
    follower = Follower(detector=lambda image: [weak], label="card")
    assert not any(follower.update(stage.at(100, 150)) for _ in range(10))


def test_the_detector_finds_a_lost_object_at_once_at_any_size(stage):
    script = Script()
    follower = Follower(detector=script)
    follower.start(stage.at(60, 60), stage.box(60, 60), "card")
    assert follower.update(stage.frame()) is None
    script.proposals = [Detection(stage.box(320, 220, 2.2), 0.9, "card")]
    assert centre(follower.update(stage.at(320, 220, 2.2))) == (320, 220)


def test_an_object_that_comes_back_changed_is_recognised_anew(stage):
    script = Script()
    follower = Follower(detector=script, label="card", confirm_frames=1)
    script.proposals = [Detection(stage.box(100, 150), 0.9, "card")]
    assert follower.update(stage.at(100, 150))
    script.proposals = []
    assert not any(follower.update(stage.frame()) for _ in range(8))
    script.proposals = [Detection((260, 110, 340, 190), 0.9, "card")]
    assert centre(follower.update(stage.frame((stage.other, 300, 150)))) == (300, 150)


def test_another_of_the_kind_is_taken_only_after_a_long_wait(stage):
    script, other = Script(), (stage.other, 300, 150)
    follower = Follower(detector=script, label="card", confirm_frames=1)
    bystander = Detection((260, 110, 340, 190), 0.7, "card")
    script.proposals = [bystander, Detection(stage.box(100, 150), 0.9, "card")]
    assert centre(follower.update(stage.frame((stage.card, 100, 150), other))) == (100, 150)
    script.proposals, alone = [bystander], stage.frame(other)
    assert not any(follower.update(alone) for _ in range(LOYAL_FRAMES))
    assert centre(follower.update(alone)) == (300, 150)


def test_a_real_detector_chooses_a_balloon(balloons, balloon_model):
    images, truth = balloons
    follower = Follower(detector=Detector(balloon_model), label="balloon")
    found = [follower.update(image) for image in images[:10]]
    assert boxes.iou(np.array([found[-1].box]), truth[9]).max() > 0.6


def test_labels_are_checked(balloon_model):
    with pytest.raises(IsmError, match="did you mean 'balloon'"):
        Follower(detector=Detector(balloon_model), label="baloon")
    with pytest.raises(IsmError, match="needs a model"):
        Follower(label="balloon")


@pytest.mark.parametrize("peer_all_along", [False, True])
def test_a_box_that_the_detector_keeps_disowning_is_given_up(stage, peer_all_along):
    script, image = Script(), stage.frame((stage.card, 100, 150), (stage.other, 300, 150))
    follower = Follower(detector=script, label="card", confirm_frames=1)
    other = Detection((260, 110, 340, 190), 0.7, "card")
    script.proposals = [Detection(stage.box(100, 150), 0.9, "card"), *[other] * peer_all_along]
    assert centre(follower.update(image)) == (100, 150)
    script.proposals = [other]
    found = [follower.update(image) for _ in range(50)]
    assert centre(found[-1]) == ((100, 150) if peer_all_along else (300, 150))
    assert script.calls == 4


@pytest.mark.parametrize("zoom", [0.5, 2])
def test_the_object_is_kept_when_the_resolution_changes(stage, zoom):
    follower, image = Follower(), stage.at(100, 150)
    follower.start(image, stage.box(100, 150))
    found = follower.update(cv2.resize(image, None, fx=zoom, fy=zoom))
    assert found.box == pytest.approx(zoom * np.array(stage.box(100, 150)), abs=3)
