"""Why an image got its scores: the signals' shares, and the words and pages that counted most."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tagweave.features.text import text_of
from tagweave.learning.shares import contributions
from tagweave.learning.webgraph.arrays import Array
from tagweave.steps.fitting import annotation_of
from tagweave.steps.signals import Signals
from tagweave.workspace.catalog import Catalog
from tagweave.workspace.fits import Fit
from tagweave.workspace.store import Workspace

_MOST_LABELS = 20
_MOST_WORDS = 5
_MOST_PAGES = 3
_LEAST_EFFECT = 0.005


def reasons(
    workspace: Workspace, fit: Fit, image_ids: Sequence[int] | Array, labels: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    """For each image, the reasons for each of `labels`, by default its 20 likeliest. Effects are in log odds."""
    if fit.is_in_parts:
        return [_probabilities_alone(fit, image) for image in image_ids]
    ids, annotation, signals = np.asarray(image_ids, np.intp), annotation_of(fit), Signals(workspace, fit.settings.use)
    names = signals.names(fit.arrays["directions"], fit.details["phrases"])
    parts = contributions(annotation, signals.evidence(annotation.reads_text, with_graph=False), names, ids)
    words: list[tuple[list[str], Array]] = [([], np.empty((0, len(fit.labels))))] * len(ids)
    if parts.words is not None:
        found = signals.topics.word_shares(text_of(workspace.catalog, ids.tolist()), parts.words.weights)
        words = [(spelt, parts.words.of(row, products)) for row, (spelt, products) in enumerate(found)]
    pages = _pages_by_image(workspace.catalog, ids)

    def explain(row: int, label: int) -> dict[str, Any]:
        effects = {signal: float(values[row, label]) for signal, values in parts.effects.items()}
        total = sum(map(abs, effects.values())) or 1
        spelt = dict(zip(words[row][0], words[row][1][:, label].tolist(), strict=True))
        phrase = fit.details["phrases"][label]
        spelt[phrase] = spelt.get(phrase, 0) + float(parts.mentions[row, label])
        shown_on = pages.get(int(ids[row]), [])
        standing = parts.page_standing([page["page_id"] for page in shown_on], label) if effects["links"] else []
        return {
            "probability": float(fit.probabilities[ids[row], label]),
            "shares": {signal: round(abs(effect) / total, 3) for signal, effect in effects.items()},
            "effects": {signal: round(effect, 3) for signal, effect in effects.items()},
            "words": _strongest([({"word": word}, effect) for word, effect in spelt.items()], _MOST_WORDS),
            "pages": _strongest(
                [
                    ({"page": page["address"], "title": page["title"]}, lead)
                    for page, lead in zip(shown_on, standing, strict=False)
                ],
                _MOST_PAGES,
            ),
        }

    def columns(image: int) -> list[int]:
        if labels is not None:
            return [fit.labels.index(label) for label in labels]
        return list(np.argsort(-fit.probabilities[image], kind="stable")[:_MOST_LABELS])

    return [{fit.labels[label]: explain(row, label) for label in columns(image)} for row, image in enumerate(ids)]


def _probabilities_alone(fit: Fit, image: int) -> dict[str, Any]:
    """A fit in parts does not keep the solver's scores, which the reasons are read from."""
    blank: dict[str, Any] = {"shares": {}, "effects": {}, "words": [], "pages": []}
    row = fit.probabilities[image]
    return {fit.labels[label]: {"probability": float(row[label]), **blank} for label in np.argsort(-row)[:_MOST_LABELS]}


def _strongest(items: list[tuple[dict[str, Any], float]], count: int) -> list[dict[str, Any]]:
    ranked = sorted(items, key=lambda item: -abs(item[1]))[:count]
    return [item | {"effect": round(effect, 3)} for item, effect in ranked if abs(effect) >= _LEAST_EFFECT]


def _pages_by_image(catalog: Catalog, ids: Array) -> dict[int, list[dict[str, Any]]]:
    shows = catalog.shows.select("image_id", "page_id").filter(pl.col("image_id").is_in(ids.tolist())).unique()
    table = shows.join(catalog.pages.select("page_id", "address", "title"), on="page_id").sort("page_id").collect()
    return table.rows_by_key("image_id", named=True)
