"""Step 2: what the examples add to the names. Ridge regression on each signal, held out for each example."""

from dataclasses import dataclass, replace

import numpy as np

from tagweave.arrays import Array, row_blocks, sample
from tagweave.estimators.kernel_map import KernelMap, kernel_features
from tagweave.estimators.logistic import sigmoid
from tagweave.learning.constants import PRIOR_YESES
from tagweave.learning.evidence import SAMPLE, Evidence, NameEvidence
from tagweave.learning.examples import Examples
from tagweave.learning.intercepts import matching_offsets
from tagweave.learning.signals.classes import Classes, shrunk_factor, softmax
from tagweave.learning.signals.zero_shot import separability, typical_images

INPUTS = "name", "mentions", "pixels", "text", "labels", "classes"
TEXT = INPUTS.index("text")

_LANDMARKS = 1024
_USUAL_CORRELATION = 0.25  # Between what the text and what the pixels have learnt, on real sites.
_NAME_IN_EXAMPLES = 3  # What the images that fit a name count for in its class's mean.
CHANCE_IN_LOG_ODDS = 12  # A name's probability then varies about as much as its log odds.


@dataclass(frozen=True)
class FewShot:
    """The last axis runs over the labels."""

    pixels: KernelMap | None  # Whose projection gives the scores.
    text: Array  # (t, K)
    labels: Array  # (2 K, K): from `label_features`.
    classes: Classes
    class_scale: Array  # (K,)
    offsets: Array  # (`INPUTS`, K). That of the text is only for images with no known word.

    def inputs(self, evidence: Evidence, name_odds: Array, said: Array) -> Array:
        """(`INPUTS`, n, K). `said` is the part of `name_odds` that comes from mentions."""
        result = np.zeros((len(INPUTS), *name_odds.shape), np.float32)
        name, mentions, pixels, text, labels, classes = result
        name[:], mentions[:] = name_odds - said, said
        for rows in row_blocks(evidence.images, evidence.pixels.shape[1] + len(self.text) + len(self.labels)):
            if self.pixels is not None:
                pixels[rows] = self.pixels.transform(evidence.pixels[rows])
            if self.text.any():
                text[rows] = evidence.words[rows].astype(np.float32, copy=False) @ self.text
            if self.labels.any():
                labels[rows] = label_features(name_odds[rows]) @ self.labels
            if self.class_scale.any():
                classes[rows] = softmax(self.classes.logits(evidence.pixels[rows]))[:, :-1] * self.class_scale
        result += self.offsets[:, None]
        text[evidence.has_words] -= self.offsets[TEXT]
        return result


def label_features(name_odds: Array) -> Array:
    return np.concatenate([name_odds, CHANCE_IN_LOG_ODDS * sigmoid(name_odds)], axis=1, dtype=np.float32)


def fit_few_shot(
    evidence: Evidence, names: NameEvidence, name_odds: Array, said: Array, examples: Examples
) -> tuple[FewShot, Array]:
    """Also returns the inputs of all images, where an example's are those with its fold hidden."""
    rows, some, labels = examples.rows, sample(evidence.images, SAMPLE), name_odds.shape[1]
    # Pixels learn where the name went wrong. Text knows nothing of that, and learns the answers themselves.
    errors = _levelled(examples.targets - sigmoid(name_odds[rows]), examples)
    answers = _levelled(examples.targets - sigmoid(name_odds[some]).mean(axis=0), examples)
    kernel, seen, usual = None, name_odds[rows, :0], name_odds[some, :0]
    classes, shares, scale = (
        Classes.none(evidence.pixels.shape[1], labels),
        np.zeros_like(errors),
        np.zeros(labels, "f4"),
    )
    if len(rows) and (vectors := np.asarray(evidence.pixels[some], np.float32)).var(axis=0).any():
        known = np.asarray(evidence.pixels[rows], np.float32)
        kernel = kernel_features(known[sample(len(rows), _LANDMARKS)])
        seen, usual = kernel.transform(known), kernel.transform(vectors[sample(len(some), _LANDMARKS)])
        classes, shares = _classes(known, vectors, name_odds[some], examples)
        scale[:] = separability(vectors, names.rows(some)) * examples.yeses / (examples.yeses + _NAME_IN_EXAMPLES)
        scale[names.is_visual] *= labels / (labels + 1)  # Its name has already set it against the background.
    fits = [
        _ridge(seen, usual, errors, examples.folds),
        _ridge(evidence.words[rows], evidence.words[some], answers, examples.folds),
        _ridge(label_features(name_odds[rows]), label_features(name_odds[some]), errors, examples.folds),
    ]
    (by_pixels, by_text, by_labels), (pixel_offset, text_offset, label_offset), held_out = zip(*fits, strict=True)
    # Text that has no known word must say nothing, so its offset goes into the weights, along the usual text.
    usual_text = evidence.words[some].mean(axis=0, dtype=np.float32)
    by_text += np.outer(usual_text, text_offset) / (usual_text @ usual_text or 1)
    offsets = pixel_offset, 0 * text_offset, label_offset
    pixels = kernel and replace(kernel, projection=kernel.projection @ by_pixels)
    nothing = np.zeros(labels, np.float32)
    few_shot = FewShot(pixels, by_text, by_labels, classes, scale, np.array([nothing, nothing, *offsets, nothing]))
    inputs = few_shot.inputs(evidence, name_odds, said)
    inputs[2:, rows] = np.where(np.isnan(examples.targets), inputs[2:, rows], [*held_out, shares * scale])
    trust = _trust_in_text(inputs[2, some], inputs[3, some], inputs[3, rows][examples.targets > 1 / 2])
    inputs[3] *= trust
    return replace(few_shot, text=trust * by_text), inputs


