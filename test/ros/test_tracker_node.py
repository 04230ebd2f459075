"""The tracker node, fed as any other detector would feed it."""

import itertools
import math

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from ros.talk import TEXTURE, ask, boxes_in, diagnosis, found, frame, hears, ids_in, raw_image
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_srvs.srv import SetBool, Trigger
from vision_msgs.msg import Detection2DArray

from benchmarks.ros_rig import feed, header_at, paced, until
from ism_tracker.ros.messages import SECOND, as_bytes, states_of

BOX = (60, 40, 100, 80)


class Fed:
    """A tracker that has answered, and has no tracks. Stamps from 100 on are new to it."""

    def __init__(self, rig, **parameters):
        self.process = rig.start("tracker", **parameters)
        self.detections = rig.publisher(Detection2DArray, "detections")
        self.tracks = rig.inbox(Detection2DArray, "tracks")
        feed(lambda seconds: self.detections.publish(found(seconds)), lambda: self.tracks)
        self.see(99)
        self.tracks.clear()

    def see(self, seconds, *corners, **how):
        return ask(self.detections, found(seconds, *corners, **how), self.tracks)


def moving(seconds):
    return tuple(np.add(BOX, np.array([1, 0, 1, 0]) * 20 * (seconds - 100)))


def test_boxes_alone_get_an_id_and_a_state(rig):
    fed = Fed(rig)
    states = rig.inbox(PointCloud2, "track_states")
    diagnosis(rig, "tracker", lambda status: status[f"subscribers {rig.namespace}/track_states"])
    for seconds in 100 + np.arange(20) / 10:
        answer = fed.see(seconds, moving(seconds))
    assert ids_in(answer) == ["1"]
    assert answer.detections[0].results[0].hypothesis.class_id == "mug"
    assert boxes_in(answer)[0] == pytest.approx(moving(seconds), abs=1)
    (state,) = states_of(until(lambda: states.answer_to(answer)))
    assert (state.id, state.seen) == (1, True)
    assert state.velocity == pytest.approx((20, 0), abs=3)
    assert state.age == pytest.approx(1.9, abs=0.01)

    gone = fed.see(103)
    assert ids_in(gone) == []
    assert [state.seen for state in states_of(until(lambda: states.answer_to(gone)))] == [False]


def test_black_frames_are_answered_and_the_id_holds(rig):
    fed = Fed(rig, max_wait=30)
    camera, black = rig.publisher(Image, "image"), np.zeros_like(TEXTURE)
    hears(rig, "tracker", "image")
    answers = []
    for index, visible in enumerate([False] + [True] * 5 + [False] * 3 + [True] * 2):
        seconds = 100 + index / 30
        camera.publish(frame(seconds, TEXTURE if visible else black))
        answers.append(ids_in(fed.see(seconds, *[BOX] * visible)))
    assert answers[0] == []
    assert answers[5:] == [["1"]] * 6
    assert "ERROR" not in fed.process.log


def test_time_going_back_clears_the_tracks_with_one_line(rig):
    fed = Fed(rig)
    laps = []
    for _ in range(2):
        fed.tracks.clear()
        sent = [found(100 + index / 10, BOX) for index in range(6)]
        for message in sent:
            fed.detections.publish(message)
        until(lambda sent=sent: fed.tracks.answer_to(sent[-1]))
        laps.append([ids_in(fed.tracks.answer_to(message)) for message in sent])
    assert [lap[-1] for lap in laps] == [["1"], ["2"]]
    assert fed.process.log.count("time went back") == 1


