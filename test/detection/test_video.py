"""Detection in video: what is searched when, and what is reported meanwhile."""

import cv2
import drawn
import numpy as np
import pytest

from ism_tracker import Detection, Detector, IsmError, Pipeline, Tracker, VideoDetector
from ism_tracker.demo.scene import Scene
from ism_tracker.detection.crop_memory import REUSE, CropMemory
from ism_tracker.detection.video import VideoSearch
from ism_tracker.types import boxes
from ism_tracker.types.pictures import Frame

RATE, SIDE = 30, 40
WALL = cv2.resize(np.random.default_rng(0).integers(0, 180, (30, 90, 3), np.uint8), (1440, 480))


def view(*corners, pan=0):
    """A wall with a white frame at each corner."""
    image = WALL[:, pan : pan + 640].copy()
    for x, y in corners:
        image[y : y + SIDE, x : x + SIDE] = 255
        image[y + 10 : y + 30, x + 10 : x + 30] = 0
    return image


class WhiteFinder:
    """Counts the frames' worth of pixels that it is given."""

    def __init__(self):
        self.frames = 0.0
        self.video = VideoSearch(self.search, 24, 0.17)

    def search(self, image, _min_size, _memory):
        self.frames += image[..., 0].size / (640 * 480)
        stats = cv2.connectedComponentsWithStats((image.min(axis=2) > 250).astype(np.uint8))[2]
        return [Detection((x, y, x + w, y + h), 0.8, confident=True) for x, y, w, h, _ in stats[1:]]

    def play(self, images):
        return [self.video.detect(image, index / RATE) for index, image in enumerate(images)]


def test_a_moving_camera_is_searched_six_times_a_second_and_boxes_keep_up():
    finder, places = WhiteFinder(), [(500 - 7 * index, 100 + 2 * index) for index in range(60)]
    answers = finder.play(view(place, pan=9 * index) for index, place in enumerate(places))
    assert 12 <= finder.frames < 13
    for (found,), (x, y) in zip(answers, places, strict=True):
        assert found.box == pytest.approx((x, y, x + SIDE, y + SIDE), abs=2)
    assert sum(found.followed for (found,) in answers) > 40


def test_a_still_camera_is_searched_only_where_it_changes():
    finder = WhiteFinder()
    answers = finder.play(view((400, 300), (50 + 2 * index, 60)) for index in range(60))
    assert finder.frames < 4
    assert {len(found) for found in answers} == {2}


@pytest.mark.parametrize("speed", [0, 6])
@pytest.mark.parametrize("arrival", range(11, 16))
def test_a_new_object_has_an_id_within_a_fifth_of_a_second(arrival, speed):
    images = [view(*[(300, 200)] * (i >= arrival), pan=speed * i) for i in range(arrival + 7)]
    tracker = Tracker()
    for index, (image, found) in enumerate(zip(images, WhiteFinder().play(images), strict=True)):
        tracks = tracker.update(found, index / RATE, image)
    assert [track.id for track in tracks] == [1]


@pytest.mark.parametrize("end", range(11, 16))
def test_an_object_that_is_gone_is_not_reported(end):
    answers = WhiteFinder().play(view(*[(300, 200)] * (index < end)) for index in range(20))
    assert [len(found) for found in answers] == [1] * end + [0] * (20 - end)


def test_an_object_without_texture_is_seen_in_every_frame():
    images, tracker = [np.full((480, 640, 3), 90, np.uint8) for _ in range(20)], Tracker()
    for index, image in enumerate(images):
        image[100:260, 100 + 3 * index : 260 + 3 * index] = 255
    answers = enumerate(zip(WhiteFinder().play(images), images, strict=True))
    tracks = [tracker.update(found, index / RATE, image) for index, (found, image) in answers]
    assert [[track.seen for track in own] for own in tracks[2:]] == [[True]] * 18


def test_one_false_find_gets_no_id():
    ghosts, tracker = [[Detection((100, 100, 160, 160), 0.9, confident=True)]], Tracker()
    video = VideoSearch(lambda *_: ghosts.pop() if ghosts else [], 24, 0.17)
    for index in range(15):
        assert not tracker.update(video.detect(view(), index / RATE), index / RATE, view())


