"""Names for the kinds of array that cross between layers."""

from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from ism_tracker.types.errors import InputError

Array: TypeAlias = NDArray[Any]
"""Any array; the docstring that mentions it gives shape, type and unit."""

Image: TypeAlias = NDArray[Any]
"""(height, width, 3) uint8 in OpenCV's BGR order."""


def as_bgr(image: Array) -> Image:
    """Check a caller's uint8 grey, BGR or BGRA image, and return it as contiguous BGR."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"an image must be a NumPy array, not {type(image).__name__}")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise InputError(
            f"an image must be uint8 grey, BGR or BGRA, not {image.dtype} {image.shape}; "
            "ism_tracker.io.pixels.to_bgr converts other depths"
        )
    if image.size == 0:
        raise InputError(f"the image is empty: its shape is {image.shape}")
    if channels == 1:
        return np.dstack([image] * 3)
    return np.ascontiguousarray(image[..., :3])


def greyed(image: Image) -> Image:
    """The image as a grey camera would see it, still with three channels."""
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