def test_a_slow_detector_does_not_slow_the_tracks(rig):
    fed = Fed(rig)
    camera = rig.publisher(Image, "image")
    hears(rig, "tracker", "image")
    stamps = [100 + index / 30 for index in range(90)]
    for index, seconds in enumerate(paced(stamps, 20)):
        camera.publish(frame(seconds, np.roll(TEXTURE, index // 3 * 2, axis=1)))
        if index % 6 == 5:
            fed.detections.publish(found(stamps[index - 5], moving(stamps[index - 5])))
    last = until(lambda: fed.tracks.answer_to(frame(stamps[-1])))
    assert fed.tracks.stamps == sorted(set(fed.tracks.stamps))
    assert len(fed.tracks) > 60
    assert ids_in(last) == ["1"]
    assert boxes_in(last)[0] == pytest.approx(moving(stamps[-1]), abs=3)
    assert "time went back" not in fed.process.log


def test_bad_boxes_and_images_do_no_harm(rig):
    fed = Fed(rig, max_wait=30)
    camera = rig.publisher(Image, "image")
    hears(rig, "tracker", "image")
    for index in range(4):
        seconds = 100 + index / 30
        message = found(seconds, BOX, (5, 5, 5, 9), (0, 0, math.nan, 9))
        message.detections[0].results.clear()
        camera.publish(raw_image(seconds, "bgr8", 64, 48, 192, np.zeros(10, np.uint8)))
        answer = ask(fed.detections, message, fed.tracks)
    assert ids_in(answer) == ["1"]
    fed.process.says("no area")
    fed.process.says("needs 9216 bytes")


def test_detections_without_stamps_are_all_answered(rig):
    process = rig.start("tracker")
    detections = rig.publisher(Detection2DArray, "detections")
    tracks = rig.inbox(Detection2DArray, "tracks")
    feed(lambda _: detections.publish(found(0, BOX)), lambda: len(tracks) > 5)
    assert ids_in(tracks[-1]) == ["1"]
    process.says("has no stamps")


def test_pause_and_reset(rig):
    fed = Fed(rig, confirm_hits=1)
    assert ids_in(fed.see(100, BOX)) == ["1"]
    assert rig.call(SetBool, "tracker/pause", data=True).success
    fed.detections.publish(found(100.1, BOX))
    diagnosis(rig, "tracker", lambda status: status["message"] == "paused")
    assert fed.detections.wait_for_all_acked()
    rig.call(SetBool, "tracker/pause", data=False)
    assert ids_in(fed.see(100.2, BOX)) == ["1"]
    assert fed.tracks.stamps == [100 * SECOND, round(100.2 * SECOND)]
    assert rig.call(Trigger, "tracker/reset").success
    assert ids_in(fed.see(100.3, BOX)) == ["2"]


def calibration(focal=200.0):
    matrix = [focal, 0, 59.5, 0, focal, 39.5, 0, 0, 1] if focal else [0] * 9
    return CameraInfo(header=header_at(1), width=160, height=120, k=np.array(matrix, float))


def position_in(message):
    position = message.detections[0].results[0].pose.pose.position
    return position.x, position.y, position.z


def placed(fed, send, start=100):
    """The first position that the tracker gives while `send` and a still box are repeated."""

    def both(seconds):
        send(seconds)
        fed.see(seconds, BOX)

    fed.tracks.clear()
    feed(both, lambda: fed.tracks[-1].detections and position_in(fed.tracks[-1])[2], start)
    return position_in(fed.tracks[-1])


def test_position_from_a_known_height(rig):
    fed = Fed(rig, object_height=0.3)
    info = rig.publisher(CameraInfo, "camera_info")
    # 40 px for 0.3 m at a focal length of 200 px, and 20 px off the axis both ways.
    assert placed(fed, lambda _: info.publish(calibration())) == pytest.approx((0.15, 0.15, 1.5))


def test_position_from_a_smaller_depth_image_with_holes(rig):
    fed = Fed(rig)
    depth, info = rig.publisher(Image, "depth"), rig.publisher(CameraInfo, "camera_info")
    millimetres = np.full((60, 80), 6000, np.uint16)
    millimetres[23:37, 33:47] = 2000
    millimetres[::2] = 0

    def send(seconds):
        info.publish(calibration())
        depth.publish(raw_image(seconds, "16UC1", 80, 60, 160, millimetres))

    assert placed(fed, send) == pytest.approx((0.2, 0.2, 2.0))
    send(200)
    millimetres[:] = 500
    fed.see(200, BOX)
    send(200.1)
    assert position_in(fed.see(200.1))[2] == pytest.approx(2.0), "that depth is what hides it"


def test_an_uncalibrated_camera_gets_a_warning_and_no_position(rig):
    fed = Fed(rig, object_height=0.3, confirm_hits=1)
    info = rig.publisher(CameraInfo, "camera_info")
    feed(lambda _: info.publish(calibration(0)), lambda: "not calibrated" in fed.process.log)
    assert position_in(fed.see(100, BOX)) == (0, 0, 0)


def depth_of(seconds, millimetres, frame_id="camera"):
    rows, columns = millimetres.shape
    message = raw_image(seconds, "16UC1", columns, rows, 2 * columns, millimetres)
    message.header.frame_id = frame_id
    return message


@pytest.mark.parametrize(
    ("shape", "frame_id", "cause"),
    [((120, 160), "infrared", "in the frame 'infrared'"), ((90, 160), "camera", "depth is 160x90")],
)
def test_depth_that_is_not_aligned_gives_a_warning_and_no_position(shape, frame_id, cause, rig):
    fed = Fed(rig, confirm_hits=1)
    depth, info = rig.publisher(Image, "depth"), rig.publisher(CameraInfo, "camera_info")

    def send(seconds):
        info.publish(calibration())
        depth.publish(depth_of(seconds, np.full(shape, 2000, np.uint16), frame_id))
        fed.see(seconds, BOX)

    feed(send, lambda: cause in fed.process.log, 100)
    assert not any(position_in(each)[2] for each in fed.tracks if each.detections)


def test_position_from_compressed_depth(rig):
    fed = Fed(rig)
    depth = rig.publisher(CompressedImage, "depth/compressedDepth")
    info = rig.publisher(CameraInfo, "camera_info")
    png = cv2.imencode(".png", np.full((120, 160), 2000, np.uint16))[1]
    data = as_bytes(np.concatenate([np.zeros(12, np.uint8), png.ravel()]))

    def send(seconds):
        info.publish(calibration())
        kind = "16UC1; compressedDepth png"
        depth.publish(CompressedImage(header=header_at(seconds), format=kind, data=data))

    assert placed(fed, send) == pytest.approx((0.2, 0.2, 2.0))


def test_a_calibration_for_another_size_is_scaled_or_refused(rig):
    fed = Fed(rig, object_height=0.3, max_wait=30)
    camera, info = rig.publisher(Image, "image"), rig.publisher(CameraInfo, "camera_info")
    hears(rig, "tracker", "image")

    def send(seconds, rows=240):
        info.publish(calibration())
        camera.publish(frame(seconds, cv2.resize(TEXTURE, (320, rows))))

    assert placed(fed, send) == pytest.approx((-0.3, -0.15, 3.0))
    for seconds in 2000 + np.arange(5) / 10:
        send(seconds, 180)
        answer = fed.see(seconds, BOX)
    assert position_in(answer) == (0, 0, 0)
    fed.process.says("the calibration is for 160x120")


@pytest.mark.parametrize(
    ("stray", "cause"),
    [
        (lambda at, index: [at - 0.05 * (index % 10 == 9)], "stamps that go back"),
        (lambda at, index: [min(at, 100.5)], "a frozen stamp"),
        (lambda at, index: [at, at - 2], "two publishers"),
    ],
)
def test_stray_stamps_cost_no_id_and_are_named(stray, cause, rig):
    fed = Fed(rig)
    reports, indices = rig.inbox(DiagnosticArray, "/diagnostics"), itertools.count()

    def send(seconds):
        for stamp in stray(seconds, next(indices)):
            fed.detections.publish(found(stamp, BOX))

    feed(send, lambda: sum(cause in each.status[0].message for each in reports[:]) > 1, 100, 30)
    assert {identity for each in fed.tracks for identity in ids_in(each)} == {"1"}
    assert "time went back" not in fed.process.log
