"""Follow one object on a running camera. With no model, the target is chosen by its box."""

from typing import Any

from ism_tracker.ros.launch_arguments import Arguments
from ism_tracker.ros.launching import description, pipeline
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return description(__file__, _start, nodes="")


def _start(arguments: Arguments) -> list[Any]:
    finders = "detector tracker " if arguments.model or arguments["web"] else ""
    return pipeline(arguments, nodes=arguments["nodes"] or f"{finders}follower viewer")
