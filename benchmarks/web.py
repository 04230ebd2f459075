"""The page's delay and cost: `python -m benchmarks.web [SECONDS]`.

Delay: `serve`'s own pipeline reads the demo scene as a 640x480 camera at 30 frames a second. Each
frame's number is drawn into it, and Chromium reads that back from the page's canvas as it is drawn.
Cost: the rate of the same pipeline when it runs flat out, without a page and with one.
"""

import itertools
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.browser import LAPTOP, chromium, open_page
from benchmarks.common import print_table
from ism_tracker import Pipeline, teach
from ism_tracker.demo.scene import Scene, teaching_pictures
from ism_tracker.parallel import read_ahead
from ism_tracker.settings.web import ServerSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.pictures import Frame
from ism_tracker.web.backend import Backend
from ism_tracker.web.feed import Feed
from ism_tracker.web.local import Stream, view_of
from ism_tracker.web.server import Server
from ism_tracker.web.session import Session

RATE, BITS, CELL = 30, 16, 8
EXAMPLE = 280, 60, 400, 200
"""Any box serves, since only the load of teaching matters."""
WATCH = f"""() => {{
  const context = document.getElementById("video").getContext("2d"), draw = context.drawImage;
  window.drawn = [];
  context.drawImage = (...given) => {{
    draw.apply(context, given);
    const row = context.getImageData(0, {CELL // 2}, {BITS * CELL}, 1).data;
    let number = 0;
    for (let bit = 0; bit < {BITS}; bit++) number |= (row[4 * {CELL} * (bit + 0.5)] > 127) << bit;
    setTimeout(() => drawn.push([number, Date.now() / 1000]));
  }};
}}"""


class NumberedCamera:
    """Stands in for a `FrameSource`, and notes when each frame was taken."""

    files, is_live = (), True

    def __init__(self, images: list[Image]) -> None:
        self._images = images
        self.taken: dict[int, float] = {}

    def __iter__(self) -> Iterator[Frame]:
        return read_ahead(self._frames(), newest=True)

    def _frames(self) -> Any:
        start = time.time()
        for number, image in enumerate(itertools.cycle(self._images)):
            time.sleep(max(start + number / RATE - time.time(), 0))
            self.taken[number], image = start + number / RATE, image.copy()
            bits = (number >> np.arange(BITS) & 1).repeat(CELL)
            image[:CELL, : BITS * CELL] = 255 * bits[:, None]
            yield Frame(image, number / RATE, number + 1, "")


def delays(browser: Any, images: list[Image], model: Path, seconds: float) -> Iterator[list[str]]:
    feed, camera = Feed(), NumberedCamera(images)
    backend = Stream(feed, camera, str(model), {})  # type: ignore[arg-type]
    (tracking := threading.Thread(target=backend.run, daemon=True)).start()
    session = Session(backend, feed, model.parent)
    with (
        Server(session, ServerSettings(port=0)) as server,
        open_page(browser, server.link, LAPTOP) as page,
    ):
        page.wait_for_selector(".box.track")
        page.evaluate(WATCH)
        for case in ("watching", "while teaching"):
            if case != "watching" and feed.latest:
                session.run("gather", {"frame": feed.latest, "box": EXAMPLE})
                session.run("teach", {"label": "tower"})
            start = page.evaluate("drawn.length = 0, Date.now() / 1000")
            while time.time() < start + seconds and (
                case == "watching" or session.state()["teaching"]
            ):
                time.sleep(0.1)
            drawn = page.evaluate("drawn")
            late = [1000 * (when - camera.taken[number]) for number, when in drawn]
            shown = [*np.percentile(late, [50, 95]), len(drawn) / (drawn[-1][1] - start), feed.rate]
            yield [case, *(f"{each:.0f}" for each in shown)]
    backend.close()
    tracking.join()


def costs(browser: Any, images: list[Image], model: Path, seconds: float) -> Iterator[list[str]]:
    feed, pipeline, numbers = Feed(), Pipeline(None, model), itertools.count()

    def rate() -> float:
        start, count = time.perf_counter(), 0
        while time.perf_counter() < start + seconds / 3:
            number, count = next(numbers), count + 1
            frame = Frame(images[number % len(images)], number / RATE, number + 1, "")
            feed.show(view_of(pipeline.process(frame)))
        return count / (time.perf_counter() - start)

    with Server(Session(Backend(), feed), ServerSettings(port=0)) as server:
        rates: dict[str, list[float]] = {"no page": [], "one page, on this computer": []}
        for _ in range(3):
            rates["no page"].append(rate())
            with open_page(browser, server.link, LAPTOP) as page:
                page.wait_for_selector(".box.track")
                rates["one page, on this computer"].append(rate())
    for case, each in rates.items():
        share = np.median(each) / np.median(rates["no page"])
        yield [case, f"{np.median(each):.1f}", f"{100 * share:.0f} %"]


def main(seconds: float) -> None:
    scene = Scene(0)
    images = [scene.picture(index).image for index in range(min(len(scene), int(seconds * RATE)))]
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        teach(teaching_pictures(), features="edges").save(model := Path(folder, "demo.ism"))
        print_table(["", "frames/s", "of that without"], costs(browser, images, model, seconds))
        header = ["", "median delay, ms", "95th percentile", "frames/s drawn", "tracked"]
        print_table(header, delays(browser, images, model, seconds))


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 15)
