"""One stream of frames from images, folders, videos, sequences, bags or a camera."""

import dataclasses
import itertools
import logging
import math
import os
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from ism_tracker.io.bags.reading import bag_clip, is_bag
from ism_tracker.io.folders import PathLike, existing, list_files
from ism_tracker.io.images import images_at_once, is_image, list_images, read_header, read_pixels
from ism_tracker.io.mot import is_sequence, read_sequence_info
from ism_tracker.io.outputs import DamagedStreamError, output_kind, without_outputs
from ism_tracker.io.pixels import ToneMapper, to_bgr
from ism_tracker.io.text import number
from ism_tracker.io.video import (
    DEFAULT_RATE,
    Clip,
    RawFrame,
    as_camera,
    camera_clip,
    is_video,
    video_clip,
)
from ism_tracker.parallel import MAX_DECODERS, in_order, read_ahead
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)

_DAMAGED_FRAMES_NAMED = 10


class FrameSource:
    """Frames in order, decoded just ahead of their use. Each iteration starts afresh.

    A damaged frame is left out, and its number with it. When all good frames have been given,
    any damage raises an InputError.

    Attributes:
        count: frames, or None if unknown.
        rate: frames a second.
        is_video: False if it has only stills.
        has_stills: whether it has any.
        is_live: True for a camera, which drops the frames that the reader is too slow for.
        files: all that it reads.
        stills: the file of each image that is one, by its frame's name.
        max_workers: how many of its largest frames may be worked on at once, in bounded memory.
    """

    def __init__(
        self, clips: Sequence[Clip], rate: float | None, seconds: float | None, steady: bool = True
    ) -> None:
        self._steady = steady
        self._clips = clips
        self._forced_rate = rate
        self._seconds = seconds or math.inf
        self.rate = rate or clips[0].rate
        self.is_video = any(clip.is_video for clip in clips)
        self.has_stills = any(clip.files and not clip.is_video for clip in clips)
        self.is_live = any(clip.is_live for clip in clips)
        self.files = [file for clip in clips for file in clip.files]
        self.stills = {
            os.path.relpath(file, clip.name): file
            for clip in clips
            if not clip.is_video
            for file in clip.files
        }
        self.max_workers = images_at_once(max(clip.pixels for clip in clips))
        counts = [clip.count for clip in clips if clip.count is not None]
        self.count = sum(counts) if len(counts) == len(clips) else None
        if self.count and seconds:
            self.count = min(self.count, math.ceil(seconds * self.rate))

    def __iter__(self) -> Iterator[Frame]:
        return read_ahead(self._frames(), newest=self.is_live)

    def _frames(self) -> Generator[Frame, None, None]:
        good, damaged, first_damage = 0, 0, ""
        elapsed, previous = 0.0, math.inf
        for frame_number, (name, raw) in enumerate(self._raw_frames(), 1):
            if isinstance(raw, InputError):
                damaged += 1
                if damaged == 1:
                    first_damage = str(raw)
                elif damaged <= _DAMAGED_FRAMES_NAMED:
                    logger.warning("%s", raw)
                continue
            forced = self._forced_rate and not self.is_live
            stamp = (frame_number - 1) / self.rate if forced else raw.stamp
            elapsed, previous = elapsed + max(stamp - previous, 0), stamp
            if elapsed >= self._seconds - 1e-6:
                break
            good += 1
            yield Frame(raw.samples, stamp, frame_number, raw.name or name)
        if damaged > 1:
            first_damage += f" (and {damaged - 1} more)"
        if not good:
            raise InputError(first_damage or f"{self._clips[0].name} holds no frames")
        if damaged:
            raise DamagedStreamError(f"{first_damage}; the results of {good} good frames are kept")

    def _raw_frames(self) -> Iterator[tuple[str, RawFrame | InputError]]:
        for clip in self._clips:
            convert = ToneMapper() if self._steady or clip.is_video else to_bgr
            try:
                for index, raw in enumerate(clip.read(), 1):
                    if isinstance(raw, RawFrame):
                        raw = raw._replace(samples=convert(raw.samples))
                    yield f"{clip.name}#{index}", raw
            except InputError as error:
                yield clip.name, error


