"""Two-stage multi-label annotation: one classifier a label, then a second that also reads the dependent labels."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagweave.estimators.twostage.estimator import TwoStageClassifier

__all__ = ["TwoStageClassifier"]


def __getattr__(name: str) -> Any:
    # Imported on first use: the second stage alone must not cost the second that scikit-learn takes to load.
    if name != "TwoStageClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tagweave.estimators.twostage.estimator import TwoStageClassifier

    return TwoStageClassifier
