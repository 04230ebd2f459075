"""Play a bag through the pipeline on the bag's own clock, and record the results if asked."""

from pathlib import Path
from typing import Any

import yaml
from launch.actions import ExecuteProcess, Shutdown

from ism_tracker.ros.launch_arguments import Arguments
from ism_tracker.ros.launching import (
    camera_info_topic,
    description,
    image_sender_environment,
    listeners,
    pipeline,
    source,
)
from ism_tracker.settings.declaration import Declaration
from launch import LaunchDescription

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
RESULTS = {
    "detector": ["detections"],
    "tracker": ["tracks", "track_states", "tracks_3d", "objects"],
    "follower": ["followed", "followed_pose"],
}
READ_AHEAD = 16
"""Messages. The player's own 1,000 are 6 GB of 1080p images."""
ACKNOWLEDGEMENT_MILLISECONDS = 5000
ARGUMENTS = [
    Declaration("bag", "", "The bag. If it has one image topic, `image` may be left empty."),
    Declaration("rate", 1.0, "Speed of play; 0.5 is half as fast.", (0.001, 1000)),
    Declaration("loop", False, "Start again at the end, instead of ending."),
    Declaration("record", "", "A new bag to record the results in; empty records nothing."),
]


def generate_launch_description() -> LaunchDescription:
    return description(__file__, _start, ARGUMENTS, image="", use_sim_time=True)


def _start(arguments: Arguments) -> list[Any]:
    bag = arguments.path("bag")
    image = _image_topic(Path(bag), arguments["image"])
    play = ["ros2", "bag", "play", bag, "--start-paused", "--rate", str(arguments["rate"])]
    play += ["--loop"] if arguments["loop"] else []
    play += ["--clock"] if arguments["use_sim_time"] else []
    play += ["--read-ahead-queue-size", str(READ_AHEAD)]
    play += ["--wait-for-all-acked", str(ACKNOWLEDGEMENT_MILLISECONDS)]
    play += ["--topics", *_inputs(arguments, image)]
    actions = [
        *pipeline(arguments, image=image, first_id=1),
        ExecuteProcess(cmd=play, additional_env=image_sender_environment(), output="screen"),
    ]
    waited_for = listeners(arguments)
    if "record" in arguments:
        actions.append(_recorder(arguments))
        waited_for += " rosbag2_recorder"
    return [*actions, source(arguments, "replay", image, {"wait_for": waited_for})]


def _inputs(arguments: Arguments, image: str) -> list[str]:
    """What the nodes read. A bag of all topics also holds old results, which must not be played."""
    depth, nodes = arguments["depth"], arguments["nodes"].split()
    topics = [image, camera_info_topic(arguments, image), depth, f"{depth}/compressedDepth"]
    topics += [] if image.endswith("/compressed") else [f"{image}/compressed"]
    topics += ["/tf", "/tf_static", *["target"] * ("follower" in nodes)]
    if "detector" not in nodes:
        topics += ["detections", "evidence", "embeddings", "label_info"]
        topics += ["tracks", "track_states"] * ("tracker" not in nodes)
    return [arguments.resolved(topic) for topic in topics]


def _recorder(arguments: Arguments) -> ExecuteProcess:
    output = Path(arguments["record"]).expanduser().absolute()
    if output.exists():
        raise RuntimeError(f"{output} exists already; record to another name")
    names = arguments["nodes"].split()
    topics = [arguments.resolved(topic) for name in names for topic in RESULTS.get(name, [])]
    command = ["ros2", "bag", "record", "--output", str(output), *topics]
    return ExecuteProcess(cmd=command, output="screen", on_exit=Shutdown())


def _image_topic(bag: Path, wanted: str) -> str:
    """The topic that the user named, or else the bag's only one, as its metadata lists them."""
    metadata = bag / "metadata.yaml"
    if not metadata.is_file():
        if wanted:
            return wanted
        raise RuntimeError(f"{bag} is not a folder with a metadata.yaml: add image:=TOPIC")
    listed = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
    topics = [
        entry["topic_metadata"]["name"]
        for entry in listed["topics_with_message_count"]
        if entry["topic_metadata"]["type"] in IMAGE_TYPES and entry["message_count"]
    ]
    name = "/" + wanted.removeprefix("/")
    choices = [topic for topic in topics if not wanted or name in (topic, _base(topic))]
    if len(set(map(_base, choices))) != 1:
        raise RuntimeError(
            f"choose one with image:=TOPIC; the image topics of {bag} are: "
            + (", ".join(topics) or "none")
        )
    return min(choices, key=len)


def _base(topic: str) -> str:
    return topic.removesuffix("/compressed")
