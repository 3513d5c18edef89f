"""`tagweave predict`: tag sources with a saved model. The workspace's own fit stays."""

from collections.abc import Sequence
from pathlib import Path

from tagweave.outputs.request import Export
from tagweave.scoring.model import Model
from tagweave.scoring.parts import scored_at_any_size
from tagweave.steps.add import add
from tagweave.steps.export import export


def predict(
    path: Path,
    model: Model,
    sources: Sequence[str],
    min_size: int | None,
    max_nodes: int | None,
    ray: str | None,
    is_temporary: bool,
    wanted: Export,
) -> None:
    # The workspace knows where an encoder's folder is now, and the model only where it was.
    needed = model.encoder
    workspace, _ = add(
        path, sources, min_size, lambda kept: kept if kept and kept.key == needed.key else needed, ray, is_temporary
    )
    with scored_at_any_size(model, workspace, max_nodes, ray) as fit:
        export(workspace, fit, wanted, is_own=False, ray=ray)
