"""A reliable camera, as a driver's is, for the ROS benchmarks: a sign slides over the demo scene.

python -m benchmarks.ros_camera WIDTH HEIGHT RATE LAP_SECONDS --ros-args ...
With a lap, its stamps jump back so often, as those of a looping bag do.
"""

import itertools
import signal
import sys
import time

import cv2
import numpy as np
import rclpy
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2D

from benchmarks.ros_rig import header_at, paced
from ism_tracker.demo.scene import Scene
from ism_tracker.ros.messages import BoxMessages, image_message
from ism_tracker.types import boxes
from ism_tracker.types.detections import Detection

SIGN = np.full((90, 90, 3), 255, np.uint8)
SIGN[10:80, 35:55] = SIGN[35:55, 10:80] = 30, 30, 220
SHIFTS = (0, 1, 2, 1)


def sign_at(shift: int) -> boxes.Box:
    """In the scene's own 640x480."""
    return 100 + shift, 370, 190 + shift, 460


def example(width: int, height: int, label: str = "sign") -> Detection2D:
    """The request to teach the sign, or under any other label, one of the balloons."""
    place = sign_at(1) if label == "sign" else Scene(0).truth(0)[0].box
    box = boxes.as_box(np.multiply(place, [width / 640, height / 480] * 2))
    return BoxMessages().make(header_at(0), [Detection(box, label=label)]).detections[0]


def main() -> None:
    width, height, rate, lap = map(int, sys.argv[1:5])
    messages = {}
    for shift in set(SHIFTS):
        pixels = Scene(0).picture(0).image
        pixels[boxes.pixel_bounds(sign_at(shift), 640, 480)] = SIGN
        rgb = cv2.resize(pixels[..., ::-1], (width, height))
        messages[shift] = image_message(header_at(0), rgb)
        messages[shift].encoding = "rgb8"
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    publisher = rclpy.create_node("camera").create_publisher(ImageMessage, "image", 10)
    for shift in paced(itertools.cycle(SHIFTS), rate):
        messages[shift].header = header_at(100 + time.time() % lap if lap else time.time())
        start = time.monotonic()
        publisher.publish(messages[shift])
        if (seconds := time.monotonic() - start) > 1:
            print(f"at {time.time():.0f}, publishing took {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    main()
