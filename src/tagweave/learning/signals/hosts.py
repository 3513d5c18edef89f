"""What the verdicts on a host's images say of its other images. Links within a large host carry that too weakly."""

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from tagweave.arrays import Array
from tagweave.estimators.logistic import logit
from tagweave.learning.agreement import agreement, deviations
from tagweave.learning.constants import PRIOR_YESES
from tagweave.learning.evidence import Evidence
from tagweave.learning.examples import Examples


def host_votes(evidence: Evidence, examples: Examples) -> Array:
    """(N, K): the log odds of each node's hosts, less those of all. An example's are those with its fold hidden."""
    if evidence.hosts is None or evidence.hosts.max(initial=0) < 1 or not len(examples.rows):
        return np.zeros((1, 1), np.float32)
    pages = np.flatnonzero(evidence.hosts >= 0)
    shape = len(evidence.hosts), evidence.hosts.max() + 1
    of_pages = csr_array((np.ones(len(pages), np.float32), (pages, evidence.hosts[pages])), shape)
    on_hosts = csr_array(vstack([evidence.web.shown.T @ of_pages, of_pages])).sign()
    on_hosts = diags_array(1 / np.maximum(on_hosts.sum(axis=1), 1)) @ on_hosts
    own = on_hosts[examples.rows]
    result = on_hosts @ _votes(own, examples.y, examples.groups)
    for fold in np.unique(examples.folds):
        out = examples.folds == fold
        result[examples.rows[out]] = own[out] @ _votes(own[~out], examples.y[~out], examples.groups[~out])
    return np.asarray(result)


def _votes(on_hosts: csr_array, y: Array, groups: Array) -> Array:
    """(hosts, K). Each host's share of yeses is drawn towards that of all, unless verdicts on one host agree."""
    (share, errors, is_known), (products, most) = deviations(y), agreement(on_hosts, y, groups)
    trust = (products / (most + PRIOR_YESES)).clip(0, 1)
    lift = trust * (on_hosts.T @ errors) / (1 + trust * (on_hosts.T @ is_known))
    return np.asarray(logit(share + lift) - logit(share), np.float32)
