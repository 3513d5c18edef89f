"""Sidecars that the user edits between exports, and labels that change their names."""

import os
import shutil

import pytest
from sidecar_tools import edit, export, fields, packet, said

from tagweave.errors import InputError

FIELDS = "Subject", "HierarchicalSubject", "TagsList"
LABELS = ["dog", "cat"]


@pytest.fixture
def sidecar(photo):
    return photo.with_name("a.jpg.xmp")


@pytest.fixture
def tag(photo):
    return lambda *tags, labels=LABELS, **options: export(photo.parent, ("a", photo, tags), labels=labels, **options)


def keywords(sidecar):
    found = fields(sidecar)
    return [found.get(name) or [] for name in FIELDS]


def delete(sidecar, keyword, names=FIELDS):
    edit(sidecar, *(f"-{name}-={keyword}" for name in names))


@pytest.mark.parametrize("names", [FIELDS, FIELDS[:1], FIELDS[1:2], FIELDS[2:], FIELDS[:2]])
def test_a_deleted_tag_is_a_no_and_stays_deleted_until_it_is_put_back(tag, sidecar, names):
    tag("dog", "cat")
    delete(sidecar, "dog", names)
    assert said(sidecar) == {("a.jpg", "dog"): False}
    for tags, merged in (LABELS, 1), (["cat"], 0), (LABELS, 0):
        assert tag(*tags).merged == merged
    assert keywords(sidecar) == [["cat"]] * 3
    assert said(sidecar) == {("a.jpg", "dog"): False}
    edit(sidecar, f"-{names[0]}+=dog")
    assert said(sidecar) == {("a.jpg", "dog"): True}
    tag("cat")
    assert said(sidecar) == {("a.jpg", "dog"): True}


def test_deleting_every_keyword_does_not_bring_back_those_inside_the_photo(photo, tag, sidecar):
    edit(photo, "-XMP:Subject=cat")
    tag("dog", "cat")
    edit(sidecar, *(f"-{name}=" for name in FIELDS))
    tag("dog", "cat")
    assert keywords(sidecar) == [[]] * 3
    assert said(sidecar) == {("a.jpg", "dog"): False, ("a.jpg", "cat"): False}


def test_a_users_keyword_removed_in_immich_is_a_no_and_one_added_in_lightroom_a_yes(tag, sidecar):
    sidecar.write_text(packet(["wolf"], ["wolf"]))
    tag("wolf", labels=["wolf", "dog"])
    tag("dog")
    edit(sidecar, "-TagsList-=wolf", "-Subject+=snow", "-HierarchicalSubject+=snow")
    for _ in range(2):
        assert said(sidecar) == {("a.jpg", "snow"): True, ("a.jpg", "wolf"): False}
        tag("wolf", labels=["wolf"])
    assert keywords(sidecar) == [["wolf", "dog", "snow"], ["wolf", "dog", "snow"], ["dog"]]


@pytest.mark.parametrize("written", [None, ["cat"]])
def test_with_no_record_the_program_that_saved_tells_which_it_was(tag, sidecar, written):
    sidecar.write_text(packet(*[["wolf", "snow", "cat"]] * 2, ["snow", "cat"], written))
    assert said(sidecar)["a.jpg", "wolf"] is True
    sidecar.write_text(packet(*[["wolf", "snow", "cat"]] * 3, written))
    delete(sidecar, "wolf", ["TagsList"])
    for _ in range(2):
        assert (said(sidecar)["a.jpg", "wolf"], said(sidecar)["a.jpg", "snow"]) == (False, True)
        tag("wolf", "cat", labels=["wolf", "cat"])


def test_a_deletion_says_nothing_of_other_labels_or_images(photo, tag, sidecar):
    shutil.copy(photo, photo.with_name("b.jpg"))
    photo.with_name("b.jpg.xmp").write_text(packet(["beach"]))
    sidecar.write_text(packet(["typo"]))
    tag("dog")
    delete(sidecar, "dog")
    delete(sidecar, "typo")
    assert said(photo.parent) == {("a.jpg", "dog"): False, ("b.jpg", "beach"): True}


def test_only_a_yes_after_the_deletion_brings_a_tag_back(tag, sidecar):
    tag("dog", "cat", confirmed=["dog"])
    assert fields(sidecar)["Confirmed"] == ["dog"]
    edit(sidecar, *(f"-{name}=" for name in FIELDS))
    for _ in range(2):
        tag("dog", "cat", confirmed=["dog", "cat"])
        tag("dog", "cat")  # An export that knows no verdicts.
    assert (keywords(sidecar), fields(sidecar)["Confirmed"]) == ([["cat"]] * 3, ["cat"])
    tag("cat", confirmed=["cat"])
    tag("dog", "cat", confirmed=["dog", "cat"])
    assert keywords(sidecar) == [["cat", "dog"]] * 3


