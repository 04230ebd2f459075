"""Follow one object on a running camera. With no model, the target is params by its box."""

from typing import Any

from launch.actions import OpaqueFunction

from ism_tracker.ros.launching import common_arguments, pipeline, value
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([*common_arguments(nodes=""), OpaqueFunction(function=_start)])


def _start(context: Any) -> list[Any]:
    finders = "detector tracker " if value(context, "model") else ""
    return [pipeline(context, nodes=value(context, "nodes") or f"{finders}follower viewer")]
