import numpy as np
import polars as pl
import pytest

from benchmarks.scale import mean_average_precision
from benchmarks.synthetic_crawl import write_crawl
from tagweave import InputError, Project
from tagweave.estimators.logistic import logit, sigmoid
from tagweave.execution.partitions import Partitioning
from tagweave.workspace.excerpts import excerpt
from tagweave.workspace.store import Workspace


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_encoder):
    """Six hosts of 600 nodes each, fitted whole and then in parts."""
    folder = tmp_path_factory.mktemp("parts")
    write_crawl(folder, pages=1200, examples=200)
    project = Project(folder / "work")
    project.add(folder / "archives", encoder=tiny_encoder, min_size=8)
    for name in ("train.csv", "test.csv"):
        pl.read_csv(folder / name).filter(pl.col("labels") < "topic06").write_csv(folder / name)
    project.label(folder / "train.csv")
    project.export(folder / "whole.parquet")
    project.fit(max_nodes=2400, save=folder / "model")
    project.export(folder / "parts.parquet")
    return folder


@pytest.mark.parametrize("max_nodes", [500, 2400])
def test_parts_cover_the_graph_once_and_the_sample_has_the_verdicts(folder, max_nodes):
    catalog = Workspace(folder / "work").catalog
    partitioning = Partitioning(catalog.images, catalog.pages, catalog.shows, max_nodes)
    parts, sample = partitioning.parts(), partitioning.sample(labelled := np.arange(0, 2400, 40))
    assert sorted(np.concatenate([part.images for part in parts])) == list(range(2400))
    assert sorted(np.concatenate([part.pages for part in parts])) == list(range(1200))
    assert max(len(part.images) + len(part.pages) for part in [*parts, sample]) <= max_nodes
    assert set(labelled) <= set(sample.images)


def test_an_excerpt_keeps_its_hosts_images_and_inner_links(folder):
    def links(catalog):
        addresses = catalog.pages.collect()["address"]
        return {(addresses[source], addresses[target]) for source, target, _ in catalog.links.collect().rows()}

    workspace = Workspace(folder / "work")
    part = Partitioning(workspace.catalog.images, workspace.catalog.pages, workspace.catalog.shows, 2400).parts()[1]
    with excerpt(workspace, part) as small:
        pages = set(small.catalog.pages.collect()["address"])
        assert {page.split("/")[2] for page in pages} == {"site4.example", "site5.example"}
        assert links(small.catalog) == {link for link in links(workspace.catalog) if set(link) <= pages}
        assert small.catalog.shows.collect().height == len(part.images) == 800
        np.testing.assert_array_equal(small.vectors.matrix(), workspace.vectors.matrix()[part.images])


def test_parts_rank_nearly_as_well_as_the_whole(folder):
    whole, parts = (
        mean_average_precision(folder / f"{name}.parquet", folder / "test.csv") for name in ("whole", "parts")
    )
    assert Workspace(folder / "work").load_fit().sample is not None
    assert parts > max(whole - 0.05, 0.8)


def test_the_other_commands_work_on_a_fit_in_parts(folder):
    project = Project(folder / "work")
    [record] = project.inspect("https://site5.example/9-0.png")
    exported = pl.read_parquet(folder / "parts.parquet").filter(image=record["image"])
    assert record["reasons"]["topic05"]["probability"] == exported["p_topic05"].item()
    why = record["reasons"]["topic05"]
    assert sigmoid(logit(why["start"]) + sum(why["effects"].values())) == pytest.approx(why["probability"], abs=0.01)
    assert why["effects"]["links"] > 1 and why["pages"]
    assert project.evaluate(folder / "test.csv") and project.evaluate()
    with pytest.raises(InputError, match="in parts"):
        project.evaluate(folder / "test.csv", report=folder / "report.html")


def test_a_model_saved_by_a_fit_in_parts_ranks_the_images(folder):
    """Chance gives a sixth."""
    project, output = Project(folder / "work"), folder / "predicted.parquet"
    project.predict(folder / "model", output=output)
    whole = mean_average_precision(output, folder / "test.csv")
    assert whole > 0.5
    project.predict(folder / "model", output=output, max_nodes=2400)
    assert mean_average_precision(output, folder / "test.csv") > max(whole - 0.1, 0.5)
    assert not list((folder / "work").rglob(".partial-*"))


def test_lost_scores_are_made_again(folder):
    [file] = (folder / "work").glob("scores/*/probabilities.npy")
    file.write_bytes(b"")
    Project(folder / "work").export(folder / "again.parquet")
    assert pl.read_parquet(folder / "again.parquet").equals(pl.read_parquet(folder / "parts.parquet"))
    assert len(list((folder / "work").glob("scores/*"))) == 1


def test_parts_tag_about_as_many_images_as_the_whole(folder):
    whole, parts = (
        dict(pl.read_parquet(folder / f"{name}.parquet")["tags"].explode().drop_nulls().value_counts().rows())
        for name in ("whole", "parts")
    )
    assert parts == pytest.approx(whole, rel=0.5)