@pytest.mark.parametrize(("known", "year", "expected"), [([], 2019, []), (["dog"], 2021, ["dog"])])
def test_the_time_of_a_yes_settles_what_no_export_saw(tag, sidecar, known, year, expected):
    tag("dog", confirmed=known)
    delete(sidecar, "dog")
    os.utime(sidecar, (1.59e9, 1.59e9))  # In 2020.
    for _ in range(2):
        tag("dog", confirmed=["dog"], confirmed_at=[f"{year}-01-01T00:00:00Z"])
    assert keywords(sidecar) == [expected] * 3


def test_a_tag_deleted_from_a_sidecar_of_format_1_stays_deleted(tag, sidecar):
    sidecar.write_text(packet(LABELS, LABELS, ["cat"], written=LABELS))
    for _ in range(2):
        tag("dog", "cat", confirmed=["dog"])
    assert keywords(sidecar) == [["cat"]] * 3


def test_a_deletion_holds_for_the_images_other_sidecars(photo, tag, sidecar, tmp_path):
    tag("dog", "cat", confirmed=["dog"])
    tag("dog", "cat", confirmed=["dog"], short_names=True)
    export(tmp_path / "out", ("a.jpg", photo, LABELS))
    delete(photo.with_suffix(".xmp"), "dog")
    export(tmp_path / "out", ("a.jpg", photo, LABELS))
    assert [tag("dog", "cat", confirmed=["dog"]).merged for _ in range(2)] == [2, 0]
    for file in sidecar, photo.with_suffix(".xmp"), tmp_path / "out/a.jpg.xmp":
        assert keywords(file) == [["cat"]] * 3


def test_saving_in_digikam_deletes_no_tag_with_a_slash(tag, sidecar):
    tag("AC/DC", labels=["AC/DC"])
    edit(sidecar, "-Subject=DC", "-HierarchicalSubject=AC|DC")
    with pytest.raises(InputError, match="no XMP keywords other than"):
        said(sidecar)
    assert tag("AC/DC", labels=["AC/DC"]).merged == 0
    tag(labels=["AC/DC"])
    assert keywords(sidecar) == [[]] * 3


def test_a_tag_filed_in_a_hierarchy_is_the_users(tag, sidecar):
    tag("dog")
    edit(sidecar, "-HierarchicalSubject=Animals|dog")
    tag()
    assert keywords(sidecar) == [["dog"], ["Animals|dog"], ["dog"]]
    assert said(sidecar) == {("a.jpg", "dog"): True}


def test_former_names_are_replaced_or_removed_and_keep_their_deletions(tag, sidecar):
    sidecar.write_text(packet(["hound"]))
    old = ["puppy", "kitten", "owl", "hound", "fish"]
    tag(*old, labels=old)
    delete(sidecar, "kitten")
    delete(sidecar, "fish")
    former = {"Puppy.": "dog", "kitten": "cat", "owl": None, "hound": "dog", "fish": None}
    assert [tag("dog", "cat", former=former).merged for _ in range(2)] == [1, 0]
    assert keywords(sidecar) == [["hound", "dog"]] * 3
    assert said(sidecar) == {("a.jpg", "hound"): True, ("a.jpg", "cat"): False}
    tag(labels=["cat"], former={"dog": "canine"})
    assert keywords(sidecar) == [["hound", "canine"]] * 3


def test_spellings_of_one_label_are_one_keyword(tag, sidecar):
    sidecar.write_text(packet(["Ｃat."]))
    tag("dog", "cat")
    tag("Dog.", "cat", labels=["Dog.", "cat"])
    assert keywords(sidecar) == [["Ｃat.", "Dog."]] * 3


def test_a_users_spelling_beside_ours_of_format_1_stays(tag, sidecar):
    sidecar.write_text(packet(*[["cat.", "cat"]] * 3, written=["cat"]))
    tag()
    assert all("cat." in field for field in keywords(sidecar))


def test_a_tag_leaves_the_level_of_a_hierarchy_that_it_shares_a_name_with(tag, sidecar):
    sidecar.write_text(packet(["Animals", "dog", "darktable", "changed"], ["Animals|dog", "darktable|changed"]))
    tag("animals", labels=["animals"])
    assert keywords(sidecar)[2] == ["Animals/dog", "animals"]
    tag(labels=["animals"])
    assert keywords(sidecar)[::2] == [["Animals", "dog", "darktable", "changed"], ["Animals/dog"]]


@pytest.mark.parametrize(
    ("before", "label", "expected"),
    [
        (packet(digikam=["Animals/dog"]), "Animals/dog", {"dog"}),
        (packet(["snow"], ["snow", "darktable|changed"]), "changed", {"snow"}),
        (packet(None, ["snow"], ["Animals", "Animals/dog"]), "cat", {"snow", "Animals", "dog"}),
    ],
    ids=["a path", "a note", "a parent"],
)
def test_an_export_changes_nothing_that_the_user_said(tag, sidecar, before, label, expected):
    sidecar.write_text(before)
    for _ in range(2):
        assert said(sidecar) == {("a.jpg", keyword): True for keyword in expected}
        tag(label, labels=[label])
