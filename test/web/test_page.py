"""The page in real Chromium, against the real commands. Screenshots go to pytest's tmp_path."""

import json
import re
import zipfile
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from benchmarks.browser import LAPTOP, PHONE, drag, open_page, running
from ism_tracker import Model
from ism_tracker.demo.room import Room
from ism_tracker.io.datasets import read_dataset
from ism_tracker.settings.web import ServerSettings
from ism_tracker.web.backend import Backend, View
from ism_tracker.web.feed import Feed
from ism_tracker.web.server import Server
from ism_tracker.web.session import Session

SIZE = 640, 480
NAME = "<img src=x> é"


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def download(page, name, path):
    with page.expect_download() as event:
        page.get_by_role("link", name=name).click()
    event.value.save_as(path)
    return path


def pause_on_a_balloon(page, expect, scene):
    """Pause the clip, and give the box of a balloon that is in full view."""
    expect(page.locator("#caption")).to_contain_text("#")
    press(page, "Pause")
    expect(page.locator("#status")).to_have_text("Paused")
    before = page.locator("#caption").inner_text()
    press(page, "Step")
    expect(page.locator("#caption")).not_to_have_text(before)
    place = int(page.locator("#caption").inner_text().rpartition("#")[2]) - 1
    picture = scene.picture(2 * min(place, 39 - place))
    return next(each.box for each in picture.instances if not each.ignored)


def test_from_an_empty_page_to_a_tracked_object(browser, expect, clip, scene, tmp_path):
    with running("serve", clip, "--features", "edges", "--folder", tmp_path) as link:
        with open_page(browser, link, LAPTOP) as page:
            expect(page.locator("#why")).to_have_text("Nothing is taught yet.")
            drag(page, pause_on_a_balloon(page, expect, scene), SIZE)
            expect(page.locator("#name")).to_be_focused()
            page.keyboard.type(NAME)
            press(page, "Play")
            expect(page.locator("#views button").nth(3)).to_be_visible()
            expect(page.locator(".box.example")).to_have_text(NAME)
            page.screenshot(path=tmp_path / "laptop-gathering.png")
            key = page.locator("#views button").nth(1).get_attribute("data-key")
            page.locator("#views button").nth(1).click()
            expect(page.locator(f'#views [data-key="{key}"]')).to_have_count(0)

        # The tab is closed, and a phone takes over.
        with open_page(browser, link, PHONE) as page:
            expect(page.locator("#name")).to_have_value(NAME)
            page.screenshot(path=tmp_path / "phone-gathering.png")
            press(page, "Teach")
            expect(page.locator("#teaching")).to_be_visible()
            shown = page.locator("#caption").text_content()
            expect(page.locator("#caption")).not_to_have_text(shown)
            expect(page.locator(".box.track").first).to_contain_text(NAME)
            assert page.locator("#boxes img, #labels img, #notice img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
            page.screenshot(path=tmp_path / "phone-tracking.png")
            assert Model.load(download(page, "Download", tmp_path / "got.ism")).labels == (NAME,)

            press(page, "Pause")
            expect(page.locator("#status")).to_have_text("Paused")
            page.locator(".box.track").last.tap()
            expect(page.locator(".box.followed")).to_be_visible()
            press(page, "Stop following")
            press(page, f"Forget {NAME}")
            expect(page.locator(".box")).to_have_count(0)
            press(page, "Undo")
            expect(page.locator("#labels")).to_contain_text(NAME)
            drag(page, (100, 100, 250, 250), SIZE, finger=True)
            expect(page.locator("#views button")).to_have_count(1)


def test_correcting_by_keyboard(browser, expect, clip, scene, model_file, tmp_path):
    with (
        running("serve", clip, "--model", model_file, "--folder", tmp_path) as link,
        open_page(browser, link, LAPTOP) as page,
    ):
        expect(page.locator(".box.track").nth(2)).to_contain_text("balloon")
        expect(page.locator("#status")).to_contain_text("fps")
        page.screenshot(path=tmp_path / "laptop-tracking.png")
        pause_on_a_balloon(page, expect, scene)
        page.locator("#begin").press("Enter")
        expect(page.locator(".box.draft")).to_be_focused()
        for key in ("ArrowLeft", "Shift+ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#views button")).to_have_count(1)
        page.locator("#stop-gathering").press("Enter")

        with open_page(browser, link, PHONE) as phone:
            page.locator("#correct").press("Enter")
            page.locator(".box.proposed").first.press("Delete")
            page.locator("#marks input").nth(1).fill("zeppelin")
            expect(phone.locator(".box.wrong")).to_have_count(1)
            expect(phone.locator(".box.right")).to_have_text("2 zeppelin")
            phone.screenshot(path=tmp_path / "phone-correcting.png")
        page.screenshot(path=tmp_path / "laptop-correcting.png")
        zipfile.ZipFile(download(page, "Labels", tmp_path / "got.zip")).extractall(tmp_path / "got")
        whole, negative = read_dataset(tmp_path / "got").pictures()
        assert [each.label for each in whole.instances if not each.ignored] == ["zeppelin"]
        assert not whole.complete
        assert negative.is_background

        expect(page.locator("#teach-now")).to_be_enabled()
        page.locator("#teach-now").press("Enter")
        expect(page.locator("#labels .name")).to_have_text(["balloon", "zeppelin"])
        expect(page.locator("#untaught")).to_be_hidden()
        expect(page.locator("#undo")).to_be_enabled()
        page.locator("#undo").press("Enter")
        expect(page.locator("#labels .name")).to_have_text(["balloon"])
        expect(page.locator("#untaught")).to_be_visible()
        page.locator("#threshold").press("ArrowRight")
        page.reload()
        expect(page.locator("#threshold-value")).to_have_text("0.51")


