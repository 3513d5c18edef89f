"""Label names as `--names` gives them: `dog,cat`, `dog=a longer description`, or a file with one a line."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from tagweave import logins
from tagweave.errors import InputError
from tagweave.files import local_path
from tagweave.labels.identity import checked_label, label_key, tidy_label
from tagweave.spreadsheets import reading

MAX_BYTES = 16 * 2**20
_ITEM = re.compile(r"""(?:"[^"]*+"|[^,，\n])++""")
_QUOTED = re.compile(r'^["“](.*)["”]$')
_FILE_NAME = re.compile(r"[^,=]*\.(?:txt|csv|tsv|names|lst|list)", re.IGNORECASE)


def read_names(value: str | Path | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """Each label with its description, which is the label itself where none is given."""
    if isinstance(value, Mapping):
        return _described([(label, description or "") for label, description in value.items()])
    if isinstance(value, Path) or (isinstance(value, str) and _is_file_name(value)):
        path = local_path(value)
        try:
            lines = reading.decoded(reading.read_bytes(path.expanduser(), MAX_BYTES)).splitlines()
            return _described(_pairs(line for line in lines if not line.lstrip().startswith("# ")))
        except (InputError, OSError) as error:
            raise InputError(f"{value}: {getattr(error, 'strerror', None) or error}") from None
    return typed_names(value) if isinstance(value, str) else _described(_pairs(value))


def typed_names(text: str) -> dict[str, str]:
    """As `read_names`, but never the name of a file."""
    return _described(_pairs(_split(text)))


def _is_file_name(value: str) -> bool:
    # A mistyped file name must not become a label. Unlike pathlib, os.path accepts a name that is too long for a file.
    exists = os.path.exists(value) and not os.path.isdir(value)  # noqa: PTH110, PTH112
    return exists or bool(logins.split(value)[0]) or _FILE_NAME.fullmatch(value) is not None


def _split(value: str) -> list[str]:
    items: list[str] = _ITEM.findall(value)
    for previous, item in pairwise(items):
        if (
            "=" in previous
            and not previous.rstrip().endswith('"')
            and "=" not in item
            and item[0] == " "
            and item.strip()
        ):
            label, _, description = previous.strip().partition("=")
            raise InputError(
                f"is {item.strip()!r} a label, or part of the description of {label!r}? For a label, leave "
                f'out the space after the comma. For a description, write {label}="{description},{item}"'
            )
    return items


def _described(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    if len(pairs) > reading.MAX_LABELS:
        raise InputError(f"there are {len(pairs):,} names; the limit is {reading.MAX_LABELS:,}")
    described: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for pair in pairs:
        label, description = (tidy_label(_QUOTED.sub(r"\1", tidy_label(part))) for part in pair)
        if label:
            label = spelling.setdefault(label_key(label), checked_label(label))
            described[label] = description or described.get(label, label)
        elif description:
            raise InputError(f"the description {description[:60]!r} has no label before its '='")
    if not described:
        raise InputError("no label names were given")
    return described


def _pairs(items: Iterable[str]) -> list[tuple[str, str]]:
    return [item.partition("=")[::2] for item in items]