def allow_for_no_words(
    few_shot: FewShot, inputs: Array, weights: Array, offset: Array, evidence: Evidence
) -> tuple[FewShot, Array]:
    """An image without known words has the mean chance of all texts, which is far from that of their mean log odds.

    Sets its text in `inputs`, and returns the mix's `offset` that then keeps each label's share.
    """
    some = sample(evidence.images, SAMPLE)
    if not few_shot.text.any() or not (has_words := evidence.has_words[some]).any():
        return few_shot, offset
    rest = np.einsum("fnk,fk->nk", inputs[:, some], weights) + offset - weights[TEXT] * inputs[TEXT, some]
    log_odds = rest + weights[TEXT] * (evidence.words[some].astype(np.float32) @ few_shot.text)
    lift, offsets = matching_offsets(rest[has_words], log_odds[has_words]), few_shot.offsets.copy()
    inputs[TEXT, ~evidence.has_words] = offsets[TEXT] = lift / np.maximum(weights[TEXT], 1e-6)
    levelling = matching_offsets(log_odds + np.outer(~has_words, lift), log_odds)
    return replace(few_shot, offsets=offsets), offset + levelling


def _trust_in_text(by_pixels: Array, by_text: Array, of_yeses: Array) -> float:
    """Up to 1. Words that matter rank the images somewhat as the pixels do, or else single out held-out yeses."""
    spread = float(by_text.std()) + 1e-12
    correlation = float((by_pixels * by_text).mean()) / (spread * float(by_pixels.std()) + 1e-12)
    lead = (float(of_yeses.sum()) / spread - 2 * len(of_yeses) ** 0.5) / (len(of_yeses) + PRIOR_YESES)  # Beyond chance.
    return float(np.clip(max(correlation / _USUAL_CORRELATION, lead), 0.1, 1))


def _classes(known: Array, population: Array, name_odds: Array, examples: Examples) -> tuple[Classes, Array]:
    """Around each label's yeses. Also returns the examples' held-out shares."""
    centred = population - (centre := population.mean(axis=0))
    factor, by_name = shrunk_factor(centred.T @ centred / len(centred)), typical_images(centred, name_odds)
    yeses, shares = np.nan_to_num(examples.targets), np.zeros_like(examples.targets)
    for fold in [*np.unique(examples.folds), None]:
        out = examples.folds == fold
        sums = (known[~out] - centre).T @ yeses[~out] + _NAME_IN_EXAMPLES * by_name
        means = np.pad(sums / (yeses[~out].sum(axis=0) + _NAME_IN_EXAMPLES), ((0, 0), (0, 1)))
        classes = Classes.around(centre, means, factor)
        shares[out] = softmax(classes.logits(known[out]))[:, :-1]
    return classes, shares


def _levelled(targets: Array, examples: Examples) -> Array:
    """Less their mean, which tells how the examples were picked. Yeses alone keep theirs: it is all that they say."""
    yeses, noes = np.nansum(examples.targets, axis=0), np.nansum(1 - examples.targets, axis=0)
    mean, pairs = np.nansum(targets, axis=0) / np.maximum(yeses + noes, 1), np.minimum(yeses, noes)
    return np.asarray(targets - mean * pairs / (pairs + 1), np.float32)


def _ridge(rows: Array, population: Array, targets: Array, folds: Array) -> tuple[Array, Array, Array]:
    """Weights, offsets and held-out scores. The penalty is the population's variance, and its mean scores 0."""
    population = population.astype(np.float32)
    centre, penalty = population.mean(axis=0), float(population.var(axis=0).sum())
    features, is_known = rows.astype(np.float32) - centre, ~np.isnan(targets)
    weights, held_out = np.zeros((len(centre), targets.shape[1]), np.float32), np.zeros_like(targets)
    patterns, pattern_of = np.unique(is_known, axis=1, return_inverse=True)
    for pattern, known in enumerate(patterns.T if penalty > np.finfo(np.float32).eps and len(rows) else ()):
        labels = np.flatnonzero(pattern_of == pattern)
        x, y, fold_of = features[known], targets[np.ix_(known, labels)], folds[known]
        # The smaller of the two forms of the same equations.
        is_dual = len(x) < x.shape[1]
        gram = x @ x.T if is_dual else x.T @ x
        gram[np.diag_indices(len(gram))] += penalty
        for fold in [*np.unique(fold_of), None]:
            out = fold_of == fold
            if is_dual:
                solved = x[~out].T @ np.linalg.solve(gram[np.ix_(~out, ~out)], y[~out])
            else:
                solved = np.linalg.solve(gram - x[out].T @ x[out], x.T @ (y * ~out[:, None]))
            held_out[np.ix_(np.flatnonzero(known)[out], labels)] = x[out] @ solved
        weights[:, labels] = solved
    return weights, -centre @ weights, held_out
