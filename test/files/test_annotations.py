import base64
import shutil
import tempfile
import unicodedata
from pathlib import Path

import cv2
import exports
import numpy as np
import pytest
from exports import HEIGHT, PHOTOS, WIDTH, WRITERS, photo, save, voc_text
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.frames import open_frames
from ism_tracker.io.images import write_image
from ism_tracker.io.results import mask_image
from ism_tracker.io.sinks import open_folder
from ism_tracker.types.boxes import pixel_bounds
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

EXPECTED = list(PHOTOS.values())
every_format = pytest.mark.parametrize("write", WRITERS)


def objects_in(*arguments, **options):
    pictures = read_dataset(*arguments, **options).pictures()
    return [[(one.label, one.box) for one in picture.instances] for picture in pictures]


def only_picture(path):
    (picture,) = read_dataset(path).pictures()
    return picture


def full_mask(picture, instance):
    height, width = picture.image.shape[:2]
    mask = np.zeros((height, width), bool)
    mask[pixel_bounds(instance.box, width, height)] = instance.mask
    return mask


def span(side):
    edges = st.lists(st.integers(0, 4 * side), min_size=2, max_size=2, unique=True)
    return edges.map(lambda pair: sorted(edge / 4 for edge in pair))


any_box = st.tuples(span(WIDTH), span(HEIGHT)).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))
any_label = st.sampled_from(["mug", "tea pot", "café", "no", "007", "<b>&", "../up", "猫"])
any_photos = st.fixed_dictionaries(
    {stem: st.lists(st.tuples(any_label, any_box), min_size=1, max_size=3) for stem in "ab"}
)


@every_format
@settings(max_examples=12)
@given(any_photos)
def test_what_is_written_is_read_back(write, photos):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), photos)
        in_order = [sorted(photos[stem], key=lambda one: one[::-1]) for stem in "ab"]
        assert objects_in(folder) == in_order


@every_format
def test_untidy_copies_read_the_same(write, tmp_path):
    folder = tmp_path / "Données d'été"
    write(folder)
    for file in [file for file in folder.rglob("*") if file.is_file()]:
        save(file.with_name(f"._{file.name}"), b"\0\5\x16\7")
        save(folder / "__MACOSX" / file.name, b"\0\5\x16\7")
        if file.suffix != ".jpg":
            save(file, "\ufeff" + (file.read_text() + "\n\n").replace("\n", "\r\n"))
        if file.parent.name != "gt":
            file.rename(file.with_suffix(file.suffix.upper()))
    assert objects_in(folder) == EXPECTED
    assert read_dataset(folder).notes == []


@every_format
def test_other_labels_become_background_and_unknown_ones_are_refused(write, tmp_path):
    write(tmp_path)
    dataset = read_dataset(tmp_path, ["tea pot"])
    assert (len(dataset), dataset.box_count) == (2, 1)
    assert [(len(one.instances), one.complete) for one in dataset.pictures()] == [
        (1, True),
        (0, True),
    ]
    with pytest.raises(InputError, match="no label 'cup'; it has mug, tea pot"):
        read_dataset(tmp_path, ["cup"])


@every_format
def test_exports_teach_from_train_and_score_on_test(write, tmp_path):
    for index, split in enumerate(("train", "valid", "test")):
        write(tmp_path / split, {"a": [("mug", (index, 0, 50, 50))]})
    assert objects_in(tmp_path) == [[("mug", (0, 0, 50, 50))]]
    assert "not its 1 test and 1 valid" in read_dataset(tmp_path).notes[0]
    assert objects_in(tmp_path, held_out=True) == [[("mug", (2, 0, 50, 50))]]
    assert len(read_dataset([tmp_path / "train", tmp_path / "valid"])) == 2


def test_yolo_with_splits_below_images_and_labels(tmp_path):
    for index, split in enumerate(("train", "val")):
        save(tmp_path / "images" / split / "a.jpg", photo(seed=index))
        save(tmp_path / "labels" / split / "a.txt", f"{index} 0.5 0.5 0.5 0.5\n")
    names = save(tmp_path / "data.yaml", "path: C:\\set\nnames:\n  0: no\n  1: 007\n")
    assert objects_in(names) == [[("no", (50, 30, 150, 90))]]
    for path in ("images/val", "labels/val", "labels/val/a.txt", "images/val/a.jpg"):
        picture = only_picture(tmp_path / path)
        assert (picture.instances[0].label, picture.name[-16:]) == ("007", "images/val/a.jpg")


