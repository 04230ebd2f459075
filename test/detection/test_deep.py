"""The deep front end, on the real pretrained weights."""

import subprocess
import sys

import cv2
import drawn
import numpy as np
import pytest
from support import deep_model_file

from ism_tracker import (
    Detector,
    IsmError,
    Model,
    Picture,
    Recognizer,
    VideoDetector,
    inspect_model,
    teach,
)
from ism_tracker.api.front_ends import choose_features
from ism_tracker.demo.scene import Scene
from ism_tracker.features.crop_encoder import CropEncoder
from ism_tracker.io.stock import everyday_pictures, stock_photos
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.types import boxes
from ism_tracker.types.pictures import Frame

STILL = Scene(1).picture(40)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return deep_model_file(tmp_path_factory.mktemp("deep"))


@pytest.fixture(scope="module")
def model(path):
    return Model.load(path)


def test_finds_objects_with_evidence_masks_and_embeddings(model):
    frames = [Scene(seed).picture(40) for seed in (1, 2, 3)]
    assert drawn.judged(Detector(model), frames).mean_average_precision > 0.9
    found = Detector(model).detect(frames[0].image, masks=True)[0]
    assert len(found.evidence) > 20
    assert boxes.within(found.evidence.points, np.array([found.box])).all()
    assert 0.3 < found.mask.mean() < 0.95
    assert np.linalg.norm(found.embedding) == pytest.approx(1, abs=1e-3)
    assert "onnxruntime" in str(model.report)


@pytest.mark.parametrize(("zoom", "degrees"), [(0.5, 0), (2, 0), (4, 0), (1, 30), (1, -30)])
def test_finds_other_sizes_and_tilts_by_default(model, zoom, degrees):
    box = np.array(max((each.box for each in STILL.instances), key=lambda b: b[2] - b[0]))
    warp = cv2.getRotationMatrix2D(tuple(boxes.centres(box)), degrees, zoom)
    warp[:, 2] += (320, 240) - boxes.centres(box)
    image = cv2.warpAffine(STILL.image, warp, (640, 480), borderMode=cv2.BORDER_REPLICATE)
    expected = boxes.from_centres(np.array([[320, 240]]), zoom * boxes.extents(box)[None])
    found = boxes.stack(each.box for each in Detector(model).detect(image))
    assert boxes.iou(expected, found).max(initial=0) > 0.5


def test_in_video_it_finds_the_same_from_few_crops(model, monkeypatch):
    crops, describe = [], CropEncoder.describe
    monkeypatch.setattr(
        CropEncoder, "describe", lambda self, it: crops.extend(it) or describe(self, it)
    )
    video, images = VideoDetector(Detector(model)), [Scene(1).picture(i).image for i in range(31)]
    whole = video.detector.detect(images[-1])
    each_frame = len(crops)
    *_, last = (video.detect(image, index / 30) for index, image in enumerate(images))
    truth = Scene(1).picture(30).instances
    overlaps = boxes.iou(*(boxes.stack(each.box for each in own) for own in (truth, last)))
    assert len(whole) == len(last) > 2
    assert overlaps.max(axis=1).min() > 0.7
    assert len(crops) < len(images) * each_frame / 4


def test_it_finds_an_object_upside_down(model):
    image = Scene(1).picture(0).image
    upright = boxes.stack(each.box for each in Detector(model).detect(image))
    best = Detector(model, rotation=True).detect(image[::-1, ::-1])[0]
    assert boxes.within((640, 480) - boxes.centres(np.array([best.box])), upright)


def test_a_provider_is_given_to_onnxruntime(model, monkeypatch):
    """No other provider is installed, so onnxruntime falls back to the CPU, which is refused."""
    onnxruntime = pytest.importorskip("onnxruntime")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    detector = Detector(model, provider="CUDAExecutionProvider")
    with pytest.raises(IsmError, match="CUDAExecutionProvider did not start"):
        detector.detect(Scene(1).picture(0).image)


def test_invents_nothing(model):
    blank = [np.full(shape, 128, np.uint8) for shape in ((1, 1, 3), (3, 900, 3), (480, 640, 3))]
    images = [*stock_photos(), *blank, *(drawn.background(seed) for seed in range(5))]
    assert [each for image in images for each in Detector(model).detect(image)] == []


def test_it_recognises_and_is_inspected(model):
    box = Detector(model).detect(STILL.image)[0].box
    assert Recognizer(model).recognize(STILL.image, box).label == "balloon"
    assert Recognizer(model).recognize(stock_photos()[0]).label is None
    page = inspect_model(model, [Frame(STILL.image, 0.0, 1, "still")])
    assert page.count("<figcaption>Entry ") == model.shape.voter.entry_count


