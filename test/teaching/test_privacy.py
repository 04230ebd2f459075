"""What a model file reveals, and what opening it reads."""

import zipfile
from dataclasses import replace

import cv2
import drawn
import numpy as np
import pytest
from support import unavailable

from ism_tracker import Detector, IsmError, Model, Recognizer, inspect_model, teach
from ism_tracker.cli.main import main
from ism_tracker.features.network import Network
from ism_tracker.training.dataset import digest
from ism_tracker.types import boxes
from ism_tracker.types.errors import ModelError

IMAGE = drawn.picture(50, ("cross", (110, 70, 190, 150))).image
BOTH = drawn.picture(7, ("cross", (60, 70, 140, 150)), ("flag", (146, 70, 226, 150)))


@pytest.fixture(scope="module")
def pictures():
    tiny = drawn.picture(8, ("cross", (5, 5, 11, 11)))
    made = [*drawn.pictures("cross", range(4)), *drawn.pictures("flag", [4, 5]), BOTH, tiny]
    made = [replace(each, name=f"/home/secret folder/{each.name}") for each in made]
    return [replace(made[0], name="C:\\secret\\a.mp4#1", video="C:\\secret\\a.mp4"), *made[1:]]


@pytest.fixture(scope="module")
def model(pictures):
    backgrounds = [replace(drawn.picture(9), name="/home/secret/wall.png")]
    return teach(pictures, backgrounds=backgrounds, features="edges", weights="/home/secret/net")


def members(model, path, **options):
    model.save(path, **options)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def held(model):
    kept = model.training_set()
    return [*kept.examples, *kept.scenes]


def test_no_folder_is_stored(model, tmp_path):
    assert "/home/secret folder/drawn-8.png" in str(model.report)
    assert not any(b"secret" in data for data in members(model, tmp_path / "m.ism").values())
    assert Model.load(tmp_path / "m.ism").report.skipped[0].startswith("drawn-8.png: ")


def test_inspect_shows_every_picture_of_the_file(model, tmp_path):
    stored = sum(name.endswith(".jpg") for name in members(model, tmp_path / "m.ism"))
    shown = inspect_model(model).partition('<h2 id="examples">')[2]
    assert shown.count("<img") == stored > len(model.training_set().examples)
    assert "wall.png" in shown


def test_a_picture_that_is_taken_out_leaves_nothing(model, pictures, tmp_path):
    further = teach(base=model, backgrounds=[replace(pictures[2], name="renamed.png")])
    text = members(further, tmp_path / "m.ism")["model.json"]
    assert b"drawn-2.png" not in text
    assert b"renamed" not in text
    assert digest(pictures[2]) in {each.source for each in held(model)}
    assert digest(pictures[2]) not in {each.source for each in held(further)}


def test_labels_pictures_and_videos_are_forgotten_by_name(model):
    further = teach(base=model, forget=["flag", "wall.png", "a.mp4"])
    assert further.labels == ("cross",)
    assert {each.picture.name for each in held(further)} <= {
        f"drawn-{seed}.png" for seed in (1, 2, 3, 7, 8)
    }
    (before,), (after,) = (
        [e for e in each.training_set().examples if e.origin == BOTH.instances[0].box]
        for each in (model, further)
    )
    flag = np.add(before.picture.instances[1].box, (4, 4, -4, -4))
    spreads = [boxes.cut_out(each.picture.image, flag).std(axis=(0, 1)) for each in (before, after)]
    assert spreads[0].min() > 20 > 3 > spreads[1].max()


@pytest.mark.parametrize(
    ("forget", "message"), [("mug", "no label or picture 'mug'"), (["cross", "flag"], "no example")]
)
def test_what_cannot_be_forgotten_is_refused(model, forget, message):
    with pytest.raises(IsmError, match=message):
        teach(base=model, forget=forget)


def test_a_model_for_sharing_holds_no_picture_and_works(model, tmp_path):
    stored = members(model, tmp_path / "shared.ism", pictures=False)
    assert not any(name.endswith(".jpg") or b"drawn-" in data for name, data in stored.items())
    shared = Model.load(tmp_path / "shared.ism")
    assert Detector(shared).detect(IMAGE)[0].box == Detector(model).detect(IMAGE)[0].box
    assert Recognizer(shared).recognize(IMAGE, (110, 70, 190, 150)).label == "cross"
    assert "holds no pictures" in inspect_model(shared)
    with pytest.raises(IsmError, match="without its pictures"):
        teach(drawn.pictures("cross", [20]), base=shared)
    model.save(tmp_path / "m.ism")
    words = ["teach", "--add-to", tmp_path / "m.ism", "--no-pictures", "-o", tmp_path / "b.ism"]
    assert main(list(map(str, words))) == 0
    assert (tmp_path / "b.ism").read_bytes() == (tmp_path / "shared.ism").read_bytes()


def test_saving_loses_no_file(model, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "photo.jpg"), IMAGE)
    with pytest.raises(IsmError, match="would be overwritten"):
        model.save(photo)
    assert main(["teach", str(tmp_path / "absent"), "-o", str(photo)]) == 1
    assert cv2.imread(str(photo)).shape == IMAGE.shape
    model.save(tmp_path / "m.ism")
    model.save(tmp_path / "m.ism", pictures=False)
    kept = [len(Model.load(path).training_set().examples) for path in tmp_path.glob("*.ism")]
    assert sorted(kept) == [0, 8]


@pytest.mark.parametrize("as_attribute", [False, True])
def test_a_network_reads_no_other_file(tmp_path, monkeypatch, as_attribute):
    try:
        from onnx import TensorProto, helper
    except ImportError:
        unavailable("onnx is not installed")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").write_bytes(b"1234")
    tensor = TensorProto(name="t", data_type=TensorProto.UINT8, dims=[4], data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="other")
    nodes = [helper.make_node("Constant", [], ["t"], value=tensor)] * as_attribute
    nodes.append(helper.make_node("Identity", ["t"], ["out"]))
    output = helper.make_tensor_value_info("out", TensorProto.UINT8, [4])
    graph = helper.make_graph(nodes, "g", [], [output], [] if as_attribute else [tensor])
    with pytest.raises(ModelError, match="names another file"):
        Network(helper.make_model(graph, ir_version=7).SerializeToString())
    with pytest.raises(ModelError, match="cannot be run"):
        Network(b"no graph")
