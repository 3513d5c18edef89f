"""Other ways to score images from a few labels and a graph. Each tries its settings on a fifth of the labels."""

import warnings
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelSpreading
from torch_geometric.nn import GCN, CorrectAndSmooth
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from tagweave.estimators.folds import assign_folds
from tagweave.learning.metrics import auc

_EPOCHS = 100


def _tuned(score: Callable[..., np.ndarray], y: np.ndarray, settings: Sequence[tuple]) -> np.ndarray:
    """`score(y, *setting)` at the setting with the best validation AUC; the first wins a tie."""
    known = np.flatnonzero(~np.isnan(y))
    held = known[assign_folds(y[known, None]) == 0]
    shown = y.copy()
    shown[held] = np.nan
    return score(y, *max(settings, key=lambda setting: auc(y[held], score(shown, *setting)[held]).item()))


def _probe(X: np.ndarray, y: np.ndarray, strength: float) -> np.ndarray:
    known = ~np.isnan(y)
    return LogisticRegression(C=strength, max_iter=500).fit(X[known], y[known]).predict_proba(X)[:, 1]


def logistic_probe(X: np.ndarray, y: np.ndarray, graph: sp.csr_array) -> np.ndarray:
    return _tuned(lambda y, strength: _probe(X, y, strength), y, [(10,), (1,), (100,), (0.1,)])


def label_spreading(X: np.ndarray, y: np.ndarray, graph: sp.csr_array) -> np.ndarray:
    """On the link graph, which scikit-learn takes as a kernel."""
    nodes = np.zeros((graph.shape[0], 1))

    def score(y: np.ndarray, alpha: float, counted: bool) -> np.ndarray:
        model = LabelSpreading(kernel=lambda *_: sp.csr_matrix(_undirected(graph, counted)), alpha=alpha, max_iter=200)
        with warnings.catch_warnings(action="ignore"):
            model.fit(nodes, np.pad(np.nan_to_num(y, nan=-1), (0, len(nodes) - len(y)), constant_values=-1))
        chances = model.label_distributions_[: len(y)]
        return chances[:, 1] - chances[:, 0]

    return _tuned(score, y, list(product([0.9, 0.99, 0.5], [True, False])))


def correct_and_smooth(X: np.ndarray, y: np.ndarray, graph: sp.csr_array) -> np.ndarray:
    edges, weights = _normalised_edges(graph, loops=False)

    def score(y: np.ndarray, strength: float, correction: float, smoothing: float) -> np.ndarray:
        chance = np.pad(_probe(X, y, strength), (0, graph.shape[0] - len(y)), constant_values=np.nanmean(y))
        soft, (known, answers) = torch.tensor(np.c_[1 - chance, chance], dtype=torch.float32), _verdicts(y)
        model = CorrectAndSmooth(50, correction, 50, smoothing)
        soft = model.smooth(model.correct(soft, answers, known, edges, weights), answers, known, edges, weights)
        return (soft[:, 1] / soft.sum(dim=1).clamp(min=1e-9)).numpy()[: len(y)]

    return _tuned(score, y, list(product([10, 1], [0.8], [0.8, 0.95, 0.5])))


def gcn(X: np.ndarray, y: np.ndarray, graph: sp.csr_array) -> np.ndarray:
    """A page has no features of its own, so it gets the mean of its images'."""
    shown = graph[len(X) :, : len(X)]
    features = torch.tensor(np.r_[X, shown @ X / np.maximum(shown.sum(axis=1), 1)[:, None]], dtype=torch.float32)
    with warnings.catch_warnings(action="ignore"):  # Sparse CSR tensors are "beta".
        adjacency = torch.sparse_coo_tensor(*_normalised_edges(graph, loops=True), graph.shape).to_sparse_csr()

    def score(y: np.ndarray, layers: int) -> np.ndarray:
        torch.manual_seed(0)
        known, answers = _verdicts(y)
        model = GCN(X.shape[1], 16, layers, 2, dropout=0.5, normalize=False)
        optimiser = torch.optim.Adam(model.parameters(), lr=0.02, weight_decay=5e-4)
        for _ in range(_EPOCHS):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(features, adjacency)[known], answers).backward()
            optimiser.step()
        return model.eval()(features, adjacency).diff().detach().numpy()[: len(y), 0]

    return _tuned(score, y, [(3,), (2,)])


def _undirected(graph: sp.csr_array, counted: bool = True) -> sp.csr_array:
    both = graph + graph.T
    return both if counted else both.sign()


def _normalised_edges(graph: sp.csr_array, loops: bool) -> tuple[torch.Tensor, torch.Tensor]:
    edges = _undirected(graph).tocoo()
    ends, weights = torch.tensor(np.array(edges.coords), dtype=torch.long), torch.tensor(edges.data).float()
    return gcn_norm(ends, weights, graph.shape[0], add_self_loops=loops)


def _verdicts(y: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    known = np.flatnonzero(~np.isnan(y))
    return torch.tensor(known), torch.tensor(y[known], dtype=torch.long)


PEERS = {
    "Logistic probe": logistic_probe,
    "LabelSpreading on links": label_spreading,
    "Correct & Smooth": correct_and_smooth,
    "GCN": gcn,
}