def test_labelling_photos_outlasts_the_server(browser, expect, photos, model_file, tmp_path):
    words = "serve", photos, "--model", model_file, "--folder", tmp_path / "kept"
    with running(*words) as link, open_page(browser, link, LAPTOP) as page:
        expect(page.locator(".box.proposed").nth(1)).to_be_visible()
        proposed = page.locator(".box").count()
        drag(page, (20, 400, 100, 460), SIZE)
        page.locator("#marks input").last.fill("field")
        drag(page, (100, 460, 120, 470), SIZE)  # Its corner.
        page.screenshot(path=tmp_path / "laptop-photos.png")
        press(page, "Accept and go on")
        expect(page.locator("#photo")).to_have_value("2")
    with running(*words) as link, open_page(browser, link, PHONE) as page:
        expect(page.locator(".box.right")).to_have_count(proposed + 1)
        page.screenshot(path=tmp_path / "phone-photos.png")
        labels = download(page, "Labels", photos / "labels.json")
    assert len(json.loads(labels.read_text())["images"]) == 1
    (picture,) = read_dataset(labels).pictures()
    assert picture.complete
    assert len(picture.instances) == proposed + 1
    (field,) = (each for each in picture.instances if each.label == "field")
    assert field.box == pytest.approx((20, 400, 120, 470), abs=2)


@pytest.mark.parametrize("verb", ["track", "follow", "teach"])
def test_show(verb, browser, expect, clip, scene, model_file, tmp_path):
    box = next(each.box for each in scene.picture(0).instances if not each.ignored)
    given = ["--box", ",".join(map(str, box)), "--label", "balloon"]
    words = {
        "track": ["--model", model_file, "--mot", tmp_path / "rows.txt", "--host", "127.0.0.2"],
        "follow": [*given, "--mot", tmp_path / "rows.txt"],
        "teach": [*given, "-o", tmp_path / "new.ism"],
    }[verb]
    with (
        running(verb, *[clip] * 30, "--rate", 5, "--show", *words) as link,
        open_page(browser, link, LAPTOP) as page,
    ):
        expect(page.locator(".box.track").first).to_have_text(re.compile(r"balloon \d"))
        expect(page.locator("#begin")).to_be_hidden()


def test_the_map_and_a_lost_link(browser, expect, tmp_path):
    seen, session = Room(0).frame(0), Session(Backend(), Feed())
    session.feed.show(View(seen.image, seen.truth[:1], None, seen.truth, seen.camera.pose))
    with ExitStack() as first, ExitStack() as later:
        link = first.enter_context(Server(session, ServerSettings(port=0))).link
        page = later.enter_context(open_page(browser, link, LAPTOP))
        expect(page.locator("#map")).to_be_visible()
        page.screenshot(path=tmp_path / "laptop-map.png")
        first.close()
        expect(page.locator("#offline")).to_be_visible()
        session.feed.show(View(seen.image))
        later.enter_context(Server(session, ServerSettings(port=urlsplit(link).port)))
        expect(page.locator("#offline")).to_be_hidden()
        expect(page.locator("#map")).to_be_hidden()
