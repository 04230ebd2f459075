"""The follower and the teacher, told what to do through topics."""

import shutil

import cv2
import numpy as np
import pytest
from ros.talk import ask, boxes_in, connect, diagnosis, frame, ids_in, reaches, request, tell
from sensor_msgs.msg import Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray, LabelInfo

from benchmarks.ros_camera import SIGN
from benchmarks.ros_rig import feed, until
from ism_tracker import Model
from ism_tracker.drawing import colour_of
from ism_tracker.ros.messages import pixels_of
from ism_tracker.types import boxes


def sign_at(index):
    return 100 + 3 * index, 370, 190 + 3 * index, 460


@pytest.fixture
def clip(frames):
    """The demo scene, with a sign like nothing else in it sliding by."""
    pictures = [pixels.copy() for pixels in frames]
    for index, pixels in enumerate(pictures):
        pixels[boxes.pixel_bounds(sign_at(index), 640, 480)] = SIGN
    return pictures


def best_overlap(message, *truth):
    return boxes.iou(boxes_in(message), boxes.stack(truth)).max(initial=0)


def test_a_box_is_followed_lost_and_found_again(rig, clip):
    node = rig.start("follower")
    camera, followed = connect(rig, "followed")
    states = rig.inbox(String, "target_state", latched=True)
    reaches(states, "idle")
    for index in range(4):
        assert not ask(camera, frame(100 + index / 30, clip[index]), followed).detections
    target = request(sign_at(0), "toy", seconds=100)
    tell(rig, "target", target, lambda: states[-1].data == "searching")
    for index in range(4, 25):
        answer = ask(camera, frame(100 + index / 30, clip[index]), followed)
    assert best_overlap(answer, sign_at(24)) > 0.7
    assert answer.detections[0].results[0].hypothesis.class_id == "toy"
    reaches(states, "found")

    def show(pixels, state, start):
        feed(
            lambda seconds: camera.publish(frame(seconds, pixels)),
            lambda: states[-1].data == state,
            start,
        )
        return ask(camera, frame(start + 999, pixels), followed)

    assert not show(clip[0] * 0, "lost", 1000).detections
    assert best_overlap(show(clip[25], "found", 2000), sign_at(25)) > 0.6

    tell(rig, "target", request((900, 900, 950, 950)), lambda: states[-1].data == "searching")
    assert ask(camera, frame(3000, clip[25]), followed).detections, "the old target stays"
    assert "ERROR" in node.log
    assert "box" in reaches(rig.inbox(String, "target_reply", latched=True), "refused")

    # The camera has stopped, so nothing is found any more.
    reaches(states, "lost")
    assert rig.call(Trigger, "follower/cancel").success
    reaches(states, "idle")
    assert not rig.call(Trigger, "follower/cancel").success


def test_a_label_that_the_detector_lacks_is_named(rig, model):
    rig.start("detector", model=model)
    node = rig.start("follower", label="Balloon")
    node.says("unknown label 'Balloon'; did you mean 'balloon'?")
    diagnosis(rig, "follower", lambda it: it["level"] == 1 and "'Balloon'" in it["message"])
    replies = rig.inbox(String, "target_reply", latched=True)
    tell(rig, "target", request(label="balloon"), lambda: replies)
    assert replies[0].data == "accepted: any balloon"


def test_a_label_is_followed_through_a_change_of_size(rig, model, scene, frames):
    for name in ("detector", "tracker"):
        rig.start(name, overrides={"detector": {"model": str(model)}})
    rig.start("follower", label="balloon")
    camera, followed = connect(rig, "followed", 3)
    truth, seconds = boxes.stack(track.box for track in scene.truth(0)), 100
    for zoom in (1, 1.5, 1):
        pixels = cv2.resize(frames[0], None, fx=zoom, fy=zoom)
        seconds = feed(
            lambda seconds, pixels=pixels: camera.publish(frame(seconds, pixels)),
            lambda zoom=zoom, start=seconds: (
                followed
                and followed[-1].header.stamp.sec > start + 1
                and best_overlap(followed[-1], *truth * zoom) > 0.6
            ),
            seconds,
            rate=6,
        )


