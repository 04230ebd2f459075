"""The background photos that come with the package."""

from pathlib import Path

from ism_tracker.io.images import list_images, read_image
from ism_tracker.types.arrays import Image


def stock_photos() -> list[Image]:
    """Small public-domain photos; `data/CREDITS.md` says whose."""
    return [read_image(path) for path in list_images(Path(__file__).with_name("data"))]
