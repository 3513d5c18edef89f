import numpy as np
import pytest
from scipy.sparse import csr_array

from tagweave.estimators.logistic import logit
from tagweave.learning import examples
from tagweave.learning.annotator import Annotator
from tagweave.learning.effects import CAUSES
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.metrics import auc, average_precision, measure
from tagweave.learning.weights import _probability, apply_weights


def pictures(count=600, labels=3, strength=2.5, share=0.1):
    random = np.random.default_rng(0)
    truth = (random.random((count, labels)) < share).astype(np.float32)
    vectors = random.normal(size=(count, 24))
    vectors[:, :labels] += strength * truth
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), truth


def picked(truth, yeses=5, noes=5):
    y = np.full_like(truth, np.nan)
    for label, column in enumerate(truth.T):
        y[np.flatnonzero(column == 1)[:yeses], label], y[np.flatnonzero(column == 0)[:noes], label] = 1, 0
    return y


def first(truth, count):
    return np.where(np.arange(len(truth))[:, None] < count, truth, np.float32(np.nan))


def named(truth, strength=0.2):
    """Names on the scale of the default encoder's. With no `strength` they fit at random."""
    similarity = (np.random.default_rng(1).normal(0.05, 0.05, truth.shape) + strength * truth).astype(np.float32)
    whole = np.pad(40 * (similarity - 0.17), ((0, 0), (0, 1)))
    labels = truth.shape[1]
    return NameEvidence(similarity, whole[:, :-1], whole, np.ones(labels, bool), np.zeros(labels), np.zeros_like(truth))


def folders(folder_of):
    """Each image in its folder, and the folders' names as text."""
    images, count = len(folder_of), folder_of.max() + 1
    graph = csr_array((np.full(images, 2.0), (images + folder_of, np.arange(images))), (images + count,) * 2)
    return np.eye(count, dtype=np.float32)[folder_of], graph


def unseen_map(annotation, truth, y):
    return average_precision(np.where(np.isnan(y), truth, np.nan), annotation.probabilities).mean()


def test_a_fair_sample_gives_calibrated_probabilities():
    vectors, truth = pictures(3000)
    annotation = Annotator(Evidence(vectors)).fit(first(truth, 700))
    assert measure(truth[700:], annotation.probabilities[700:], truth[700:] == 1).overall["calibration_error"] < 0.02
    assert measure(truth[:700], annotation.held_out[:700], truth[:700] == 1).overall["calibration_error"] < 0.02
    assert np.isnan(annotation.held_out[700:]).all()


def test_five_yeses_and_five_noes_do_not_tag_half_of_the_images():
    vectors, truth = pictures(strength=6, share=0.04)
    annotation = Annotator(Evidence(vectors)).fit(picked(truth))
    assert 0.5 < np.median((annotation.probabilities >= annotation.thresholds).sum(axis=0) / truth.sum(axis=0)) < 2


def test_a_name_that_fits_no_image_tags_next_to_none():
    vectors, truth = pictures()
    truth[:, 2] = 0
    names = named(truth - np.float32([0, 0, 0.25]))
    annotation = Annotator(Evidence(vectors)).fit(truth * np.nan, names=names)
    tagged = (annotation.probabilities >= annotation.thresholds).sum(axis=0)
    assert tagged == pytest.approx(truth.sum(axis=0), rel=0.4, abs=3)


def test_a_single_name_finds_its_images():
    vectors, truth = pictures(labels=1)
    annotation = Annotator(Evidence(vectors)).fit(truth * np.nan, names=named(truth))
    tagged = annotation.probabilities >= annotation.thresholds
    assert 2 * truth[tagged].sum() / (tagged.sum() + truth.sum()) > 0.75


def test_examples_improve_on_a_name_and_a_name_on_examples():
    vectors, truth = pictures()
    names, y, annotator = named(truth, 0.11), first(truth, 200), Annotator(Evidence(vectors))
    both = unseen_map(annotator.fit(y, names=names), truth, y)
    assert both > unseen_map(annotator.fit(y * np.nan, names=names), truth, y)
    assert both > unseen_map(annotator.fit(y), truth, y) + 0.05


