"""How often an audit's 95% intervals hold the truth after more labelling and a refit, with the real model.

    python -m benchmarks.audits --vectors posters.npz

Each label starts from 5 examples a class. It is audited, gets verdicts from a queue, and is fitted again. The .npz
file is as for `benchmarks.queues`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.queues import Run, synthetic_data, vector_runs
from tagweave.labels.tagging import tags
from tagweave.review.audits.sample import AuditPlan, Training, stratify
from tagweave.review.queues import most_useful
from tagweave.scoring.ranking import highest

AUDITED, LABELLED = 90, 100
QUEUES = {
    "nothing": lambda probabilities, y, eligible, where, count: np.empty(0, int),
    "highest scores": lambda probabilities, y, eligible, where, count: highest(probabilities, eligible, count),
    "most useful": most_useful,
}


def outcomes(run: Run, queue, random: np.random.Generator) -> list[tuple[str, bool, float]]:
    """Each figure that the audits gave, whether its interval held the truth, and the interval's width."""
    first = run.annotator.fit(run.start, names=run.names)
    y, answers, plans = run.start.copy(), np.full_like(run.start, np.nan), []
    for label, probabilities in enumerate(first.probabilities.T):
        plans.append(AuditPlan.of(stratify(probabilities, first.thresholds[label]), random.permutation(len(y))))
        asked = plans[-1].without(~np.isnan(y[:, label])).upcoming(answers[:, label], AUDITED)
        answers[asked, label] = run.truth[asked, label]
        with_examples = queue(
            probabilities, y[:, label], np.isnan(y[:, label]) & np.isnan(answers[:, label]), run.where, LABELLED
        )
        y[with_examples, label] = run.truth[with_examples, label]
    is_later = ~np.isnan(y) & np.isnan(run.start)
    fit = run.annotator.fit(y, names=run.names)
    tagged = tags(np.where(np.isnan(fit.held_out), fit.probabilities, fit.held_out), fit.thresholds)
    time, found = np.where(is_later, 2, np.isnan(run.start)), []
    for label, plan in enumerate(plans):
        result = plan.estimate(answers[:, label], tagged[:, label], Training(y[:, label], time[:, label]))
        true, given = (table[np.isnan(y[:, label]), label] == 1 for table in (run.truth, tagged))
        for name, interval, among in ("precision", result.precision, given), ("recall", result.recall, true):
            if interval is not None:
                exact = (true & given).sum() / among.sum()
                found.append((name, interval.low <= exact <= interval.high, interval.high - interval.low))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vectors", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--quick", action="store_true", help="two runs on synthetic vectors")
    options = parser.parse_args()
    data = dict(np.load(options.vectors)) if options.vectors else synthetic_data()
    for title, queue in QUEUES.items():
        random, by_figure = np.random.default_rng(0), defaultdict(list)
        for run in vector_runs(data, 2 if options.quick else options.runs):
            for name, *outcome in outcomes(run, queue, random):
                by_figure[name].append(outcome)
        for name, rows in by_figure.items():
            held, widths = np.array(rows).T
            print(
                f"Then {title}: {name} held in {held.sum():.0f} of {len(held)}, mean width {widths.mean():.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
