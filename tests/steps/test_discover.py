from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tagweave import InputError, Project
from tagweave.cli import run
from tagweave.features import vocabulary
from tagweave.features.encoder import resolve_encoder
from tagweave.features.vocabulary.captions import telling_phrases
from tagweave.labels.identity import label_key
from tagweave.labels.names import read_names


def test_the_shipped_vectors_are_the_default_encoders(monkeypatch):
    spec, words = resolve_encoder(), vocabulary.words()
    assert len(set(map(label_key, words))) == len(words)
    assert all(broad in kinds for broad, kinds in vocabulary.kinds().items())
    expected = vocabulary.word_vectors(spec, words[::400])
    monkeypatch.setattr(vocabulary, "embed_texts", None)  # It would take minutes.
    assert (vocabulary.vocabulary_vectors(spec)[::400] * expected).sum(axis=1).min() > 0.999


def test_suggestions_name_the_photos_and_serve_as_names(example_site, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(["discover", str(example_site), "--top", "12", "-o", "names.txt", "--report", "seen.html"]) == 0
    printed = {line[9:]: int(line[:7]) for line in capsys.readouterr().out.splitlines()}
    assert list(read_names("names.txt")) == list(printed)
    assert len(printed) == 12
    assert {"astronaut": 1, "coins": 1, "cat": 1}.items() <= printed.items()
    assert "<bdi>rocket</bdi>" in Path("seen.html").read_text()
    assert not Path("tagweave-workspace").exists()


def test_the_report_shows_what_no_suggestion_fits(photo_workspace, tmp_path):
    assert Project(photo_workspace).discover(top=2, report=tmp_path / "seen.html").height == 2
    report = (tmp_path / "seen.html").read_text()
    assert "No word fits" in report
    assert all(f"photos/{number:02}.jpg" in report for number in range(1, 12))


def test_captions_give_the_phrases_whose_pictures_look_alike():
    random = np.random.default_rng(0)
    own = ["a grey heron", "the grey heron again", "Grey Heron, 2019", "two dogs", "dogs", "dogs", *[""] * 6] * 3
    vectors = random.normal(size=(len(own), 64)) + 3 * np.outer(
        ["eron" in text for text in own], random.normal(size=64)
    )
    fields = pl.DataFrame({"own": own, "page": "My holiday site"})
    found = telling_phrases(fields, vectors, {"dog"}, 10)
    assert next(iter(found)) == "grey heron"
    assert found["grey heron"].tolist() == ["eron" in text for text in own]
    assert not found.keys() & {"grey", "heron", "dogs", "holiday", "holiday site"}


def test_wrong_requests_are_refused_and_tag_points_here(project):
    for options, cause in ({"top": 0}, "--top"), ({"report": "a.pdf"}, "HTML"), ({"output": "birds.warc.gz"}, "input"):
        with pytest.raises(InputError, match=cause):
            project.discover(**options)
    with pytest.raises(InputError, match="tagweave discover"):
        project.tag("birds.warc.gz")
