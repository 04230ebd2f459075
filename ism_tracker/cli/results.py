"""Where the lines and the drawn frames of a command go."""

import argparse
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.io.frames import FrameSource
    from ism_tracker.io.outputs import OutputKind
    from ism_tracker.io.sinks import Sink

SCREEN = Path("-")


def add_outputs(parser: argparse.ArgumentParser, flag: str, lines: str) -> None:
    """A flag for the file of `lines`, and --out."""
    parser.add_argument(flag, type=Path, metavar="FILE", help=f"Write {lines}; - prints them.")
    add_out(parser)


def add_out(parser: argparse.ArgumentParser) -> None:
    """--out alone."""
    parser.add_argument(
        "--out",
        type=Path,
        metavar="PATH",
        help="Draw the results into a video (.mp4, .webm, .avi), a picture or a folder.",
    )


class Results(ExitStack):
    """The outputs that a user named. Files appear when the `with` block ends.

    Attributes:
        printed: whether lines go to the screen, as they do when no output is named.
        files: those that will be written.
        drawn: takes the drawn frames, if they were asked for and `open` was called.
    """

    def __init__(
        self, lines: "Mapping[OutputKind, Path | None]", out: Path | None, *others: Path | None
    ) -> None:
        """`lines` has the file for each kind of line. With no output, the first is printed."""
        super().__init__()
        self._paths = {kind: path for kind, path in lines.items() if path}
        if not any((self._paths, out, *others)):
            self._paths = {next(iter(lines)): SCREEN}
        if list(self._paths.values()).count(SCREEN) > 1:
            raise InputError("only one kind of line can be printed; name a file for the other")
        self.printed = SCREEN in self._paths.values()
        self.files = [file for file in (*self._paths.values(), out, *others) if file]
        self.files = [file for file in self.files if file != SCREEN]
        self.drawn: Sink | None = None
        self._out, self._first_kind = out, next(iter(lines))
        self._streams: dict[OutputKind, TextIO] = {}
        self._is_live = False

    def open(self, source: "FrameSource") -> None:
        """Get ready for a source's frames, within the `with` block."""
        from ism_tracker.io.outputs import atomic_text
        from ism_tracker.io.sinks import open_sink

        self._is_live = source.is_live
        for kind, path in self._paths.items():
            stream = sys.stdout if path == SCREEN else self.enter_context(atomic_text(path, kind))
            self._streams[kind] = stream
        if self._out:
            self.drawn = self.enter_context(open_sink(self._out, source))

    def write(self, line: str, kind: "OutputKind | None" = None) -> None:
        """Add a line of the first kind, or of this one, if such lines were asked for."""
        if stream := self._streams.get(kind or self._first_kind):
            print(line, file=stream, flush=self._is_live)

    @property
    def receipt(self) -> str:
        """The end of a command's last message, which names the files."""
        return f" Wrote {', '.join(map(str, self.files))}" if self.files else ""
