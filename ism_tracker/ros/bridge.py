"""cv_bridge, for the viewer alone. It is compiled against one NumPy, and breaks under another."""

import subprocess
import sys
from typing import Any

import numpy as np

from ism_tracker.types.errors import IsmError

_TRIAL = """import cv_bridge, numpy
cv_bridge.CvBridge().cv2_to_imgmsg(numpy.zeros((1, 1, 3), numpy.uint8), "bgr8")"""


def open_bridge() -> Any:
    """A `CvBridge`, or an IsmError that says why there is none."""
    # Under the wrong NumPy it may crash the process, so another process tries it first.
    if not np.__version__.startswith("1."):
        trial = subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True)
        if trial.returncode:
            raise IsmError(
                f"cv_bridge does not work with NumPy {np.__version__}, so there is no annotated "
                "image. Remove the NumPy that pip installed, and keep the distribution's"
            )
    try:
        from cv_bridge import CvBridge

        return CvBridge()
    except ImportError as error:
        raise IsmError(f"cv_bridge is needed for the annotated image: {error}") from error
