import hashlib
import json
import zipfile
from dataclasses import fields
from importlib import import_module

import cv2
import drawn
import pytest
from support import command

from ism_tracker import Detector, Model
from ism_tracker.demo.scene import Scene
from ism_tracker.io.model_schema import SCHEMA, VERSION
from ism_tracker.types.errors import ModelError


@pytest.fixture
def path(balloon_model, tmp_path):
    balloon_model.save(tmp_path / "balloon.ism")
    return tmp_path / "balloon.ism"


def rewrite(path, change, sign=False):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["model.json"])
    change(index)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {**members, "model.json": json.dumps(index)}.items():
            archive.writestr(name, data)
        archive.comment = bytes(64)
    if sign:
        body = path.read_bytes()[:-64]
        path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())


def test_a_model_comes_back_whole(balloon_model, path, tmp_path):
    loaded, image = Model.load(path), Scene(1).picture(0).image
    before, after = (Detector(model).detect(image) for model in (balloon_model, loaded))
    assert [(d.box, d.score) for d in after] == [(d.box, d.score) for d in before] != []
    assert len(loaded.training_set().examples) == balloon_model.report.labels[0].examples
    loaded.save(tmp_path / "again.ism")
    assert (tmp_path / "again.ism").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("fraction", [0, 0.001, 0.5, 0.99999])
def test_a_cut_file_is_refused(path, fraction):
    data = path.read_bytes()
    path.write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(ModelError, match=r"balloon\.ism is (damaged|not a model)"):
        Model.load(path)


def test_any_changed_byte_is_noticed(path):
    data = path.read_bytes()
    for at in [*range(0, 120, 3), len(data) // 2, *range(len(data) - 400, len(data), 7)]:
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        with pytest.raises(ModelError):
            Model.load(path)


def test_an_edited_file_is_refused(path):
    rewrite(path, lambda index: index["content"]["detector"].update(min_size=1))
    with pytest.raises(ModelError, match="altered"):
        Model.load(path)


def test_a_newer_file_says_to_upgrade(path):
    rewrite(path, lambda index: index.update(version=VERSION + 1))
    with pytest.raises(ModelError, match=r"newer.*upgrade"):
        Model.load(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"nothing\.ism: No such file"):
        Model.load(tmp_path / "nothing.ism")


def test_a_failed_teach_leaves_the_old_model(path, tmp_path):
    before = path.read_bytes()
    (tmp_path / "empty").mkdir()
    result = command("teach", tmp_path / "empty", "-o", path)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert path.read_bytes() == before


def test_teach_from_the_shell_then_add_to_the_same_file(tmp_path):
    for label in ("flag", "cross"):
        (tmp_path / label).mkdir()
        for each in drawn.pictures(label, range(3)):
            left, top, right, bottom = map(round, each.instances[0].box)
            cv2.imwrite(str(tmp_path / label / each.name), each.image[top:bottom, left:right])
    model = tmp_path / "shapes.ism"
    first = command(
        "teach", tmp_path / "flag", "--label", "flag", "--features", "edges", "-o", model
    )
    assert "flag: 3 examples" in first.stdout
    command(
        "teach", tmp_path / "cross", "--label", "cross", "--add-to", model, "-o", model, check=True
    )
    assert Model.load(model).labels == ("cross", "flag")


def test_the_schema_names_every_field_of_its_classes():
    for record in SCHEMA.values():
        module, _, name = record.home.rpartition(".")
        declared = {each.name for each in fields(getattr(import_module(module), name))}
        assert {each.attribute for each in record.fields.values()} == declared, name


def test_a_file_from_before_a_field_was_added_gets_its_default(path):
    def older(index):
        del index["content"]["settings"]["mirror"]
        del index["content"]["report"]["labels"][0]["recall"]
        index["content"]["settings"]["withdrawn"] = 1

    rewrite(path, older, sign=True)
    model = Model.load(path)
    assert (model.settings.mirror, model.report.labels[0].recall) == (True, None)


def test_only_the_classes_of_the_schema_are_built(path):
    rewrite(path, lambda index: index["content"]["detector"]["voter"].update(kind="Path"), True)
    with pytest.raises(ModelError, match="damaged"):
        Model.load(path)
