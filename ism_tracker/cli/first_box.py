"""--box: the object's box in the first frame, as typed, held in the middle, or dragged."""

import argparse
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ism_tracker.types.errors import InputError

if TYPE_CHECKING:
    from ism_tracker.types.boxes import Box
    from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)

TITLE = "Drag a box around the object"
_PAUSE = 0.03
CENTRE = ("centre", "center")
SECONDS_TO_GET_READY = 3.0
"""A camera's first frames are dark, and the user's hand is still on the keyboard."""


def add_box(
    parser: "argparse.ArgumentParser | argparse._ArgumentGroup", *, several: bool = False
) -> None:
    """--box, for `first_box`; or with `several` a list, for `first_boxes`."""
    parser.add_argument(
        "--box",
        action="append" if several else _Once,
        metavar="L,T,R,B",
        help="The object's left, top, right and bottom in the first frame, in pixels; or 'centre' "
        "for what is held in the middle of the view. Without it, drag a box in a window."
        + " Repeat it for several objects."
        * several,
    )


class _Once(argparse.Action):
    def __call__(self, parser: Any, arguments: Any, value: Any, flag: str | None = None) -> None:
        if getattr(arguments, self.dest) is not None:
            parser.error(f"{flag} may be given only once")
        setattr(arguments, self.dest, value)


def first_boxes(
    texts: list[str] | None, frames: Iterator["Frame"], is_live: bool
) -> tuple["Frame", list["Box"]]:
    """As `first_box`, for each --box that was given."""
    others = [_parse(text) for text in (texts or [])[1:]]
    frame, box = first_box(texts[0] if texts else None, frames, is_live)
    return frame, [box, *others]


def first_box(text: str | None, frames: Iterator["Frame"], is_live: bool) -> tuple["Frame", "Box"]:
    """The frame to start from, and the box in it. Of a camera, some frames go by first."""
    typed = None if text is None or text in CENTRE else _parse(text)
    frame = next(frames)
    if text is None:
        return drag_box(frame, _until_chosen(frames) if is_live else iter(()))
    if is_live:
        where = "in the box" if typed else "in the middle of the view"
        logger.info("Hold the object %s. Starting in %g s.", where, SECONDS_TO_GET_READY)
        ready = frame.stamp + SECONDS_TO_GET_READY
        frame = next(later for later in _until_chosen(frames) if later.stamp >= ready)
    if typed:
        return frame, typed
    from ism_tracker.following.held import held_box

    box = held_box(frame.image)
    logger.info("Took the box %.0f,%.0f,%.0f,%.0f.", *box)
    return frame, box


def drag_box(frame: "Frame", live: Iterator["Frame"]) -> tuple["Frame", "Box"]:
    """Show a frame, and then the live ones, until a box is dragged. Gives the frame then shown."""
    # The window is Matplotlib's, as OpenCV may have none.
    from matplotlib import pyplot
    from matplotlib.widgets import RectangleSelector

    from ism_tracker.following.long_term import SMALLEST_SIDE
    from ism_tracker.types import boxes

    height, width = frame.image.shape[:2]
    figure = pyplot.figure(TITLE, figsize=(9, min(9 * height / width, 8)))
    try:
        if figure.canvas.required_interactive_framework is None:
            raise InputError(
                "there is no display to drag a box on (or Python has no Tk or Qt): "
                "give --box LEFT,TOP,RIGHT,BOTTOM or --box centre"
            )
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        shown = axes.imshow(frame.image[..., ::-1], extent=(0, width, height, 0))
        dragged: list[Box] = []

        def take(*_: Any) -> None:
            left, right, top, bottom = selector.extents
            if min(right - left, bottom - top) >= SMALLEST_SIDE:
                dragged.append(boxes.as_box((left, top, right, bottom)))

        selector = RectangleSelector(axes, take, props={"edgecolor": "lime", "fill": False})
        pyplot.show(block=False)
        while not dragged:
            if not pyplot.fignum_exists(figure.number):
                raise InputError("the window was closed before a box was dragged")
            if later := next(live, None):
                frame = later
                shown.set_data(frame.image[..., ::-1])
                figure.canvas.draw_idle()
            figure.canvas.start_event_loop(_PAUSE)
        return frame, dragged[0]
    finally:
        pyplot.close(figure)


def _until_chosen(frames: Iterator["Frame"]) -> Iterator["Frame"]:
    # Not `yield from`, which would close the camera when this is dropped.
    while frame := next(frames, None):
        yield frame
    raise InputError("the camera was stopped before a box was chosen")


def _parse(text: str) -> "Box":
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"--box must be LEFT,TOP,RIGHT,BOTTOM in pixels or 'centre', not '{text}'"
        ) from None
    return left, top, right, bottom
