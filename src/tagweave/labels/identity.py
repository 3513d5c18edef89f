"""Which texts are label names, and which of them name the same label."""

import re
import unicodedata
from collections.abc import Iterable

from tagweave.errors import InputError
from tagweave.spreadsheets import SPACES

MAX_LABEL_LENGTH = 200
# The invisible ones come with copied text.
_GAP = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


def tidy_label(text: str) -> str:
    """On one line, with single spaces. Empty if nothing is left."""
    return unicodedata.normalize("NFC", _GAP.sub(" ", text.encode(errors="replace").decode()).strip(SPACES))


def label_key(label: str) -> str:
    """Equal for spellings of one label: `Cat`, `cat.` and `ｃａｔ`."""
    folded = unicodedata.normalize("NFKC", tidy_label(label)).casefold()
    return folded.rstrip(". ") or folded


def checked_label(text: str) -> str:
    """The tidied name, if it can be a label's."""
    label = tidy_label(text)
    if not label:
        raise InputError("a label's name is empty")
    if len(label) > MAX_LABEL_LENGTH:
        raise InputError(f"the label {label[:40]!r}... is longer than {MAX_LABEL_LENGTH} characters")
    if "|" in label:
        raise InputError(f"the label {label!r} holds '|': it separates labels in files, and separates tags in exports")
    return label


def known_spelling(labels: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Map each of `labels` to the known spelling of that label, or else to its first spelling among `labels`."""
    by_key = {label_key(label): label for label in known}
    return {label: by_key.setdefault(label_key(label), label) for label in labels}
