"""--show, and the page's server as the commands start it."""

import argparse
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ism_tracker.cli.flags import add_settings, given_settings
from ism_tracker.settings.web import ServerSettings
from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.api.pipeline import TrackedFrame
    from ism_tracker.types.detections import Detection
    from ism_tracker.types.pictures import Frame
    from ism_tracker.web.backend import View
    from ism_tracker.web.session import Session

_MAX_GAP = 1.0


def add_show(parser: argparse.ArgumentParser) -> None:
    """--show, --host and --port."""
    parser.add_argument(
        "--show",
        action="store_true",
        default=None,
        help="Show the live view in a browser, at the printed address. A recording then plays at "
        "its own speed.",
    )
    add_settings(parser, ServerSettings, "the page, with --show")


def title_of(inputs: Sequence[str]) -> str:
    """Names the input on the page, without a camera's password."""
    first = str(inputs[0])
    if "://" in first:
        return urlsplit(first).hostname or "the camera"
    if first.isdecimal() and not os.path.exists(first):
        return f"camera {first}"
    more = f" and {len(inputs) - 1} more" if len(inputs) > 1 else ""
    return os.path.basename(os.path.abspath(first)) + more


@contextmanager
def serving(session: "Session", arguments: argparse.Namespace) -> Iterator[None]:
    """Serve the page and print its address. At a desktop's terminal, also open it."""
    import webbrowser

    from ism_tracker.web.server import Server

    settings = ServerSettings().changed(given_settings(arguments, ServerSettings))
    with Server(session, settings) as server:
        # With --show, standard output holds the results.
        stream = sys.stderr if session.backend.kind == "show" else sys.stdout
        print(f"Open {server.link}", file=stream, flush=True)
        has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        # A token on the browser's command line could be read by the computer's other users.
        if has_desktop and stream.isatty() and "token=" not in server.link:
            webbrowser.open(server.link)
        yield


class LiveView:
    """Hands a command's results to the page. The caller may draw on their images afterwards."""

    def __init__(self, session: "Session", is_live: bool) -> None:
        self._backend, self._feed, self._is_live = session.backend, session.feed, is_live
        self._due, self._stamp, self._has_results = 0.0, float("inf"), False

    def show_tracks(self, result: "TrackedFrame", counts: dict[str, int]) -> None:
        from ism_tracker.web.local import view_of

        self._backend.labels, self._backend.counts = list(counts), counts
        self._show(result.frame, view_of(result))

    def show_followed(self, frame: "Frame", found: "Sequence[Detection | None]", why: str) -> None:
        """The followed objects, each None while it is lost; and what to say if all are."""
        from ism_tracker.types.tracks import Track
        from ism_tracker.web.backend import View

        tracks = [Track(n, it.box, it.score, it.label) for n, it in enumerate(found, 1) if it]
        self._backend.trouble = "" if tracks else why
        self._show(frame, View(frame.image, tracks))

    def previewed(self, frames: Iterator["Frame"]) -> Iterator["Frame"]:
        """The frames, which are shown bare until there are results, while the user gets ready."""
        from ism_tracker.web.backend import View

        for frame in frames:
            if not self._has_results:
                self._offer(View(frame.image))
            yield frame

    def _show(self, frame: "Frame", view: "View") -> None:
        self._has_results = True
        if not self._is_live:
            gap = min(max(frame.stamp - self._stamp, 0), _MAX_GAP)
            self._due, self._stamp = max(self._due + gap, time.monotonic()), frame.stamp
            time.sleep(max(self._due - time.monotonic(), 0))
        self._offer(view)

    def _offer(self, view: "View") -> None:
        if self._feed.is_watched:
            self._feed.show(replace(view, image=view.image.copy(), taken=time.monotonic()))


@contextmanager
def live_view(
    arguments: argparse.Namespace, inputs: Sequence[str], is_live: bool
) -> Iterator[LiveView | None]:
    """The page of --show, or None without that flag."""
    if not arguments.show:
        for name in given_settings(arguments, ServerSettings):
            raise InputError(f"--{name} needs --show")
        yield None
        return
    from ism_tracker.web.backend import Backend
    from ism_tracker.web.feed import Feed
    from ism_tracker.web.session import Session

    session = Session(Backend(), Feed())
    session.backend.title = title_of(inputs)
    with serving(session, arguments):
        yield LiveView(session, is_live)
