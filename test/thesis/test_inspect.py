import base64
from dataclasses import replace
from html.parser import HTMLParser

import cv2
import drawn
import numpy as np
import pytest
from support import command

from ism_tracker import teach
from ism_tracker.api.front_ends import FRONT_ENDS
from ism_tracker.api.inspecting import inspect_model
from ism_tracker.inspection.entries import Usage
from ism_tracker.inspection.report import vote_maps
from ism_tracker.inspection.stability import fractions_of
from ism_tracker.types.pictures import Frame

ODD = '<b id="x">A & B</b>'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data + "\n"


def test_names_stay_text_and_the_page_holds_all_that_it_shows():
    taught = [
        replace(each, name="<i>.png", instances=(replace(each.instances[0], label=ODD),))
        for each in drawn.pictures("cross", range(4))
    ]
    frame = Frame(taught[0].image, 0.0, 1, "<u>\udcff.png")
    model = teach(taught, features="edges")
    text = inspect_model(model, [frame], title="<s>.ism")
    page = Page(text.encode().decode())
    assert not page.tags & {"b", "i", "u", "s", "script", "link"}
    assert all(name in page.text for name in (ODD, "<i>.png", "<u>?.png", "<s>.ism"))
    pictures = [link.partition(";base64,")[2] for link in page.links if not link.startswith("#")]
    assert len(pictures) > 100
    for data in pictures:
        assert cv2.imdecode(np.frombuffer(base64.b64decode(data), np.uint8), 1) is not None


def test_the_command_reports_on_a_video(arrow_model, tmp_path):
    arrow_model.save(tmp_path / "m.ism")
    video = cv2.VideoWriter(
        str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (320, 240)
    )
    for step in range(12):
        video.write(drawn.picture(7, ("arrow", (40 + 3 * step, 70, 190 + 3 * step, 170))).image)
    video.release()
    done = command("inspect", tmp_path / "m.ism", tmp_path / "v.avi")
    assert done.returncode == 0, done.stderr
    text = Page((tmp_path / "m.ism.html").read_text(encoding="utf-8")).text
    assert text.count("Entry ") == arrow_model.shape.voter.entry_count
    assert all(words in text for words in ("longest run", "after starving", "Evidence"))


def test_the_command_does_not_overwrite_the_model(arrow_model, tmp_path):
    arrow_model.save(tmp_path / "m.ism")
    before = (tmp_path / "m.ism").read_bytes()
    done = command("inspect", tmp_path / "m.ism", "-o", tmp_path / "m.ism")
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert (tmp_path / "m.ism").read_bytes() == before


def test_a_video_without_objects_says_so(arrow_model):
    frames = [Frame(np.zeros((60, 80, 3), np.uint8), n / 30, n, "dark") for n in range(1, 4)]
    assert "No object was tracked" in inspect_model(arrow_model, frames, video=True)


def test_votes_peak_on_the_car_and_starving_takes_the_rest(car_model, cars):
    picture = cars[59]
    box = np.array([picture.instances[0].box])
    probe = FRONT_ENDS[car_model.features].probe(car_model.shape.voter)
    before, after = vote_maps(probe, picture.image, 72, 0, box)
    zoom = picture.image.shape[1] / before.shape[1]
    peak = np.array(np.unravel_index(before.argmax(), before.shape)[::-1]) * zoom
    assert peak == pytest.approx((box[0, :2] + box[0, 2:]) / 2, abs=15)
    assert after.max() == pytest.approx(before.max(), rel=0.1)
    assert after.sum() < 0.9 * before.sum()


def test_usefulness_compares_shares():
    usage = Usage(np.array([90.0, 10, 0]), np.array([100.0, 900, 0]), np.empty(0))
    assert usage.usefulness == pytest.approx([9, 1 / 9, 1], rel=0.15)
    assert usage.verdicts.tolist() == [1, -1, 0]


def test_frequencies_and_runs_are_shares_of_a_life():
    frequencies, runs, longest = fractions_of(
        [np.array(each) for each in ([4, 9], [4, 9], [4], [4, 9])]
    )
    assert frequencies.tolist() == [1, 0.75]
    assert runs.tolist() == [1, 0.5, 0.25]
    assert longest.tolist() == [1, 0.5]
