"""The deep front end, on the real pretrained weights."""

import shutil
import subprocess
import sys

import drawn
import numpy as np
import pytest
from support import unavailable

from ism_tracker import Detector, IsmError, teach
from ism_tracker.demo.scene import Scene
from ism_tracker.features import deep
from ism_tracker.types.errors import MissingExtraError, WeightsError


@pytest.fixture(scope="module")
def model(balloon_pictures):
    try:
        return teach(balloon_pictures[:8:2], features="deep")
    except (MissingExtraError, WeightsError) as error:
        unavailable(str(error))


def test_finds_objects_with_evidence_and_masks(model):
    frames = [Scene(seed).picture(40) for seed in (1, 2, 3)]
    assert drawn.judged(Detector(model), frames).mean_average_precision > 0.9
    found = Detector(model).detect(frames[0].image, masks=True)[0]
    assert len(found.evidence) > 20
    assert 0.3 < found.mask.mean() < 0.95
    assert "onnxruntime" in str(model.report)


def test_the_file_alone_is_enough(model, tmp_path):
    model.save(tmp_path / "deep.ism")
    script = (
        "import sys; sys.modules.update(huggingface_hub=None, onnx=None, safetensors=None)\n"
        "from ism_tracker import Detector\n"
        "from ism_tracker.demo.scene import Scene\n"
        "print(len(Detector.load(sys.argv[1]).detect(Scene(1).picture(40).image)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "deep.ism"])
    assert int(output) == len(Detector(model).detect(Scene(1).picture(40).image)) > 0


def test_without_onnxruntime_loading_says_what_to_install(model, tmp_path, monkeypatch):
    model.save(tmp_path / "deep.ism")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(IsmError, match="'deep' extra"):
        Detector.load(tmp_path / "deep.ism")


def test_bands_give_the_cells_of_one_pass(model, monkeypatch):
    canvas = drawn.background(0, 96, 1200)
    whole = model.shape.voter.codebook.encode(canvas)
    monkeypatch.setattr(deep, "_BAND_PIXELS", 1)
    banded = model.shape.voter.codebook.encode(canvas)
    assert banded.shape == (75, 6, 256)
    assert np.einsum("ijk,ijk->ij", whole, banded).min() > 0.97


def test_weights_come_from_a_folder_too(model, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    from ism_tracker.io.weights import read_weights

    shutil.copy(try_to_load_from_cache(model.settings.weights, "model.safetensors"), tmp_path)
    assert read_weights(str(tmp_path))["conv1.weight"].shape == (64, 3, 7, 7)


def test_other_weights_are_refused(model, tmp_path):
    from safetensors.numpy import save_file

    save_file({"something": np.zeros(3)}, tmp_path / "model.safetensors")
    with pytest.raises(IsmError, match="not a ResNet-18"):
        teach(drawn.pictures("flag", [0]), features="deep", weights=str(tmp_path))


def test_auto_turns_to_deep_only_where_edges_is_unproven(model):
    assert teach(drawn.pictures("cross", range(6))).features == "edges"
    chosen = teach(drawn.pictures("cross", [0]))
    assert chosen.features == "deep"
    assert "since edges could not be shown" in str(chosen.report)


def test_auto_keeps_edges_when_the_weights_cannot_be_had(model, tmp_path):
    chosen = teach(drawn.pictures("cross", [0]), weights=str(tmp_path))
    assert chosen.features == "edges"
    assert "cannot be read" in str(chosen.report)
