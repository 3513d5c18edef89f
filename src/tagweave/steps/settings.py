"""The options of a fit: checking them, and what they change in the workspace's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tagweave.errors import InputError
from tagweave.labels.entries import Change, FitOptions, Named, ThresholdChosen
from tagweave.labels.history import History
from tagweave.labels.identity import label_key
from tagweave.progress import abridged, say
from tagweave.workspace.fits import SIGNALS, FitSettings

BEST_F1 = "f1"
_LEAST_NODES = 100
_NAMES_SHOWN = 8

Names = str | Path | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class FitRequest:
    """Names and a precision stay with the workspace. The rest holds for this fit and its refits."""

    names: dict[str, str] | None  # Empty takes back those of earlier commands.
    use: tuple[str, ...]
    precision: float | str | None
    max_nodes: int | None

    @classmethod
    def checked(
        cls, names: Names | None, use: str | Sequence[str], precision: float | str | None, max_nodes: int | None
    ) -> "FitRequest":
        from tagweave.sources.labels.names import read_names

        words = use.replace(",", " ").split() if isinstance(use, str) else use
        signals = {word.casefold() for word in words}
        if not signals or not signals <= set(SIGNALS):
            raise InputError(f"--use takes one or more of {', '.join(SIGNALS)}, not {','.join(words)!r}.")
        if max_nodes is not None and max_nodes < _LEAST_NODES:
            raise InputError(f"--max-nodes must be {_LEAST_NODES} or more, not {max_nodes}.")
        described = None if names is None else read_names(names) if names else {}
        ordered = tuple(signal for signal in SIGNALS if signal in signals)
        return cls(described, ordered, None if precision is None else _checked_precision(precision), max_nodes)

    def changes(self, history: History) -> list[Change]:
        """The entries that put this request into the log."""
        precision = history.options.precision if self.precision is None else self.precision
        options = FitOptions(list(self.use), None if isinstance(precision, str) else precision, self.max_nodes)
        changes: list[Change] = [*self._namings(history), *([] if options == history.options else [options])]
        if self.precision is not None:  # The latest word on thresholds wins.
            changes += [ThresholdChosen(label, None) for label in history.thresholds]
        return changes

    def remark_on(self, history: History) -> None:
        """Say what is carried over from earlier commands, and what is not."""
        earlier = settings_of(history)
        given = {label_key(name) for name in self.names or ()}
        if given and (others := [name for name in earlier.names if label_key(name) not in given]):
            listed = ", ".join(abridged(others, _NAMES_SHOWN))
            say(f"The earlier names stay too: {listed}. `tagweave forget --label NAME` drops one.")
        if self.precision is None and earlier.precision is not None:
            say(f"The thresholds still aim at a precision of {earlier.precision:g}. `--precision {BEST_F1}` ends that.")
        if self.precision is not None and history.thresholds:
            say(f"--precision replaces the thresholds chosen in review, for {', '.join(history.thresholds)}.")
        if self.use == SIGNALS != earlier.use:
            say(f"This fit uses every signal, where the last had --use {','.join(earlier.use)}.")

    def _namings(self, history: History) -> list[Named]:
        if self.names == {}:
            named = (label for label in history.labels.values() if label.named and label.named.source == "command")
            return [Named(label.name, None, "command") for label in named]
        namings = []
        for given, description in (self.names or {}).items():
            label = history.find(given)
            name, earlier = (label.name, label.named) if label else (given, None)
            if earlier is None:
                namings.append(Named(name, name if description == given else description, "command"))
            elif description not in (given, earlier.description):
                namings.append(Named(name, description, earlier.source))
        return namings


def settings_of(history: History) -> FitSettings:
    options = history.options
    use = tuple(options.use or SIGNALS)
    return FitSettings(history.names, use, options.precision, options.max_nodes, history.taxonomy)


def _checked_precision(precision: float | str) -> float | str:
    if str(precision).casefold() == BEST_F1:
        return BEST_F1
    try:
        if 0 < float(precision) < 1:
            return float(precision)
    except ValueError:
        pass
    raise InputError(f"--precision is a share above 0 and below 1, such as 0.95, or {BEST_F1}, not {precision}.")
