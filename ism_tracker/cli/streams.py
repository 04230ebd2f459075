"""What the commands that read frames share."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ism_tracker.cli.flags import given_settings
from ism_tracker.settings.declaration import Settings
from ism_tracker.types.errors import InputError, IsmError

if TYPE_CHECKING:
    from ism_tracker.io.frames import FrameSource
    from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_BEFORE_A_BAR = 0.5
_FAILURES_NAMED = 10


def add_input(parser: argparse.ArgumentParser) -> None:
    """INPUT..., which arrives as the list `inputs`, and the options for reading it."""
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="Images, a folder, a video, a MOTChallenge sequence, a bag, or a camera's number, "
        "device or URL.",
    )
    add_reading_options(parser)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """--topic, --rate and --seconds."""
    section = parser.add_argument_group("reading frames")
    section.add_argument("--topic", help="The image topic of a bag that has several.")
    section.add_argument(
        "--rate",
        type=float,
        metavar="HZ",
        help="Frames a second, in place of the input's own stamps. Image files default to 30.",
    )
    section.add_argument("--seconds", type=float, metavar="S", help="Read only this much.")


def add_target_frame(parser: argparse.ArgumentParser) -> None:
    """--target-frame."""
    parser.add_argument(
        "--target-frame",
        metavar="NAME",
        help="The frame of a bag's transforms that positions are in. Default: odom, or the root.",
    )


def add_config(parser: argparse.ArgumentParser) -> None:
    """--config, for `chosen_settings`."""
    parser.add_argument(
        "--config",
        type=Path,
        metavar="YAML",
        help="Settings from a YAML or ROS parameter file. Flags win over it.",
    )


def chosen_settings(
    arguments: argparse.Namespace, groups: Mapping[str, type[Settings]]
) -> dict[str, dict[str, Any]]:
    """For each group, such as "detector", the values from --config and then from flags."""
    from ism_tracker.io.config import read_config

    from_file = read_config(arguments.config, groups) if arguments.config else {}
    return {
        name: {**from_file.get(name, {}), **given_settings(arguments, group)}
        for name, group in groups.items()
    }


def open_input(
    arguments: argparse.Namespace,
    outputs: Iterable[Path | str | None] = (),
    other_inputs: Iterable[Path | str | None] = (),
    *,
    steady: bool = True,
) -> "FrameSource":
    """Open INPUT, and refuse outputs that would overwrite it, --config or the other inputs."""
    from ism_tracker.io.frames import open_frames
    from ism_tracker.io.outputs import refuse_overwrite

    source = open_frames(
        arguments.inputs,
        topic=arguments.topic,
        rate=arguments.rate,
        seconds=arguments.seconds,
        steady=steady,
    )
    refuse_overwrite(outputs, [*source.files, getattr(arguments, "config", None), *other_inputs])
    return source


def frames_of(source: "FrameSource", *, quiet: bool = False) -> Iterator["Frame"]:
    """The frames, with a progress bar unless `quiet`. A signal ends a camera's stream in order."""
    frames = iter(source) if quiet else with_progress(source, source.count, "frame")
    if not source.is_live:
        yield from frames
        return
    stopped = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = {number: signal.signal(number, lambda *_: stopped.set()) for number in numbers}
    try:
        for frame in frames:
            yield frame
            if stopped.is_set():
                return
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def with_progress(items: Iterable[Item], count: int | None, unit: str) -> Iterator[Item]:
    """The items, under a progress bar if someone is watching and there is more than one."""
    if count == 1 or not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    yield from tqdm(items, total=count, unit=unit, leave=False, delay=_SECONDS_BEFORE_A_BAR)


def worked_frames(
    work: Callable[["Frame"], Result], source: "FrameSource", *, quiet: bool, in_order: bool = False
) -> Iterator[tuple["Frame", Result]]:
    """As `frames_of`, each with its result.

    A frame's steps are too small to split well, so each core takes whole frames, unless they must
    be worked `in_order`. A camera's next frame is not waited for. A frame that cannot be worked on
    costs no other result: it is named, and counts as damage.
    """
    from ism_tracker.io.outputs import DamagedStreamError
    from ism_tracker.parallel import in_processes

    def attempt(frame: "Frame") -> Result | InputError:
        try:
            return work(frame)
        except (IsmError, MemoryError) as error:
            return InputError(f"{frame.name}: {str(error) or 'the memory is full'}")

    workers = min(source.count or source.max_workers, source.max_workers)
    workers = 1 if source.is_live or in_order else workers
    good = 0
    failures: list[str] = []
    try:
        for frame, result in in_processes(attempt, frames_of(source, quiet=quiet), workers):
            if not isinstance(result, InputError):
                good += 1
                yield frame, result
            elif len(failures) < _FAILURES_NAMED:
                failures.append(str(result))
    except IsmError as error:  # The input is damaged, or a worker was killed.
        if isinstance(error, DamagedStreamError) and not failures:
            raise
        failures.append(str(error).partition("; the results of")[0])
    for failure in failures[1:]:
        logger.warning("%s", failure)
    if failures and not good:
        raise InputError(failures[0])
    if failures:
        raise DamagedStreamError(f"{failures[0]}; the results of {good} good frames are kept")
