"""Teaching on a robot: its true states, and what outlives a restart."""

import json
import os
import signal
from pathlib import Path

import pytest
from ros.talk import frame, reaches, request, tell
from sensor_msgs.msg import Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import LabelInfo, VisionInfo

from benchmarks.ros_camera import SIGN
from benchmarks.ros_rig import feed, until
from ism_tracker import Model
from ism_tracker.ros.messages import labels_of
from ism_tracker.ros.state import home

BOX = (100, 370, 190, 460)


class Classroom:
    """A teacher and a detector. A detector with the same `launch` is a respawn."""

    def __init__(self, rig, frames, seconds=0.5, **detector):
        self.rig, self.pixels = rig, frames[0].copy()
        self.pixels[370:460, 100:190] = SIGN
        self.teacher = rig.start("teacher", seconds=seconds, features="edges")
        self.states, self.progress, self.replies = (
            rig.inbox(String, f"teaching_{name}", latched=True)
            for name in ("state", "progress", "reply")
        )
        self.labels = rig.inbox(LabelInfo, "label_info", latched=True, wait=False)
        self.detector, self.seconds = None, 1
        self.restart(**detector)
        self.camera = rig.publisher(Image, "image", 2)

    def restart(self, launch=1, **parameters):
        """Gives the labels that the new detector starts with."""
        if self.detector:
            self.detector.stop(signal.SIGKILL)
        self.labels.clear()
        self.detector = self.rig.start("detector", overrides={"launch": launch}, **parameters)
        return labels_of(until(lambda: self.labels)[-1])

    def show(self, condition, pixels=None):
        pixels = self.pixels if pixels is None else pixels
        self.seconds = feed(
            lambda seconds: self.camera.publish(frame(seconds, pixels)), condition, self.seconds, 5
        )

    def point(self, label="sign"):
        reaches(self.states, "")
        self.replies.clear()
        tell(self.rig, "example", request(BOX, label), lambda: self.replies)

    def is_in(self, *states):
        return lambda: self.states[-1].data.startswith(states)

    def knows(self, *labels):
        until(lambda: sorted(labels_of(self.labels[-1])) == sorted(labels), f"{labels}")

    def forget(self, label):
        self.replies.clear()
        tell(self.rig, "forget", String(data=label), lambda: self.replies)
        return self.replies[0].data


def test_what_was_taught_outlives_restarts_and_can_be_forgotten_and_undone(rig, model, frames):
    room = Classroom(rig, frames, model=model)
    assert not rig.call(Trigger, "detector/undo").success
    room.point()
    assert room.replies[0].data == "accepted: the box 100,370,190,460"
    room.show(room.is_in("teaching"))
    taught = reaches(room.states, "done").removeprefix("done: ")
    assert "from 1 view" in reaches(room.progress, "taught sign")
    assert any("%" in each.data and "collecting" not in each.data for each in room.progress)

    assert room.restart(model=model) == ["balloon", "sign"], "a respawn"
    info = rig.inbox(VisionInfo, "vision_info", latched=True)
    assert (until(lambda: info)[-1].database_location, info[-1].database_version) == (taught, 2)
    assert room.restart(launch=2, model=model) == ["balloon"], "a new launch with a model"
    reaches(room.states, "idle")
    assert room.restart(launch=3) == ["balloon", "sign"], "and one without"
    elsewhere = rig.inbox(LabelInfo, "other/label_info", latched=True, wait=False)
    rig.start("detector", remap={"__ns": f"{rig.namespace}/other"})
    assert labels_of(until(lambda: elsewhere)[0]) == [], "another namespace"

    refusal = "refused: unknown label 'Sign'; did you mean 'sign'?"
    until(lambda: room.forget("Sign") == refusal, "the teacher to hear the new detector")
    assert room.forget("balloon") == "accepted: forget balloon"
    room.knows("sign")
    assert Model.load(reaches(room.states, "done").removeprefix("done: ")).labels == ("sign",)
    room.forget("sign")
    room.knows()
    assert room.restart(launch=3) == []
    for labels in (["sign"], ["balloon", "sign"], ["balloon"]):
        assert rig.call(Trigger, "detector/undo").success
        room.knows(*labels)
    assert not rig.call(Trigger, "detector/undo").success
    assert room.restart(launch=4) == ["balloon"]


def test_forgetting_the_only_teaching_can_be_undone(rig, model, frames):
    room = Classroom(rig, frames)
    assert rig.set("detector", "model", str(model)).successful
    room.knows("balloon")
    tell(rig, "forget", String(data="balloon"), lambda: not labels_of(room.labels[-1]))
    assert rig.call(Trigger, "detector/undo").success
    room.knows("balloon")


def test_a_detector_whose_model_is_unknown_keeps_it(rig, model, frames):
    room = Classroom(rig, frames, model=model, remap={"vision_info": "elsewhere"})
    room.point()
    room.show(room.is_in("teaching"))
    assert "its labels would be lost" in reaches(room.states, "failed")
    room.knows("balloon")


@pytest.mark.parametrize("mishap", ["the lens is covered", "the camera dies"])
def test_an_example_that_goes_out_of_sight_fails(mishap, rig, frames):
    room = Classroom(rig, frames, seconds=5)
    room.point()
    room.show(room.is_in("collecting"))
    if mishap == "the lens is covered":
        room.show(room.is_in("failed", "teaching"), room.pixels * 0)
    assert "out of sight for most of the time, and gave 1 view" in reaches(room.states, "failed")


def children_of(process):
    tasks = Path(f"/proc/{process.popen.pid}/task").glob("*/children")
    return [pid for task in tasks for pid in task.read_text().split()]


def test_teaching_ends_when_it_is_cancelled_and_with_its_node(rig, frames):
    room = Classroom(rig, frames)
    assert not rig.call(Trigger, "teacher/cancel").success
    room.point()
    room.show(room.is_in("teaching"))
    (child,) = until(lambda: children_of(room.teacher))
    os.kill(int(child), signal.SIGSTOP)
    room.point("cross")
    assert room.replies[0].data.startswith("refused: still busy with 'sign'")
    assert rig.call(Trigger, "teacher/cancel").success
    reaches(room.states, "idle")
    assert not children_of(room.teacher)

    room.point()
    room.show(room.is_in("teaching"))
    until(lambda: "%" in (text := room.progress[-1].data) and "collecting" not in text)
    (child,) = children_of(room.teacher)
    room.teacher.stop(signal.SIGKILL)
    status = Path(f"/proc/{child}/stat")
    until(lambda: not status.exists() or ") Z" in status.read_text(), "the child's end")
    assert all(labels_of(each) == [] for each in room.labels)


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"history": 3, "version": 1})])
def test_a_damaged_state_file_is_named_and_passed_over(text, rig, model):
    path = home() / f"state{rig.namespace}/detector.json"
    path.parent.mkdir(parents=True)
    path.write_text(text)
    node = rig.start("detector", model=model)
    node.says("looking for balloon")
    assert f"{path} is unreadable" in node.log
