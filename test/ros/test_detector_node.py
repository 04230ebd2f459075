"""The detector node, with the cameras that users have."""

import shutil

import cv2
import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from ros.talk import SLOW_DETECTOR, ask, boxes_in, connect, diagnosis, frame, raw_image
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from std_srvs.srv import SetBool
from support import deep_model_file
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionInfo

from benchmarks.ros_rig import feed, header_at, paced, until
from ism_tracker import Detector, Model
from ism_tracker.ros.messages import as_bytes, evidence_of
from ism_tracker.types import boxes
from ism_tracker.types.detections import instance_image

TELL_THREADS = """
import cv2, threadpoolctl
from ism_tracker import VideoDetector
detect = VideoDetector.detect
def telling(*arguments, **options):
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    print("threads", max(pools), cv2.getNumThreads(), flush=True)
    return detect(*arguments, **options)
VideoDetector.detect = telling
"""


def assert_same_objects(message, expected, overlap):
    assert len(message.detections) == len(expected) > 0
    assert boxes.iou(boxes_in(message), expected).max(axis=0).min() > overlap


def test_it_answers_as_python_does_with_evidence_and_masks(rig, model, frames):
    scores = [found.score for found in Detector.load(model).detect(frames[0])]
    # The threshold splits the scene's objects into confident and weak ones.
    min_score = (scores[-1] + scores[-2]) / 2
    rig.start("detector", model=model, min_score=min_score)
    evidence, masks = rig.inbox(PointCloud2, "evidence"), rig.inbox(Image, "masks")
    camera, detections = connect(rig, "detections")
    feed(lambda seconds: camera.publish(frame(seconds)), lambda: evidence and masks, start=100)
    detector = Detector.load(model, min_score=min_score)
    expected = detector.detect(frames[0], weak=True, masks=True)
    confident = [found for found in expected if found.confident]
    assert 0 < len(confident) < len(expected)

    answer = ask(camera, frame(2000, frames[0]), detections)
    assert boxes_in(answer) == pytest.approx(boxes.stack(found.box for found in confident))
    for sent, found in zip(answer.detections, confident, strict=True):
        assert sent.header == answer.header
        assert sent.results[0].hypothesis.class_id == found.label
        assert sent.results[0].hypothesis.score == pytest.approx(found.score, abs=1e-4)

    label_info = rig.inbox(LabelInfo, "label_info", latched=True)
    labels = [each.class_name for each in until(lambda: label_info)[0].class_map]
    table = evidence_of(until(lambda: evidence.answer_to(answer)), labels)
    for sent, found in zip(table, expected, strict=True):
        assert (sent.label, sent.confident) == (found.label, found.confident)
        assert sent.box == pytest.approx(found.box, abs=1e-3)
        assert sent.evidence.codebook == detector.model.codebook
        assert np.array_equal(sent.evidence.entries, found.evidence.entries)
        assert sent.evidence.points == pytest.approx(found.evidence.points)

    picture = until(lambda: masks.answer_to(answer))
    classes = np.reshape(picture.data, (480, 640))
    assert (picture.encoding, set(np.unique(classes))) == ("mono8", {0, 255})
    assert np.array_equal(classes == 0, instance_image(confident, 640, 480) >= 0)
    assert not ask(camera, frame(2001, frames[0] * 0), detections).detections


def test_a_turned_object_has_its_angle(rig, model, frames):
    rig.start("detector", model=model, rotation="true")
    camera, detections = connect(rig, "detections")
    answer = ask(camera, frame(100, np.rot90(frames[0])), detections)
    assert answer.detections[0].bbox.center.theta == pytest.approx(np.pi / 2, abs=0.3)