@pytest.mark.parametrize(
    ("image", "stamp"),
    [
        (view((90, 90), pan=700), 0.2),
        (view((90, 90))[:300], 0.2),
        (view((90, 90)), 0.0),
        (view((90, 90)), 2.0),
    ],
    ids=["a cut", "another size", "time goes back", "a gap"],
)
def test_a_break_is_searched_at_once(image, stamp):
    finder = WhiteFinder()
    finder.play([view((300, 200))] * 6)
    assert [found.box for found in finder.video.detect(image, stamp)] == [(90, 90, 130, 130)]


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 1), (3, 5), (24, 24)])
def test_tiny_frames(balloon_model, shape):
    video, random = VideoDetector(Detector(balloon_model)), np.random.default_rng(0)
    for index in range(8):
        assert video.detect(random.integers(100, 130, shape, np.uint8), index / RATE) == []


def test_the_pipeline_tracks_as_well_as_with_every_frame_searched(balloon_model):
    pictures = [Scene(0).picture(index) for index in range(45)]
    frames = [Frame(each.image, i / RATE, i + 1, "") for i, each in enumerate(pictures)]
    truths = [boxes.stack(it.box for it in each.instances if not it.ignored) for each in pictures]

    def overlap(**settings):
        results = Pipeline(frames, balloon_model, **settings)
        found = (boxes.stack(track.box for track in each.tracks) for each in results)
        pairs = zip(truths, found, strict=True)
        return np.mean([boxes.iou(*pair).max(axis=1, initial=0).mean() for pair in pairs])

    assert overlap() > overlap(search_period=0) - 0.03 > 0.6


def test_a_followed_mask_and_evidence_move_with_the_box_out_of_the_frame(balloon_model):
    image, video = Scene(1).picture(0).image, VideoDetector(Detector(balloon_model))
    followed = 0
    for index in range(40):
        frame = np.roll(image, -9 * index, axis=1)
        for found in video.detect(frame, index / RATE, masks=True):
            followed += found.followed
            assert found.mask.shape == boxes.cut_out(frame, found.box).shape[:2]
            middle = found.evidence.points.mean(axis=0, keepdims=True)
            assert boxes.within(middle, np.array([found.box]))
    assert followed > 20


def test_pictures_that_are_no_video_are_answered_as_by_the_detector(balloon_model):
    video = VideoDetector(Detector(balloon_model))
    for seconds in range(3):
        image = Scene(1).picture(seconds).image
        found, expected = video.detect(image, seconds), video.detector.detect(image)
        assert [(it.box, it.score) for it in found] == [(it.box, it.score) for it in expected] != []


def test_a_changed_setting_counts_from_the_next_frame(balloon_model):
    image, video = Scene(1).picture(0).image, VideoDetector(Detector(balloon_model))
    assert all(video.detect(image, index / RATE) for index in range(4))
    video.detector.settings = video.detector.settings.changed({"min_score": 1.0})
    assert not video.detect(image, 4 / RATE)


def test_a_callers_mistakes(balloon_model):
    with pytest.raises(IsmError, match="takes a Detector"):
        VideoDetector(balloon_model)
    for stamp in ("now", float("nan")):
        with pytest.raises(IsmError, match="stamp"):
            VideoDetector(Detector(balloon_model)).detect(view(), stamp)
    with pytest.raises(IsmError, match=r"one of .*CPUExecutionProvider"):
        Detector(balloon_model, provider="cuda")


class Verifier:
    """Answers with the mean of a box's blue, and counts its crops."""

    def __init__(self):
        self.memory, self.crops = CropMemory(), 0

    def judge(self, image, found, stamp, strength=0.4):
        def verify(chosen):
            self.crops += len(chosen)
            return np.array([[boxes.cut_out(image, box)[..., 0].mean()] * 5 for box in chosen])

        self.memory.advance(stamp)
        found = np.array(found, float)
        return self.memory.verdicts(image, found, np.full(len(found), strength), verify)


def test_a_verified_object_is_not_verified_again_until_it_is_another():
    verifier = Verifier()
    for index in range(5):
        x = 300 + 4 * index
        (first,) = verifier.judge(view((x, 200)), [(x, 200, x + SIDE, 240)], index / 6).values()
    assert verifier.crops == 1
    (second,) = verifier.judge(255 - view((x, 200)), [(x, 200, x + SIDE, 240)], 1).values()
    assert first[0] > 150 > second[0]


def test_a_crowd_is_verified_whole_at_first_and_new_clutter_a_little_at_a_time():
    grid = [(x, y, x + SIDE, y + SIDE) for x in range(0, 600, 100) for y in range(0, 400, 100)]
    image, verifier = drawn.background(3, 640, 480), Verifier()
    assert len(verifier.judge(image, grid[:12], 0)) == 12
    assert len(verifier.judge(image, grid, 0.2)) <= 12 + REUSE.burst
    assert len(verifier.judge(image, grid, 0.4, strength=0.9)) == 24
