import numpy as np

from ism_tracker.demo.scene import Scene, teaching_pictures
from ism_tracker.drawing import TrackPainter, colour_of, draw_detections
from ism_tracker.drawing.marks import draw_caption
from ism_tracker.types import boxes
from ism_tracker.types.detections import Detection, Evidence
from ism_tracker.types.tracks import Track


def blank():
    return np.zeros((200, 300, 3), np.uint8)


def drawn(detection, **options):
    image = blank()
    draw_detections(image, [detection], **options)
    return image


def test_a_detection_shows_its_box_angle_mask_and_evidence():
    box = (100, 80, 200, 120)
    evidence = Evidence(np.array([3]), np.array([[120.0, 100]]), np.array([1.0]), 0)
    plain = drawn(Detection(box, label="thé 猫\n", evidence=evidence))
    assert tuple(plain[120, 150]) == colour_of("thé 猫\n")
    assert not plain[90:110, 110:190].any()
    assert drawn(Detection(box, evidence=evidence), evidence=True)[100, 120].any()
    assert drawn(Detection(box, angle=np.pi / 2))[50, 150].any()
    masked = drawn(Detection(box, mask=np.tri(40, 100, dtype=bool)))
    assert (masked[110, 110].any(), masked[90, 190].any()) == (True, False)


def test_boxes_far_outside_the_image_do_no_harm():
    image = drawn(Detection((-1e9, -50, 1e9, 1e12), confident=False))
    assert not image[50:150].any()


def test_trails_fade_and_hidden_tracks_are_set_apart():
    def paint(left, stamp, seen=True):
        image = blank()
        painter.draw(image, [Track(1, (left, 80, left + 40, 120), 1, "mug", seen=seen)], stamp)
        return image

    painter = TrackPainter()
    paint(0, 0.0)
    assert paint(100, 1.0)[100, 60].any()
    assert not paint(200, 2.0)[100, 60].any()
    assert not paint(0, 0.0)[100, 150].any()
    solid, dashed = paint(0, 0.1)[115:125], paint(0, 0.2, seen=False)[115:125]
    assert 0 < dashed.sum() < 0.6 * solid.sum()


def test_the_scene_has_what_the_demo_promises():
    scene = Scene(0)
    truth = [scene.truth(index) for index in range(0, len(scene), 5)]
    places = np.array([[track.box for track in tracks] for tracks in truth])
    assert max((boxes.iou(frame, frame) - np.eye(4)).max() for frame in places) > 0.2
    assert np.all(boxes.sizes(places).max(axis=0) > 1.4 * boxes.sizes(places).min(axis=0))
    assert np.array_equal(boxes.clip(places, 640, 480), places)
    assert {track.id for tracks in truth for track in tracks if not track.seen} == {1, 2, 3, 4}
    assert np.array_equal(scene.picture(7).image, Scene(0).picture(7).image)
    assert Scene(1, 1280, 720).picture(0).image.shape == (720, 1280, 3)


def test_teaching_pictures_hold_whole_balloons_with_masks():
    examples = [one for p in teaching_pictures() for one in p.instances if not one.ignored]
    assert len(examples) > 40
    assert all(0.45 < one.mask.mean() < 0.7 for one in examples)


def test_labels_in_other_scripts_are_told_apart():
    captions = set()
    for label in ("杯子", "瓶子", "чай", "сок", "thé", "the", "??"):
        draw_caption(image := blank(), label, np.zeros(2), (255, 255, 255))
        captions.add(image.tobytes())
    assert len(captions) == 7