def test_every_encoding_gives_the_same_boxes_and_bad_frames_do_no_harm(rig, model, frames):
    node = rig.start("detector", model=model)
    camera, detections = connect(rig, "detections")
    pixels = frames[0]
    expected = boxes_in(ask(camera, frame(100, pixels), detections))
    conversions = {
        "rgb8": cv2.COLOR_BGR2RGB,
        "bgra8": cv2.COLOR_BGR2BGRA,
        "yuv422_yuy2": cv2.COLOR_BGR2YUV_YUY2,
        "yuv422": cv2.COLOR_BGR2YUV_UYVY,
        "mono8": cv2.COLOR_BGR2GRAY,
    }
    for seconds, (encoding, conversion) in enumerate(conversions.items(), 101):
        rows = cv2.cvtColor(pixels, conversion).reshape(480, -1)
        padded = np.pad(rows, ((0, 0), (0, 13)), constant_values=255)
        message = raw_image(seconds, encoding, 640, 480, padded.shape[1], padded)
        assert_same_objects(ask(camera, message, detections), expected, 0.85)

    bad = [
        ("8UC5", 3200, np.zeros((480, 3200), np.uint8), "'8UC5' is not supported"),
        ("bgr8", 1920, np.zeros(110592, np.uint8), "needs 921600 bytes, but has 110592"),
        ("bgr8", 0, pixels, "at least 1920 bytes, but has 0"),
    ]
    for seconds, (encoding, step, data, complaint) in enumerate(bad, 200):
        for _ in range(2):
            camera.publish(raw_image(seconds, encoding, 640, 480, step, data))
        node.says(complaint)
    assert_same_objects(ask(camera, frame(300, pixels), detections), expected, 0.999)
    assert node.log.count("8UC5") == 1
    assert diagnosis(rig, "detector")["dropped_frames"] >= 6


@pytest.mark.parametrize(
    ("remapped_to", "topic"),
    [("lens", "lens/compressed"), ("lens/compressed", "lens/compressed"), ("jpegs", "jpegs")],
)
def test_compressed_images_need_no_republisher(remapped_to, topic, rig, model, frames):
    node = rig.start("detector", model=model, remap={"image": remapped_to})
    camera = rig.publisher(CompressedImage, topic)
    detections = rig.inbox(Detection2DArray, "detections")

    def jpeg(seconds, text, pixels):
        data = cv2.imencode(".jpg", pixels)[1] if pixels.size else pixels
        return CompressedImage(header=header_at(seconds), format=text, data=as_bytes(data))

    feed(lambda seconds: camera.publish(jpeg(seconds, "jpeg", frames[0])), lambda: detections)
    camera.publish(jpeg(2000, "jpeg", np.zeros(0, np.uint8)))
    node.says("compressed image of format 'jpeg'")
    grey = jpeg(
        2001, "yuv422_yuy2; jpeg compressed mono8", cv2.cvtColor(frames[0], cv2.COLOR_BGR2GRAY)
    )
    assert_same_objects(ask(camera, grey, detections), boxes_in(detections[0]), 0.8)


def test_it_warns_of_silence_and_then_hears_either_kind_of_publisher(rig, model):
    node = rig.start("detector", model=model, remap={"image": "lens"})
    detections = rig.inbox(Detection2DArray, "detections")
    node.says(f"no message on {rig.namespace}/lens: nobody publishes it")
    assert diagnosis(rig, "detector")["level"] == 1

    def reliability():
        listeners = rig.node.get_subscriptions_info_by_topic("lens")
        return [each.qos_profile.reliability.name for each in listeners]

    for start, name in ((100, "BEST_EFFORT"), (2000, "RELIABLE")):
        camera = rig.publisher(Image, "lens", reliable=name == "RELIABLE")
        feed(
            lambda seconds, camera=camera: camera.publish(frame(seconds)),
            lambda start=start, name=name: (
                detections and detections[-1].header.stamp.sec >= start and reliability() == [name]
            ),
            start,
        )
        rig.node.destroy_publisher(camera)


def test_the_newest_frame_wins_and_drops_are_counted(rig, model):
    rig.start("detector", model=model, prelude=SLOW_DETECTOR.format(0.2))
    camera, detections = connect(rig, "detections")
    before = diagnosis(rig, "detector")
    sent = [frame(100 + index / 30) for index in range(60)]
    for message in paced(sent, 30):
        camera.publish(message)
    behind = len(detections)
    until(lambda: detections.answer_to(sent[-1]))
    assert len(detections) - behind <= 3, "a queue would still have many frames to answer"
    assert detections.stamps == sorted(set(detections.stamps))
    answered = before["answered_frames"] + len(detections)
    after = diagnosis(rig, "detector", lambda status: status["answered_frames"] == answered)
    assert 30 <= after["dropped_frames"] - before["dropped_frames"] <= 60 - len(detections)


