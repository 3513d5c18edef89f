"""Classification with the web graph (Mahajan and Slaney, 2010): the objective, its solver and its tuning."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagweave.estimators.webgraph.estimator import WebGraphClassifier

__all__ = ["WebGraphClassifier"]


def __getattr__(name: str) -> Any:
    # The estimator imports scikit-learn, which callers of `fitting` need not wait for.
    if name != "WebGraphClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tagweave.estimators.webgraph.estimator import WebGraphClassifier

    return WebGraphClassifier
