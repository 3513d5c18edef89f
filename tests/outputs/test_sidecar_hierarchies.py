import pytest
from sidecar_tools import edit, export, fields, packet, said

from tagweave.labels.files import read_labels
from tagweave.labels.taxonomy import Taxonomy
from tagweave.labels.xmp.keywords import DIGIKAM, FLAT, LIGHTROOM
from tagweave.sources.metadata.packet import Packet

PARENTS = {"dog": "Animals", "cat": "Animals", "AC/DC": "Music"}


def write(photo, *tags, parents=PARENTS):
    labels = [*PARENTS, "Animals", "Music", "Pets"]
    export(photo.parent, ("a.jpg", photo, list(tags)), labels=labels, taxonomy=Taxonomy(parents))
    written = Packet.from_sidecar(photo.with_name("a.jpg.xmp"))
    return [sorted(written.values(field)) for field in (FLAT, LIGHTROOM, DIGIKAM)]


def test_tags_are_written_as_hierarchies_and_replaced_without_a_trace(photo):
    assert write(photo, "Animals", "dog") == [
        ["Animals", "dog"],
        ["Animals", "Animals|dog"],
        ["Animals", "Animals/dog"],
    ]
    assert fields(photo.with_name("a.jpg.xmp"))["HierarchicalSubject"] == ["Animals", "Animals|dog"]
    moved = write(photo, "Pets", "dog", parents={"dog": "Pets"})
    assert moved == [["Pets", "dog"], ["Pets", "Pets|dog"], ["Pets", "Pets/dog"]]
    assert write(photo, "dog", parents={}) == [["dog"]] * 3
    assert write(photo, "Music", "AC/DC") == write(photo, "Music", "AC/DC")
    assert write(photo) == [[]] * 3


@pytest.mark.parametrize(
    "changes", [["-TagsList-=Animals/dog"], ["-Subject-=dog", "-HierarchicalSubject-=Animals|dog"]], ids=str
)
def test_a_deleted_child_stays_deleted(photo, changes):
    write(photo, "Animals", "dog", "cat")
    edit(photo.with_name("a.jpg.xmp"), *changes)
    assert said(photo.parent) == {("a.jpg", "dog"): False}
    assert write(photo, "Animals", "dog", "cat")[:2] == [["Animals", "cat"], ["Animals", "Animals|cat"]]


def test_a_deleted_parent_leaves_with_its_last_child(photo):
    write(photo, "Animals", "dog")
    edit(photo.with_name("a.jpg.xmp"), "-TagsList-=Animals")
    assert write(photo, "Animals", "dog") == [["Animals", "dog"], ["Animals|dog"], ["Animals/dog"]]
    assert write(photo, "Animals") == [[]] * 3


def test_a_users_hierarchy_is_not_repeated(photo):
    own = [["Animals", "dog"], ["Animals|dog"], ["Animals/dog"]]
    photo.with_name("a.jpg.xmp").write_text(packet(*own))
    assert write(photo, "Animals", "dog") == own
    assert write(photo, "Animals", "dog", "cat")[1] == ["Animals|cat", "Animals|dog"]
    assert write(photo) == own


def test_keywords_are_read_with_their_parents_unless_they_have_several(photo):
    keywords = ["Life|Animals|dog", "Places|Paris", "People|Paris", "US|New York|New York", "a&gt;b"]
    photo.with_name("a.jpg.xmp").write_text(packet(lightroom=keywords))
    file = read_labels(photo.parent)
    assert file.parents == {"dog": "Animals", "Animals": "Life", "New York": "US"}
    assert set(file.labels) == {"Life", "Animals", "dog", "Paris", "US", "New York", "a>b"}
    assert "no parent: Paris" in file.reading
