"""A real Chromium and a real `ism-tracker serve`, for the page's tests and benchmarks."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

LAPTOP = {"viewport": {"width": 1280, "height": 760}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
PATIENCE_MS = 120_000
"""Only a failure, or a very busy machine, takes anything like it."""
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def why_no_browser() -> str:
    """What is missing, or ""."""
    if not shutil.which("chromium"):
        return "there is no chromium on the PATH"
    return "" if find_spec("playwright") else "playwright is not installed"


@contextmanager
def chromium() -> Iterator[Any]:
    """The system's browser, without a window."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def open_page(browser: Any, link: str, device: dict[str, Any]) -> Iterator[Any]:
    """A tab. An error in its scripts, or a request to another server, fails at the end."""
    page, faults = browser.new_page(**device), []
    home = link.split("/")[2]
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda it: faults.extend([it.url] * (home not in it.url)))
    try:
        page.goto(link)
        yield page
    finally:
        page.close()
    assert not faults, faults


def drag(page: Any, box: Sequence[float], size: Sequence[int], *, finger: bool = False) -> None:
    """Draw a box, given in the pixels of an image of this width and height."""
    page.locator("#stage.drawable").scroll_into_view_if_needed()
    stage = page.locator("#stage").bounding_box()
    zoom = stage["width"] / size[0]
    start, end = (
        {"x": stage["x"] + x * zoom, "y": stage["y"] + y * zoom} for x, y in (box[:2], box[2:])
    )
    if finger:
        screen = page.context.new_cdp_session(page)
        for kind, points in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.mouse.move(**start)
        page.mouse.down()
        page.mouse.move(**end, steps=2)
        page.mouse.up()


@contextmanager
def running(*words: object, **options: Any) -> Iterator[str]:
    """Run a command that serves the page on a free port, and give the link that it prints."""
    command = [sys.executable, "-m", "ism_tracker", *map(str, words), "--port", "0"]
    process: Any = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    try:
        link = next(filter(None, (re.search(r"http://\S+", line) for line in process.stdout)), None)
        assert link, f"{command} printed no link"
        yield link[0]
    finally:
        process.terminate()
        print(output := process.communicate(timeout=PATIENCE_MS / 1000)[0], end="", file=sys.stderr)
    assert "Traceback" not in output
