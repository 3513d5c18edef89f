"""What a packet's keyword fields say: which keywords are the user's, which are tagweave's, and which were deleted.

Each program saves only some of the three fields, so a keyword that one lacks may be new or deleted. tagweave's own
fields tell which: they record how the last export left the packet.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tagweave.labels.identity import label_key
from tagweave.sources.metadata.packet import Packet
from tagweave.sources.suffixes import PICTURE_SUFFIXES, RAW_SUFFIXES

FLAT, LIGHTROOM, DIGIKAM = "dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"
KEYWORD_FIELDS = LIGHTROOM, DIGIKAM, FLAT

FORMAT = "tagweave:Format"  # Absent in format 1, which had only the next two.
ADDRESS = "tagweave:Address"  # The image, where the sidecar lies apart from it.
WRITTEN = "tagweave:Written"  # The tags that tagweave added, each to all three fields, as `animal|dog`.
SEEN = "tagweave:Seen"  # The other keywords with their fields, as `dog|dc:subject digiKam:TagsList`.
DELETED = "tagweave:Deleted"
CONFIRMED = "tagweave:Confirmed"  # The tags that had a yes verdict.
OVERRULED = "tagweave:Overruled"  # The deleted tags that had one, from before the deletion.
OWN_FIELDS = FORMAT, ADDRESS, WRITTEN, SEEN, DELETED, CONFIRMED, OVERRULED

# The hierarchies in which programs keep their notes, and machine tags such as `geo:lat=48.1`.
_INTERNAL = re.compile(r"(darktable|_Digikam_Internal_Tags_)\||[A-Za-z]\w*:[A-Za-z]\w*=")
# What is left of darktable's notes in a file with only the flat field.
_DARKTABLE_WORDS = {"darktable", "format", "changed", "exported", "printed", *PICTURE_SUFFIXES, *RAW_SUFFIXES}

Names = dict[str, str]  # Spellings by their `label_key`.
Levels = tuple[str, ...]  # ("Animals", "dog")


class Item(NamedTuple):
    """One entry of a keyword field."""

    field: str
    text: str
    path: Levels
    key: str  # Of the last level.


def keyed(names: Iterable[str]) -> Names:
    found: Names = {}
    for name in names:
        found.setdefault(label_key(name), name)
    return found


def levels(items: list[Item]) -> set[str]:
    """The keys of all the levels of the hierarchies."""
    return {label_key(level) for item in items if len(item.path) > 1 for level in item.path}


def has_record(packet: Packet) -> bool:
    return packet.has(FORMAT) or packet.has(WRITTEN)


def has_keywords(packet: Packet) -> bool:
    """True too if they were all deleted."""
    return has_record(packet) or any(map(packet.has, KEYWORD_FIELDS))


class Keywords:
    def __init__(self, packet: Packet) -> None:
        self.paths = {label_key(path[-1]): path for text in packet.values(WRITTEN) if (path := _split(text, "|"))}
        self.written = {key: path[-1] for key, path in self.paths.items()}
        self.deleted_earlier = keyed(packet.values(DELETED))
        seen = [entry.partition("|") for entry in packet.values(SEEN)]
        self.seen = keyed(name for name, _, _ in seen)
        self.all_items = _items(
            packet, {key: (name,) for key, name in (self.seen | self.deleted_earlier).items()} | self.paths
        )
        self.items = _meant(self.all_items, self.paths)
        self.upper_levels = keyed(level for item in self.items for level in item.path[:-1])
        self.fields: dict[str, set[str]] = defaultdict(set)
        for item in self.items:
            self.fields[item.key].add(item.field)

        before = {label_key(name): set(fields.split()) for name, _, fields in seen}
        before |= {key: set(KEYWORD_FIELDS) for key in self.written}
        if _saved_by_immich(packet):
            shown = [item for item in self.items if item.field == LIGHTROOM]
            before = {item.key: {DIGIKAM} for item in shown} | before
            self.seen = keyed(item.path[-1] for item in shown if item.key not in self.written)
        lost = {key: name for key, name in (self.seen | self.written).items() if before[key] - self.fields[key]}
        put_back = {key for key in self.deleted_earlier if self.fields[key] - before.get(key, set())}
        self.deleted = {key: name for key, name in self.deleted_earlier.items() if key not in put_back} | lost
        # A keyword that has gone without a trace may be a typing error, and is no reason for a label to exist.
        traces = {item.key for item in self.items}.union(self.written, self.deleted_earlier)
        traces.update(keyed(packet.values(CONFIRMED)))
        self.deleted_labels = {key: name for key, name in self.deleted.items() if key in traces}

        self._exact = {(item.field, item.key) for item in self.items if self._is_as_written(item)}
        self.users = keyed(
            item.path[-1] for item in self.items if not self.is_ours(item) and item.key not in self.deleted
        )

    def is_ours(self, item: Item) -> bool:
        """A tag that was since filed elsewhere is the user's, and so is another spelling beside ours."""
        is_other_spelling = not self._is_as_written(item) and (item.field, item.key) in self._exact
        return _is_tag(item, self.paths) and not is_other_spelling

    def _is_as_written(self, item: Item) -> bool:
        return item.key in self.paths and item.text == spelt(self.paths[item.key], item.field)


