import io
import json
from pathlib import Path

import numpy as np
import pytest
from builders import html, picture, response, write_tree, write_warc
from PIL import Image
from sites import SECTIONS, image_url, read_rows
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score

from tagweave import InputError, Project
from tagweave.cli import run
from tagweave.labels.entries import ThresholdChosen
from tagweave.outputs.report.terminal import evaluation_text
from tagweave.workspace.store import Workspace


def write_labels(name, rows, header="image,labels"):
    Path(name).write_text("\n".join([header, *(",".join(row) for row in rows)]))
    return name


def section_labels(pages):
    return [(image_url(section, page, place), section) for section in SECTIONS for page in pages for place in (0, 1)]


def test_figures_against_a_file_are_those_of_the_export_without_the_training_images(project):
    project.label("train.csv")
    project.fit()
    Workspace(project.path).verdicts.append(ThresholdChosen("boats", 0.0))
    truth = dict(section_labels(range(6))) | {image_url("birds", 5, 0): "boats"}
    result = project.evaluate(write_labels("truth.csv", [(url, label.upper()) for url, label in truth.items()]))
    project.export("out.csv")
    rows = [row for row in read_rows(Path("out.csv")) if row["image"] not in dict(section_labels(range(2)))]
    y = np.array([[truth[row["image"]] == label for label in SECTIONS] for row in rows])
    chance = np.array([[float(row[f"p_{label}"]) for label in SECTIONS] for row in rows])
    tagged = [[label in row["tags"].split("|") for label in SECTIONS] for row in rows]
    assert (result["count"], result["left_out"]) == (16, 8)
    assert result["overall"]["map"] == pytest.approx(average_precision_score(y, chance))
    assert result["overall"]["macro_f1"] == pytest.approx(f1_score(y, tagged, average="macro"))
    assert result["overall"]["brier"] == pytest.approx(brier_score_loss(y.ravel(), chance.ravel()), abs=1e-5)
    assert result["labels"]["boats"]["precision"] == 9 / 16
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert "Left out 8" in evaluation_text(result)

    with pytest.raises(InputError, match=r"train\.csv: everything in it was used for training"):
        project.evaluate("train.csv")
    with pytest.raises(InputError, match=r"none of its labels \(cars\) is one of the fit's \(birds, boats\)"):
        project.evaluate(write_labels("other.csv", [(image_url("birds", 5, 0), "cars")]))
    with pytest.raises(InputError, match=r"ends in \.html"):
        project.evaluate(report="report.csv")


def test_a_recompressed_copy_of_a_training_image_is_not_tested(tmp_path, monkeypatch, tiny_encoder, example_site):
    monkeypatch.chdir(tmp_path)
    original, copy = sorted((example_site / "photos").glob("*.jpg"))[0], io.BytesIO()
    with Image.open(original) as image:
        image.save(copy, "JPEG", quality=70)
    others = {f"{number}.jpg": picture(number) for number in range(4)}
    write_tree("photos", others | {"original.jpg": original.read_bytes(), "copy.jpg": copy.getvalue()})
    project = Project()
    project.add("photos", encoder=tiny_encoder)
    project.label(write_labels("train.csv", [("original.jpg", "a"), ("0.jpg", "")]))
    result = project.evaluate(write_labels("truth.csv", [("copy.jpg", "a"), ("1.jpg", "a"), ("2.jpg", "")]))
    assert (result["count"], result["left_out"]) == (2, 1)


def test_cross_validation_finds_a_real_signal_and_leaves_the_stored_fit_alone(project):
    project.label(write_labels("all.csv", section_labels(range(5))))
    project.fit()
    stored = (Path(project.path) / "fit.safetensors").read_bytes()
    result = project.evaluate()
    assert (result["method"], result["folds"], result["count"]) == ("cross-validation", 5, 20)
    assert result["overall"]["auc"] > 0.9
    assert (Path(project.path) / "fit.safetensors").read_bytes() == stored


