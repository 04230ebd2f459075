"""What the launch files share. It keeps to the documented `launch` API of Humble and Jazzy."""

import json
import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    LogInfo,
    OpaqueFunction,
    Shutdown,
)
from launch_ros.actions import Node

from ism_tracker.ros.launch_arguments import PACKAGE, SETTINGS, Arguments
from ism_tracker.settings.declaration import Declaration, unknown_name
from launch import LaunchDescription  # type: ignore[attr-defined]

SHARE = Path(get_package_share_directory(PACKAGE))
_USERS_TRANSPORTS = {
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
}
_COMMON = [
    Declaration("model", "", "The model file. Without one: the latest teaching, and the teacher."),
    Declaration("image", "image_raw", "The camera's Image or CompressedImage topic."),
    Declaration("namespace", "", "Namespace of the nodes, and so of their topics."),
    Declaration("rviz", "auto", "Start RViz: true, false, or auto for if there is a display."),
    Declaration("params_file", str(SHARE / "config" / "nodes.yaml"), "ROS parameter file."),
    Declaration(
        "nodes",
        "detector tracker viewer",
        f"Which of {', '.join(SETTINGS)} to start, with spaces between.",
    ),
    Declaration("one_process", True, "Run them in one process, which reads each frame once."),
    Declaration("web", False, "Serve the page for seeing, teaching and correcting in a browser."),
    Declaration("depth", "depth", "A depth image aligned with the camera's, for 3D positions."),
    Declaration(
        "camera_info", "", "The calibration's topic; empty takes the one beside the image."
    ),
    Declaration("use_sim_time", False, "Take the time from /clock."),
]


def description(
    file: str,
    start: Callable[[Arguments], list[Any]],
    own: Sequence[Declaration] = (),
    **defaults: Any,
) -> LaunchDescription:
    """A launch file: its own arguments, the common ones with some other defaults, and all settings.

    They are declared in a scope, so that no default of ours reaches a file that is included later.
    """
    common = [replace(each, default=defaults.get(each.name, each.default)) for each in _COMMON]
    declared = [*own, *common]
    texts = {
        each.name: ("", f"{each.help} (Default: {json.dumps(each.default)})")
        for settings in SETTINGS.values()
        for each in settings.values()
    }
    shown = {each.name: (_text(each.default), each.help) for each in declared}
    shown |= {name: pair for name, pair in texts.items() if name not in shown}

    def begin(context: Any) -> list[Any]:
        arguments = Arguments(context.launch_configurations, declared, file)
        actions = start(arguments)
        return [*(LogInfo(msg=note) for note in arguments.notes), *actions]

    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in shown.items()
    ]
    return LaunchDescription([GroupAction([*declarations, OpaqueFunction(function=begin)])])


def pipeline(
    arguments: Arguments, image: str = "", nodes: str = "", frame: str = "", **defaults: Any
) -> list[Any]:
    """The nodes and RViz.

    Args:
        image, nodes: in place of those arguments.
        frame: the images' frame, if it is known.
        defaults: for settings that the user leaves alone.
    """
    page = ["follower", "web"] * arguments["web"]  # A click on a track goes to the follower.
    names = list(dict.fromkeys([*(nodes or arguments["nodes"]).split(), *page]))
    for name in set(names) - SETTINGS.keys():
        raise unknown_name("node", name, SETTINGS)
    settings = {name: arguments.settings(name) for name in names}
    # Beside a tracker, the follower finds labels in its tracks and needs no model of its own.
    for name in {"detector", "follower" * ("tracker" not in names)} & set(names):
        if arguments.model and "model" not in arguments.prefixed(name):
            settings[name]["model"] = arguments.model
    if "detector" in names and not arguments.model:
        settings["teacher"] = arguments.settings("teacher")
    for name, values in settings.items():
        values |= {key: defaults[key] for key in (defaults.keys() & SETTINGS[name]) - values.keys()}
    arguments.note_unused(list(settings))
    image = image or arguments["image"]
    remappings = [
        ("image", image),
        ("depth", arguments["depth"]),
        ("camera_info", camera_info_topic(arguments, image)),
    ]
    groups = [settings] if arguments["one_process"] else [dict([each]) for each in settings.items()]
    actions = [_process(arguments, group, remappings) for group in groups if group]
    targets = (values.get("target_frame") for values in settings.values())
    return actions + _rviz(arguments, next(filter(None, targets), frame))


def source(arguments: Arguments, name: str, image: str, settings: dict[str, Any]) -> Node:
    """The player or the replay. Its end is that of the launch, and so is its failure."""

    def check_status(context: Any) -> None:
        if context.locals.event.returncode > 0:
            raise RuntimeError(f"the {name} failed: its last line says why")

    return Node(
        package=PACKAGE,
        executable=name,
        name=name,
        namespace=arguments["namespace"],
        arguments=["--overrides", _json({name: settings})],
        remappings=[("image", image)],
        additional_env=image_sender_environment(),
        output="screen",
        on_exit=[OpaqueFunction(function=check_status), Shutdown()],
    )


def camera_info_topic(arguments: Arguments, image: str) -> str:
    """The given one, or the one that ROS puts beside the image."""
    folder = posixpath.dirname(image.removesuffix("/compressed"))
    return arguments["camera_info"] or posixpath.join(folder, "camera_info")


def listeners(arguments: Arguments) -> str:
    """The started nodes that must not miss a first frame. Two listen only when watched."""
    return " ".join(name for name in arguments["nodes"].split() if name not in ("viewer", "web"))


def image_sender_environment(large: bool = True) -> dict[str, str]:
    """Room for whole images in Fast DDS's shared memory, unless the user has chosen transports.

    A container has 64 MB of it in all, so only one process should ask for `large` room.
    """
    if _USERS_TRANSPORTS & set(os.environ) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    name = "fastdds_large_images.xml" if large else "fastdds_images.xml"
    return {"FASTRTPS_DEFAULT_PROFILES_FILE": str(SHARE / "config" / name)}


def _process(arguments: Arguments, settings: dict[str, Any], remappings: list[Any]) -> Node:
    """One node, or several. ROS would read text such as 1e3 as a number, so settings go as JSON."""
    alone = next(iter(settings)) if len(settings) == 1 else None
    return Node(
        package=PACKAGE,
        executable=alone or "pipeline",
        name=alone,
        namespace=arguments["namespace"],
        arguments=[*(() if alone else settings), "--overrides", _json(settings)],
        parameters=[arguments.path("params_file"), *_clock(arguments)],
        remappings=remappings,
        additional_env=image_sender_environment(large=False) if "viewer" in settings else {},
        output="screen",
        respawn=True,
        respawn_delay=1.0,
    )


def _rviz(arguments: Arguments, frame: str) -> list[Node]:
    if arguments["rviz"].lower() == "auto":
        try:
            get_package_share_directory("rviz2")
        except PackageNotFoundError:
            return []
        wanted = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    else:
        wanted = arguments.checked(Declaration("rviz", False, ""), arguments["rviz"])
    node = Node(
        package="rviz2",
        executable="rviz2",
        name="rviz",
        namespace=arguments["namespace"],
        arguments=["-d", str(SHARE / "config" / "tracks.rviz"), *(["-f", frame] if frame else [])],
        parameters=_clock(arguments),
    )
    return [node] if wanted else []


def _clock(arguments: Arguments) -> list[dict[str, bool]]:
    """False is left unsaid, so that a bring-up's own choice holds."""
    return [{"use_sim_time": True}] if arguments["use_sim_time"] else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
