import pytest
from support import unavailable

from benchmarks.browser import chromium, why_no_browser
from ism_tracker.demo.scene import Scene
from ism_tracker.io.images import encode_image
from ism_tracker.io.video import open_video


@pytest.fixture(scope="module")
def browser():
    if reason := why_no_browser():
        unavailable(reason)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def scene():
    return Scene(0)


@pytest.fixture(scope="session")
def clip(scene, tmp_path_factory):
    """Two seconds of the demo scene there and back, at ten frames a second."""
    path = tmp_path_factory.mktemp("clip") / "balloons.avi"
    images = [scene.picture(index).image for index in range(0, 40, 2)]
    with open_video(path, 10) as add:
        for image in images + images[::-1]:
            add(image)
    return path


@pytest.fixture(scope="session")
def model_file(balloon_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "balloon.ism"
    balloon_model.save(path)
    return path


@pytest.fixture
def photos(scene, tmp_path):
    (tmp_path / "photos").mkdir()
    for index in (0, 40, 130):
        image = scene.picture(index).image
        (tmp_path / f"photos/{index:03d} é.png").write_bytes(encode_image(image, ".png"))
    return tmp_path / "photos"
