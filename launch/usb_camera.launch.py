"""A USB camera's driver, and the pipeline on its images."""

import os
import shlex
import sys
from dataclasses import dataclass
from typing import Any

import yaml
from launch_ros.actions import Node

from ism_tracker.ros import hotplug
from ism_tracker.ros.launch_arguments import Arguments, existing_path
from ism_tracker.ros.launching import (
    camera_info_topic,
    description,
    image_sender_environment,
    pipeline,
)
from ism_tracker.settings.declaration import Declaration
from ism_tracker.types.errors import SettingError
from launch import LaunchDescription


@dataclass(frozen=True)
class Driver:
    """Its executable, its name for the frame's parameter, and the pixel formats that it knows."""

    executable: str
    frame: str
    formats: str


DRIVERS = {
    "v4l2_camera": Driver("v4l2_camera_node", "camera_frame_id", "YUYV UYVY GREY"),
    "usb_cam": Driver(
        "usb_cam_node_exe",
        "frame_id",
        "yuyv yuyv2rgb uyvy uyvy2rgb mjpeg mjpeg2rgb raw_mjpeg m4202rgb "
        "rgb8 mono8 mono16 y102mono8",
    ),
}
SMALL_PIXELS, LARGE_PIXELS = 1280 * 720, 4096 * 2160
"""The frames that the two profiles in config/ have room for."""
ARGUMENTS = [
    Declaration(
        "driver",
        "v4l2_camera",
        "v4l2_camera or usb_cam. camera.NAME:=VALUE sets any parameter of its own.",
        choices=tuple(DRIVERS),
    ),
    Declaration("device", "", "The camera's device file, or a link to it; empty is /dev/video0."),
    Declaration("width", "", "Width of the image in pixels; empty is 640."),
    Declaration("height", "", "Height of the image in pixels; empty is 480."),
    Declaration("pixel_format", "", "As the driver spells it; empty takes its default."),
    Declaration("calibration", "", "The camera's calibration file, for 3D positions."),
    Declaration("frame_id", "", "The images' frame; empty is [NAMESPACE_]camera_optical_frame."),
]


def generate_launch_description() -> LaunchDescription:
    return description(__file__, _start, ARGUMENTS)


def _start(arguments: Arguments) -> list[Any]:
    name = arguments["driver"]
    driver, raw = DRIVERS[name], arguments["image"].removesuffix("/compressed")
    settings = {key: _typed(key, text) for key, text in arguments.prefixed("camera").items()}
    # The launch line goes before the parameter file, and that before the defaults here.
    filed = arguments.from_file("camera")
    chosen = filed | settings
    optical = arguments.resolved("camera_optical_frame").strip("/").replace("/", "_")
    settings[driver.frame] = arguments["frame_id"] or str(chosen.get(driver.frame, optical))
    width, height = _size(arguments, chosen)
    size = {"image_width": width, "image_height": height}
    settings |= size if name == "usb_cam" else {"image_size": [width, height]}
    settings |= _pixel_format(arguments, chosen)
    profile = image_sender_environment(large=width * height > SMALL_PIXELS)
    # With room for a frame, best effort loses none. Reliable readers that fall behind ask for
    # repairs, and after a kill on a busy machine those can crowd out every new frame.
    has_room = profile and width * height <= LARGE_PIXELS
    is_fast_dds = "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps")
    reliability = "live" if has_room and is_fast_dds else "auto"
    if name == "usb_cam" and "brightness" not in chosen:
        settings["brightness"] = -1  # Otherwise it writes 50 to the device.
    if "calibration" in arguments:
        settings["camera_info_url"] = "file://" + arguments.path("calibration")
    device = existing_path(
        "device", arguments["device"] or chosen.get("video_device", "/dev/video0")
    )
    real = os.path.realpath(device)  # usb_cam cannot follow a link in /dev/v4l.
    if "video_device" in chosen:
        settings["video_device"] = real
    camera = Node(
        package=name,
        executable=driver.executable,
        name="camera",
        namespace=arguments["namespace"],
        prefix=shlex.join([sys.executable, "-m", hotplug.__name__, device]),
        arguments=["--ros-args", "-p", hotplug.DEVICE_PARAMETER + real, "--"],
        parameters=[arguments.path("params_file"), settings],
        remappings=[
            ("image_raw", raw),
            ("image_raw/compressed", f"{raw}/compressed"),  # image_transport does not remap it.
            ("camera_info", camera_info_topic(arguments, raw)),
        ],
        additional_env=profile,
        output="screen",
        respawn=True,
        respawn_delay=2.0,
    )
    return [*pipeline(arguments, frame=settings[driver.frame], reliability=reliability), camera]


def _typed(name: str, text: str) -> Any:
    """A driver's parameter. usb_cam dies of a frame rate that is a whole number."""
    value = yaml.safe_load(text)
    return float(value) if name == "framerate" and isinstance(value, int) else value


def _size(arguments: Arguments, chosen: dict[str, Any]) -> tuple[int, int]:
    is_usb_cam = arguments["driver"] == "usb_cam"
    size = [chosen.get("image_width", 640), chosen.get("image_height", 480)]
    size = size if is_usb_cam else chosen.get("image_size", [640, 480])
    if not isinstance(size, list) or len(size) != 2:
        raise SettingError(f"image_size must be [width, height], not {size}")
    width, height = (
        arguments.checked(Declaration(side, 1, "", (1, 65535)), arguments[side] or default)
        for side, default in zip(("width", "height"), size, strict=True)
    )
    return width, height


def _pixel_format(arguments: Arguments, chosen: dict[str, Any]) -> dict[str, str]:
    name, given = arguments["driver"], arguments["pixel_format"] or chosen.get("pixel_format", "")
    # Humble's image_transport compresses usb_cam's YUV images to grey.
    is_packed = name == "usb_cam" and arguments["image"].endswith("/compressed")
    if not given:
        return {"pixel_format": "yuyv2rgb"} if is_packed else {}
    known = {each.lower(): each for each in DRIVERS[name].formats.split()}
    if (spelt := known.get(str(given).lower())) is None:
        raise SettingError(
            f"{name} has no pixel_format '{given}', only {', '.join(known.values())}. "
            "For an MJPEG camera, give driver:=usb_cam pixel_format:=mjpeg2rgb"
        )
    return {"pixel_format": spelt + "2rgb" * (is_packed and spelt in ("yuyv", "uyvy"))}
