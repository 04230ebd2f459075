"""Nodes that are killed, hang, go deaf or are flooded."""

import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from ros.talk import SLOW_DETECTOR, ask, connect, diagnosis, found, frame, ids_in
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from benchmarks.ros_recovery import Robot, kills
from benchmarks.ros_rig import PATIENCE, feed, until
from ism_tracker.ros.inputs import MAX_BYTES, MessageCache
from ism_tracker.ros.messages import ImageFrame, pixels_of

HOLDS_THE_GIL = """
import ctypes
from ism_tracker import VideoDetector
VideoDetector.detect = lambda *_, **__: ctypes.PyDLL(None).sleep(3600)
"""
DEAF_SUBSCRIPTIONS = """
import os, rclpy.node
subscribe, made = rclpy.node.Node.create_subscription, []
def deafened(self, kind, topic, callback, *rest, **options):
    if topic.endswith("/image"):
        made.append(topic)
        callback = (lambda _: None) if {} else callback
    return subscribe(self, kind, topic, callback, *rest, **options)
rclpy.node.Node.create_subscription = deafened
"""


def test_the_pipeline_answers_after_each_kill_with_what_it_was_taught(rig):
    """The short form of benchmarks/ros_recovery.py, which also times it."""
    robot = Robot(rig, (320, 240))
    assert [name for name, _ in kills(robot, 6)] == list(robot.processes)


@pytest.mark.parametrize("prelude", [HOLDS_THE_GIL, SLOW_DETECTOR.format(3600)], ids=["GIL", "job"])
def test_a_node_that_hangs_exits_and_says_where(prelude, rig, model):
    node = rig.start("detector", model=model, prelude=prelude, watchdog=0.5)
    camera = rig.publisher(Image, "image")
    feed(lambda seconds: camera.publish(frame(seconds)), lambda: not node.alive)
    assert node.popen.wait(PATIENCE) == 1
    assert "in _answer" in node.log


def test_a_deaf_subscription_gives_way_to_best_effort_and_then_to_a_new_one(rig, model):
    deaf = DEAF_SUBSCRIPTIONS.format("len(made) == 1")
    deaf += "from ism_tracker.ros import inputs; inputs.REST_SECONDS = 3"
    rig.start("detector", model=model, prelude=deaf)
    camera, detections = rig.publisher(Image, "image"), rig.inbox(Detection2DArray, "detections")

    def subscribed(kind):
        listeners = rig.node.get_subscriptions_info_by_topic("image")
        return [each.qos_profile.reliability.name for each in listeners] == [kind]

    def send(seconds):
        camera.publish(frame(seconds))

    seconds = feed(send, lambda: detections and subscribed("BEST_EFFORT"))
    feed(send, lambda: subscribed("RELIABLE"), seconds)
    ask(camera, frame(2000), detections)
    assert detections.stamps == sorted(set(detections.stamps))


def test_a_node_that_is_deaf_after_a_kill_restarts_in_place(rig, model):
    deaf = DEAF_SUBSCRIPTIONS.format('"ISM_TRACKER_RESTARTS" not in os.environ')
    first = rig.start("detector", model=model, prelude=deaf)
    camera = rig.publisher(Image, "image")
    first.says("though it has a publisher")
    assert "restarting" not in first.log, "no process was killed, so the camera is merely silent"
    first.stop(signal.SIGKILL)
    second = rig.start("detector", model=model, prelude=deaf)
    detections = rig.inbox(Detection2DArray, "detections", wait=False)
    feed(lambda seconds: camera.publish(frame(seconds)), lambda: detections)
    assert second.alive
    assert "restarting" in second.log


def test_any_deaf_node_restarts_once_if_it_has_nothing_to_lose(rig, model):
    impatient = DEAF_SUBSCRIPTIONS.format(True)
    impatient += "from ism_tracker.ros import state; state.UNPROVOKED_SECONDS = 1"
    nodes = [rig.start(name, model=model, prelude=impatient) for name in ("detector", "follower")]
    assert rig.set("follower", "label", "balloon").successful
    rig.publisher(Image, "image", 2)
    until(lambda: nodes[0].log.count("looking for") == 2)
    for node in nodes:
        until(lambda node=node: "it has a publisher" in node.log.rpartition("looking for")[2])
    assert [node.log.count("restarting") for node in nodes] == [1, 0]


def test_a_restarted_tracker_uses_no_id_again(rig):
    boxes = rig.publisher(Detection2DArray, "detections", listeners=0)
    tracks, seen = rig.inbox(Detection2DArray, "tracks", wait=False), []
    for number, first_id in ((signal.SIGKILL, 7), (signal.SIGINT, 7), (signal.SIGINT, 0)):
        node = rig.start("tracker", first_id=first_id)
        tracks.clear()
        feed(
            lambda seconds: boxes.publish(found(seconds, (10, 10, 50, 50))),
            lambda: tracks and ids_in(tracks[-1]),
        )
        seen += ids_in(tracks[-1])
        node.stop(number)
    assert seen[0] == "7"
    assert [int(each) // 100 for each in seen] == [0, 1, 2]


def test_diagnostics_do_not_say_ok_before_the_first_frame(rig, model):
    rig.start("detector", model=model)
    assert diagnosis(rig, "detector")["level"] == 1
    camera, _ = connect(rig, "detections")
    reports = rig.inbox(DiagnosticArray, "/diagnostics")
    feed(
        lambda seconds: camera.publish(frame(seconds)),
        lambda: reports and reports[-1].status[0].message == "running",
        100,
    )


def test_a_cache_of_large_frames_is_bounded_in_bytes():
    cache, large = MessageCache(), frame(0, np.zeros((1080, 1920, 3), np.uint8))
    for seconds in range(40):
        large.header = frame(seconds).header
        cache.add(ImageFrame(large, pixels_of))
    kept = [each for seconds in range(40) if (each := cache.at(seconds * 10**9))]
    assert MAX_BYTES / 2 < sum(each.nbytes for each in kept) <= MAX_BYTES
    assert kept[-1] is cache.newest
