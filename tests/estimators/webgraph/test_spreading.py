import subprocess
import sys

import numpy as np

from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.spreading import spread_verdicts


def test_numba_loads_only_once_there_are_verdicts_and_scikit_learn_never():
    program = """
import sys
import numpy as np
from tagweave.estimators.webgraph.graph import WebGraph
from tagweave.estimators.webgraph.spreading import spread_verdicts

assert "numba" not in sys.modules
edges = np.zeros((4, 4))
edges[2, :2] = edges[2, 3] = 2
graph = WebGraph(edges, 2)
shown, hidden = spread_verdicts(graph, np.array([[1], [np.nan]]), None, np.zeros(1), [[], [0]])
assert shown.min() > 0.5 and not hidden.any()
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_label_without_a_yes_scores_0():
    graph = WebGraph([[0, 0, 0], [0, 0, 0], [2, 2, 0]], 2)
    (scores,) = spread_verdicts(graph, np.array([[0], [np.nan]]), None, np.array([-1.0]), [[]])
    assert scores.tolist() == [[0], [0], [0]]
