"""Why an image got its scores: a starting rate, what each signal adds, and the words and pages that counted most."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from tagweave.arrays import Array
from tagweave.estimators.logistic import logit, sigmoid
from tagweave.features.signals import Signals, wording
from tagweave.features.text import text_of
from tagweave.learning.effects import CAUSES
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
    if (kept := fit.effects) is None:
        return [_probabilities_alone(fit, image) for image in image_ids]
    ids, (_, phrases) = np.asarray(image_ids, np.intp), wording(fit.labels, fit.settings.names)
    signals = Signals(workspace, fit.settings.use)
    words: list[tuple[list[str], Array]] = [([], np.empty((0, len(fit.labels))))] * len(ids)
    if kept.topics.any():
        words = signals.topics.word_shares(text_of(workspace.catalog, ids.tolist()), kept.topics.T)
    pages, taxonomy = _pages_by_image(workspace.catalog, ids), fit.settings.taxonomy
    is_related = [len(taxonomy.family([label])) > 1 for label in fit.labels]

    def explain(row: int, label: int) -> dict[str, Any]:
        image, start = int(ids[row]), float(kept.start[label])
        if not (probability := float(fit.probabilities[image, label])):
            return _unexplained(probability)
        effects = dict(zip(CAUSES, kept.causes[:, image, label].tolist(), strict=True))
        if is_related[label]:
            effects["related"] = float(logit(probability)) - start - sum(effects.values())
        total = sum(map(abs, effects.values())) or 1
        spelt = dict(zip(words[row][0], words[row][1][:, label].tolist(), strict=True))
        spelt[phrases[label]] = spelt.get(phrases[label], 0) + float(kept.mentions[image, label])
        standing = []
        if fit.page_probabilities is not None and abs(effects["links"]) >= _LEAST_EFFECT:
            for page in pages.get(image, []):
                lead = float(logit(fit.page_probabilities[page["page_id"], label])) - start
                standing.append(({"page": page["address"], "title": page["title"]}, lead))
        return {
            "probability": probability,
            "start": float(sigmoid(start)),
            "effects": {signal: round(effect, 3) for signal, effect in effects.items()},
            "shares": {signal: round(abs(effect) / total, 3) for signal, effect in effects.items()},
            "words": _strongest([({"word": word}, effect) for word, effect in spelt.items()], _MOST_WORDS),
            "pages": _strongest(standing, _MOST_PAGES),
        }

    def columns(image: int) -> list[int]:
        return _likeliest(fit, image) if labels is None else [fit.labels.index(label) for label in labels]

    return [{fit.labels[label]: explain(row, label) for label in columns(image)} for row, image in enumerate(ids)]


def _likeliest(fit: Fit, image: int) -> list[int]:
    return list(np.argsort(-fit.probabilities[image], kind="stable")[:_MOST_LABELS])


def _probabilities_alone(fit: Fit, image: int) -> dict[str, Any]:
    """A fit by an earlier version has no effects."""
    return {fit.labels[label]: _unexplained(float(fit.probabilities[image, label])) for label in _likeliest(fit, image)}


def _unexplained(probability: float) -> dict[str, Any]:
    return {"probability": probability, "start": probability, "effects": {}, "shares": {}, "words": [], "pages": []}


def _strongest(items: list[tuple[dict[str, Any], float]], count: int) -> list[dict[str, Any]]:
    ranked = sorted(items, key=lambda item: -abs(item[1]))[:count]
    return [item | {"effect": round(effect, 3)} for item, effect in ranked if abs(effect) >= _LEAST_EFFECT]


def _pages_by_image(catalog: Catalog, ids: Array) -> dict[int, list[dict[str, Any]]]:
    shows = catalog.shows.select("image_id", "page_id").filter(pl.col("image_id").is_in(ids.tolist())).unique()
    table = shows.join(catalog.pages.select("page_id", "address", "title"), on="page_id").sort("page_id").collect()
    return table.rows_by_key("image_id", named=True)