def test_examples_outweigh_a_meaningless_name():
    vectors, truth = pictures()
    annotator, y = Annotator(Evidence(vectors)), first(truth, 300)
    without = unseen_map(annotator.fit(y), truth, y)
    assert unseen_map(annotator.fit(y, names=named(truth, 0)), truth, y) > without - 0.1


def test_random_links_cost_next_to_nothing():
    vectors, truth = pictures()
    y, random = first(truth, 300), np.random.default_rng(2)
    links = csr_array((np.ones(2400), 600 + random.integers(600, size=(2, 2400))), (1200, 1200))
    flat = unseen_map(Annotator(Evidence(vectors)).fit(y), truth, y)
    linked = Annotator(Evidence(vectors, None, folders(np.arange(600))[1] + links)).fit(y)
    assert unseen_map(linked, truth, y) > flat - 0.04


def test_random_folders_cost_next_to_nothing():
    vectors, truth = pictures()
    y, scattered = first(truth, 300), Evidence(vectors, *folders(np.random.default_rng(2).integers(30, size=600)))
    flat = unseen_map(Annotator(Evidence(vectors)).fit(y), truth, y)
    assert unseen_map(Annotator(scattered).fit(y), truth, y) > flat - 0.04


def test_folders_that_follow_the_label_help_a_name():
    folder_of = np.arange(600) // 20
    truth = (folder_of < 5).astype(np.float32)[:, None]
    vectors, names, nothing = pictures()[0], named(truth, 0.1), truth * np.nan
    alone = Annotator(Evidence(vectors)).fit(nothing, names=names)
    linked = Annotator(Evidence(vectors, None, folders(folder_of)[1])).fit(nothing, names=names)
    assert unseen_map(linked, truth, nothing) > unseen_map(alone, truth, nothing) + 0.05


def test_a_yes_for_a_host_tags_those_of_its_images_that_fit_unless_their_own_verdict_says_no():
    page_of, hosts = np.arange(600) // 5, np.arange(120) // 10
    truth = ((np.arange(600) < 50) & (np.arange(600) % 2 == 0)).astype(np.float32)[:, None]
    y, page_y = truth * np.nan, np.where(hosts == 0, 1, np.nan)[:, None]
    y[0] = 0
    evidence = Evidence(pictures()[0], None, folders(page_of)[1], hosts=hosts)
    annotation = Annotator(evidence).fit(y, page_y, names=named(truth))
    tagged = (annotation.probabilities >= annotation.thresholds)[:, 0]
    assert not tagged[0]
    assert tagged[2:50:2].mean() > 0.8
    assert tagged[1:50:2].mean() < 0.5
    assert tagged[50:].mean() < 0.05
    np.testing.assert_array_equal(annotation.page_probabilities[:, 0], annotation.probabilities.reshape(-1, 5).max(1))


