import itertools
import threading

import pytest
from tracking.clips import RED, found, ids, square

from ism_tracker import IsmError, Pipeline
from ism_tracker.demo.scene import Scene
from ism_tracker.io.images import write_image
from ism_tracker.types.pictures import Frame


@pytest.fixture
def frames(draw):
    return [Frame(draw((square(100 + 2 * n), RED)), n / 200, n + 1, "") for n in range(40)]


def detector(frames, label="object"):
    places = {frame.image.tobytes(): 98 + 2 * frame.number for frame in frames}
    return lambda image: [found(square(places[image.tobytes()]), label=label)]


def test_three_lines_track_a_folder_with_a_model_file(balloon_model, tmp_path):
    balloon_model.save(tmp_path / "m.ism")
    scene = Scene(0)
    for index in range(6):
        write_image(tmp_path / "clip" / f"{index}.png", scene.picture(index).image)
    pipeline = Pipeline(tmp_path / "clip", tmp_path / "m.ism", min_score=0.6, memory=2)
    results = list(pipeline)
    assert [each.frame.number for each in results] == [1, 2, 3, 4, 5, 6]
    assert pipeline.counts == {"balloon": len(results[-1].tracks)}
    assert len(results[-1].tracks) >= 3


def test_every_frame_has_tracks_while_the_detector_is_busy(frames):
    detect, free = detector(frames), threading.Event()
    pipeline = Pipeline(None, lambda image: free.wait() and detect(image), realtime=True)
    for frame in frames[:5]:
        pipeline.process(frame, detect(frame.image))
    for frame in frames[5:30]:
        (track,) = pipeline.process(frame).tracks
        assert track.box == pytest.approx(square(98 + 2 * frame.number), abs=3)
    free.set()
    assert ids(pipeline.process(frames[30], detect(frames[30].image)).tracks) == [1]


def test_the_model_is_swapped_while_running(frames):
    pipeline, labels = Pipeline(frames), []
    for result in pipeline:
        labels += [each.label for each in result.detections]
        pipeline.set_model(detector(frames, "mug") if result.frame.number >= 10 else None)
    assert (labels, pipeline.counts, pipeline.latest) == (["mug"] * 30, {"mug": 1}, result)


def test_pause_step_resume_and_close_from_another_thread(frames):
    pipeline, numbers, arrived = (
        Pipeline(frames, realtime=True, loop=True),
        [],
        threading.Semaphore(0),
    )

    def run():
        for result in pipeline:
            numbers.append(result.frame.number)
            arrived.release()

    pipeline.step()
    pipeline.step()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    assert [arrived.acquire(timeout=wait) for wait in (30, 30, 0.2)] == [True, True, False]
    assert (numbers, pipeline.paused) == ([1, 2], True)
    pipeline.resume()
    assert all(arrived.acquire(timeout=30) for _ in range(40))
    pipeline.close()
    thread.join(30)
    assert (numbers[38:42], thread.is_alive()) == ([39, 40, 1, 2], False)


def test_each_lap_of_a_loop_has_new_tracks(frames):
    results = list(itertools.islice(Pipeline(frames, detector(frames), loop=True), 80))
    assert (ids(results[39].tracks), ids(results[79].tracks)) == ([1], [2])


def test_a_detectors_error_reaches_the_caller(frames):
    with pytest.raises(ZeroDivisionError):
        list(Pipeline(frames, lambda image: 1 / 0, realtime=True))


def test_a_misspelt_setting_is_named():
    with pytest.raises(IsmError, match="did you mean 'min_score'"):
        Pipeline(min_scor=1)


def test_a_caller_may_carry_and_give_detections_later_or_without_an_image(frames):
    pipeline, detect = Pipeline(confirm_hits=1), detector(frames)
    assert pipeline.carry(frames[1]).tracks == []
    pipeline.process(frames[0], detect(frames[0].image))
    assert pipeline.carry(frames[2]).tracks[0].box == pytest.approx(square(104), abs=4)
    assert ids(pipeline.process(Frame(None, 0.02, 4, ""), [found(square(106))]).tracks) == [1]
