"""Sizes past which input is refused, because it would exhaust memory or disk."""

from ism_tracker.types.errors import InputError

IMAGE_PIXELS = 250_000_000
TEXT_BYTES = 2 * 10**9
UNPACKED_BAG_BYTES = 500 * 10**9
BOXES_IN_A_FRAME = 5000


def check_image_size(width: int, height: int) -> None:
    """Refuse an image that is empty or too large."""
    if width <= 0 or height <= 0:
        raise InputError(f"the image is empty: its size is {width}x{height}")
    if width * height > IMAGE_PIXELS:
        raise InputError(
            f"the image is {width}x{height}, over the limit of {IMAGE_PIXELS // 10**6} megapixels"
        )
