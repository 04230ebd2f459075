"""The whole pipeline with no camera and no model: on the demo scene, or on a video of yours."""

from typing import Any

from ism_tracker.ros.launch_arguments import Arguments
from ism_tracker.ros.launching import description, listeners, pipeline, source
from ism_tracker.settings.declaration import Declaration
from ism_tracker.settings.nodes import DEMO_MODEL
from launch import LaunchDescription

ARGUMENTS = [
    Declaration("source", "", "A video or a folder of images; empty plays the demo scene."),
    Declaration("rate", 0.0, "Frames a second; 0 takes the source's.", (0, 1000)),
    Declaration("loop", True, "Start again at the end, instead of ending."),
    Declaration("frame_id", "camera", "The frame in the images' header."),
]


def generate_launch_description() -> LaunchDescription:
    return description(__file__, _start, ARGUMENTS, model=DEMO_MODEL)


def _start(arguments: Arguments) -> list[Any]:
    settings = {name: arguments[name] for name in ("rate", "loop", "frame_id")}
    settings["wait_for"] = listeners(arguments)
    if "source" in arguments:
        settings["source"] = arguments.path("source")
    return [
        *pipeline(arguments, frame=arguments["frame_id"], first_id=1),
        source(arguments, "player", arguments["image"], settings),
    ]
