"""Labels as people write them with their parents: `animal>dog`.

A `>` is part of the name in a label that exists, in `a->b`, `a>=b` and `<b>`, and in a comparison such as `size>10`.
`>>` always separates levels, and `\\>` never does.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise

from tagweave.errors import InputError
from tagweave.labels.identity import MAX_LABEL_LENGTH, checked_label, known_spelling, label_key, tidy_label
from tagweave.labels.taxonomy import Taxonomy
from tagweave.progress import abridged

_ALWAYS = re.compile(r"(?<!\\)>>")
_ANY = re.compile(r"(?<!\\)>>|(?<![\\=-])>(?!=)")
_BEFORE_WORDS = re.compile(r"(?<!\\)>>|(?<![\\=-])>(?!=|\s*[-+$€£.]?\d)")
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Paths:
    levels: dict[str, list[str]]  # Of each text, from the top down. The last is its label.
    parents: dict[str, str | None]  # By child. `>dog` says that dog has none.
    remarks: list[str]

    @classmethod
    def read(cls, texts: Collection[str], known: Collection[str]) -> "Paths":
        """A level that is one of the `known` labels gets that one's spelling."""
        keys = set(map(label_key, known))
        whole = {text for text in texts if label_key(text) in keys}
        keys.update(label_key(level) for text in texts if text not in whole for level in _split(text, set()))
        written = {text: [text] if text in whole else _split(text, keys) for text in texts}
        spelt = known_spelling((checked_label(level) for path in written.values() for level in path if level), known)
        levels = {text: [spelt[tidy_label(level)] for level in path if level] for text, path in written.items()}
        parents: dict[str, str | None] = {}
        for text, path in levels.items():
            for parent, child in [*([] if written[text][0] else [(None, path[0])]), *pairwise(path)]:
                if parents.setdefault(child, parent) != parent:
                    both = " and ".join(f"{above or ''}>{child}" for above in (parents[child], parent))
                    raise InputError(f"A label has one parent, and {child!r} is given two: {both}. Rename one of them.")
        doubtful = [text for text in texts if text not in whole and written[text] != _split(text, None)]
        remark = "Read as one name each: {}. For a label below a parent, double the '>'."
        return cls(levels, parents, [remark.format(", ".join(abridged(doubtful, _NAMES_SHOWN)))] if doubtful else [])

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(level for path in self.levels.values() for level in path))


def written_paths(labels: Iterable[str], taxonomy: Taxonomy) -> dict[str, str]:
    """Each label as a text that reads back as the same label and parents, in any workspace."""
    texts = {}
    for label in labels:
        path = taxonomy.path(label)
        text = ">".join(path)
        if not _split(text, set()) == _split(text, None) == path:
            text = ">>".join(level.replace(">", "\\>") for level in path)
        texts[label] = text if len(text) <= MAX_LABEL_LENGTH else label
    return texts


def _split(text: str, labels: set[str] | None) -> list[str]:
    """A number is a level in a longer path, or after one of the `labels` (keys), where None is any."""
    levels = (_ALWAYS if "<" in text else _ANY).split(text)
    if labels is not None and label_key(levels[0]) not in labels and not _BEFORE_WORDS.search(text):
        levels = [text]
    levels = [tidy_label(level.replace("\\>", ">")) for level in levels]
    return levels if all(levels[1:]) and levels[-1] else [text]