@pytest.mark.parametrize("part", ["JPEGImages", "Annotations"])
def test_naming_half_of_a_layout_finds_the_other_half(part, tmp_path):
    exports.voc(tmp_path)
    assert objects_in(tmp_path / part) == EXPECTED


def test_a_list_selects_its_images_in_its_order(tmp_path):
    exports.voc(tmp_path, {**PHOTOS, "c": PHOTOS["b"]})
    listed = save(tmp_path / "ImageSets/Main/mug_train.txt", "b  1\nc -1\na  1\nlost 1\n")
    assert objects_in(listed) == EXPECTED[::-1]
    assert "lost" in read_dataset(listed).notes[0]


def test_paths_from_another_computer_and_renamed_files(tmp_path):
    split_accent = unicodedata.normalize("NFD", "été.JPG")
    save(tmp_path / "one" / "photos" / split_accent, photo())
    document = exports.coco_document({"C:\\Users\\me\\été": PHOTOS["a"]})
    save(tmp_path / "one" / "set.json", document)
    assert objects_in(tmp_path / "one") == EXPECTED[:1]

    exports.voc(tmp_path / "two")
    save(tmp_path / "two/Annotations/a.xml", voc_text("b.jpg", PHOTOS["a"]))
    assert objects_in(tmp_path / "two") == EXPECTED


@pytest.mark.parametrize("write", [exports.voc, exports.yolo, exports.labelme, exports.coco])
def test_no_namesake_stands_in_for_a_missing_image(write, tmp_path):
    for part in ("monday", "tuesday"):
        write(tmp_path / part)
    next((tmp_path / "monday").rglob("a.jpg")).unlink()
    save(tmp_path / "monday/SegmentationClass/a.png", photo())
    assert objects_in(tmp_path) == [EXPECTED[1], *EXPECTED]
    assert "image is missing (1)" in read_dataset(tmp_path).notes[0]


def test_masks_of_one_name_keep_to_their_folders(tmp_path):
    for label in ("cat", "dog"):
        for name in ("1", "2"):
            save(tmp_path / "images" / label / f"{name}.jpg", photo())
            save(tmp_path / "masks" / label / f"{name}.png", two_objects(0, 255))
    (tmp_path / "images/cat/1.jpg").unlink()
    found = [(one.name[-9:], one.instances[0].label) for one in read_dataset(tmp_path).pictures()]
    assert found == [("cat/2.jpg", "cat"), ("dog/1.jpg", "dog"), ("dog/2.jpg", "dog")]


def test_two_images_of_one_name_are_not_guessed_between(tmp_path):
    for folder in ("x", "y"):
        save(tmp_path / folder / "a.jpg", photo())
    save(tmp_path / "a.xml", voc_text("a.jpg", PHOTOS["a"]))
    with pytest.raises(InputError, match="could belong to"):
        read_dataset(tmp_path)


def test_all_drag_directions_give_one_box_and_no_area_is_named(tmp_path):
    xs, ys = (150.5, 80.9), (28.2, 98.7)
    drags = [[[xs[i], ys[j]], [xs[1 - i], ys[1 - j]]] for i in (0, 1) for j in (0, 1)]
    shapes = [
        {"label": "mug", "shape_type": "rectangle", "points": points}
        for points in [*drags, [[5, 5], [5, 40]]]
    ]
    save(tmp_path / "a.jpg", photo())
    save(tmp_path / "a.json", exports.labelme_document("a.jpg", shapes))
    assert objects_in(tmp_path) == [[("mug", (80.9, 28.2, 150.5, 98.7))] * 4]
    assert read_dataset(tmp_path).notes == ["Skipped boxes without area (1): a.json"]


def test_bare_voc_with_fractions_and_boxes_past_the_edge(tmp_path, caplog):
    save(tmp_path / "a.jpg", photo())
    objects = [("mug", (57.36, 10, WIDTH + 3, 50)), ("mug", (300, 10, 340, 50))]
    save(tmp_path / "a.xml", voc_text("", objects, 0, 0))
    assert objects_in(tmp_path) == [[("mug", (57.36, 10, WIDTH, 50))]]
    assert "a.jpg that lies outside" in caplog.text


