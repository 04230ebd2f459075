"""The viewer's image and markers."""

import cv2
import numpy as np
import pytest
from ros.talk import ask, found, frame, raw_image
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import Marker, MarkerArray

from benchmarks.ros_rig import feed, until
from ism_tracker.drawing import colour_of
from ism_tracker.ros.messages import pixels_of


def subscriptions(rig):
    until(lambda: ("viewer", rig.namespace) in rig.node.get_node_names_and_namespaces())
    return {
        name for name, _ in rig.node.get_subscriber_names_and_types_by_node("viewer", rig.namespace)
    }


def tracked(seconds, box, identity="7"):
    message = found(seconds, box)
    message.detections[0].id = identity
    return message


def test_it_listens_only_while_it_is_watched(rig):
    rig.start("viewer")
    assert rig.set("viewer", "show_hidden", True).successful
    assert not subscriptions(rig)
    watcher = rig.node.create_subscription(Image, "annotated_image", print, 1)
    until(lambda: f"{rig.namespace}/image" in subscriptions(rig))
    assert f"{rig.namespace}/masks" not in subscriptions(rig)
    rig.node.destroy_subscription(watcher)
    until(lambda: not subscriptions(rig))


def test_true_colours_with_each_box_on_its_own_frame(rig):
    rig.start("viewer")
    pictures = rig.inbox(Image, "annotated_image")
    camera = rig.publisher(Image, "image")
    orange = np.full((120, 160, 3), (20, 120, 230), np.uint8)
    packed = cv2.cvtColor(orange, cv2.COLOR_BGR2YUV_YUY2)

    def webcam(seconds):
        return raw_image(seconds, "yuv422_yuy2", 160, 120, 320, packed)

    feed(lambda seconds: camera.publish(webcam(seconds)), lambda: pictures)
    assert pixels_of(pictures[0]).astype(int) == pytest.approx(orange, abs=3)

    tracks = rig.publisher(Detection2DArray, "tracks")

    def left_at(seconds):
        return 20 + 60 * (round(seconds * 15) % 2)

    def send(seconds):
        camera.publish(webcam(seconds))
        tracks.publish(tracked(seconds, (left_at(seconds), 60, left_at(seconds) + 40, 110)))

    def boxed():
        return [each for each in pictures[:] if pixels_of(each)[100].std(axis=0).max() > 5]

    feed(send, lambda: len(boxed()) > 5, start=2000)
    for picture in boxed():
        left = left_at(picture.header.stamp.sec + picture.header.stamp.nanosec / 1e9)
        edge = pixels_of(picture)[100, left].astype(int)
        assert edge == pytest.approx(np.array(colour_of(7)), abs=25)


def test_evidence_and_masks_are_drawn_on_request(rig, model, frames):
    rig.start("detector", model=model)
    rig.start("viewer")
    pictures = rig.inbox(Image, "annotated_image")
    camera = rig.publisher(Image, "image", 2)

    def marked():
        return pictures and np.any(pixels_of(pictures[-1]) != frames[0], axis=2).sum()

    def send(seconds):
        camera.publish(frame(seconds, frames[0]))

    seconds = feed(send, lambda: pictures)
    assert marked() == 0
    rig.set("viewer", "show_evidence", True)
    seconds = feed(send, marked, seconds, rate=5)
    with_evidence = max(marked(), 5000)
    rig.set("viewer", "show_masks", True)
    feed(send, lambda: marked() > with_evidence + 3000, seconds, rate=5)


def test_markers_stand_at_the_pose_and_go_with_their_track(rig):
    rig.start("viewer")
    markers = rig.inbox(MarkerArray, "markers")
    tracks = rig.publisher(Detection2DArray, "tracks")
    feed(lambda seconds: tracks.publish(tracked(seconds, (0, 0, 90, 90), "a")), lambda: markers)
    assert f"{rig.namespace}/image" not in subscriptions(rig)
    assert len(markers[0].markers[0].points) == 5

    def answer(message):
        tracks.publish(message)
        until(lambda: markers[-1].markers[0].header == message.header)
        return markers[-1].markers

    for step in range(3):
        message = tracked(2000 + step, (0, 0, 90, 90))
        message.detections[0].results[0].pose.pose.position.z = 2.0 + step
        ball, caption, *trail = answer(message)
    assert (ball.type, ball.pose.position.z, caption.text) == (Marker.SPHERE, 4.0, "mug 7")
    assert [point.z for point in trail[0].points] == [2, 3, 4]
    assert [(each.id, each.action) for each in answer(found(2003))] == [
        (number, Marker.DELETE) for number in range(3)
    ]


def test_the_compressed_image_is_made_alone_and_follows_a_remapping(rig, frames):
    rig.start("viewer", remap={"annotated_image": "view"})
    jpegs, camera = rig.inbox(CompressedImage, "view/compressed"), rig.publisher(Image, "image")
    feed(lambda seconds: camera.publish(frame(seconds, frames[0])), lambda: jpegs)
    assert len(jpegs[0].data) < frames[0].nbytes / 10
    assert cv2.PSNR(pixels_of(jpegs[0]), frames[0]) > 28
    assert rig.set("viewer", "annotated_width", 200).successful
    assert pixels_of(ask(camera, frame(2000, frames[0]), jpegs)).shape == (120, 160, 3)


def test_a_thermal_camera_is_shown_with_its_contrast_and_steadily(rig, frames):
    rig.start("viewer")
    pictures, camera = rig.inbox(Image, "annotated_image"), rig.publisher(Image, "image")
    grey = cv2.cvtColor(frames[0], cv2.COLOR_BGR2GRAY)
    heat = grey + np.uint16(7936)
    feed(lambda seconds: camera.publish(frame(seconds, heat)), lambda: pictures)
    assert pixels_of(pictures[0]).std() > 0.8 * grey.std()
    hot = heat.copy()
    hot[0, 0] = 16000
    after = ask(camera, frame(2000, hot), pictures)
    assert pixels_of(after).mean() == pytest.approx(pixels_of(pictures[0]).mean(), abs=2)
