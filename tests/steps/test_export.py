import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from builders import html, picture, response, write, write_tree, write_warc
from PIL import Image
from sites import image_url, read_rows, section_records

from tagweave import InputError
from tagweave.features.encoder import DEFAULT_ENCODER
from tagweave.labels.entries import ThresholdChosen
from tagweave.workspace.store import Workspace


def exported(project, **options):
    project.export("out.csv", **options)
    return read_rows(Path("out.csv"))


def test_the_formats_agree_and_unlabelled_images_get_their_sections_tag(fitted):
    rows = exported(fitted)
    assert list(rows[0])[:5] == ["image", "sha256", "tags", "p_birds", "p_boats"]
    assert [row["image"] for row in rows] == sorted(row["image"] for row in rows)
    assert [row["tags"] for row in rows] == ["birds"] * 12 + ["boats"] * 12
    fitted.export("out.parquet")
    fitted.export("out.jsonl")
    table, lines = (
        pl.read_parquet("out.parquet"),
        [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()],
    )
    assert table["tags"].to_list() == [line["tags"] for line in lines] == [[row["tags"]] for row in rows]
    for texts in rows, lines:
        np.testing.assert_array_equal(np.float32([row["p_birds"] for row in texts]), table["p_birds"])


def test_provenance_leads_to_the_record(fitted):
    from warcio import ArchiveIterator

    row = exported(fitted)[3]
    with Path(row["archive"]).open("rb") as file:
        file.seek(int(row["offset"]))
        assert next(ArchiveIterator(file)).rec_headers["WARC-Target-URI"] == row["image"]


def test_a_new_verdict_is_fitted_first_and_wins(fitted):
    Path("more.csv").write_text(f"image,label,value\n{image_url('birds', 5, 1)},birds,no\n")
    fitted.label("more.csv")
    assert fitted.status()["fit"] == "stale"
    assert "birds" not in exported(fitted)[11]["tags"]
    assert fitted.status()["fit"] == "current"


def test_a_chosen_threshold_outranks_the_fit_but_not_the_verdicts(fitted):
    Workspace(fitted.path).verdicts.append(ThresholdChosen("boats", 0.0))
    assert [row["tags"] for row in exported(fitted)][:12] == ["birds"] * 4 + ["birds|boats"] * 8


def test_a_changed_source_is_read_again_and_a_missing_one_is_refused(fitted, capsys):
    write_warc("boats.warc.gz", section_records("boats", pages=7))
    assert len(exported(fitted)) == 26
    Path("birds.warc.gz").unlink()
    with pytest.raises(InputError, match=r"birds\.warc\.gz is missing"):
        exported(fitted)
    assert len(exported(fitted, rescan=False)) == 26
    assert "birds.warc.gz is missing" in capsys.readouterr().err


def test_pages_and_hosts_gather_their_images(fitted):
    images, pages, hosts = (exported(fitted, per=per) for per in ("image", "page", "host"))
    assert (pages[2]["page"], pages[2]["tags"], pages[2]["images"]) == ("https://birds.example/2.html", "birds", "2")
    assert float(pages[2]["p_boats"]) == max(float(row["p_boats"]) for row in images[4:6])
    counts = [(row["host"], row["n_birds"], row["n_boats"]) for row in hosts]
    assert counts == [("birds.example", "12", "0"), ("boats.example", "0", "12")]


def test_a_ranked_queue(fitted):
    rows = exported(fitted, rank="Boats")
    scores = [float(row["p_boats"]) for row in rows]
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    assert [int(row["rank"]) for row in rows] == list(range(1, 25))
    with pytest.raises(InputError, match="no label 'cars'"):
        exported(fitted, rank="cars")


def test_vectors_need_no_fit(project):
    project.export("vectors.parquet", vectors=True)
    table = pl.read_parquet("vectors.parquet").sort("sha256")
    np.testing.assert_array_equal(table["vector"].to_list(), Workspace(project.path).vectors.matrix())
    assert len(exported(project, vectors=True)[0]["vector"].split()) == 32


def test_a_resized_copy_shares_its_group_and_scores(fitted, example_site):
    write("photos/a.jpg", (example_site / "photos/04.jpg").read_bytes())
    Image.open("photos/a.jpg").reduce(2).save("photos/b.png")
    fitted.add("photos", encoder=DEFAULT_ENCODER)
    *others, first, second = exported(fitted)
    assert first["duplicate_group"] == second["duplicate_group"] and first["p_birds"] == second["p_birds"]
    assert len({row["duplicate_group"] for row in [*others, first]}) == 25


def test_sidecars_among_the_photos_do_not_make_the_fit_stale(fitted):
    write_tree("photos", {"a.jpg": picture(1)})
    fitted.add("photos")
    Path("more.csv").write_text("image,labels\na.jpg,birds\n")
    fitted.label("more.csv")
    fitted.export("photos", format="xmp")
    assert "birds" in Path("photos/a.jpg.xmp").read_text()
    assert fitted.status()["fit"] == "current"


def test_the_export_marks_the_tags_that_a_person_gave(fitted, capsys):
    assert [row["confirmed"] for row in exported(fitted)][:6] == ["birds"] * 4 + [""] * 2
    fitted.export(format="text")
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].endswith("birds (confirmed)") and lines[5].endswith("%")


def test_verdicts_on_hosts_and_pages_win_in_their_rows(fitted):
    Path("pages.csv").write_text("page,label,value\nhttps://birds.example/5.html,birds,yes\n")
    Path("hosts.csv").write_text("host,label,value\nbirds.example,birds,no\nboats.example,birds,yes\n")
    fitted.label("pages.csv")
    fitted.label("hosts.csv")
    hosts, pages = exported(fitted, per="host"), exported(fitted, per="page")
    assert [("birds" in row["tags"], row["confirmed"]) for row in hosts] == [(False, ""), (True, "birds")]
    assert ["birds" in row["tags"] for row in pages[:6]] == [False] * 5 + [True]


def test_a_page_without_images_has_its_own_probability(fitted):
    links = "".join(f'<a href="https://birds.example/{page}.html">more</a>' for page in range(6))
    fitted.add(write_warc("index.warc", [response("https://birds.example/index.html", html(links))]))
    fit, workspace = fitted.fit(), Workspace(fitted.path)
    fit.page_probabilities[6] = 1, 1e-6
    workspace.save_fit(fit, workspace.verdicts.revision())
    row = exported(fitted, per="page")[6]
    assert (row["page"], row["images"], row["tags"]) == ("https://birds.example/index.html", "0", "birds")
    assert (float(row["p_birds"]), float(row["p_boats"])) == pytest.approx((1, 1e-6))


def test_a_saved_model_keeps_its_own_thresholds(fitted):
    fitted.fit(save="tags.model")
    fitted.predict("tags.model", output="before.csv")
    Workspace(fitted.path).verdicts.append(ThresholdChosen("boats", 0.0))
    fitted.predict("tags.model", output="after.csv")
    assert read_rows(Path("after.csv")) == read_rows(Path("before.csv"))
    assert read_rows(Path("after.csv"))[11]["tags"] == "birds"