def open_frames(
    inputs: PathLike | int | Sequence[PathLike | int],
    *,
    topic: str | None = None,
    rate: float | None = None,
    seconds: float | None = None,
    steady: bool = True,
) -> FrameSource:
    """Open one input or several, to be read one after the other.

    Args:
        inputs: images, folders of them, videos, MOTChallenge sequences, bags, or a camera.
        topic: a bag's image topic; needed only if it has several.
        rate: frames a second, in place of the input's own stamps. Image files default to 30.
        seconds: how much of the stream to read.
        steady: whether image files are one stream's frames, whose brightness must not flicker.
            Otherwise each is converted to 8 bits by itself.
    """
    for name, value in (("rate", rate), ("seconds", seconds)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be above 0, not {value:g}")
    sources = [inputs] if isinstance(inputs, str | int | os.PathLike) else inputs
    parts = [part for source in sources for part in _open(str(source), topic)]
    if all(isinstance(part, InputError) for part in parts):
        raise next(
            (e for e in parts if isinstance(e, InputError)), InputError("no input was given")
        )
    stills = [os.path.abspath(part.parent) for part in parts if isinstance(part, Path)]
    clips: list[Clip] = []
    for are_stills, run in itertools.groupby(parts, lambda part: isinstance(part, Path)):
        if are_stills:
            files = [part for part in run if isinstance(part, Path)]
            clips.append(_image_clip(files, os.path.commonpath(stills), DEFAULT_RATE))
        else:
            clips += [part for part in run if isinstance(part, Clip)]
    # An input that cannot be opened costs only itself, and is reported as damage is.
    if failures := [part for part in parts if isinstance(part, InputError)]:
        clips.append(Clip("", failures.__iter__, 0, DEFAULT_RATE, is_video=False))
    return FrameSource(clips, rate, seconds, steady)


def _open(source: str, topic: str | None, name: str = "") -> Sequence[Clip | Path | InputError]:
    try:
        if (camera := as_camera(source)) is not None:
            return [camera_clip(camera)]
        path = existing(source)
        if path.is_dir():
            return [sequence_clip(path)] if is_sequence(path) else _open_folder(path, topic)
        if is_bag(path):
            return [bag_clip(path, topic)]
        return [path if is_image(path) else video_clip(path, name)]
    except InputError as error:
        return [error]


def _open_folder(folder: Path, topic: str | None) -> list[Clip | Path | InputError]:
    """All that it holds: its bags, then its videos, then its images."""
    has_masks = (folder / "images").is_dir() and (folder / "masks").is_dir()
    files = list_files(folder / "images" if has_masks else folder)
    parts: list[Clip | Path | InputError] = []
    # The files of one folder are the parts of one recording.
    for bag in dict.fromkeys(file.parent for file in files if is_bag(file)):
        try:
            parts.append(bag_clip(bag, topic))
        except InputError as error:
            parts.append(error)
    media = [file for file in files if is_image(file) or is_video(file)]
    kept = [file for file in media if not output_kind(file)] or ([] if parts else media)
    if len(kept) < len(media):
        logger.info("Passed over %d of our own outputs in %s", len(media) - len(kept), folder)
    for video in filter(is_video, kept):
        parts += _open(str(video), topic, str(video.relative_to(folder)))
    parts += [file for file in kept if is_image(file)]
    if not parts:
        raise InputError(f"{folder} holds no images, video or bag")
    return parts


def _image_clip(files: Sequence[Path], root: PathLike, rate: float) -> Clip:
    def raw(index: int) -> RawFrame | InputError:
        try:
            return RawFrame(
                read_pixels(files[index]), index / rate, os.path.relpath(files[index], root)
            )
        except InputError as error:
            return error

    pixels = max(header.width * header.height for header in map(read_header, files))
    decoders = min(MAX_DECODERS, images_at_once(pixels))

    def read() -> Iterator[RawFrame | InputError]:
        return (each for _, each in in_order(raw, range(len(files)), decoders))

    return Clip(str(root), read, len(files), rate, tuple(files), is_video=False, pixels=pixels)


def sequence_clip(folder: Path) -> Clip:
    """A MOTChallenge sequence, whose frames are the images in `img1` or else its one video."""
    info = read_sequence_info(folder)
    rate = number(info.get("framerate", 0), f"{folder / 'seqinfo.ini'}: frameRate")
    images = folder / info.get("imdir", "img1")
    if images.is_dir() and (files := list_images(images)):
        clip = _image_clip(files, images, rate if rate > 0 else DEFAULT_RATE)
        return dataclasses.replace(clip, is_video=True)
    videos = without_outputs(filter(is_video, sorted(folder.glob("[!.]*"))))
    videos = [file for file in videos if file.stem == "video"] or videos
    if len(videos) != 1:
        raise InputError(f"{folder} needs its frames in {images.name}/ or in one video file")
    return video_clip(videos[0])