def test_a_track_is_followed_by_its_id_and_shown(rig, model, frames):
    for name in ("detector", "tracker", "viewer"):
        rig.start(name, model=model)
    rig.start("follower")
    tracks, pictures = rig.inbox(Detection2DArray, "tracks"), rig.inbox(Image, "annotated_image")
    camera, followed = connect(rig, "followed", 4)

    def send(seconds):
        camera.publish(frame(seconds, frames[0]))

    seconds = feed(send, lambda: tracks and len(ids_in(tracks[-1])) > 1, 100, rate=5)
    seconds = feed(send, lambda: pictures[-1].header.stamp.sec > seconds + 1, seconds, rate=5)
    wanted, box = ids_in(tracks[-1])[1], boxes_in(tracks[-1])[1]
    states = rig.inbox(String, "target_state", latched=True)
    tell(rig, "target", request(track=wanted), lambda: states and states[-1].data == "searching")
    seconds = feed(send, lambda: followed[-1].detections, seconds, rate=5)
    assert ids_in(followed[-1]) == [wanted]
    assert best_overlap(followed[-1], box) > 0.8

    def shown():
        window = pixels_of(pictures[-1])[boxes.pixel_bounds(np.add(box, (-3, -3, 3, 3)), 640, 480)]
        return np.all(window == colour_of("following balloon"), axis=2).sum() > 100

    feed(send, shown, seconds, rate=5)


def test_a_label_is_found_with_the_followers_own_model(rig, model, scene, frames):
    node = rig.start("follower", model=model)
    camera, followed = connect(rig, "followed")
    states = rig.inbox(String, "target_state", latched=True)
    label = scene.truth(0)[0].label
    assert f"did you mean '{label}'" in rig.set("follower", "label", label + "s").reason
    tell(rig, "target", request(label="zebra"), lambda: "unknown label 'zebra'" in node.log)
    tell(rig, "target", request(label=label), lambda: states and states[-1].data == "searching")
    feed(
        lambda seconds: camera.publish(frame(seconds, frames[0])),
        lambda: followed and followed[-1].detections,
        100,
    )
    assert best_overlap(followed[-1], *(track.box for track in scene.truth(0))) > 0.6


@pytest.mark.parametrize("has_model", [False, True])
def test_one_box_teaches_the_running_detector(has_model, rig, model, scene, clip, tmp_path):
    mine = shutil.copy(model, tmp_path / "mine.ism")
    rig.start("detector", **({"model": mine} if has_model else {}))
    rig.start("teacher", folder=tmp_path / "models", seconds=4, features="edges")
    camera, detections = rig.publisher(Image, "image", 2), rig.inbox(Detection2DArray, "detections")
    states = rig.inbox(String, "teaching_state", latched=True)
    labels = rig.inbox(LabelInfo, "label_info", latched=True)
    tell(rig, "example", request(label="sign"), lambda: states and "needs a box" in states[-1].data)

    def show(seconds):
        camera.publish(frame(seconds, clip[min(round((seconds - 1) * 15), len(clip) - 1)]))

    example = request(sign_at(0), "sign", seconds=1)
    tell(rig, "example", example, lambda: states[-1].data == "waiting")
    feed(lambda _: show(1), lambda: states[-1].data != "waiting")
    feed(show, lambda: not states[-1].data.startswith("collecting"))
    path = reaches(states, "done").removeprefix("done: ")

    expected = ({"sign"} | set(Model.load(model).labels)) if has_model else {"sign"}
    assert set(Model.load(path).labels) == expected
    until(lambda: labels and {each.class_name for each in labels[-1].class_map} == expected)
    assert mine.read_bytes() == model.read_bytes()
    elsewhere = scene.picture(200).image
    elsewhere[30:120, 480:570] = SIGN
    assert best_overlap(ask(camera, frame(5000, elsewhere), detections), (480, 30, 570, 120)) > 0.6
