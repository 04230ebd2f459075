"""Where annotated frames go: a video, one picture, or a folder of pictures."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import TypeAlias

from ism_tracker.io.folders import PathLike
from ism_tracker.io.frames import FrameSource
from ism_tracker.io.images import JPEG_SUFFIXES, is_image, write_image
from ism_tracker.io.outputs import OutputKind, check_output
from ism_tracker.io.video import is_video, open_video
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

Write: TypeAlias = Callable[[Frame, Array], None]


class Sink:
    """Encodes each image in a thread while the caller works on the next."""

    def __init__(self, write: Write, pool: ThreadPoolExecutor) -> None:
        self._write = write
        self._pool = pool
        self._pending: Future[None] | None = None

    def write(self, frame: Frame, image: Array) -> None:
        """Add a frame's image, which the caller must not change afterwards."""
        self.wait()
        self._pending = self._pool.submit(self._write, frame, image)

    def wait(self) -> None:
        """Return when all is written, or raise what went wrong."""
        pending, self._pending = self._pending, None
        if pending is not None:
            pending.result()


@contextmanager
def open_sink(path: PathLike, source: FrameSource) -> Iterator[Sink]:
    """A video or a picture if the suffix is that of one, and otherwise a folder of pictures."""
    target = Path(path)
    with ExitStack() as stack:
        if is_video(target) and not target.is_dir():
            add = stack.enter_context(open_video(target, source.rate))
            yield stack.enter_context(_in_thread(lambda _, image: add(image)))
        elif is_image(target) and not target.is_dir():
            if source.count != 1:
                raise InputError(f"{path} can hold one frame only; name a folder or a video")
            check_output(target, "picture")
            yield stack.enter_context(_in_thread(lambda _, image: write_image(target, image)))
        else:
            yield stack.enter_context(open_folder(target, source))


@contextmanager
def open_folder(folder: Path, source: FrameSource, kind: OutputKind = "picture") -> Iterator[Sink]:
    """One file for each frame, named after its image or its number. Masks are always PNG."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder, a picture or a video")
    inputs = {file.resolve() for file in source.files}
    if source.has_stills and folder.resolve() in {file.parent for file in inputs}:
        raise InputError(f"{folder} holds input images, which would be overwritten")
    taken: set[Path] = set()
    suffix = ".png" if kind == "mask" else ""

    def write(frame: Frame, image: Array) -> None:
        if source.is_video and not (source.has_stills and is_image(Path(frame.name))):
            file = folder / f"{frame.number:06d}{suffix or '.jpg'}"
        else:
            name = PurePath(frame.name)
            kept = name.suffix if name.suffix.lower() in JPEG_SUFFIXES - {".jfif"} else ".png"
            file = folder / name.with_suffix(suffix or kept)
            if file in taken:
                file = folder / f"{name}{suffix or kept}"
            taken.add(file)
        if file.resolve() in inputs:
            raise InputError(f"{file} is an input, and would be overwritten")
        write_image(file, image, kind)

    with _in_thread(write) as sink:
        yield sink


@contextmanager
def _in_thread(write: Write) -> Iterator[Sink]:
    with ThreadPoolExecutor(1) as pool:
        sink = Sink(write, pool)
        try:
            yield sink
        finally:
            sink.wait()