def test_difficult_objects_are_ignored_but_parts_are_not_objects(tmp_path):
    save(tmp_path / "a.jpg", photo())
    part = "<part><name>lid</name><bndbox><xmin>1</xmin></bndbox></part><difficult>1</difficult>"
    save(tmp_path / "a.xml", voc_text("", PHOTOS["a"]).replace("<bndbox>", part + "<bndbox>", 1))
    found = only_picture(tmp_path).instances
    assert [(one.label, one.ignored) for one in found] == [("tea pot", False)]
    save(tmp_path / "b.jpg", photo())
    save(tmp_path / "b.xml", voc_text("", PHOTOS["b"]))
    first = next(read_dataset(tmp_path).pictures()).instances[0]
    assert (first.box, first.ignored) == (PHOTOS["a"][0][1], True)


def test_unannotated_images_are_counted_and_not_trusted_as_background(tmp_path):
    exports.coco(tmp_path, {**PHOTOS, "c": []})
    dataset = read_dataset(tmp_path)
    assert dataset.notes == ["Images without objects, which may not be labelled yet (1): c.jpg"]
    assert [picture.complete for picture in dataset.pictures()] == [True, True, False]
    assert all(one.mask is None for picture in dataset.pictures() for one in picture.instances)


@pytest.mark.parametrize("write", WRITERS)
def test_no_boxes_at_all_is_an_error(write, tmp_path):
    write(tmp_path, {"a": [], "b": []})
    with pytest.raises(InputError, match="no boxes"):
        read_dataset(tmp_path)


