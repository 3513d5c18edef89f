import numpy as np
import scipy.sparse as sp

from tagweave.estimators.folds import assign_folds, page_groups


def shown(*pages, images):
    table = np.zeros((len(pages), images))
    for row, page in zip(table, pages, strict=True):
        row[list(page)] = 1
    return sp.csr_array(table)


def sets(groups):
    return sorted(np.flatnonzero(groups == group).tolist() for group in np.unique(groups))


def alternating(count):
    return (np.arange(count) % 2)[:, None].astype(float)


def test_five_examples_of_each_class_land_in_five_folds():
    y = np.repeat(np.eye(7), 5, axis=0)
    assert (np.sort(assign_folds(y).reshape(7, 5)) == np.arange(5)).all()


def test_groups_stay_together_and_folds_stay_even():
    random = np.random.default_rng(0)
    groups, y = random.integers(1500, size=4000), (random.random((4000, 3)) < [0.5, 0.1, 0.01]).astype(float)
    folds = assign_folds(y, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert np.ptp(np.bincount(folds)) < 80
    assert np.ptp(np.bincount(folds, y[:, 2])) <= 1


def test_pages_shared_images_copies_and_page_verdicts_make_groups():
    graph = shown([0, 1], [1, 2], [3], [4], [5], [6], images=8)
    nodes, copies = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8 + 4]), np.array([0, 1, 2, 3, 3, 5, 6, 7])
    assert sets(page_groups(graph, nodes, alternating(9), copies)) == [[0, 1, 2], [3, 4], [5, 8], [6], [7]]


def test_a_logo_ties_no_pages():
    graph = shown(*([0, image] for image in range(1, 13)), *([image] for image in range(13, 40)), images=40)
    assert len(sets(page_groups(graph, np.arange(40), alternating(40)))) == 40


def test_a_giant_folder_is_no_group():
    graph = shown(range(300), *([image] for image in range(300, 320)), images=320)
    assert len(sets(page_groups(graph, np.r_[:4, 300:320], alternating(24)))) == 24


def test_a_folder_with_every_positive_is_split():
    y = np.repeat([1.0, 0], [4, 6])[:, None]
    groups = page_groups(shown(range(4), [4, 5, 6], [7, 8, 9], images=10), np.arange(10), y)
    assert sets(groups) == [[0], [1], [2], [3], [4, 5, 6], [7, 8, 9]]


def test_a_chain_of_shared_images_falls_apart_into_pages():
    graph = shown(*([start, start + 1, start + 2] for start in range(0, 20, 2)), images=21)
    assert max(map(len, sets(page_groups(graph, np.arange(21), alternating(21))))) == 3


def test_pages_of_a_host_stay_together():
    hosts = np.array([0, 0, 0, 1, 1, 2, 2])
    groups = page_groups(sp.csr_array((6, 1)), np.arange(1, 7), alternating(6), hosts)
    assert sets(groups) == [[0, 1], [2, 3], [4, 5]]
