import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tagweave import Project
from tagweave.errors import InputError
from tagweave.scoring.model import read_model, write_model
from tagweave.scoring.predicting import model_of, score_workspace
from tagweave.workspace.models.schema import FORMAT, SCHEMA
from tagweave.workspace.store import Workspace

FILE = Path("tags.model")


@pytest.fixture
def model(project):
    """Has learnt from pixels, text and links, and is written to `FILE`."""
    project.label("train.csv")
    model = model_of(Workspace(project.path), project.fit().settings)
    write_model(model, FILE)
    return model


def rewritten(arrays=None, **fields):
    """A copy of `FILE` with these arrays, where None is none, and these fields in its header."""
    with safe_open(FILE, "numpy") as file:
        [(key, header)] = file.metadata().items()
    kept = {name: array for name, array in (load_file(FILE) | (arrays or {})).items() if array is not None}
    save_file(kept, path := Path("other.model"), metadata={key: json.dumps(json.loads(header) | fields)})
    return path


def assert_same_predictions(found, wanted, workspace):
    found, wanted = score_workspace(found, workspace), score_workspace(wanted, workspace)
    assert (found.labels, found.settings) == (wanted.labels, wanted.settings)
    assert wanted.probabilities.std(axis=0).all()
    for name in "probabilities", "page_probabilities", "thresholds":
        if (values := getattr(wanted, name)) is not None:
            np.testing.assert_allclose(getattr(found, name), values, rtol=1e-4)


def test_a_model_has_the_arrays_of_the_schema_and_predicts_the_same_when_read(project, model):
    assert load_file(FILE).keys() == SCHEMA.keys()
    assert_same_predictions(read_model(FILE), model, Workspace(project.path))


def test_so_does_one_without_the_optional_parts(project):
    workspace = Workspace(project.path)
    model = model_of(workspace, project.fit("birds,boats").settings)
    write_model(model := replace(model, weights=replace(model.weights, links=None)), FILE)
    assert load_file(FILE).keys() == {name for name in SCHEMA if not name.startswith(("pixels.", "topics.", "links."))}
    assert_same_predictions(read_model(FILE), model, workspace)


def test_a_cut_file_is_refused(model):
    whole = FILE.read_bytes()
    for size in 0, 5, 100, len(whole) - 1:
        FILE.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"tags\.model is not a model .* or is damaged"):
            read_model(FILE)


def test_an_array_of_the_wrong_shape_is_named(model):
    arrays = load_file(FILE)
    wrong = {
        "content.offset": arrays["content.offset"][1:],
        "links.weights": arrays["links.weights"][1:],
        "pixels.projection": arrays["pixels.projection"][1:],
        "zero_shot.feedback": arrays["zero_shot.feedback"].ravel(),
        "content.thresholds": arrays["content.thresholds"][:, None],
    }
    for name, array in wrong.items():
        with pytest.raises(InputError, match=rf"other\.model .*{re.escape(f'{name} has the shape {array.shape}')}"):
            read_model(rewritten({name: array}))


def test_any_missing_array_is_named(model):
    for name in SCHEMA:
        with pytest.raises(InputError, match=rf"other\.model .*lacks the array {name}"):
            read_model(rewritten({name: None}))


def test_a_newer_format_asks_for_an_upgrade_whatever_its_arrays(model):
    with pytest.raises(InputError, match=rf"other\.model has model format {FORMAT + 1}.* Upgrade tagweave"):
        read_model(rewritten({"is_learnt": None}, format=FORMAT + 1))


def test_a_model_keeps_parents_and_groups(project, crawl):
    project.fit("animal>dog,animal>cat", one_of=[["indoors", "outdoors"]], save=FILE)
    taxonomy = read_model(FILE).settings.taxonomy
    assert (taxonomy.parents, taxonomy.groups) == ({"dog": "animal", "cat": "animal"}, [["indoors", "outdoors"]])
    Project("new").predict(FILE, crawl, output="tags.csv")
    table = pl.read_csv("tags.csv")
    assert (table["p_animal"] >= table.select(pl.max_horizontal("p_dog", "p_cat")).to_series()).all()
    np.testing.assert_allclose(table["p_indoors"] + table["p_outdoors"], 1, atol=1e-4)


@pytest.fixture
def before(crawl, tiny_encoder):
    """A folder with an encoder, and a model that needs it."""
    encoder = shutil.copytree(tiny_encoder, "before/encoder")
    Path("before/models").mkdir()
    Project().tag(crawl, names="birds,boats", encoder=encoder, save="before/models/tags.model", output="wanted.csv")
    return Path("before")


def test_an_encoder_folder_is_found_where_it_has_moved_with_the_model(before, crawl):
    before.rename("after")
    Project("new").predict("after/models/tags.model", crawl, output="found.csv")
    found, wanted = (pl.read_csv(name).select("p_birds", "p_boats") for name in ("found.csv", "wanted.csv"))
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_an_encoder_folder_that_is_still_there_comes_first(before):
    copy = shutil.copytree(before, "copy")
    assert read_model(Path(copy, "models/tags.model")).encoder.name == str(before.resolve() / "encoder")


def test_another_encoder_in_that_place_is_refused(before, crawl):
    after = before.rename("after")
    (config := after / "encoder/config.json").write_text(config.read_text() + " ")
    with pytest.raises(InputError, match=r"after.encoder has changed"):
        Project("new").predict(after / "models/tags.model", crawl, output="found.csv")


def test_an_encoder_that_is_in_neither_place_is_missed_where_it_was(before, crawl):
    shutil.rmtree(before.rename("after") / "encoder")
    with pytest.raises(InputError, match=r"no encoder folder .*before.encoder"):
        Project("new").predict("after/models/tags.model", crawl, output="found.csv")