def test_labels_that_only_a_page_mate_gives_away_do_not_cross_validate(tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.chdir(tmp_path)
    records, labels = [], []
    for page in range(24):
        urls = [f"https://a.example/{page}/{place}.jpg" for place in range(3)]
        body = "".join(f'<img src="{url}" alt="{chr(97 + page) * 5}">' for url in urls)
        records += [response(f"https://a.example/{page}", html(body)), *(response(url, picture(url)) for url in urls)]
        labels += [(url, "odd" * (page % 2)) for url in urls]
    project = Project()
    project.add(write_warc(tmp_path / "a.warc.gz", records), encoder=tiny_encoder)
    project.label(write_labels("train.csv", [row for row in labels if not row[0].endswith("/2.jpg")]))
    assert project.evaluate(write_labels("truth.csv", labels))["overall"]["auc"] > 0.9
    assert project.evaluate()["overall"]["auc"] < 0.7


@pytest.mark.parametrize("use", ["pixels", "pixels,text,links"])
def test_random_labels_cross_validate_at_chance(tmp_path, monkeypatch, tiny_encoder, use):
    """Each page has its own word and links to three others, and its images share their labels."""
    monkeypatch.chdir(tmp_path)
    random, records, labels = np.random.default_rng(0), [], []
    for page in range(100):
        urls, word = [f"https://a.example/{page}/{place}.jpg" for place in range(2)], random.choice(list("abdgk"), 9)
        body = "".join(f'<img src="{url}" alt="{"".join(word)}">' for url in urls)
        body += "".join(f'<a href="/{other}">more</a>' for other in random.choice(100, 3))
        records += [response(f"https://a.example/{page}", html(body)), *(response(url, picture(url)) for url in urls)]
        given = "|".join(f"class_{label}" for label in np.flatnonzero(random.random(4) < 0.4))
        labels += [(url, given) for url in urls]
    project = Project()
    project.add(write_warc(tmp_path / "a.warc.gz", records), encoder=tiny_encoder)
    project.label(write_labels("train.csv", labels))
    project.fit(use=use)
    assert project.evaluate()["overall"]["auc"] == pytest.approx(0.5, abs=0.1)


def test_examples_with_no_counterexample_give_a_recall_alone(project):
    rows = [(url, "birds", "1") for url, label in section_labels(range(3)) if label == "birds"]
    project.label(write_labels("yes.csv", rows, "image,label,value"))
    project.fit()
    Workspace(project.path).verdicts.append(ThresholdChosen("birds", 0.0))
    result = project.evaluate(report="report.html")
    figures = result["labels"]["birds"]
    assert figures["recall"] == 1
    assert figures["precision"] is figures["ap"] is result["overall"]["micro_precision"] is None
    assert 'no "no" to test on' in evaluation_text(result)


def test_page_verdicts_are_tested_on_pages_and_a_host_is_held_out_whole(project):
    pages = [(f"https://{section}.example/{page}.html", section) for section in SECTIONS for page in range(4)]
    project.label(write_labels("verdicts.csv", pages, "page,labels"))
    result = project.evaluate(report="report.html")
    assert (result["unit"], result["count"]) == ("pages", 8)
    assert result["overall"]["auc"] > 0.9
    hosts = [(f"{section}.example", f"class_{number}") for number, section in enumerate(SECTIONS)]
    project.label(write_labels("verdicts.csv", hosts, "host,labels"))
    with pytest.raises(InputError, match="too few verdicts"):
        project.evaluate()


def test_names_alone_need_a_truth_file(project):
    project.fit(names="birds,boats")
    with pytest.raises(InputError, match="no verdicts to cross-validate"):
        project.evaluate()
    assert project.evaluate("train.csv")["count"] == 8


def test_an_audit_is_shown_without_other_verdicts(project, capsys):
    rows = "".join(f"{image_url('birds', page, place)},,,birds,1,audit\n" for page in range(6) for place in range(2))
    rows += rows.replace("birds.example", "boats.example").replace(",1,", ",0,")
    Path("audit.csv").write_text(f"image,page,host,label,value,source\n{rows}")
    project.label("audit.csv")
    project.fit("birds", precision=0.9)
    result = project.evaluate()
    assert (result["method"], result["labels"], result["audits"]["birds"]["answers"]) == ("audit", {}, 24)
    assert run(["evaluate"]) == 0
    assert "birds: 24 audit answers" in capsys.readouterr().out
