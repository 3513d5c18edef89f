"""The options of a fit: checking them, and what they change in the workspace's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tagweave.errors import InputError
from tagweave.labels.entries import Change, FitOptions, Named, ThresholdChosen
from tagweave.labels.history import History
from tagweave.labels.placing import Placing
from tagweave.progress import abridged, say
from tagweave.workspace.fits import SIGNALS, FitSettings

BEST_F1 = "f1"
_LEAST_NODES = 100
_NAMES_SHOWN = 8

Names = str | Path | Sequence[str] | Mapping[str, str]
Groups = str | Sequence[Names]


@dataclass(frozen=True)
class FitRequest:
    """Names, groups and a precision stay with the workspace. The rest holds for this fit and its refits."""

    names: dict[str, str] | None  # Empty takes back those of earlier commands.
    use: tuple[str, ...]
    precision: float | str | None
    max_nodes: int | None
    one_of: list[dict[str, str]]  # An empty group takes back the earlier ones.

    @classmethod
    def checked(
        cls,
        names: Names | None,
        use: str | Sequence[str],
        precision: float | str | None,
        max_nodes: int | None,
        one_of: Groups | None = None,
    ) -> "FitRequest":
        from tagweave.labels.names import read_names

        words = use.replace(",", " ").split() if isinstance(use, str) else use
        signals = {word.casefold() for word in words}
        if not signals or not signals <= set(SIGNALS):
            raise InputError(f"--use takes one or more of {', '.join(SIGNALS)}, not {','.join(words)!r}.")
        checked_nodes(max_nodes)
        described = None if names is None else read_names(names) if names else {}
        ordered = tuple(signal for signal in SIGNALS if signal in signals)
        listed = [] if one_of is None else [one_of] if isinstance(one_of, str) else one_of or [""]
        groups = [read_names(group) if group else {} for group in listed]
        return cls(described, ordered, None if precision is None else _checked_precision(precision), max_nodes, groups)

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
        earlier, placing = settings_of(history), Placing.of(history, self.names or {}, self.one_of)
        for remark in placing.remarks:
            say(remark)
        if self.names and (others := [name for name in earlier.names if name not in placing.descriptions]):
            listed = ", ".join(abridged(others, _NAMES_SHOWN))
            say(f"The earlier names stay too: {listed}. `tagweave forget --label NAME` drops one.")
        if self.precision is None and earlier.precision is not None:
            say(f"The thresholds still aim at a precision of {earlier.precision:g}. `--precision {BEST_F1}` ends that.")
        if self.precision is not None and history.thresholds:
            say(f"--precision replaces the thresholds chosen in review, for {', '.join(history.thresholds)}.")
        if self.use == SIGNALS != earlier.use:
            say(f"This fit uses every signal, where the last had --use {','.join(earlier.use)}.")

    def _namings(self, history: History) -> list[Change]:
        changes: list[Change] = []
        if self.names == {}:
            named = (label for label in history.labels.values() if label.named and label.named.source == "command")
            changes += [Named(label.name, None, "command") for label in named]
            history = history.after(changes)
        placing = Placing.of(history, self.names or {}, self.one_of)
        for name, description in placing.descriptions.items():
            earlier = label.named if (label := history.find(name)) else None
            if earlier is None:
                changes.append(Named(name, description or name, "command"))
            elif description not in ("", earlier.description):
                changes.append(Named(name, description, earlier.source))
        return changes + placing.changes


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


def checked_nodes(max_nodes: int | None) -> int | None:
    if max_nodes is not None and max_nodes < _LEAST_NODES:
        raise InputError(f"--max-nodes must be {_LEAST_NODES} or more, not {max_nodes}.")
    return max_nodes