def test_what_is_skipped_is_named(tmp_path, caplog):
    exports.voc(tmp_path, dict.fromkeys("abcde", PHOTOS["b"]))
    (tmp_path / "JPEGImages/b.jpg").unlink()
    (tmp_path / "Annotations/c.xml").unlink()
    save(tmp_path / "Annotations/d.xml", "<annotation><obj")
    save(tmp_path / "JPEGImages/e.jpg", (tmp_path / "JPEGImages/a.jpg").read_bytes()[:900])
    dataset = read_dataset(tmp_path)
    assert len(list(dataset.pictures())) == len(list(dataset.pictures())) == 1
    notes = "\n".join(dataset.notes)
    assert all(part in notes for part in ("b.jpg in b.xml", "c.jpg", "d.xml is not valid XML"))
    assert caplog.text.count("e.jpg: the JPEG is cut short") == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", "<annotation>", "not valid XML"),
        ("a.json", '{"shapes": [{"points": [[1, NaN]]}]}', "must be a number"),
        ("a.json", '{"images": [{}], "annotations": []}', "'id' is missing"),
        ("a.json", '{"shapes": [{"shape_type": "blob"}]}', "unknown shape_type 'blob'"),
        ("a.json", '{"regions": []}', "holds no VOC"),
        ("_annotations.csv", "filename,xmin\n", "holds no VOC"),
        ("a.txt", "0 100 60 20 20\n", "line 1: coordinates must be fractions"),
        ("a.txt", "0 .5 .5 .2 .2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_photos_with_unreadable_annotations_are_not_taken_for_crops(name, content, cause, tmp_path):
    save(tmp_path / "a.jpg", photo())
    save(tmp_path / name, content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_dataset(tmp_path)


def places_in(document):
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        yield document, key
        if isinstance(value, dict | list):
            yield from places_in(value)


@pytest.mark.parametrize("wrong", [None, "x", -1, 1e300, [], [[]], {"a": 1}])
def test_any_wrong_field_gives_our_error_and_no_other(wrong, tmp_path):
    coco = exports.coco_document({"a": PHOTOS["a"]})
    coco["annotations"][0]["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": [24000]}
    coco["annotations"][1]["segmentation"] = [[1, 1, 9, 1, 9, 9]]
    shape = {"label": "a", "shape_type": "mask", "points": [[1, 1], [9, 9]], "mask": "AAAA"}
    shapes = [shape, {"points": [[1, 1], [9, 1], [9, 9]], "group_id": 1, "flags": {}}]
    labelme = {**exports.labelme_document("a.jpg", shapes), "imageData": "AAAA"}
    save(tmp_path / "a.jpg", photo())
    refused = 0
    for document in (coco, labelme):
        for holder, key in list(places_in(document)):
            right, holder[key] = holder[key], wrong
            try:
                objects_in(save(tmp_path / "set.json", document))
            except InputError:
                refused += 1
            holder[key] = right
    assert refused > 20


def test_one_image_in_two_formats_counts_once(tmp_path):
    exports.labelme(tmp_path)
    for stem, objects in PHOTOS.items():
        save(tmp_path / f"{stem}.xml", voc_text("", objects))
    assert objects_in([tmp_path, tmp_path]) == EXPECTED


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_land_on_the_object_whether_or_not_the_tool_applied_exif(orientation, tmp_path):
    stored = np.zeros((480, 640, 3), np.uint8)
    corners = np.array([[400, 80], [560, 80], [400, 160]])
    cv2.fillPoly(stored, [corners], (255, 255, 255))
    file = save(tmp_path / "a.jpg", exports.with_orientation(stored, orientation))
    upright = cv2.imread(str(file))[..., 0] > 127
    outline = cv2.findContours(upright.astype(np.uint8), 0, cv2.CHAIN_APPROX_SIMPLE)[0][0][:, 0]
    for points, (height, width) in ((corners, (480, 640)), (outline, upright.shape)):
        shapes = [{"label": "sail", "points": (points + 0.5).tolist()}]
        save(tmp_path / "a.json", {"shapes": shapes, "imageWidth": width, "imageHeight": height})
        picture = only_picture(tmp_path)
        mask = full_mask(picture, picture.instances[0])
        assert (mask & upright).sum() / (mask | upright).sum() > 0.97


def test_resized_photos_follow_and_turned_ones_are_named(tmp_path, caplog):
    exports.voc(tmp_path)
    save(tmp_path / "JPEGImages/a.jpg", photo(HEIGHT, WIDTH))
    save(tmp_path / "JPEGImages/b.jpg", photo(WIDTH // 2, HEIGHT // 2))
    assert objects_in(tmp_path) == [[("mug", (15, 20, 45, 55))]]
    assert "a.jpg is 120x200, but a.xml was made for 200x120" in caplog.text
    assert "not the stated one (1), such as b.jpg" in caplog.text


@given(arrays(bool, (6, 10)).filter(np.any), st.booleans())
def test_run_length_masks_equal_those_of_pycocotools(blocks, packed):
    mask = np.kron(blocks, np.ones((20, 20), np.uint8))
    counts = coco_masks.encode(np.asfortranarray(mask))["counts"].decode()
    if not packed:
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=0, append=2))
        counts = np.diff(changes, prepend=0).tolist()
    document = exports.coco_document({"a": PHOTOS["b"]})
    outline = {"size": [HEIGHT, WIDTH], "counts": counts}
    document["annotations"][0].update(bbox=[], segmentation=outline)
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, "a.jpg"), photo())
        picture = only_picture(save(Path(folder, "set.json"), document))
    assert np.array_equal(full_mask(picture, picture.instances[0]), mask)


def test_polygons_agree_with_pycocotools_and_crowds_are_ignored(tmp_path):
    polygon = [30, 40, 90, 45, 80, 110, 35, 100]
    document = exports.coco_document({"a": PHOTOS["b"] * 2})
    document["annotations"][0]["segmentation"] = [polygon]
    document["annotations"][1]["iscrowd"] = 1
    save(tmp_path / "a.jpg", photo())
    picture = only_picture(save(tmp_path / "set.json", document))
    theirs = coco_masks.decode(coco_masks.frPyObjects([polygon], HEIGHT, WIDTH))[..., 0] > 0
    ours = full_mask(picture, picture.instances[0])
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.96
    assert [one.ignored for one in picture.instances] == [False, True]


def test_yolo_polygons_keypoints_and_missing_names(tmp_path):
    save(tmp_path / "a.png", photo())
    save(tmp_path / "a.txt", "0 .1 .1 .5 .1 .5 .5\n0 .5 .5 .2 .5 0.93\n")
    triangle, box = only_picture(tmp_path).instances
    assert (triangle.box, box.box, box.label) == ((20, 12, 100, 60), (80, 30, 120, 90), "object")
    assert triangle.mask.mean() == pytest.approx(0.5, abs=0.03)
    save(tmp_path / "a.txt", "0 .5 .5 .2 .5 .4 .4 2 .6 .6 2\n")
    save(tmp_path / "pose.yaml", "names: [hand]\nkpt_shape: [2, 3]\n")
    assert objects_in(tmp_path) == [[("hand", (80, 30, 120, 90))]]


