"""Detector and tracker together, in separate processes."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ros.talk import SLOW_DETECTOR, ask, boxes_in, connect, diagnosis, found, frame, hears, ids_in
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from benchmarks import ros_people
from benchmarks.ros_rig import IMAGE_PROFILE, PATIENCE, feed, paced, until
from ism_tracker import Detector, Tracker, VideoDetector
from ism_tracker.io.images import write_image
from ism_tracker.ros.messages import pixels_of
from ism_tracker.types import boxes

NODES = ("detector", "tracker", "viewer", "follower", "teacher", "player", "replay")
COUNT_OBJECTS = """
import gc, signal
def count(*_):
    gc.collect()
    print(f"{len(gc.get_objects())} objects", flush=True)
signal.signal(signal.SIGUSR1, count)
"""


def has_tracks(tracks):
    return tracks and ids_in(tracks[-1])


@pytest.mark.parametrize(("simulated", "rate"), [("false", 100), ("true", 7)])
def test_the_nodes_track_as_python_does_whatever_the_clock(simulated, rate, rig, model, frames):
    rig.start("detector", model=model, use_sim_time=simulated)
    rig.start("tracker", max_wait=30, use_sim_time=simulated)
    camera, tracks = connect(rig, "tracks", 2)
    hears(rig, "tracker", "evidence", "label_info")
    # A busy machine may have left the detector behind during the warm-up.
    detections = rig.inbox(Detection2DArray, "detections")
    feed(lambda seconds: ask(camera, frame(seconds), tracks), lambda: detections, 100)
    for seconds in range(500, 504):
        ask(camera, frame(seconds), detections)
    detector, tracker = VideoDetector(Detector.load(model)), Tracker()
    for index in paced(range(15), rate):
        seconds, pixels = 1000 + index / 30, frames[index]
        answer = ask(camera, frame(seconds, pixels), tracks)
        expected = tracker.update(detector.detect(pixels, seconds, weak=True), seconds, pixels)
        assert ids_in(answer) == [str(track.id) for track in expected]
        assert boxes_in(answer) == pytest.approx(boxes.stack(t.box for t in expected), abs=0.05)
    assert expected


def test_the_player_waits_until_no_frame_would_be_lost(rig, model, frames, tmp_path):
    for index in range(8):
        write_image(tmp_path / f"{index}.png", frames[index])
    images = rig.inbox(Image, "image", wait=False)
    tracks = rig.inbox(Detection2DArray, "tracks", wait=False)
    player = rig.start("player", source=tmp_path, rate=8, wait_for="detector tracker probe")
    rig.start("detector", model=model)
    rig.start("tracker")
    assert player.popen.wait(PATIENCE) == 0
    until(lambda: len(tracks) == len(images) == 8, "all frames")
    assert tracks.stamps == images.stamps
    assert all(map(np.array_equal, map(pixels_of, images), frames))
    assert ids_in(tracks[-1])


def test_people_in_real_video(data, rig, tmp_path):
    model = ros_people.teach_people(data, tmp_path, ["TUD-Stadtmitte"])
    run = ros_people.track_people(rig, model, data / "mot/TUD-Campus", rate=8)
    assert run.answered >= 0.95
    # The same model scores 20 without ROS: in another place, `edges` is sure of few walkers.
    assert run.scores.hota > 14


def test_tracks_come_at_camera_rate_behind_a_slow_detector(rig, model, scene, frames):
    rig.start("detector", model=model, prelude=SLOW_DETECTOR.format(0.3))
    node = rig.start("tracker")
    detections = rig.inbox(Detection2DArray, "detections")
    camera, tracks = connect(rig, "tracks", 2)
    detections.clear()
    sent = [frame(100 + index / 30, pixels) for index, pixels in enumerate(frames)]
    for message in paced(sent, 12):
        camera.publish(message)
    last = until(lambda: tracks.answer_to(sent[-1]))
    assert tracks.stamps == sorted(set(tracks.stamps))
    assert len(tracks) > 2 * len(detections)
    assert "time went back" not in node.log
    truth = boxes.stack(track.box for track in scene.truth(len(frames) - 1))
    assert len(last.detections) >= len(truth) - 1
    assert boxes.iou(boxes_in(last), truth).max(axis=1).min() > 0.5


def test_messages_leave_no_objects_behind(rig):
    node = rig.start("tracker", prelude=COUNT_OBJECTS)
    detections = rig.publisher(Detection2DArray, "detections")
    tracks = rig.inbox(Detection2DArray, "tracks")
    feed(lambda seconds: detections.publish(found(seconds / 20)), lambda: tracks)
    for lap in range(3):
        tracks.clear()
        for index in range(300):
            ask(detections, found(100 + 10 * lap + index / 30, (10, 10, 50, 50)), tracks)
        node.popen.send_signal(signal.SIGUSR1)
        until(lambda lap=lap: node.log.count("objects") > lap)
    _, before, after = map(int, re.findall(r"(\d+) objects", node.log))
    assert after - before < 200


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_every_idle_node(number, rig, model):
    nodes = [rig.start(name, model=model) for name in NODES]
    for name in NODES:
        assert not rig.set(name, "unknown", 0).successful
    assert [node.stop(number) for node in nodes] == [0] * len(NODES)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_nodes_in_mid_frame(number, rig, model):
    stuck = rig.start("detector", model=model, prelude=SLOW_DETECTOR.format(3600))
    rig.start("player", wait_for="detector")
    stuck.says("detecting")
    assert stuck.stop(number) == 0
    for name in ("detector", "tracker", "viewer", "follower"):
        rig.start(name, model=model)
    pictures = rig.inbox(Image, "annotated_image")
    until(lambda: len(pictures) > 5)
    assert [node.stop(number) for node in rig.processes[1:]] == [0] * 5


def test_a_signal_during_the_start_is_as_quiet(rig):
    node = rig.start("detector", model="builtin:demo")
    node.says("teaching the demo's objects")
    assert node.stop() == 0


def test_on_numpy_2_only_the_annotated_image_is_lost(rig, model, frames):
    numpy2 = {"PYTHONPATH": f"{sys.prefix}/numpy2:{os.environ['PYTHONPATH']}"}
    nodes = [rig.start(name, model=model, environment=numpy2) for name in NODES[:3]]
    camera, tracks = connect(rig, "tracks", 2)
    feed(lambda seconds: camera.publish(frame(seconds, frames[0])), lambda: has_tracks(tracks), 100)
    assert "cv_bridge does not work with NumPy 2" in diagnosis(rig, "viewer")["message"]
    for node in nodes[:2]:
        libraries = Path(f"/proc/{node.popen.pid}/maps").read_text()
        assert "/numpy2/numpy/" in libraries
        assert "cv_bridge" not in libraries
        assert "sklearn" not in libraries


def test_detector_and_tracker_on_two_hosts(rig, model):
    """Each host is a network namespace. The test's own holds the camera and the tracker."""
    other = rig.run("unshare", "--net", "--mount", "env", "--default-signal", "sleep", "infinity")
    pid = other.popen.pid
    until(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n")
    there = ["nsenter", f"--target={pid}", "--net", "--mount", f"--wd={os.getcwd()}"]
    for command in (
        f"ip link add near type veth peer name far netns {pid}",
        "ip address add 192.0.2.1/24 dev near",
        "ip link set near up",
        *(
            " ".join([*there, command])
            for command in (
                "ip address add 192.0.2.2/24 dev far",
                "ip link set far up",
                "ip link set lo up",
                "mount -t tmpfs tmpfs /dev/shm",
            )
        ),
    ):
        subprocess.run(command.split(), check=True)
    # Fast DDS lists the interfaces once, as it starts, and only those that are running by then.
    for show in (["ip", "link", "show", "near"], [*there, "ip", "link", "show", "far"]):
        until(lambda show=show: b"state UP" in subprocess.check_output(show), "the link")
    near, far = {"ROS_STATIC_PEERS": "192.0.2.2"}, {"ROS_STATIC_PEERS": "192.0.2.1"}
    rig.start("detector", model=model, prefix=there, environment=far)
    rig.start("tracker", environment=near)
    rig.start("player", rate=5, loop="true", wait_for="detector", environment=near | IMAGE_PROFILE)
    tracks = rig.inbox(Detection2DArray, "tracks")
    until(lambda: has_tracks(tracks), "tracks")
    statistics = Path(f"/proc/{pid}/net/dev").read_text().partition("far:")[2].split()
    assert int(statistics[0]) > 640 * 480 * 3, "the images crossed the link"


COUNT_DECODINGS = """
from ism_tracker.io.image_messages import ImageDecoder
def telling(self, message, decode=ImageDecoder.__call__):
    print(f"decoding {message.header.stamp.sec}.", flush=True)
    return decode(self, message)
ImageDecoder.__call__ = telling
"""


def test_in_one_process_each_frame_is_received_and_decoded_once(rig, model, frames):
    settings = {"detector": {"model": str(model)}, "follower": {"label": "balloon"}}
    process = rig.start("pipeline", nodes=NODES[:5], overrides=settings, prelude=COUNT_DECODINGS)
    pictures, followed = (
        rig.inbox(Image, "annotated_image"),
        rig.inbox(Detection2DArray, "followed"),
    )
    camera, tracks = connect(rig, "tracks")
    feed(
        lambda seconds: camera.publish(frame(seconds, frames[0])),
        lambda: pictures and followed and followed[-1].detections,
        100,
    )
    last = frame(2000, frames[0])
    camera.publish(last)
    until(lambda: tracks.answer_to(last) and followed.answer_to(last))
    assert process.log.count("decoding 2000.") == 1
    # A pause brings a spare subscription, which goes with the next frame.
    feed(
        lambda seconds: camera.publish(frame(seconds, frames[0])),
        lambda: camera.get_subscription_count() == 1,
        2001,
    )
    assert rig.set("tracker", "max_wait", 0.2).successful
    assert process.log.count("looking for balloon") == 1
    assert f"[{rig.namespace[1:]}.follower]: target: found" in process.log
    assert process.stop() == 0


WITH_EMBEDDINGS = """
import dataclasses, numpy
from ism_tracker import Tracker, VideoDetector
def embedding(self, *frame, detect=VideoDetector.detect, **options):
    return [
        dataclasses.replace(each, embedding=numpy.float32([each.score, 0.6, 0.8]))
        for each in detect(self, *frame, **options)
    ]
def telling(self, found, *rest, update=Tracker.update, **options):
    if found and all(each.embedding is not None for each in found):
        fits = [numpy.allclose(each.embedding, [each.score, 0.6, 0.8]) for each in found]
        print("embeddings fit:", all(fits), flush=True)
    return update(self, found, *rest, **options)
VideoDetector.detect, Tracker.update = embedding, telling
"""


def test_each_embedding_reaches_the_tracker_with_its_detection(rig, model, frames):
    rig.start("detector", model=model, prelude=WITH_EMBEDDINGS)
    tracker = rig.start("tracker", prelude=WITH_EMBEDDINGS)
    camera = rig.publisher(Image, "image", 2)
    feed(
        lambda seconds: camera.publish(frame(seconds, frames[0])),
        lambda: tracker.log.count("embeddings fit") > 5,
    )
    assert "fit: False" not in tracker.log
