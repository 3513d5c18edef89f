"""Fitting the default model, on arrays: the names, then the examples, then the links."""

from dataclasses import replace

import numpy as np

from tagweave.arrays import Array, sample
from tagweave.learning.constants import Constants, fitted
from tagweave.learning.evidence import SAMPLE, Evidence, NameEvidence
from tagweave.learning.examples import Examples
from tagweave.learning.mixing import Usual, fit_mix
from tagweave.learning.model import Annotation, Step, Weights, annotate
from tagweave.learning.signals import learners, links, naming
from tagweave.learning.thresholds import choose_thresholds
from tagweave.learning.wholes import Wholes


class Annotator:
    """Fits labels to one set of images. The same arrays always give the same result.

    >>> annotation = Annotator(Evidence(vectors)).fit(y)
    >>> tags = annotation.probabilities >= annotation.thresholds
    """

    def __init__(self, evidence: Evidence, precision: float | None = None, constants: Constants | None = None) -> None:
        self.evidence, self.precision, self.constants = evidence, precision, constants or fitted()

    def fit(
        self, y: Array, page_y: Array | None = None, *, names: NameEvidence | None = None, portable: bool = False
    ) -> Annotation:
        """`y` (n, K) and `page_y` (pages, K) hold 1, 0 or NaN.

        A `portable` model is meant for other images, so it does without the spread of verdicts along links.
        """
        evidence, constants = self.evidence, self.constants
        names = names or NameEvidence.of_mentions(np.broadcast_to(np.float32(0), y.shape))
        wholes, named = Wholes.of(evidence, page_y, y.shape[1]), naming.fit_naming(evidence.pixels, names, constants)
        name_odds = named.log_odds(evidence.pixels, names)
        examples = Examples.of(evidence, y, wholes, name_odds)
        is_learnt = names.is_seen | names.mentions.any(axis=0) | (examples.yeses > 0)

        def step(inputs: Array, before: Array, usual: Usual, weights: Array) -> Step:
            mix = Step(*fit_mix(inputs, before, usual, examples, weights), np.empty(0))
            log_odds = mix.log_odds(inputs)
            fair = (log_odds + wholes.shifts(log_odds))[sample(evidence.images, 10 * SAMPLE)]
            return mix._replace(
                thresholds=np.where(is_learnt, choose_thresholds(fair, examples.yeses, self.precision), 1)
            )

        said = named.said(names.mentions)
        learnt, inputs = learners.fit_learners(evidence, names, name_odds, said, examples)
        usual = Usual.of(constants, "content", learners.INPUTS, names.is_seen, examples.yeses)
        model = Weights(named, learnt, step(inputs, name_odds, usual, examples.weights), None, is_learnt)
        if evidence.graph is None:
            return annotate(model, inputs, None, evidence, y, wholes)

        content = model.content.log_odds(inputs)
        link_inputs, weights = links.inputs(evidence, content), examples.weights
        # An example's neighbours have learnt from its verdict, so it must see them as they are without it.
        if portable:
            for fold in np.unique(examples.folds):
                blind = learners.fit_learners(evidence, names, name_odds, said, examples.without(fold))[1]
                rows = examples.rows[examples.folds == fold]
                link_inputs[1, rows] = links.neighbours(evidence, model.content.log_odds(blind))[rows]
        else:
            if len(examples.rows):  # The names alone cost less, and the verdicts' spread says the rest.
                link_inputs[1, examples.rows] = links.neighbours(evidence, name_odds)[examples.rows]
            is_fair, scale = links.add_verdicts(link_inputs, evidence, examples, page_y, wholes)
            weights, model = weights * is_fair[:, None], replace(model, verdict_scale=scale)
        usual, tested = (
            Usual.of(constants, "links", links.INPUTS, names.is_seen, yeses * (not portable))
            for yeses in (examples.yeses, (examples.weights * (examples.y == 1)).sum(axis=0))
        )
        usual.weights[0] = tested.weights[0]  # Content gives way only as far as images' own verdicts can object.
        model = replace(model, links=step(link_inputs[:, : evidence.images], content, usual, weights))
        return annotate(model, inputs, link_inputs, evidence, y, wholes)