def spelt(path: Levels, field: str) -> str:
    return path[-1] if field == FLAT else ("/" if field == DIGIKAM else "|").join(path)


def _is_tag(item: Item, written: dict[str, Levels]) -> bool:
    if item.key not in written:
        return False
    return len(item.path) == 1 or list(map(label_key, item.path)) == list(map(label_key, written[item.key]))


def _saved_by_immich(packet: Packet) -> bool:
    """With no record to go by. Immich saves with ExifTool, and puts all the tags that it keeps in digiKam's field."""
    return not packet.has(FORMAT) and "ExifTool" in packet.toolkit and (packet.has(DIGIKAM) or packet.has(WRITTEN))


def _items(packet: Packet, recorded: dict[str, Levels]) -> list[Item]:
    paths = {field: {text: _split(text, "|") for text in packet.values(field)} for field in (FLAT, LIGHTROOM)}
    # digiKam reads `AC/DC` as two levels, and saves it as `AC|DC` and `DC`.
    slashed = {label_key("/".join(path)): path for path in recorded.values()}
    for text, path in paths[LIGHTROOM].items():
        meant = slashed.get(label_key("/".join(path)), path)
        if len(meant) < len(path) and (len(meant) > 1 or label_key(path[-1]) not in recorded):
            paths[LIGHTROOM][text] = meant
            if meant[-1] not in paths[FLAT] and path[-1] in paths[FLAT]:
                paths[FLAT][path[-1]] = meant[-1:]
    # Its own field is split on `/`, so the others must say whether that is one keyword. Immich writes it as `AC|DC`.
    others = [*recorded.values(), *paths[FLAT].values(), *paths[LIGHTROOM].values()]
    known = paths[FLAT] | paths[LIGHTROOM] | {"/".join(path): path for path in others}
    paths[DIGIKAM] = {
        text: known.get(text) or tuple(level.replace("|", "/") for level in _split(text, "/"))
        for text in packet.values(DIGIKAM)
    }
    return [
        Item(field, text, path, label_key(path[-1]))
        for field in KEYWORD_FIELDS
        for text, path in paths[field].items()
        if path
    ]


def _meant(items: list[Item], written: dict[str, Levels]) -> list[Item]:
    """Without the programs' own keywords, and without the levels of a hierarchy that the flat field repeats."""
    flat = {item.key for item in items if item.field == FLAT}
    repeated = flat & (levels(items) | (_DARKTABLE_WORDS if {"darktable", "format"} <= flat else set()))
    items = [item for item in items if _is_tag(item, written) or not _INTERNAL.match("|".join(item.path))]
    # digiKam's field does not vouch for a lone level: format 1 filled it with all of the flat field.
    repeated -= {item.key for item in items if item.field == LIGHTROOM or len(item.path) > 1}
    return [item for item in items if item.key not in repeated]


def _split(keyword: str, separator: str) -> Levels:
    return tuple(level.strip() for level in keyword.split(separator) if level.strip())
