"""The page in real Chromium, against the nodes of a launch with web:=true."""

import re

import pytest
from ros.talk import diagnosis
from ros.test_launch import launch  # noqa: F401
from std_msgs.msg import String
from support import unavailable
from vision_msgs.msg import LabelInfo

from benchmarks.browser import LAPTOP, PHONE, chromium, drag, open_page, why_no_browser
from benchmarks.ros_rig import until
from ism_tracker.io.images import write_image
from ism_tracker.ros.messages import labels_of


def test_teach_follow_correct_and_undo(rig, launch, scene, tmp_path):  # noqa: F811
    if reason := why_no_browser():
        unavailable(reason)
    from playwright.sync_api import expect

    picture = scene.picture(0)
    write_image(tmp_path / "still.png", picture.image)
    rig.start("player", source=tmp_path / "still.png", rate=4, loop=True)
    launcher = launch("pipeline", web="true", image="image", features="edges", one_process="true")
    link = until(lambda: re.search(r"open (http://127.0.0.1:\d+/)", launcher.log), "the link")[1]
    told = rig.inbox(LabelInfo, "label_info", latched=True)
    states = rig.inbox(String, "target_state", latched=True)
    assert diagnosis(rig, "web")["answered_frames"] == 0

    with chromium() as browser:
        with open_page(browser, link, PHONE) as page:
            expect(page.locator("#begin")).to_be_enabled()
            box = next(each.box for each in picture.instances if not each.ignored)
            drag(page, box, (640, 480), finger=True)
            page.locator("#name").fill("balloon")
            page.locator("#name").press("Enter")
            expect(page.locator(".box.track").first).to_contain_text("balloon")
            page.locator(".box.track").first.tap()
            until(lambda: states[-1].data == "found", "the follower")
            expect(page.locator(".box.followed")).to_be_visible()
            page.screenshot(path=tmp_path / "phone.png")

        with open_page(browser, link, LAPTOP) as page:
            page.locator("#threshold").press("ArrowLeft")
            until(lambda: told[-1].threshold == pytest.approx(0.49), "the threshold")
            expect(page.locator(".box.track").first).to_be_visible()
            page.locator("#correct").click()
            page.locator("#marks input").first.fill("zeppelin")
            page.locator("#teach-now").click()
            until(lambda: "zeppelin" in labels_of(told[-1]), "the corrected model")
            page.screenshot(path=tmp_path / "laptop.png")
            page.locator("#undo").click()
            until(lambda: labels_of(told[-1]) == ["balloon"], "the undo")
            expect(page.locator("#labels .name")).to_have_text(["balloon"])
    assert "Traceback" not in launcher.log
