"""Putting an image's tags into a packet. Only what tagweave wrote is replaced, and what was deleted stays deleted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagweave.labels.identity import label_key
from tagweave.labels.taxonomy import Taxonomy
from tagweave.labels.xmp import keywords as xmp
from tagweave.labels.xmp.keywords import Keywords, Levels, Names, keyed
from tagweave.sources.metadata.packet import Packet, xml_text

_FORMAT = "2"
_SECONDS_OF_ROUNDING = 1  # In the time of a verdict.


class Labels:
    """Those that an export speaks for, and the names that they had."""

    def __init__(
        self, labels: Sequence[str], former: Mapping[str, str | None] = {}, taxonomy: Taxonomy | None = None
    ) -> None:
        self.names = keyed(map(xml_text, labels))
        self.paths = {tag_key(label): tuple(map(xml_text, taxonomy.path(label))) for label in labels if taxonomy}
        self.parents = {label_key(level) for path in self.paths.values() for level in path[:-1]}
        self.former = {
            key: new and xml_text(new) for old, new in former.items() if (key := tag_key(old)) not in self.names
        }

    def renamed(self, names: Names) -> Names:
        """Without the forgotten ones."""
        return keyed(filter(None, (self.former.get(key, name) for key, name in names.items())))


@dataclass(frozen=True)
class SidecarTags:
    names: Names
    # The keys of those with a yes verdict, each with its Unix time if that is known. None if verdicts are unknown.
    confirmed: Mapping[str, float | None] | None = None


def tag_key(tag: str) -> str:
    return label_key(xml_text(tag))


def set_tags(packet: Packet, tags: SidecarTags, labels: Labels, saved: float | None = None) -> Names:
    """Returns the tags that stay deleted. `saved` is when the packet's file last changed."""
    old = Keywords(packet)
    deleted = _deletions(old, labels)
    if not tags.names and not xmp.has_record(packet):
        return deleted
    old_yeses = labels.renamed(keyed(packet.values(xmp.CONFIRMED) + packet.values(xmp.OVERRULED)))
    recorded = labels.renamed(old.deleted_earlier)
    for key, time in (tags.confirmed or {}).items():
        # A yes that the last export did not know may follow the deletion. Format 1 does not say which it knew.
        is_later = key not in old_yeses and packet.has(xmp.FORMAT)
        if time is not None and saved is not None:
            is_later = time > saved or (is_later and (key in recorded or time + _SECONDS_OF_ROUNDING > saved))
        if is_later:
            deleted.pop(key, None)

    of_other_labels = {key: name for key, name in labels.renamed(old.written).items() if key not in labels.names}
    # digiKam's field cannot tell the tag `a/b` from the user's `b` under `a`.
    taken = {*deleted, *old.users, *(label_key("/".join(item.path)) for item in old.items if len(item.path) > 1)}
    # The user's `Animals|dog` says Animals already.
    taken |= labels.parents & xmp.levels([item for item in old.items if item.key in old.users])
    ours = {key: (*old.paths.get(key, ())[:-1], name) for key, name in of_other_labels.items()}
    ours |= {key: (*labels.paths.get(key, ())[:-1], name) for key, name in tags.names.items()}
    ours = {key: path for key, path in ours.items() if key not in taken}
    _remove(packet, old, {key for key, path in old.paths.items() if ours.get(key) != path} - old.users.keys())
    packet.set_list(xmp.WRITTEN, ["|".join(path) for path in ours.values()])
    _add(packet, ours, deleted)

    yeses = old_yeses
    if tags.confirmed is not None:
        yeses = {key: name for key, name in yeses.items() if key not in labels.names}
        yeses |= {key: name for key in tags.confirmed if (name := labels.names.get(key))}
    return _record(packet, deleted, yeses, labels)


def _deletions(old: Keywords, labels: Labels) -> Names:
    deleted = {key: name for key, name in old.deleted.items() if key in old.deleted_labels or key in labels.names}
    for key in old.deleted:
        if new := labels.former.get(key):
            # A user who drops their own old keyword beside the new tag is tidying up.
            is_kept = label_key(new) in old.users or (key in old.seen and old.fields[label_key(new)])
            if not is_kept:
                deleted[label_key(new)] = new
    return deleted


def _remove(packet: Packet, old: Keywords, keys: set[str]) -> None:
    """The flat field keeps the levels of a hierarchy for as long as the hierarchy stays."""
    stale = [item for item in old.all_items if item.key in keys and old.is_ours(item)]
    needed = xmp.levels([item for item in old.all_items if item not in stale])
    left_over = xmp.levels(stale) - old.users.keys() - old.written.keys()
    stale += [item for item in old.all_items if item.field == xmp.FLAT and item.key in left_over]
    for field in xmp.KEYWORD_FIELDS:
        items = (item for item in stale if item.field == field and (field != xmp.FLAT or item.key not in needed))
        packet.remove(field, {item.text for item in items})


def _add(packet: Packet, ours: dict[str, Levels], deleted: Names) -> None:
    if not ours:
        return
    now = Keywords(packet)
    lone = [item for item in now.all_items if len(item.path) == 1]
    for field in xmp.KEYWORD_FIELDS:
        items = [item for item in [*now.items, *lone] if item.field == field]
        # Programs read only their favourite field if it is there, so a new one must hold the old keywords too.
        if not packet.values(field):
            items = [item for item in _for_new_field(now, field) if item.key not in deleted]
            packet.add(field, keyed(xmp.spelt(item.path, field) for item in items).values())
        present = {item.key for item in items}
        packet.add(field, (xmp.spelt(path, field) for key, path in ours.items() if key not in present))


def _for_new_field(keywords: Keywords, field: str) -> list[xmp.Item]:
    """Without lone keywords that repeat a hierarchy's last level, or in the flat field would seem to repeat any."""
    filed = {item.key for item in keywords.items if len(item.path) > 1}
    repeats = xmp.levels(keywords.all_items) if field == xmp.FLAT else filed
    return [item for item in keywords.items if len(item.path) > 1 or item.key not in repeats]


def _record(packet: Packet, deleted: Names, yeses: Names, labels: Labels) -> Names:
    now = Keywords(packet)
    others = keyed(item.path[-1] for item in now.items if item.key not in now.written)
    deleted = {key: name for key, name in deleted.items() if key not in labels.former or key in others}
    packet.set_default(xmp.FORMAT, _FORMAT)
    packet.set_list(xmp.SEEN, [f"{name}|{' '.join(sorted(now.fields[key]))}" for key, name in others.items()])
    packet.set_list(xmp.DELETED, deleted.values())
    packet.set_list(xmp.CONFIRMED, [name for key, name in yeses.items() if key not in deleted and now.fields[key]])
    packet.set_list(xmp.OVERRULED, [name for key, name in yeses.items() if key in deleted])
    return deleted
