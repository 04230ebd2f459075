"""The nodes' own memory through a looping replay, in which time jumps back every ten seconds.

test/ros/run.sh python -m benchmarks.ros_memory [--minutes 10]
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray
from visualization_msgs.msg import MarkerArray

from benchmarks.common import print_table
from benchmarks.ros_rig import Rig, header_at, paced
from ism_tracker.demo.scene import Scene
from ism_tracker.ros.messages import image_message
from ism_tracker.ros.parameters import load_model
from ism_tracker.settings.nodes import DEMO_MODEL

RATE, WIDTH, HEIGHT, MIN_SIZE = 10, 320, 240, 38
NODES = ("detector", "tracker", "viewer")


def replay(rig: Rig, model: Path, minutes: int) -> Iterator[list[object]]:
    scene = Scene(0, WIDTH, HEIGHT)
    lap = [
        image_message(header_at(100 + index / scene.rate), scene.picture(index).image)
        for index in range(0, len(scene), round(scene.rate / RATE))
    ]
    nodes = [rig.start(name, model=model, min_size=MIN_SIZE) for name in NODES]
    for kind, topic in ((Image, "annotated_image"), (MarkerArray, "markers")):
        rig.node.create_subscription(kind, topic, lambda _: None, 1, raw=True)
    camera, tracks = (
        rig.publisher(Image, "image", len(NODES)),
        rig.inbox(Detection2DArray, "tracks"),
    )
    frames = iter(paced(itertools.cycle(lap), RATE))
    for minute in range(1, minutes + 1):
        for message in itertools.islice(frames, 60 * RATE):
            camera.publish(message)
        answers, tracks[:] = len(tracks), []
        yield [minute, answers, *(f"{node.megabytes('RssAnon'):.1f}" for node in nodes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder, Rig() as rig:
        model = Path(folder, "demo.ism")
        load_model(DEMO_MODEL).save(model)
        header = ("minute", f"answers to {60 * RATE}", *(f"{name}, MB" for name in NODES))
        print_table(header, replay(rig, model, minutes))


if __name__ == "__main__":
    main()
