"""Where the lines and the drawn frames of a command go."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from ism_tracker.io.frames import FrameSource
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

    def __init__(self, lines: Path | None, out: Path | None, *others: Path | None) -> None:
        super().__init__()
        self.printed = lines == SCREEN or not any((lines, out, *others))
        self._file, self._out = None if self.printed else lines, out
        self.files = [file for file in (self._file, out, *others) if file]
        self.drawn: Sink | None = None
        self._lines: TextIO | None = sys.stdout if self.printed else None
        self._is_live = False

    def open(self, source: "FrameSource") -> None:
        """Get ready for a source's frames, within the `with` block."""
        from ism_tracker.io.outputs import atomic_text
        from ism_tracker.io.sinks import open_sink

        self._is_live = source.is_live
        if self._file:
            self._lines = self.enter_context(atomic_text(self._file))
        if self._out:
            self.drawn = self.enter_context(open_sink(self._out, source))

    def write(self, line: str) -> None:
        """Add a line, unless only pictures were asked for."""
        if self._lines:
            print(line, file=self._lines, flush=self._is_live)

    @property
    def receipt(self) -> str:
        """The end of a command's last message, which names the files."""
        return f" Wrote {', '.join(map(str, self.files))}" if self.files else ""