@pytest.fixture(scope="module")
def taught_by_pages():
    """The truth, probabilities and tags of 300 images, from verdicts on the pages of 300 others and no name."""
    vectors, truth = pictures(labels=1, strength=5)
    page_y = np.where(np.arange(200) < 100, truth.reshape(-1, 3).max(axis=1), np.nan)[:, None]
    annotation = Annotator(Evidence(vectors, None, folders(np.arange(600) // 3)[1])).fit(truth * np.nan, page_y)
    return truth[300:], annotation.probabilities[300:], annotation.probabilities[300:] >= annotation.thresholds


def test_verdicts_on_pages_alone_rank_the_images_of_other_pages(taught_by_pages):
    truth, probabilities, _ = taught_by_pages
    assert average_precision(truth, probabilities) > 0.8


def test_verdicts_on_pages_alone_tag_the_images_of_other_pages(taught_by_pages):
    truth, _, tagged = taught_by_pages
    assert tagged.sum() == pytest.approx(truth.sum(), rel=0.7)


def test_links_that_say_nothing_keep_the_level_of_yeses_alone():
    vectors, truth = pictures(strength=4)
    pages = 600 + np.arange(600)  # One for each image, and a hub that links to them all.
    star = csr_array((np.ones(1200), (np.r_[pages, np.full(600, 1200)], np.r_[np.arange(600), pages])), (1201, 1201))
    y, names = picked(truth, yeses=10, noes=0), named(truth)
    alone, linked = (Annotator(Evidence(vectors, None, graph)).fit(y, names=names) for graph in (None, star))
    assert np.abs(np.log2(linked.probabilities.mean(axis=0) / alone.probabilities.mean(axis=0))).max() < 1
    # Held-out examples that differ from the other images would drag the level with them.
    assert np.abs(linked.effects.causes[CAUSES.index("links")]).max() < 0.1


def test_a_verdict_does_not_reach_its_own_held_out_score_through_links():
    """Whole folders get random answers, so only an image's own folder could tell."""
    folder_of, random = np.arange(600) // 4, np.random.default_rng(3)
    y = (random.random((150, 3)) < 0.4).astype(np.float32)[folder_of]
    annotation = Annotator(Evidence(pictures()[0], *folders(folder_of))).fit(y)
    assert auc(y, annotation.probabilities).min() > 0.99
    assert auc(y, annotation.held_out).mean() == pytest.approx(0.5, abs=0.1)


def test_near_duplicates_share_a_verdict_unless_they_have_both():
    vectors, truth = pictures()
    y, groups = picked(truth), np.arange(600)
    groups[[591, 593]], y[590, 0], y[592, 0], y[593, 0] = (590, 592), 1, 1, 0
    chances = Annotator(Evidence(vectors, groups=groups)).fit(y).probabilities[:, 0]
    assert chances[590] == chances[591] > 0.95
    assert chances[593] < 0.05 < 0.95 < chances[592]


def test_a_label_without_a_yes_does_not_stop_the_others():
    vectors, truth = pictures(strength=5)
    y = picked(truth)
    y[:, 1], y[:, 2] = np.nan, np.minimum(y[:, 2], 0)
    annotation = Annotator(Evidence(vectors)).fit(y)
    assert annotation.weights.is_learnt.tolist() == [True, False, False]
    assert not annotation.probabilities[:, 1:].any()
    assert average_precision(truth, annotation.probabilities)[0] > 0.8


def test_a_ring_is_learnt_through_kernel_features():
    points = np.random.default_rng(0).normal(0, 0.4, (1200, 4)).astype(np.float32)
    truth = (np.linalg.norm(points, axis=1, keepdims=True) < 0.5).astype(np.float32)
    y = first(truth, 800)
    assert unseen_map(Annotator(Evidence(points)).fit(y), truth, y) > 0.9


@pytest.mark.parametrize("y", [[1], [1, 0], [1, np.nan], [1, 1, 1], [1, 0, np.nan]])
@pytest.mark.parametrize("alike", [True, False])
def test_tiny_collections_get_finite_probabilities(y, alike):
    vectors = np.ones((len(y), 4), np.float32) / 2 if alike else np.eye(4, dtype=np.float32)[: len(y)]
    chances = Annotator(Evidence(vectors)).fit(np.array(y, np.float32)[:, None]).probabilities
    assert chances[0] > 0.9
    assert ((chances > 0) & (chances < 1)).all()


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("answers", [[np.nan], [1], [0], [0, 0, 0], [1, 0, np.nan]])
@pytest.mark.parametrize("columns", [0, 4])
def test_identical_images_with_a_name_get_finite_probabilities(columns, answers, linked):
    y = np.array(answers, np.float32)[:, None]
    names = named(y[:1] > 2).rows(np.zeros(len(y), int))
    text, graph = folders(np.arange(len(y))) if linked else (None, None)
    annotation = Annotator(Evidence(np.full((len(y), columns), 0.5, np.float32), text, graph)).fit(y, names=names)
    assert ((annotation.probabilities > 0) & (annotation.probabilities < 1)).all()
    assert ((annotation.probabilities >= annotation.thresholds) == y)[~np.isnan(y)].all()


def test_a_thousand_labels_with_one_example_each():
    vectors = np.random.default_rng(0).normal(size=(1000, 24)).astype(np.float32) / 24**0.5
    y = np.where(np.eye(1100, 1000), np.float32(1), np.float32(np.nan))
    annotation = Annotator(Evidence(np.r_[vectors, vectors[:100]])).fit(y)
    assert (annotation.probabilities[1000:].argmax(axis=1) == np.arange(100)).mean() > 0.9


def test_text_that_beats_the_pixels_counts_more():
    (vectors, truth), words = pictures(strength=1), pictures(strength=6)[0]
    vectors[:, 3:] = vectors[::-1, 3:]

    def text_over_pixels(evidence):
        sizes = Annotator(evidence).fit(first(truth, 200)).effects.causes.astype(float).std(axis=1).mean(axis=1)
        return sizes[CAUSES.index("text")] / sizes[CAUSES.index("pixels")]

    assert text_over_pixels(Evidence(vectors, words)) > 1 > text_over_pixels(Evidence(words, vectors))


def test_text_without_a_known_word_says_nothing_in_a_saved_model():
    vectors, truth = pictures(labels=1, share=0.3)
    words = np.c_[truth, 1 - truth]
    model = Annotator(Evidence(vectors, words)).fit(picked(truth, 20, 0), portable=True).weights
    captions = np.float32([[1, 0], [0, 1], [0, 0]])
    names = NameEvidence.of_mentions(np.zeros((3, 1), np.float32))
    yes, no, unknown = logit(apply_weights(model, Evidence(vectors[[0, 0, 0]], captions), names).probabilities[:, 0])
    assert yes > unknown > no


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_images_without_words_are_as_likely_as_any_where_only_words_tell(share):
    vectors, truth = pictures(labels=1, strength=0, share=share)
    words, names = np.c_[truth, 1 - truth], NameEvidence.of_mentions(0 * truth)
    model = Annotator(Evidence(vectors, words)).fit(first(truth, 300), portable=True).weights
    chances = apply_weights(model, Evidence(vectors, 0 * words), names).probabilities
    assert chances.mean() == pytest.approx(truth[:300].mean(), rel=0.15)


def test_a_fit_and_its_saved_model_agree_on_images_without_words():
    vectors, truth = pictures(labels=1)
    words = np.c_[truth, 1 - truth] * (np.arange(len(truth)) % 2)[:, None]
    evidence = Evidence(vectors, words.astype(np.float32))
    fitted = Annotator(evidence).fit(first(truth, 300))
    again = apply_weights(fitted.weights, evidence, NameEvidence.of_mentions(0 * truth))
    np.testing.assert_allclose(again.probabilities[300:], fitted.probabilities[300:], atol=1e-4)


def test_probabilities_keep_the_order_of_extreme_log_odds():
    chances = _probability(np.r_[-300:20, 20, 25, 35, 50, 100].astype(np.float32))
    assert chances.dtype == np.float32
    assert (np.diff(chances) > 0).all()
    assert 0 < chances[0] < chances[-1] < 1


def test_the_words_of_random_folders_cost_little_with_yeses_alone():
    vectors, truth = pictures(strength=4)
    y, (words, _) = picked(truth, yeses=5, noes=0), folders(np.random.default_rng(2).integers(30, size=600))
    flat, worded = (unseen_map(Annotator(Evidence(vectors, text)).fit(y), truth, y) for text in (None, words))
    assert worded > flat - 0.15  # At the usual weight they cost 0.45.


def test_an_index_page_does_not_hide_that_the_images_of_a_post_agree():
    post_of = np.arange(600) // 3
    y = (np.random.default_rng(3).random((200, 3)) < 0.4).astype(np.float32)[post_of]
    pages = 600 + np.r_[post_of, 200 + post_of % 4]
    graph = csr_array((np.ones(1200), (pages, np.tile(np.arange(600), 2))), (804, 804))
    evidence = Evidence(pictures()[0], None, graph)
    assert not examples._pages_say_nothing(evidence.web.shown, np.arange(600), y, np.arange(600))
    shuffled = np.random.default_rng(4).permutation(y)
    assert examples._pages_say_nothing(evidence.web.shown, np.arange(600), shuffled, np.arange(600))
