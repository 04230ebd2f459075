"""Messages for the ROS tests, and ways to get them answered."""

import re

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from benchmarks.ros_rig import ROOT, feed, header_at, until, warm_up
from ism_tracker.ros.messages import BoxMessages, as_bytes, box_of, image_message
from ism_tracker.types import boxes
from ism_tracker.types.detections import Detection

SLOW_DETECTOR = """
import time
from ism_tracker import VideoDetector
detect = VideoDetector.detect
def slowly(*arguments, **options):
    print("detecting", flush=True)
    time.sleep({})
    return detect(*arguments, **options)
VideoDetector.detect = slowly
"""
TEXTURE = np.random.default_rng(0).integers(0, 255, (15, 20, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def frame(seconds, pixels=TEXTURE):
    return image_message(header_at(seconds), pixels)


def raw_image(seconds, encoding, width, height, step, data):
    fields = {"encoding": encoding, "width": width, "height": height, "step": step}
    return Image(header=header_at(seconds), data=as_bytes(data), **fields)


def found(seconds, *corners, label="mug", score=0.99):
    """Another detector's message."""
    return BoxMessages().make(header_at(seconds), [Detection(box, score, label) for box in corners])


def request(box=(0, 0, 0, 0), label="", track="", seconds=0):
    """A target or an example."""
    message = found(seconds, box, label=label).detections[0]
    message.id = track
    return message


def boxes_in(message):
    return boxes.stack(map(box_of, message.detections))


def ids_in(message):
    return [each.id for each in message.detections]


def reaches(texts, start):
    """The newest text of an inbox, once it starts so."""
    return until(lambda: texts and texts[-1].data.startswith(start) and texts[-1].data, start)


def tell(rig, topic, message, condition):
    """Publish a request until it has an effect: a new publisher's first message can be lost."""
    publisher = rig.publisher(type(message), topic)
    feed(lambda _: publisher.publish(message), condition, rate=1)


def ask(publisher, message, inbox):
    """Publish once, and wait for the answer with the same header."""
    publisher.publish(message)
    return until(lambda: inbox.answer_to(message), f"the answer to {message.header.stamp}")


def connect(rig, topic, listeners=1):
    """A camera and the inbox of one topic. Stamps from 100 on are new to the nodes."""
    camera, inbox = rig.publisher(Image, "image", listeners), rig.inbox(Detection2DArray, topic)
    warm_up(camera, inbox, TEXTURE)
    return camera, inbox


def diagnosis(rig, node, condition=lambda status: True):
    """The node's next status that meets a condition, as one dictionary."""
    reports = rig.inbox(DiagnosticArray, "/diagnostics")

    def matching():
        for status in (status for report in reports[:] for status in report.status):
            values = {pair.key: float(pair.value) for pair in status.values}
            values |= {"level": ord(status.level), "message": status.message}
            if status.name == f"{rig.namespace}/{node}" and condition(values):
                return values
        return None

    return until(matching, f"the diagnostics of {node}")


def code_in(page, text):
    """The one block of code in a page of the manual that holds some text."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    (block,) = (block for block in blocks if text in block)
    return block


def hears(rig, node, *topics):
    """Wait until a node itself has found a publisher of each topic."""
    keys = [f"publishers {rig.namespace}/{topic}" for topic in topics]
    diagnosis(rig, node, lambda status: all(map(status.get, keys)))
