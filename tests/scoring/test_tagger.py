from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image

import tagweave
from tagweave import InputError, Project


@pytest.fixture(scope="module")
def model(example_site, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tags.model"
    tagweave.tag(example_site, names="animal>cat,rocket", one_of=[["photograph", "drawing"]], save=path)
    return path


@pytest.fixture(scope="module")
def tagger(model):
    with tagweave.load(model) as loaded:
        yield loaded


def test_a_loaded_model_scores_as_predict_does_whatever_the_batch(tagger, model, example_site, tmp_path):
    files = sorted((example_site / "photos").iterdir())
    rows = pl.DataFrame(
        {"jpg": [file.read_bytes() for file in files], "caption": ["a cat", *[""] * 10], "key": range(10, 21)}
    )
    Project(tmp_path / "work").predict(model, rows, output=tmp_path / "tags.parquet")
    expected, found = pl.read_parquet(tmp_path / "tags.parquet"), tagger.predict(files, rows["caption"])
    assert found.select("sha256", "tags").equals(expected.select("sha256", "tags"))
    np.testing.assert_allclose(found.select("^p_.*$"), expected.select("^p_.*$"), atol=1e-4)
    assert found["tags"][3].to_list() == ["animal", "cat", "photograph"]
    np.testing.assert_allclose(tagger.predict(files[3]).select("^p_.*$"), found[3].select("^p_.*$"), atol=1e-5)
    assert tagger.predict(files[0])["p_cat"][0] < found["p_cat"][0]


def test_each_input_gets_a_row(tagger, example_site):
    cat = example_site / "photos/04.jpg"
    found = tagger.predict(
        [str(cat), cat.read_bytes(), Image.open(cat).convert("CMYK"), b"no", Path("gone.jpg"), None, 3]
    )
    assert ["cat" in tags for tags in found["tags"][:3]] == [True] * 3
    assert found["image"].to_list() == [str(cat), None, None, None, "gone.jpg", None, None]
    assert found["p_cat"].is_null().to_list() == found["skipped"].is_not_null().to_list() == [False] * 3 + [True] * 4
    assert found["skipped"][4] == "unreadable file: No such file or directory"
    assert tagger.predict([]).schema == found.schema
    with pytest.raises(InputError, match="each of the 2 pictures, not 1"):
        tagger.predict([cat, cat], "a cat")
