from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from tagweave.learning.annotator import Annotation, Annotator
from tagweave.learning.evidence import Evidence, NameEvidence
from tagweave.learning.metrics import average_precision, calibration_error
from tagweave.learning.stored import from_arrays, to_arrays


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
    looks = np.random.default_rng(1).normal(0.05, 0.05, truth.shape) + strength * truth
    return NameEvidence(looks.astype(np.float32), np.zeros_like(truth))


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
    assert calibration_error(truth[700:], annotation.probabilities[700:]) < 0.02
    assert calibration_error(truth[:700], annotation.held_out[:700]) < 0.02
    assert np.isnan(annotation.held_out[700:]).all()


def test_five_yeses_and_five_noes_do_not_tag_half_of_the_images():
    vectors, truth = pictures(strength=6, share=0.04)
    annotation = Annotator(Evidence(vectors)).fit(picked(truth))
    assert 0.5 < np.median((annotation.probabilities >= annotation.thresholds).sum(axis=0) / truth.sum(axis=0)) < 2


def test_a_name_that_fits_no_image_tags_none_and_moves_no_other():
    vectors, truth = pictures()
    truth[:, 2] = 0
    names, nothing, annotator = named(truth), np.full_like(truth, np.nan), Annotator(Evidence(vectors))
    names.looks[:, 2] *= 0.6
    three = annotator.fit(nothing, names=names)
    one = annotator.fit(nothing[:, :1], names=NameEvidence(names.looks[:, :1], names.mentions[:, :1]))
    tagged = (three.probabilities >= three.thresholds).sum(axis=0)
    assert tagged[2] == 0
    assert tagged[0] == pytest.approx(truth[:, 0].sum(), rel=0.25)
    np.testing.assert_allclose(one.probabilities[:, 0], three.probabilities[:, 0], rtol=1e-4)


def test_examples_improve_on_a_name_and_a_name_on_examples():
    vectors, truth = pictures()
    names, y, annotator = named(truth, 0.11), first(truth, 200), Annotator(Evidence(vectors))
    both = unseen_map(annotator.fit(y, names=names), truth, y)
    assert both > unseen_map(annotator.fit(y * np.nan, names=names), truth, y)
    assert both > unseen_map(annotator.fit(y), truth, y) + 0.05


def test_a_meaningless_name_changes_nothing():
    vectors, truth = pictures()
    annotator, y = Annotator(Evidence(vectors)), picked(truth)
    with_name = annotator.fit(y, names=named(truth, 0))
    np.testing.assert_allclose(with_name.probabilities, annotator.fit(y).probabilities, atol=0.02)


def test_random_folders_cost_nothing():
    vectors, truth = pictures()
    y, scattered = first(truth, 300), Evidence(vectors, *folders(np.random.default_rng(2).integers(30, size=600)))
    flat = unseen_map(Annotator(Evidence(vectors)).fit(y), truth, y)
    assert unseen_map(Annotator(scattered).fit(y), truth, y) > flat - 0.01


def test_folders_that_follow_the_label_help_a_name():
    folder_of = np.arange(600) // 20
    truth = (folder_of < 5).astype(np.float32)[:, None]
    vectors, names, nothing = pictures()[0], named(truth, 0.1), truth * np.nan
    alone = Annotator(Evidence(vectors)).fit(nothing, names=names)
    linked = Annotator(Evidence(vectors, None, folders(folder_of)[1])).fit(nothing, names=names)
    assert unseen_map(linked, truth, nothing) > unseen_map(alone, truth, nothing) + 0.05


def test_a_bad_host_tags_its_images_unless_their_own_verdict_says_no():
    page_of, hosts = np.arange(600) // 5, np.arange(120) // 10
    y, page_y = np.full((600, 1), np.nan, np.float32), np.where(hosts == 0, 1, np.nan)[:, None]
    y[0] = 0
    annotation = Annotator(Evidence(pictures()[0], None, folders(page_of)[1], hosts=hosts)).fit(y, page_y)
    tagged = (annotation.probabilities >= annotation.thresholds)[:, 0]
    assert not tagged[0]
    assert tagged[5:50].all()
    assert tagged[50:].mean() < 0.1
    np.testing.assert_array_equal(annotation.page_probabilities[:, 0], annotation.probabilities.reshape(-1, 5).max(1))


def test_a_shift_in_the_held_out_scores_does_not_change_the_prevalence(monkeypatch):
    from tagweave.learning import annotator

    def shifted(*arguments, solve=annotator.fit_web_graph, **options):
        solved = solve(*arguments, **options)
        return replace(solved, gamma=solved.gamma + 1, row_scores=solved.row_scores + solved.scores.std())

    monkeypatch.setattr(annotator, "fit_web_graph", shifted)
    vectors, truth = pictures(3000)
    annotation = Annotator(Evidence(vectors)).fit(first(truth, 700))
    np.testing.assert_allclose(annotation.probabilities[700:].mean(axis=0), 0.1, atol=0.03)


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
    assert annotation.unlearnt.tolist() == [1, 2]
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


def test_a_stored_fit_is_a_warm_start_that_ends_near_the_cold_one():
    vectors, truth = pictures()
    annotator, names = Annotator(Evidence(vectors)), named(truth)
    stored = from_arrays(Annotation, to_arrays(annotator.fit(first(truth, 200), names=names)))
    warm, cold = (annotator.fit(first(truth, 210), previous=start, names=names) for start in (stored, None))
    assert warm.scorer.design.examples == 200
    assert np.abs(warm.probabilities - cold.probabilities).mean() < 0.01


def test_text_that_beats_the_pixels_counts_more():
    (vectors, truth), (words, _) = pictures(strength=1), pictures(strength=6)
    y = first(truth, 100)
    assert Annotator(Evidence(vectors, words)).fit(y).scorer.design.text_scale == pytest.approx(2, abs=0.2)
    assert Annotator(Evidence(words, vectors)).fit(y).scorer.design.text_scale < 1.1
