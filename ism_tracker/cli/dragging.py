"""A window in which the user drags a box. It is Matplotlib's, as OpenCV may have no windows."""

from collections.abc import Iterator
from typing import Any

from matplotlib import pyplot
from matplotlib.widgets import RectangleSelector

from ism_tracker.following.long_term import SMALLEST_SIDE
from ism_tracker.types import boxes
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

TITLE = "Drag a box around the object"
_PAUSE = 0.03


def drag_box(frame: Frame, live: Iterator[Frame]) -> tuple[Frame, Box]:
    """Show a frame, and then the live ones, until a box is dragged. Gives the frame then shown."""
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