def test_labelme_groups_circles_masks_and_embedded_images(tmp_path):
    def packed(image):
        return base64.b64encode(cv2.imencode(".png", image)[1]).decode()

    stencil = np.tri(10, dtype=np.uint8) * 255
    shapes = [
        {"label": "a", "group_id": 1, "points": [[0, 0], [10, 0], [10, 10]]},
        {"label": "a", "group_id": 1, "points": [[20, 0], [30, 0], [30, 10]]},
        {"label": "b", "shape_type": "circle", "points": [[50, 50], [56, 58]]},
        {"label": "c", "shape_type": "mask", "points": [[5, 6], [14, 15]], "mask": packed(stencil)},
        {"label": "d", "shape_type": "point", "points": [[1, 1]]},
    ]
    document = {**exports.labelme_document("gone.jpg", shapes), "imageData": packed(photo())}
    picture = only_picture(save(tmp_path / "a.json", document))
    assert np.array_equal(picture.image, photo())
    boxes = [one.box for one in picture.instances]
    assert boxes == [(0, 0, 30, 10), (5, 6, 15, 16), (40, 40, 60, 60)]
    assert np.array_equal(picture.instances[1].mask, stencil > 0)


def test_cvat_masks_ellipses_and_turned_boxes(tmp_path):
    save(tmp_path / "a.jpg", photo())
    shapes = """<mask label="a" left="4" top="5" width="3" height="2" rle="1, 2, 0, 2, 1"/>
        <ellipse label="a" cx="50" cy="50" rx="20" ry="10" rotation="90"/>
        <box label="a" xtl="10" ytl="40" xbr="70" ybr="60" rotation="90"/>"""
    save(tmp_path / "set.xml", f"<annotations><image name='a.jpg'>{shapes}</image></annotations>")
    mask, box, ellipse = only_picture(tmp_path).instances
    assert mask.mask.tolist() == [[False, True, True], [True, True, False]]
    assert (ellipse.box, box.box) == ((40, 30, 60, 70), (30, 20, 50, 80))


def test_mot_ignores_other_classes_unflagged_rows_and_hidden_people(tmp_path):
    save(tmp_path / "img1/000001.jpg", photo())
    endings = ("1,1,0.9", "0,1,1", "1,7,1", "1,1,0.2")
    save(tmp_path / "gt/gt.txt", "".join(f"1,1,11,21,30,40,{ending}\n" for ending in endings))
    (picture,) = read_dataset(tmp_path, ["person"]).pictures()
    assert [one.ignored for one in picture.instances] == [False, True, True, True]
    assert {(one.label, one.box) for one in picture.instances} == {("person", (10, 20, 40, 60))}
    assert picture.video


def two_objects(first, second, dtype=np.uint8):
    mask = np.zeros((HEIGHT, WIDTH, *np.shape(first)), dtype)
    mask[20:60, 10:50], mask[30:90, 100:150] = first, second
    return mask


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("masks/a.png", two_objects(1, 1)),
        ("masks/a.PNG", two_objects(255, 255)),
        ("masks/a_mask.png", two_objects(1, 2)),
        ("masks/a.png", two_objects(300, 301, np.uint16)),
        ("masks/a.png", two_objects((0, 0, 128), (0, 128, 0))),
        ("masks/a.png", two_objects((0, 0, 0, 255), (0, 0, 0, 255))),
        ("masks/a.png", cv2.GaussianBlur(two_objects(255, 255), (3, 3), 0)),
        ("masks/a.png", np.pad(two_objects(1, 1)[5:], ((5, 0), (0, 0)), constant_values=255)),
        ("masks/a.jpg", two_objects(255, 255)),
        ("images/a_mask.png", two_objects(255, 255)),
    ],
)
def test_every_kind_of_mask_gives_the_same_objects(name, mask, tmp_path):
    save(tmp_path / "images/a.jpg", photo())
    save(tmp_path / name, mask)
    expected = [("mug", (10, 20, 50, 60)), ("mug", (100, 30, 150, 90))]
    assert sorted(objects_in(tmp_path, ["mug"])[0]) == expected
    assert read_dataset(tmp_path).box_count == 2


