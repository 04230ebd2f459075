"""The nodes, on a camera that is already running."""

from ism_tracker.ros.launching import description, pipeline
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    return description(__file__, pipeline, rviz="false")
