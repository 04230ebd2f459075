"""A picture of a confusion matrix."""

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ism_tracker.evaluation.recognition import Confusion
from ism_tracker.types.arrays import Image

_INCHES_FOR_A_CELL, _MAX_INCHES = 0.55, 30


def draw_confusion(confusion: Confusion) -> Image:
    """Each row is a true label, shaded by the share of it that got each answer, with counts."""
    rows = confusion.rows
    counts, shares = confusion.counts[rows], confusion.shares[rows]
    # Matplotlib would read what lies between two dollar signs as a formula.
    names = [name.replace("$", r"\$") for name in confusion.names]
    inches = np.minimum(_INCHES_FOR_A_CELL * np.array(counts.shape[::-1]) + (3, 2), _MAX_INCHES)
    figure = Figure(figsize=tuple(inches), dpi=110, constrained_layout=True)
    canvas, axes = FigureCanvasAgg(figure), figure.add_subplot()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), [names[row] for row in rows])
    axes.set(xlabel="answer", ylabel="truth")
    axes.set_title(f"{confusion.accuracy:.1%} of {counts.sum()} right")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    canvas.draw()
    return cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
