import pytest

from tagweave import InputError
from tagweave.labels.paths import Paths, written_paths
from tagweave.labels.taxonomy import Taxonomy


@pytest.mark.parametrize(
    ("texts", "known", "labels", "parents"),
    [
        (["animal > dog>puppy"], [], ["animal", "dog", "puppy"], {"dog": "animal", "puppy": "dog"}),
        (["Animal>dog", "animal>cat"], ["Dog"], ["Animal", "Dog", "cat"], {"Dog": "Animal", "cat": "Animal"}),
        ([">dog"], [], ["dog"], {"dog": None}),
        (["animal>dog"], ["Animal>Dog"], ["Animal>Dog"], {}),
        (["size>10", "size > 100 MB", ">65", "a->b", "x>=y", "<b>bold", "up>"], [], None, {}),
        ([r"left\>right"], [], ["left>right"], {}),
        (["jet>747", "jet>A380"], [], ["jet", "747", "A380"], {"747": "jet", "A380": "jet"}),
        (["jet>747"], ["jet"], ["jet", "747"], {"747": "jet"}),
        (["jet>>747"], [], ["jet", "747"], {"747": "jet"}),
        (["plane>jet>747"], [], ["plane", "jet", "747"], {"jet": "plane", "747": "jet"}),
    ],
)
def test_what_separates_levels(texts, known, labels, parents):
    paths = Paths.read(texts, known)
    assert (paths.labels, paths.parents) == (labels or texts, parents)


def test_a_doubtful_name_gets_a_remark_unless_it_is_a_label_already():
    assert "size>10" in Paths.read(["size>10"], []).remarks[0]
    assert not Paths.read(["size>10", "animal>dog", "a->b"], ["size>10"]).remarks


def test_two_parents_are_refused():
    with pytest.raises(InputError, match="animal>dog and pet>dog"):
        Paths.read(["animal>dog", "pet>Dog"], [])


def test_written_paths_read_back():
    taxonomy = Taxonomy({"dog": "animal", "747": "jet", "a>b": "R&D <x>", "x": "up-"})
    labels = ["dog", "747", "a>b", "x", "size>10", "size", "left>right"]
    texts = written_paths(labels, taxonomy)
    paths = Paths.read(texts.values(), [])
    assert texts["dog"] == "animal>dog"
    assert ([levels[-1] for levels in paths.levels.values()], paths.parents) == (labels, taxonomy.parents)
