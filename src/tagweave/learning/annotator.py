"""Fitting the default model, on arrays: the names, then the examples, then the links."""

from dataclasses import replace

import numpy as np

from tagweave.arrays import Array, sample
from tagweave.learning.bags import Bags
from tagweave.learning.constants import Constants, fitted
from tagweave.learning.evidence import SAMPLE, Evidence, NameEvidence
from tagweave.learning.examples import Examples
from tagweave.learning.mixing import MixPrior, fit_mix
from tagweave.learning.signals import few_shot, links
from tagweave.learning.signals.few_shot import fit_few_shot
from tagweave.learning.signals.zero_shot import fit_zero_shot
from tagweave.learning.thresholds import choose_thresholds
from tagweave.learning.weights import Annotation, Mix, Weights, annotate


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
        evidence = self.evidence
        names = names or NameEvidence.of_mentions(np.broadcast_to(np.float32(0), y.shape))
        by_name = fit_zero_shot(evidence.pixels, names, self.constants)
        name_odds, said = by_name.log_odds(evidence.pixels, names), by_name.said(names.mentions)

        bags = Bags.of(evidence, page_y, y.shape[1])
        examples = Examples.of(evidence, y, bags, name_odds)
        is_learnt = names.is_visual | names.mentions.any(axis=0) | (examples.yeses > 0)

        def mix(inputs: Array, weights: Array, offset: Array) -> tuple[Mix, Array]:
            """With its thresholds. Also returns its log odds."""
            found = Mix(weights, offset, np.empty(0))
            log_odds = found.log_odds(inputs)
            fair = (log_odds + bags.shifts(log_odds))[sample(evidence.images, 10 * SAMPLE)]
            thresholds = choose_thresholds(fair, examples.yeses, self.precision)
            return found._replace(thresholds=np.where(is_learnt, thresholds, 1)), log_odds

        by_examples, inputs = fit_few_shot(evidence, names, name_odds, said, examples)
        prior = MixPrior.of(self.constants, "content", few_shot.INPUTS, names.is_visual, examples.yeses)
        mixed, offset = fit_mix(inputs, name_odds, prior, examples, examples.weights)
        by_examples, offset = few_shot.allow_for_no_words(by_examples, inputs, mixed, offset, evidence)
        content, content_odds = mix(inputs, mixed, offset)
        weights = Weights(by_name, by_examples, content, None, is_learnt)
        if evidence.graph is None:
            return annotate(weights, inputs, None, evidence, y, bags)

        link_inputs, counts = links.inputs(evidence, content_odds), examples.weights
        # An example's neighbours have learnt from its verdict, so it must see them as they are without it.
        if portable:
            for fold in np.unique(examples.folds):
                blind = content.log_odds(fit_few_shot(evidence, names, name_odds, said, examples.without(fold))[1])
                rows = examples.rows[examples.folds == fold]
                link_inputs[1, rows] = links.neighbours(evidence, blind)[rows]
        else:
            if len(examples.rows):  # The names alone cost less, and the verdicts' spread says the rest.
                link_inputs[1, examples.rows] = links.neighbours(evidence, name_odds)[examples.rows]
            is_fair, scale = links.add_verdicts(link_inputs, evidence, examples, page_y, bags)
            counts, weights = counts * is_fair[:, None], replace(weights, verdict_scale=scale)
        prior = self._link_prior(names, examples, portable)
        of_images = link_inputs[:, : evidence.images]
        weights = replace(weights, links=mix(of_images, *fit_mix(of_images, content_odds, prior, examples, counts))[0])
        return annotate(weights, inputs, link_inputs, evidence, y, bags)

    def _link_prior(self, names: NameEvidence, examples: Examples, portable: bool) -> MixPrior:
        prior, tested = (
            MixPrior.of(self.constants, "links", links.INPUTS, names.is_visual, yeses * (not portable))
            for yeses in (examples.yeses, (examples.weights * (examples.y == 1)).sum(axis=0))
        )
        prior.weights[0] = tested.weights[0]  # Content gives way only as far as images' own verdicts can object.
        return prior
