"""Tag every image in a web crawl or picture collection, from pixels, nearby text and links."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tagweave.errors import InputError, TagweaveError

if TYPE_CHECKING:
    from tagweave.estimators.twostage.estimator import TwoStageClassifier
    from tagweave.estimators.webgraph.estimator import WebGraphClassifier
    from tagweave.project import Project
    from tagweave.shortcuts import load, tag

__all__ = ["InputError", "Project", "TagweaveError", "TwoStageClassifier", "WebGraphClassifier", "load", "tag"]
__version__ = "0.1.0"

# Imported on first use, so that the command answers --help without loading NumPy.
_HOMES = {
    "Project": "project",
    "TwoStageClassifier": "estimators.twostage.estimator",
    "WebGraphClassifier": "estimators.webgraph.estimator",
    "load": "shortcuts",
    "tag": "shortcuts",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tagweave' has no attribute {name!r}")
    return getattr(import_module(f"tagweave.{_HOMES[name]}"), name)
