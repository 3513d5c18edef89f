"""Where a workspace's sources are after it was moved or copied: with it, or where they were."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

from tagweave import logins
from tagweave.errors import InputError
from tagweave.sources.discovery import discover, exists, is_relative, source_identity
from tagweave.sources.folders.moves import Move
from tagweave.workspace.manifest import Manifest, Source


def settled(manifest: Manifest, home: Path) -> Manifest:
    """The manifest of a workspace that lies at the real path `home`, with the way from there to each source."""
    sources = {
        identity: replace(source, route="" if logins.is_url(identity) else _route(home, Path(identity)))
        for identity, source in manifest.sources.items()
    }
    return replace(manifest, home=str(home), sources=sources)


def followed(manifest: Manifest, home: Path) -> Manifest:
    """The manifest with the sources that have come along to `home` in their new places."""
    places = counterparts(manifest, home)
    moves = {identity: Move.between(identity, place) for identity, place in places.items()}
    along = {identity for identity in places if is_at(manifest.sources[identity], places[identity])}
    proven = {moves[identity] for identity in along}
    # A source without images has only the company that it keeps.
    along |= {identity for identity in places if not manifest.sources[identity].sample and moves[identity] in proven}
    sources = {}
    for identity, source in manifest.sources.items():
        if identity not in along:
            sources[identity] = source
        elif places[identity] in along or places[identity] not in manifest.sources:  # Else the user has added it again.
            sources[places[identity]] = moved_to(source, places[identity])
    return replace(manifest, sources=sources)


def counterparts(manifest: Manifest, home: Path) -> dict[str, str]:
    """For each source, what lies as near to `home` as the source did to the workspace, if that is something else."""
    if manifest.home in ("", str(home)):
        return {}
    places = {identity: source_identity(s.route, home) for identity, s in manifest.sources.items() if s.route}
    return {
        identity: place
        for identity, place in places.items()
        if exists(place) and os.path.realpath(place) != os.path.realpath(identity)
    }


def is_at(source: Source, place: str) -> bool:
    """Whether `place` holds the source. Times say nothing about a copy, and some files may have been edited since."""
    if not source.sample:
        if PurePath(place).name != PurePath(source.identity).name:  # It may be any folder, of any size.
            return False
        with suppress(InputError):
            there = moved_to(source, place)
            return [piece.key for piece in discover(there.argument, there.base, there.move)] == source.pieces
        return False
    from tagweave.sources.reading import read_images
    from tagweave.sources.storage.locations import moved_location

    move = Move.between(source.origin, place)
    found = read_images(moved_location(location, move) for location in source.sample)
    return 2 * sum(isinstance(data, bytes) for data in found) >= len(source.sample)


def moved_to(source: Source, place: str) -> Source:
    if not is_relative(source.argument):
        return replace(source, argument=place)
    base = Move.between(source.identity, place).path(PurePath(source.base).as_posix()) or "/"
    if source_identity(source.argument, base) == place:
        return replace(source, base=base)
    # The argument names the folder that was renamed, so its addresses change and its scans are of no use.
    return replace(source, argument=PurePath(os.path.relpath(place, base)).as_posix(), base=base, pieces=[])


def _route(home: Path, source: Path) -> str:
    """Up from `home` to the nearest folder that holds both, then down as the user spelt it, through any links."""
    for folder in source, *source.parents:
        if home.is_relative_to(real := os.path.realpath(folder)):
            return PurePath(os.path.relpath(real, home), source.relative_to(folder)).as_posix()
    return ""