def test_parameters_change_live_and_bad_ones_are_refused(rig, model, frames, tmp_path):
    node = rig.start("detector", model=model, min_size=70, prelude=TELL_THREADS)
    camera, detections = connect(rig, "detections")
    info = rig.inbox(VisionInfo, "vision_info", latched=True)
    names = rig.call(ListParameters, "detector/list_parameters").result.names
    ours = sorted(set(names) - {"use_sim_time", "start_type_description_service"})
    descriptors = rig.call(DescribeParameters, "detector/describe_parameters", names=ours)
    assert all(descriptor.description for descriptor in descriptors.descriptors)
    assert descriptors.descriptors[ours.index("min_score")].floating_point_range[0].to_value == 1

    (tmp_path / "damaged.ism").write_bytes(model.read_bytes()[:999])
    for name, value, reason in (
        ("min_score", 1.5, "range"),
        ("min_score", 7, "between 0 and 1"),
        ("min_score", "high", "must be a number"),
        ("transport", "theora", "one of auto, raw, compressed"),
        ("model", str(tmp_path / "gone.ism"), "gone.ism"),
        ("model", str(tmp_path / "damaged.ism"), "damaged.ism"),
    ):
        result = rig.set("detector", name, value)
        assert not result.successful
        assert reason in result.reason
    kept = rig.call(GetParameters, "detector/get_parameters", names=["min_score", "model"]).values
    assert (kept[0].double_value, kept[1].string_value) == (0.5, str(model))
    assert len(ask(camera, frame(100, frames[0]), detections).detections) > 1

    assert "threads 1 1" in node.log
    assert rig.set("detector", "max_detections", 1).successful
    assert rig.set("detector", "threads", 2).successful
    other = shutil.copy(model, tmp_path / "other.ism")
    assert rig.set("detector", "model", str(other)).successful
    assert len(ask(camera, frame(101, frames[0]), detections).detections) == 1
    assert "threads 2 2" in node.log
    until(lambda: len(info) == 2)
    assert (info[1].database_location, info[1].database_version) == (str(other), 2)

    rig.call(SetBool, "detector/pause", data=True)
    camera.publish(frame(102))
    assert camera.wait_for_all_acked()
    diagnosis(rig, "detector", lambda status: status["message"] == "paused")
    rig.call(SetBool, "detector/pause", data=False)
    ask(camera, frame(103), detections)
    assert not detections.answer_to(frame(102))


def test_it_outlives_a_missing_model(rig, model):
    node = rig.start("detector", model="/nowhere/mug.ism")
    status = diagnosis(rig, "detector")
    assert status["level"] == 2
    assert "/nowhere/mug.ism" in status["message"]
    assert "/nowhere/mug.ism" in node.log
    assert rig.set("detector", "model", str(model)).successful
    connect(rig, "detections")


@pytest.mark.parametrize("value", ["1.5", "high"])
def test_a_bad_value_at_the_start_is_one_line(value, rig):
    node = rig.start("detector", min_score=value)
    assert node.popen.wait(60) == 1
    (line,) = node.log.splitlines()
    assert "min_score" in line


def test_a_deep_model_answers_as_python_does_on_any_number_of_threads(rig, scene, tmp_path):
    model = Model.load(deep_model_file(tmp_path))
    pixels = scene.picture(60).image
    expected = boxes.stack(found.box for found in Detector(model).detect(pixels))
    rig.start("detector", model=tmp_path / "deep.ism")
    camera, detections = connect(rig, "detections")
    for threads in (1, 2):
        assert rig.set("detector", "threads", threads).successful
        assert_same_objects(ask(camera, frame(100 + threads, pixels), detections), expected, 0.99)


def test_a_misspelt_parameter_is_named(rig):
    rig.start("detector", min_scor=0.3).says(
        "unknown parameter 'min_scor'; did you mean 'min_score'"
    )
