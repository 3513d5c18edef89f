import json
from dataclasses import asdict

import numpy as np
import pytest

from tagweave import InputError
from tagweave.labels.rules import Rules
from tagweave.labels.tagging import tags
from tagweave.labels.taxonomy import Taxonomy

PARENTS = {"puppy": "dog", "dog": "animal", "cat": "animal", "car": "vehicle"}
LABELS = ["puppy", "animal", "dog", "cat", "vehicle", "car", "day", "dusk", "night", "blurry"]
TIMES = ["day", "dusk", "night"]
GROUPS = {
    "apart": [TIMES],
    "within a parent": [["dog", "cat"], TIMES],
    "of parents": [["animal", "vehicle"], ["dog", "cat"]],
    "across parents": [["animal", "vehicle"], ["dog", "cat", "car"]],
}


def implied(said, groups=(TIMES,)):
    """`said` is oldest first."""
    y = np.array([[said.get(label, np.nan) for label in LABELS]])
    order = np.array([[[*said, label].index(label) for label in LABELS]])
    [row] = Rules(Taxonomy(PARENTS, list(groups)), LABELS).implied(y, order)
    return {label: value for label, value in zip(LABELS, row, strict=True) if not np.isnan(value)}


@pytest.mark.parametrize(
    ("said", "follows"),
    [
        ({"puppy": 1}, {"dog": 1, "animal": 1}),
        ({"animal": 0}, {"dog": 0, "cat": 0, "puppy": 0}),
        ({"animal": 1, "puppy": 0}, {}),
        ({"dusk": 1}, {"day": 0, "night": 0}),
        ({"day": 0}, {}),
        ({"day": 0, "night": 0}, {"dusk": 1}),
        ({"day": 0, "night": 0, "dusk": 0}, {}),
        ({"day": 1, "blurry": 1, "night": 1}, {"day": 0, "dusk": 0}),
        ({"animal": 0, "dog": 1}, {"animal": 1}),
        ({"dog": 1, "animal": 0}, {"dog": 0, "cat": 0, "puppy": 0}),
        ({"puppy": 1, "animal": 1, "dog": 0}, {"puppy": 0}),
    ],
)
def test_what_follows_from_verdicts(said, follows):
    assert implied(said) == said | follows


def test_a_group_below_a_parent_says_nothing_of_other_images():
    groups = [["dog", "cat"]]
    assert implied({"cat": 0}, groups) == {"cat": 0}
    assert implied({"cat": 0, "animal": 1}, groups) == {"cat": 0, "animal": 1, "dog": 1}


def assert_follows_the_rules(values, taxonomy):
    column = dict(zip(LABELS, values.T.astype(float), strict=True))
    for child, parent in PARENTS.items():
        assert (column[parent] >= column[child]).all()
    for group in taxonomy.groups:
        whole = column["animal"] if group == ["dog", "cat"] else 1
        assert sum(column[label] for label in group) == pytest.approx(whole, abs=1e-6)


@pytest.mark.parametrize("groups", GROUPS.values(), ids=GROUPS)
def test_probabilities_and_tags_follow_the_rules(groups):
    taxonomy, random = Taxonomy(PARENTS, groups), np.random.default_rng(0)
    rules, raw = Rules(taxonomy, LABELS), random.random((500, len(LABELS)), np.float32) ** 3
    raw[0] = 0
    probabilities = rules.consistent(raw)
    assert_follows_the_rules(probabilities, taxonomy)
    assert rules.consistent(probabilities) == pytest.approx(probabilities, abs=1e-5)
    assert (probabilities[:, -1] == raw[:, -1]).all()

    verdicts, cells = np.full(raw.shape, np.nan), (np.arange(500), random.integers(len(LABELS), size=500))
    verdicts[cells] = random.integers(2, size=500)
    tagged = tags(raw, 0.4, verdicts, rules)
    assert_follows_the_rules(tagged, taxonomy)
    assert (tagged[cells] == verdicts[cells]).all()


def test_the_likeliest_of_a_group_is_tagged_whatever_the_thresholds():
    rules = Rules(Taxonomy(groups=[TIMES]), TIMES)
    scores, verdicts = [[0.1, 0.2, 0.05]] * 3, [[np.nan] * 3, [np.nan, 0, np.nan], [0, 0, 0]]
    assert tags(scores, [0, 1, 0], verdicts, rules).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("parents", "groups", "message"),
    [
        ({"animal": "puppy"}, [], "circle: animal>dog>puppy>animal"),
        ({"dog": "dog"}, [], "circle"),
        ({}, [["day", "day"]], "two labels or more"),
        ({}, [["a", "b"], ["b", "c"]], "'b' is in two"),
        ({}, [["puppy", "animal"]], "'puppy' is below 'animal'"),
        ({"dusk": "night"}, [], "'dusk' is below 'night'"),
    ],
)
def test_impossible_taxonomies_are_refused(parents, groups, message):
    with pytest.raises(InputError, match=message):
        Taxonomy(PARENTS, [TIMES]).changed(parents, groups)


def test_json_keeps_a_taxonomy():
    taxonomy = Taxonomy(PARENTS, [TIMES])
    assert Taxonomy.from_json(json.loads(json.dumps(asdict(taxonomy)))) == taxonomy
