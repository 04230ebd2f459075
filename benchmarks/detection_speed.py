"""Time to detect and to teach, beside dlib.

The argument `detect`, `teach` or `growth` picks one.
"""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from benchmarks.common import data_folder, print_table, seconds
from benchmarks.dlib_peer import WINDOW, DlibDetector
from benchmarks.inputs import street_frames
from benchmarks.still_sets import StillSet, still_set
from ism_tracker import Detector, Instance, Picture, teach
from ism_tracker.io.images import list_images, read_image
from ism_tracker.types.arrays import Image

FRAME_SIZES = ((320, 240), (640, 480), (1280, 720), (1920, 1080))


def frame_times(
    detectors: Sequence[Callable[[Image], object]], frames: Sequence[Image]
) -> list[float]:
    """Median milliseconds a frame. The detectors take turns, so that they meet the same machine."""
    times = [[seconds(partial(detect, frame), 3) for detect in detectors] for frame in frames]
    return [1000 * statistics.median(own) for own in zip(*times, strict=True)]


def detection_rows() -> Iterator[list[object]]:
    """Horse models from 100 examples."""
    pictures = still_set("horses").first(100)
    peer = DlibDetector(pictures)
    edges, deep = (teach(pictures, features=features) for features in ("edges", "deep"))
    for extent in FRAME_SIZES:
        for peer.zoom in (1, 2):
            size = WINDOW / peer.zoom
            ours = [Detector(model, min_size=size).detect for model in (edges, deep)]
            dlib, *times = frame_times([peer.detect, *ours], street_frames(extent))
            cells = [f"{time:.1f} ({time / dlib:.2f})" for time in times]
            yield ["{}x{}".format(*extent), f"{size:.0f}", f"{dlib:.1f}", *cells]


def label_rows() -> Iterator[list[object]]:
    """One label, eight labels, and one label at any angle, on 640x480 frames."""
    crops = []
    for folder in sorted((data_folder() / "eth80" / "images").iterdir()):
        for path in list_images(folder)[::41]:
            image = read_image(path)
            box = (0, 0, image.shape[1], image.shape[0])
            crops.append(Picture(path.name, image, (Instance(box, folder.name),)))
    for features in ("edges", "deep"):
        one, eight = (teach(pictures, features=features) for pictures in (crops[:10], crops))
        detectors = [Detector(one, min_size=80), Detector(eight, min_size=80)]
        detectors.append(Detector(one, min_size=80, rotation=True))
        base, *times = frame_times(
            [each.detect for each in detectors], street_frames((640, 480))[:3]
        )
        yield [features, f"{base:.1f}", *(f"{time:.1f} ({time / base:.2f})" for time in times)]


def teaching_rows() -> Iterator[list[object]]:
    """From pictures in memory, with libraries already imported."""
    teach(still_set("horses").first(1), features="edges")
    for name in ("horses", "raccoon", "white cells"):
        for count in (10, 100):
            pictures = still_set(name).first(count)
            dlib = seconds(partial(DlibDetector, pictures))
            times = [seconds(partial(teach, pictures, features=each)) for each in ("edges", "deep")]
            yield [
                name,
                count,
                f"{dlib:.1f}",
                *(f"{time:.1f} ({time / dlib:.2f})" for time in times),
            ]


def growth_rows() -> Iterator[list[object]]:
    """Seconds for more and more red blood cells, and milliseconds for each of them."""
    cells = [replace(each, instances=_red_cells(each)) for each in still_set("blood cells").train]
    for count in (10, 100, 1000):
        pictures = StillSet(cells, []).first(count)
        given = sum(len(each.instances) for each in pictures)
        times = (seconds(partial(teach, pictures, features=each)) for each in ("edges", "deep"))
        yield [given, *(f"{time:.1f} ({1000 * time / given:.0f})" for time in times)]


def _red_cells(picture: Picture) -> tuple[Instance, ...]:
    return tuple(each for each in picture.instances if each.label == "RBC")


def main() -> None:
    parts = sys.argv[1:] or ("detect", "teach", "growth")
    if "detect" in parts:
        print_table(
            ["frame", "from px", "dlib ms", "edges ms (ratio)", "deep ms (ratio)"], detection_rows()
        )
        print_table(
            ["640x480", "one label ms", "eight labels", "one label, any angle"], label_rows()
        )
    if "teach" in parts:
        print_table(
            ["set", "examples", "dlib s", "edges s (ratio)", "deep s (ratio)"], teaching_rows()
        )
    if "growth" in parts:
        print_table(["examples", "edges s (ms each)", "deep s (ms each)"], growth_rows())


if __name__ == "__main__":
    main()
