"""From a workspace and its verdicts to a model and its scores."""