def test_a_loose_piece_belongs_to_its_object_and_a_speck_to_none(tmp_path):
    mask = two_objects(0, 255)
    mask[92:100, 110:116] = mask[3, 3] = 255
    save(tmp_path / "images/horse/a.jpg", photo())
    save(tmp_path / "masks/horse/a.png", mask)
    assert objects_in(tmp_path) == [[("horse", (100, 30, 150, 100))]]
    for part in ("images/horse", "masks"):
        assert objects_in(tmp_path / part) == objects_in(tmp_path)


def test_the_masks_that_detect_writes_can_be_taught_from(tmp_path):
    shape = np.tri(40, dtype=bool)
    found = [Detection((left, 10, left + 40, 50), mask=shape) for left in (0, 40)]
    save(tmp_path / "images/a.jpg", photo())
    source = open_frames(tmp_path / "images")
    with open_folder(tmp_path / "masks", source, "mask") as sink:
        for frame in source:
            sink.write(frame, mask_image(frame, found))
    instances = only_picture(tmp_path).instances
    assert [one.box for one in instances] == [one.box for one in found]
    assert all(np.array_equal(one.mask, shape) for one in instances)


def test_crops_may_be_of_masks(tmp_path):
    for label in ("mask", "no_mask", "hat"):
        save(tmp_path / label / "1.jpg", photo())
    assert read_dataset(tmp_path).labels == ("hat", "mask", "no_mask")


def test_names_come_only_from_the_export_itself(tmp_path):
    save(tmp_path / "classes.txt", "from another project")
    save(tmp_path / "set/a.jpg", photo())
    save(tmp_path / "set/a.txt", "0 0,5 0,5 0,25 0,5")
    assert objects_in(tmp_path / "set") == [[("object", (75, 30, 125, 90))]]


def test_a_forgotten_name_is_no_new_label(tmp_path):
    exports.labelme(tmp_path, {"a": [("mug\0 ", (0, 0, 9, 9)), ("", (20, 0, 29, 9))]})
    dataset = read_dataset(tmp_path)
    assert (dataset.labels, dataset.box_count) == (("mug",), 1)
    assert dataset.notes == ["Ignored unnamed objects among named ones (1): a.json"]


def test_crops_take_their_folders_names(tmp_path):
    for name in ("cup/1.jpg", "mug/1.png", "negatives/1.jpg", "mug/neg-2.jpg"):
        save(tmp_path / name, photo(30, 20))
    cup, mug = [("cup", (0, 0, 30, 20))], [("mug", (0, 0, 30, 20))]
    assert objects_in(tmp_path) == [cup, mug, [], []]
    assert objects_in([tmp_path / "cup", tmp_path / "mug"], ["mug"]) == [[], mug, []]
    assert objects_in(tmp_path / "cup", ["mug"]) == [mug]
    assert all(picture.complete for picture in read_dataset(tmp_path).pictures())


def test_transparency_is_a_mask_and_hides_what_lies_under_it(tmp_path):
    alpha = np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.circle(alpha, (80, 60), 30, 255, -1)
    for fill in (0, 255):
        colours = np.where(alpha[..., None] > 0, photo(), np.uint8(fill))
        save(tmp_path / f"{fill}.png", np.dstack([colours, alpha]))
    first, second = read_dataset(tmp_path).pictures()
    assert np.array_equal(first.image, second.image)
    assert np.array_equal(first.instances[0].mask, alpha[30:91, 50:111] > 0)


def test_a_limit_spreads_over_the_pictures_that_hold_examples(tmp_path):
    box = (0, 0, 9, 9)
    exports.voc(tmp_path, {str(n): [("rare" if n % 10 == 5 else "mug", box)] for n in range(40)})
    names = [Path(one.name).stem for one in read_dataset(tmp_path, ["rare"]).pictures(5)]
    assert names == ["0", "5", "15", "25", "35"]


def test_reading_a_dataset_opens_no_image(tmp_path):
    exports.coco(tmp_path)
    for image in (tmp_path / "images").iterdir():
        save(image, b"")
    dataset = read_dataset(tmp_path)
    assert (len(dataset), dataset.box_count, dataset.notes) == (2, 3, [])