def test_the_file_alone_is_enough(model, path):
    script = (
        "import sys\n"
        "sys.modules.update(huggingface_hub=None, onnx=None, safetensors=None, torch=None)\n"
        "from ism_tracker import Detector\n"
        "from ism_tracker.demo.scene import Scene\n"
        "print(len(Detector.load(sys.argv[1]).detect(Scene(1).picture(40).image)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path])
    assert int(output) == len(Detector(model).detect(STILL.image)) > 0


def test_without_onnxruntime_loading_says_what_to_install(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(IsmError, match="'deep' extra"):
        Detector.load(path)


def test_without_its_libraries_auto_takes_edges(monkeypatch):
    monkeypatch.setattr("ism_tracker.api.front_ends.deep_installed", lambda: False)
    model = teach(drawn.pictures("cross", [0]))
    assert model.features == "edges"
    assert "not installed" in str(model.report)


def test_everyday_photos_of_a_taught_kind_are_painted_out():
    from ism_tracker.training.everyday import without_kinds

    before = {each.name: each for each in everyday_pictures()}
    after = without_kinds(list(before.values()), {"cup"})
    assert len(after) > 45
    cups = [(p, each) for p in after for each in before[p.name].instances if each.label == "cup"]
    assert len(cups) > 3
    assert all(np.ptp(boxes.cut_out(p.image, cup.box), axis=(0, 1)).max() < 99 for p, cup in cups)
    assert not [each for p in after for each in p.instances if each.label == "cup"]


@pytest.mark.torch
class TestTeaching:
    def test_auto_takes_it(self, model):
        assert choose_features(TeachingSettings())[0] == "deep"

    def test_weights_come_from_a_folder_too(self, model, tmp_path):
        from ism_tracker.io.weights import BACKBONE, DINO, SAM, locate, read_weights

        for each in (BACKBONE, DINO, SAM):
            (tmp_path / each.folder).symlink_to(locate(each, "").parent)
        assert choose_features(TeachingSettings(weights=str(tmp_path)))[0] == "deep"
        assert BACKBONE.tensor in read_weights(BACKBONE, locate(BACKBONE, str(tmp_path)))
        with pytest.raises(IsmError, match="not those of facebook/dinov2-small"):
            read_weights(DINO, locate(BACKBONE, str(tmp_path)))

    @pytest.mark.parametrize("features", ["auto", "deep"])
    def test_a_folder_of_the_old_network_gets_its_cure(self, tmp_path, features):
        (tmp_path / "model.safetensors").touch()
        with pytest.raises(IsmError, match=r"ResNet-18 is no longer used; leave out --weights"):
            teach(drawn.pictures("flag", [0]), features=features, weights=str(tmp_path))

    def test_without_a_network_auto_takes_edges_and_deep_says_why(self, tmp_path, monkeypatch):
        from support import command

        cv2.imwrite(str(tmp_path / "a.png"), drawn.picture(0, ("cross", (40, 40, 120, 120))).image)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        words = ["teach", tmp_path / "a.png", "--box", "40,40,120,120", "-o", tmp_path / "m.ism"]
        refused = command(*words, "--features", "deep")
        assert refused.returncode == 1
        assert "--weights" in refused.stderr.splitlines()[-1]
        assert "Features: edges, since timm/" in command(*words, check=True).stdout

    @pytest.mark.usefixtures("quick_deep")
    def test_an_instance_is_not_its_copy_in_another_colour(self):
        def coloured(seed, colour):
            picture = drawn.pictures("flag", [seed])[0]
            inside = boxes.cut_out(picture.image, picture.instances[0].box)
            inside[inside.min(axis=2) >= 190] = colour
            return picture

        orange = (0, 120, 255)
        detector = Detector(teach([coloured(n, orange) for n in range(4)], match="instance"))
        own, copies = (
            sum(len(detector.detect(coloured(seed, colour).image)) for seed in range(20, 30))
            for colour in (orange, (255, 120, 0))
        )
        assert own >= 9
        assert copies <= 1

    @pytest.mark.usefixtures("quick_deep")
    def test_a_background_stops_being_detected_and_a_label_is_added(self, model):
        upside_down = np.ascontiguousarray(STILL.image[::-1])
        assert Detector(model).detect(upside_down)
        crosses = drawn.pictures("cross", range(3))
        further = teach(crosses, backgrounds=[Picture("not", upside_down)], base=model)
        detector = Detector(further)
        assert detector.detect(upside_down) == []
        assert {each.label for each in detector.detect(Scene(2).picture(40).image)} == {"balloon"}
        assert [d.label for d in detector.detect(drawn.pictures("cross", [9])[0].image)] == [
            "cross"
        ]
