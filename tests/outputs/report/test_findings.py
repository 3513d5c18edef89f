"""The HTML report, in a real browser."""

from pathlib import Path

import numpy as np
import pytest
from sites import SECTIONS, image_url

from tagweave.estimators.logistic import sigmoid
from tagweave.learning.metrics import auc, average_precision
from tagweave.outputs.report.charts import heat_map, ranking_charts
from tagweave.outputs.report.page import Case, Findings, write_report
from tagweave.outputs.report.terminal import evaluation_text

MARKUP = "</title></option><b id=injected>\"'&amp;{{ 7 * 7 }}"
MISLABELLED = image_url("birds", 5, 0)


@pytest.fixture
def result(project):
    project.label("train.csv")
    rows = {image_url(s, page, place): s for s in SECTIONS for page in range(2, 6) for place in (0, 1)}
    rows[MISLABELLED] = "boats"
    Path("truth.csv").write_text("\n".join(["image,labels", *map(",".join, rows.items())]))
    return project.evaluate("truth.csv", report="report.html")


def opened(page, path):
    """Everything that the page asks for or complains about, apart from itself."""
    events = []
    page.on("request", lambda request: request.is_navigation_request() or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.goto(Path(path).resolve().as_uri())
    return events


def test_the_report_shows_the_figures_the_signals_and_a_wrong_label_and_loads_nothing(result, page):
    assert opened(page, "report.html") == []
    assert f"{result['overall']['map']:.3f}" in page.locator(".tiles").inner_text()
    assert page.locator("#roc polyline").count() == page.locator("#trade-off polyline").count() == 3
    titles = ["As fitted", "Without pixels", "Without text", "Without links", "Pixels alone"]
    assert page.locator("#signals tbody th").all_inner_texts() == titles
    assert result["signals"][-1]["change"]["auc"] < -0.1  # The pictures are noise.
    assert "exclude" in page.locator("#related").inner_text()
    assert page.locator(f'.gallery img[alt="{MISLABELLED}"]').first.evaluate("image => image.naturalWidth") == 64
    page.check("#blur")
    page.mouse.move(0, 0)
    assert "blur" in page.locator(".gallery img").first.evaluate("image => getComputedStyle(image).filter")


def test_eighty_labels_with_markup_in_their_names_stay_text_and_fit_a_phone(result, page):
    random = np.random.default_rng(0)
    chance = sigmoid(random.normal(-2, 2, size=(300, 80)))
    y = (random.random(chance.shape) < chance).astype(float)
    row = result["labels"]["birds"]
    labels = {f"{MARKUP}{k}\x1b": row | {"ap": None if k == 5 else (k * 7 % 80) / 80} for k in range(80)}
    result |= {"labels": labels, "truth": MARKUP, "notes": [MARKUP]}
    case = Case(0, MARKUP, 0.9, False, "training", MARKUP + "x" * 500, b"")
    write_report(
        Path("many.html"), Findings(result, y, chance, y, {"false_tags": [case], "misses": [], "doubtful": [case]})
    )
    page.set_viewport_size({"width": 390, "height": 800})
    assert opened(page, "many.html") == []
    assert page.locator("#injected").count() == 0
    assert page.locator("#doubtful b").inner_text() == MARKUP
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert "\x1b" not in evaluation_text(result)

    page.get_by_role("button", name="AP", exact=True).click()
    page.get_by_role("button", name="AP ↑").click()
    order = page.locator("#per-label a").evaluate_all("links => links.map(link => link.dataset.label)")
    assert (order[0], order[-2], order[-1]) == ("57", "0", "5")
    page.locator("#per-label a").first.click()
    assert page.locator('polyline.chosen[data-label="57"]').count() == page.locator(".chosen").count() == 3


@pytest.mark.parametrize("rows", [40, 5000])
def test_the_areas_under_the_curves_are_the_figures(rows):
    random = np.random.default_rng(0)
    chance = random.random((rows, 2)).round(3)
    y = (random.random(chance.shape) < chance).astype(float)

    def area(points):
        x, height = np.array([point.split(",") for point in points.split()], float).T / 100
        return np.trapezoid(1 - height, x)

    for chart, figures in zip(ranking_charts(y, chance), (auc(y, chance), average_precision(y, chance)), strict=True):
        assert [area(points) for points in chart.labels.values()] == pytest.approx(figures, abs=0.005)
        assert area(chart.overall) == pytest.approx(figures.mean(), abs=0.005)


def test_the_heat_map_tells_together_from_apart():
    first = np.arange(100) % 2
    pairs = heat_map(np.column_stack([first, first, 1 - first, np.arange(100) < 50]).astype(float)).strongest
    assert {(pair.first, pair.second): pair.together for pair in pairs} == {(0, 1): True, (0, 2): False, (1, 2): False}