def test_wrong_paths_say_what_to_do(tmp_path):
    exports.voc(tmp_path / "set")
    with pytest.raises(InputError, match="unpack it"):
        read_dataset(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
    with pytest.raises(InputError, match="no such file"):
        read_dataset(tmp_path / "nothing")
    shutil.rmtree(tmp_path / "set/JPEGImages")
    with pytest.raises(InputError, match="image is missing"):
        read_dataset(tmp_path / "set")


@pytest.mark.parametrize(
    ("path", "labels", "pictures", "boxes"),
    [
        ("raccoon", [], 200, 217),
        ("blood_cells/ImageSets/Main/train.txt", ["WBC"], 205, 214),
        ("horses/train", [], 278, 278),
        ("faces", [], 4, 18),
        ("faces/testing.xml", [], 5, 25),
        ("eth80", ["cup"], 3280, 410),
        ("mot/TUD-Stadtmitte", ["person"], 179, 1156),
        ("uiuc_cars/TrainImages", ["car"], 1050, 550),
    ],
)
def test_public_layouts(data, path, labels, pictures, boxes):
    dataset = read_dataset(data / path, labels)
    assert (len(dataset), dataset.box_count) == (pictures, boxes)
    assert [bool(picture.instances) for picture in dataset.pictures(3)] == [True] * 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data/mug.yaml", "path: mug\ntrain: images/a\nval: images/b\ntest:"),
        ("config/mug.yaml", "path: ../data/mug\ntrain: [images/a]\nval: images/b"),
        ("data/mug.yaml", "path: /home/me/mug\ntrain: a.txt\nval: images/b"),
        ("data/mug.yaml", "train: C:\\sets\\mug\\images\\a\nval: mug/images/b"),
        ("data/mug/data.yaml", "train: ../images/a\nval: ../images/b"),
    ],
)
def test_a_yaml_file_locates_its_data_and_names_no_other(name, text, tmp_path):
    for folder, part, width in (("mug", "a", 0.5), ("mug", "b", 0.2), ("dogs", "a", 0.1)):
        save(tmp_path / f"data/{folder}/images/{part}/1.jpg", photo())
        save(tmp_path / f"data/{folder}/labels/{part}/1.txt", f"0 .5 .5 {width} .5")
    save(tmp_path / "data/mug/a.txt", "./images/a/1.jpg\n")
    file = save(tmp_path / name, text + "\nnames: [mug]\n")
    assert objects_in(file) == [[("mug", (50, 30, 150, 90))]]
    assert objects_in(file, held_out=True) == [[("mug", (80, 30, 120, 90))]]
    assert objects_in(tmp_path / "data")[0] == [("object", (90, 30, 110, 90))]
    with pytest.raises(InputError, match="its data is not at cup/all"):
        read_dataset(save(tmp_path / "data/cup.yaml", "path: cup\ntrain: all\nnames: [cup]"))


@pytest.mark.parametrize(
    ("rows", "box"),
    [
        (["0 .5 .5 .2 .5 0.9 1", "0 .5 .5 .2 .5 0.8 17"], (80, 30, 120, 90)),
        (["0 .5 .5 .2 .5 0.9 1"] * 3, (80, 30, 120, 90)),
        (["0 .5 .5 .2 .5 .45 .4 2 0 0 0"], (80, 30, 120, 90)),
        (["0 .4 .25 .6 .25 .6 .75 0.9 4"], (80, 30, 120, 90)),
        (["0 .45 .45 .55 .45 .55 .55 .45 .55"], (90, 54, 110, 66)),
        (["0 .5 .5 .2 .5 0.9 1"], None),
        (["0 .5 .5 .2 .5 .45 .4 .55 .4"], None),
        (["0 .5 .5 .2 .5 .45 .4 .55 .4 0 0 .5 .7"], None),
    ],
)
def test_long_yolo_rows_give_the_right_box_or_ask(rows, box, tmp_path):
    save(tmp_path / "a.jpg", photo())
    save(tmp_path / "a.txt", "\n".join(rows))
    if box is None:
        with pytest.raises(InputError, match="could be a polygon, or a box"):
            read_dataset(tmp_path)
        save(tmp_path / "data.yaml", "names: [object]\ntask: detect")
    assert objects_in(tmp_path) == [[("object", box or (80, 30, 120, 90))] * len(rows)]


