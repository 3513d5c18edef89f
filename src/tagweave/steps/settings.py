"""Checking the options of a fit."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tagweave.errors import InputError
from tagweave.workspace.fits import SIGNALS, FitSettings

_LEAST_NODES = 100

Names = str | Path | Sequence[str] | Mapping[str, str]


def checked_settings(
    names: Names | None, use: str | Sequence[str], precision: float | None, max_nodes: int | None
) -> FitSettings:
    from tagweave.sources.labels.names import read_names

    words = use.replace(",", " ").split() if isinstance(use, str) else use
    signals = {word.casefold() for word in words}
    if not signals or not signals <= set(SIGNALS):
        raise InputError(f"--use takes one or more of {', '.join(SIGNALS)}, not {','.join(words)!r}.")
    if precision is not None and not 0 < precision < 1:
        raise InputError(f"--precision is a share above 0 and below 1, such as 0.95, not {precision:g}.")
    if max_nodes is not None and max_nodes < _LEAST_NODES:
        raise InputError(f"--max-nodes must be {_LEAST_NODES} or more, not {max_nodes}.")
    described = read_names(names) if names else {}
    return FitSettings(described, tuple(signal for signal in SIGNALS if signal in signals), precision, max_nodes)
