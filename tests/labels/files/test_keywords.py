import builders as b
import pytest
from sidecar_tools import packet, said

NOTES = ["darktable", "format", "jpg", "changed"], ["darktable|format|jpg", "darktable|changed"]


def photos(folder, **sidecars):
    tree = {f"{stem}.jpg": b.picture(1) for stem in sidecars}
    b.write_tree(folder, tree | {f"{stem}.jpg.xmp": text.encode() for stem, text in sidecars.items()})
    return folder


@pytest.mark.parametrize(
    "notes",
    [
        packet(*NOTES),
        packet(NOTES[0]),
        packet(NOTES[1]),
        packet(*NOTES, ["darktable/format/jpg", "darktable/changed", "darktable", "format"], written=[]),
        packet(["Color Label Red"], digikam=["_Digikam_Internal_Tags_/Color Label Red"]),
        packet(["geo:lat=48.1", "geo:lon=11.5"]),
    ],
    ids=["darktable", "flat", "flat paths", "after format 1", "digiKam", "machine tags"],
)
def test_a_programs_own_keywords_are_no_labels_and_judge_no_image(tmp_path, notes):
    dog = packet(["animals", "dog", *NOTES[0]], ["animals|dog", *NOTES[1]])
    assert said(photos(tmp_path, a=dog, b=notes)) == {("a.jpg", "dog"): True}


def test_a_users_keyword_may_have_the_name_of_a_note(tmp_path):
    folder = photos(tmp_path, a=packet(NOTES[0], [*NOTES[1], "changed"]))
    assert said(folder) == {("a.jpg", "changed"): True}


def test_an_upper_level_is_no_label_by_itself_and_never_a_no(tmp_path):
    dog = packet(["Nature", "Animals", "dog"], ["Nature|Animals|dog"])
    folder = photos(tmp_path, a=dog, b=packet(["Nature", "animals."], ["Nature|animals."]))
    labels = {(name, label.lower().rstrip(".")): value for (name, label), value in said(folder).items()}
    assert labels == {("a.jpg", "dog"): True, ("b.jpg", "animals"): True, ("b.jpg", "dog"): False}


def test_immichs_spelling_of_a_slash_is_the_same_keyword(tmp_path):
    folder = photos(tmp_path, a=packet(["Biel/Bienne"], ["Places|Biel/Bienne"], ["Places/Biel|Bienne"]))
    assert said(folder) == {("a.jpg", "Biel/Bienne"): True}