def test_a_voc_box_is_turned_by_its_rotation(tmp_path):
    turn = (
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    )
    text = voc_text("a.jpg", [("mug", (10, 40, 70, 60))])
    save(tmp_path / "a.jpg", photo())
    save(tmp_path / "a.xml", text.replace("</object>", turn + "</object>"))
    assert objects_in(tmp_path) == [[("mug", (30, 20, 50, 80))]]


def test_a_cvat_project_has_subsets_and_groups(tmp_path):
    shapes = """<polygon label="a" group_id="3" points="0,0;10,0;10,10"/>
        <polygon label="a" group_id="3" points="20,0;30,0;30,10"/>
        <mask label="a" group_id="3" left="40" top="0" width="2" height="2" rle="0, 4"/>
        <polygon label="a" points="50,0;60,0;60,10"/>"""
    text = ""
    for subset in ("Train", "Test"):
        save(tmp_path / "images" / subset / "a.jpg", photo())
        text += f"<image name='a.jpg' subset='{subset}'>{shapes}</image>"
    save(tmp_path / "annotations.xml", f"<annotations>{text}</annotations>")
    picture = only_picture(tmp_path)
    assert picture.name.endswith("Train/a.jpg")
    assert [one.box for one in picture.instances] == [(0, 0, 42, 10), (50, 0, 60, 10)]
    assert picture.instances[0].mask[1, [8, 15, 28, 35, 41]].tolist() == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("SegmentationClass/a.png", two_objects(1, 2), "holds masks"),
        ("instances/0000/a.png", two_objects(2001, 2002, np.uint16), "holds masks"),
        ("semantic_rgb/a.png", two_objects((0, 0, 128), (0, 128, 0)), "holds masks"),
        ("_annotations.txt", "a.jpg 10,20,60,90,0\n", "holds no VOC"),
        ("p.json", {"images": [], "annotations": [{"segments_info": []}]}, "COCO panoptic"),
        ("a.xml", "<annotation><object><polygon/></object></annotation>", "LabelMe XML"),
        ("label_2/a.txt", "Car 0 0 1.5 10 20 60 90 1 1 4 0 1 9 0\n", "KITTI"),
        ("labelTxt/a.txt", "imagesource:GoogleEarth\n1 1 9 1 9 9 1 9 ship 0\n", "DOTA"),
        ("labelTxt/a.txt", "1 1 9 1 9 9 1 9 ship 0\n", "DOTA"),
    ],
)
def test_other_formats_are_named_and_never_taken_for_crops(name, content, cause, tmp_path):
    save(tmp_path / "image_2/a.jpg", photo())
    save(tmp_path / name, content)
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path)


def test_scenes_without_boxes_are_told_to_get_boxes(tmp_path):
    for index in range(4):
        save(tmp_path / f"desk/{index}.jpg", photo(640, 480))
        save(tmp_path / f"mug/{index}.jpg", photo(600 + 9 * index, 530))
    for paths in (tmp_path / "desk", list((tmp_path / "desk").iterdir())):
        with pytest.raises(InputError, match="whole photos with no boxes; draw boxes"):
            read_dataset(paths, ["mug"])
    assert len(read_dataset(tmp_path / "mug")) == 4
    assert len(read_dataset((tmp_path / "desk").rename(tmp_path / "crops"))) == 4


def test_our_outputs_and_unrelated_files_do_not_get_in_the_way(tmp_path):
    image = save(tmp_path / "box.png", photo())
    save(tmp_path / "found.json", '{"image": "box.png", "detections": []}\n' * 2)
    write_image(tmp_path / "out/box.png", photo())
    assert len(read_dataset(tmp_path)) == 1
    save(tmp_path / "package.json", {"name": "robot"})
    assert objects_in(image, ["box"]) == [[("box", (0, 0, WIDTH, HEIGHT))]]


def test_no_detection_is_left_out_of_a_crowded_mask():
    corners = [(x, y) for x in range(0, 200, 10) for y in range(0, 120, 6)]
    found = [Detection((x, y, x + 4, y + 4), mask=np.ones((4, 4), bool)) for x, y in corners]
    assert len(np.unique(mask_image(Frame(photo(), 0, 1, "a"), found))) == 401


def test_labels_that_are_not_scored_are_named(tmp_path):
    exports.voc(tmp_path)
    assert read_dataset(tmp_path, ["mug", "cat"], lenient=True).notes[0].endswith("them: tea pot")
