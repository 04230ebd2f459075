"""MOTChallenge rows, JSON results and configuration."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from exports import photo, save
from hypothesis import given
from hypothesis import strategies as st

from ism_tracker.io.config import read_config
from ism_tracker.io.mot import mot_row, read_mot
from ism_tracker.io.results import ResultFile, read_results, result_line
from ism_tracker.settings.declaration import Settings, setting
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, IsmError
from ism_tracker.types.pictures import Frame
from ism_tracker.types.tracks import Track

any_box = st.tuples(*[st.floats(-500, 5000)] * 2, *[st.floats(1, 900)] * 2).map(
    lambda one: (one[0], one[1], one[0] + one[2], one[1] + one[3])
)
any_score = st.floats(0, 1)


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(1, 10**6), any_box, any_score)))
def test_mot_rows_read_back(rows):
    with tempfile.TemporaryDirectory() as folder:
        lines = (mot_row(frame, Track(*track, "mug")) for frame, *track in rows)
        Path(folder, "a.txt").write_text("\n".join(lines))
        table = read_mot(Path(folder, "a.txt"))
    read = np.column_stack([table.frames, table.ids, table.boxes, table.scores])
    written = np.reshape(
        [(frame, track, *box, score) for frame, track, box, score in rows], (-1, 7)
    )
    np.testing.assert_allclose(read, written, atol=0.011, rtol=0)


@pytest.mark.parametrize(
    "text",
    [
        "2,-1,11.5,21,30,40,0.5,-1,-1,-1",
        "\ufeff\r\n2, -1, 11.5, 21, 30, 40, 0.5\r\n\r\n",
        "2;-1;11,5;21;30;40;0,5;;;\n;;;;\n",
        "2\t-1\t11.5\t21\t30\t40\t0.5\r",
        "2.0e0  -1.0  11.5 21 30 40 .5",
        '"2","-1","11,5","21","30","40","0,5"',
        "Title\n# note\nframe,id,bb_left,bb_top,bb_width,bb_height,conf\n2,-1,11.5,21,30,40,.5",
        "z,y,x,score,h,w,top,left,track id,frame\n9,9,9,.5,40,30,21,11.5,-1,2",
        "2,-1,41.5,61,-30,-40,0.5,4.48,5.5,0",
    ],
)
def test_mot_rows_as_people_save_them(text, tmp_path):
    table = read_mot(save(tmp_path / "det.txt", text))
    assert (table.frames.tolist(), table.boxes.tolist()) == ([2], [[10.5, 20, 40.5, 60]])
    assert (table.scores[0], table.classes[0], table.visibility[0]) == (0.5, 1, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,1,1,1,5,5\n1,1,1,1,5", "line 2: expected frame"),
        ("0,1,1,1,5,5", "count from 1"),
        ("1,1,nan,1,5,5", "left must be a number"),
        ("1,1,,1,5,5,1", "left must be a number"),
        ("frame,id,x1,y1,x2,y2\n1,1,1,1,5,5", "columns must include"),
        ('1,1,"1,200",1,5,5', "not '1,200'"),
        ("1;1;1.200;1;5;5;0,5", "1.200 is ambiguous"),
        ("some notes", "no MOTChallenge rows"),
        pytest.param("1,1,1,1,5,5\n" * 5001, "limit of 5000", id="crowd"),
    ],
)
def test_bad_mot_rows_are_named(text, cause, tmp_path):
    with pytest.raises(InputError, match=f"det.txt.*{cause}"):
        read_mot(save(tmp_path / "det.txt", text))


@given(st.text(), st.lists(st.tuples(any_box, any_score, st.booleans())))
def test_results_read_back(name, rows):
    sent = [Detection(box, score, 'a "é"', confident=sure) for box, score, sure in rows]
    with tempfile.TemporaryDirectory() as folder:
        line = result_line(Frame(photo(4, 4), 0, 1, name), sent)
        read = read_results(save(Path(folder, "a.json"), line))[name]
    for before, after in zip(sent, read, strict=True):
        assert (*after.box, after.score) == pytest.approx((*before.box, before.score), abs=0.006)
        assert (after.label, after.confident) == (before.label, before.confident)


def test_results_find_their_images_or_refuse_to_guess(tmp_path):
    names = {"x/a.jpg": 0.1, "y/a.jpg": 0.2, "C:\\photos\\b.jpg": 0.3}
    lines = [
        result_line(Frame(photo(4, 4), 0, 1, name), [Detection((0, 0, 1, 1), score)])
        for name, score in names.items()
    ]
    results = ResultFile(save(tmp_path / "a.json", "\n".join(lines)))
    assert [results.take(name)[0].score for name in ("/set/y/a.jpg", "/set/b.jpg")] == [0.2, 0.3]
    assert results.take("/set/z/a.jpg") == []
    with pytest.raises(InputError, match="could be"):
        results.take("/set/other/b.jpg")


@dataclass(frozen=True)
class Knobs(Settings):
    gain: float = setting(0.5, "", (0, 1))
    hits: int = setting(3, "", (1, 9))
    smooth: bool = setting(True, "")


def config(text, folder):
    return read_config(save(folder / "a.yaml", text), {"tracker": Knobs})["tracker"]


@pytest.mark.parametrize(
    "text",
    [
        "tracker: {gain: 0.01, hits: 2, smooth: false}\ndetector: {min_score: 0.3}",
        "\ufeffgain: 1e-2\r\nhits: 2.0\r\nsmooth: No\r\n",
        "/**/tracker:\n  ros__parameters: {gain: '.01', hits: 2, smooth: off, threads: 2}\n"
        "usb_cam:\n  ros__parameters: {gain: 99}",
        "robot:\n  tracker:\n    ros__parameters: {gain: 0.01}\n"
        "/**:\n  ros__parameters: {gain: 0.9, hits: 2, smooth: false, use_sim_time: true}",
    ],
)
def test_plain_and_ros_files_give_the_same_settings(text, tmp_path):
    assert config(text, tmp_path) == {"gain": 0.01, "hits": 2, "smooth": False}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tracker: {gian: 1}", "did you mean 'gain'"),
        ("tracker:\n  ros__parameters: {hit: 1}", "did you mean 'hits'"),
        ("/**:\n  ros__parameters: {hit: 1}", "did you mean 'hits'"),
        ("traker: {gain: 1}", "did you mean 'tracker'"),
        ("traker:\n  ros__parameters: {gain: 1}", "did you mean 'tracker'"),
        ("tracker: {gain: 2}", "between 0 and 1"),
        ("tracker: {hits: 2.5}", "whole number"),
        ("tracker:\n  gain: 0,5", "must be a number"),
        ("tracker:\n  gain: 1\n  gain: 0", "given twice"),
        ("tracker:\n  ros__parameters:\n  gain: 1", "must be indented"),
        ("a/tracker: {ros__parameters: {hits: 1}}\ntracker: {hits: 2}", "in another"),
        ("tracker:\n\tgain: 1", "not valid YAML.*line 2"),
        ("- 1", "expected sections"),
    ],
)
def test_bad_settings_are_refused_in_one_line(text, cause, tmp_path):
    with pytest.raises(IsmError, match=f"^[^\n]*a.yaml[^\n]*{cause}[^\n]*$"):
        config(text, tmp_path)
