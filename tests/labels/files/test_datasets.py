import json

import pytest

from tagweave.errors import InputError
from tagweave.labels.files import read_labels


def said(file):
    return file.verdicts.select("name", "label", "value").rows()


def annotation(filename, *objects):
    return (
        f"<annotation><filename>{filename}</filename>{''.join(f'<object>{o}</object>' for o in objects)}</annotation>"
    )


def test_voc(tmp_path):
    folder = tmp_path / "Annotations"
    folder.mkdir()
    person = "<part><name>head</name></part><name> person </name><bndbox><xmin>1.5</xmin></bndbox>"
    hard_dog, dog = "<name>dog</name><difficult>1</difficult>", "<name>dog</name><difficult>0</difficult>"
    (folder / "a.xml").write_text(annotation("a.jpg", person, hard_dog))
    (folder / "b.xml").write_text(annotation("b.jpg", dog, hard_dog), encoding="utf-16")
    (folder / "c.xml").write_text(annotation("c.jpg"))
    (folder / "d.xml").write_text("<annotation><object>")
    file = read_labels(tmp_path)
    assert said(file) == [
        ("a.jpg", "dog", None),
        ("a.jpg", "person", True),
        ("b.jpg", "dog", True),
        ("c.jpg", None, None),
    ]
    assert file.complete
    assert "d.xml" in file.reading


def test_a_renamed_voc_image_wins_over_the_stale_filename(tmp_path):
    (tmp_path / "new.xml").write_text(annotation("old.jpg", "<name>dog</name>"))
    (tmp_path / "new.png").touch()
    assert said(read_labels(tmp_path / "new.xml")) == [(str(tmp_path / "new.png"), "dog", True)]


def test_voc_entities_read_no_other_file(tmp_path):
    (tmp_path / "secret").write_text("hidden")
    doctype = f'<!DOCTYPE annotation [<!ENTITY e SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    (tmp_path / "a.xml").write_text(doctype + annotation("a.jpg", "<name>&e;</name>"))
    with pytest.raises(InputError, match="not valid XML"):
        read_labels(tmp_path / "a.xml")


COCO = {
    "categories": [{"id": 90, "name": "dog"}, {"id": 0, "name": "cat"}, {"id": 5, "name": "never used"}],
    "images": [
        {"id": "x7", "file_name": "a.jpg"},
        {"id": 2**70, "file_name": "b.jpg"},
        {"id": 0, "file_name": "c.jpg"},
    ],
    "annotations": [
        {"image_id": "x7", "category_id": 90.0, "segmentation": [[1, 2]]},
        {"image_id": "x7", "category_id": "90"},
        {"image_id": 0, "segments_info": [{"category_id": 0}, {"category_id": 90}]},
    ],
}


def test_coco_with_any_ids(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(COCO))
    file = read_labels(tmp_path / "a.json")
    assert said(file) == [("a.jpg", "dog", True), ("b.jpg", None, None), ("c.jpg", "cat", True), ("c.jpg", "dog", True)]
    assert (file.labels, file.complete) == (["dog", "cat"], True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"categories": []}, "category_id 90"),
        ({"annotations": None}, "'annotations', a list"),
        ({"images": [{"id": 1}]}, "lacks 'file_name'"),
        ({"images": [{"id": 1}, {"id": "1"}]}, "same id"),
    ],
)
def test_broken_coco(tmp_path, change, message):
    (tmp_path / "a.json").write_text(json.dumps(COCO | change))
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "a.json")
