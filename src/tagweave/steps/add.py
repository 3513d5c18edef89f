"""`tagweave add`: scan and embed what is new in the sources."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from tagweave import logins
from tagweave.errors import InputError
from tagweave.features.encoder import EncoderSpec, resolve_encoder
from tagweave.files import local_path
from tagweave.ingest.freshness import source_state
from tagweave.ingest.opening import existing_workspace
from tagweave.ingest.updating import Found, add_sources, find_pieces, is_gone, kept_encoder
from tagweave.progress import counted, say
from tagweave.sources.discovery import source_identity
from tagweave.steps.status import describe_counts, describe_waiting, skipped_items
from tagweave.workspace.manifest import Manifest, Source
from tagweave.workspace.relocation import is_at
from tagweave.workspace.store import Workspace

_EXAMPLES_A_REASON = 3

DEFAULT_MIN_SIZE = 32


def add(
    path: Path,
    sources: Sequence[str],
    min_size: int | None,
    encoder: Callable[[EncoderSpec | None], EncoderSpec],
    ray: str | None,
    is_temporary: bool,
    may_wait: bool = False,
) -> tuple[Workspace, set[str]]:
    """`encoder` chooses one, given the workspace's own. Also returns the identities of the sources that were read."""
    # Whatever can be wrong with the input shows before the workspace is made or touched.
    earlier = existing_workspace(path)
    found = _find_sources(earlier.manifest if earlier else Manifest(), sources, min_size)
    spec = encoder(kept_encoder(earlier) if earlier and earlier.manifest.encoder else None)
    if spec.column is not None and sources:
        from tagweave.ingest.given_vectors import check_column

        check_column(spec.column, (source for source, _ in found.values()))
    workspace = earlier or Workspace(path, create=True)
    add_sources(workspace, found, spec, ray, share=is_temporary, may_wait=may_wait)
    if (waiting := workspace.manifest.waiting).scans:
        left = f" Skipped {waiting.skipped:,} (`tagweave status --skipped` lists them)." if waiting.skipped else ""
        say(f"{counted(workspace.manifest.counts['images'], 'image')}. {describe_waiting(waiting.images)}{left}")
        return workspace, set(found)
    say(describe_counts(workspace.manifest.summary))
    if skipped := workspace.manifest.summary["skipped"]:
        say(_describe_skipped(skipped, skipped_items(workspace), is_kept=not is_temporary))
    return workspace, set(found)


def _find_sources(manifest: Manifest, arguments: Sequence[str], min_size: int | None) -> Found:
    """The pieces of the sources named, or of all earlier sources if none is."""
    if min_size is not None and min_size < 1:
        raise InputError(f"The least image size must be 1 or more, not {min_size}.")
    if not arguments and not manifest.sources:
        raise InputError("Name at least one source: an archive, a mirrored site or a folder of images.")
    gone = [source for identity, source in manifest.sources.items() if is_gone(identity)]
    sources = [_named_source(argument, manifest, gone) for argument in arguments]
    for source in () if arguments else manifest.sources.values():
        if source.has_login and source_state(source) == "needs login":
            say(f"Left {source.name} as it was, because it needs its login. {logins.ADVICE}")
        else:
            sources.append(source)
    return find_pieces(replace(source, min_size=min_size or source.min_size) for source in sources)


def choose_encoder(
    encoder: str | os.PathLike[str] | None, full_precision: bool, vector_column: str | None, kept: EncoderSpec | None
) -> EncoderSpec:
    """A workspace keeps its encoder until the user asks for another."""
    name = None if encoder is None else os.fspath(encoder)
    local_path(name or "")
    if vector_column is not None:
        if name is not None or full_precision:
            raise InputError("Your own vectors need no encoder, so --vector-column does not go with its options.")
        return EncoderSpec.of_column(vector_column)
    if kept and name is None and not full_precision:
        return kept
    name = name or (kept.name if kept and kept.column is None else None)
    spec = resolve_encoder(name, full_precision) if name else resolve_encoder(full_precision=full_precision)
    if kept and kept.revision == spec.revision and "full" not in (kept.mode, spec.mode):
        return replace(kept, name=spec.name)  # A newer recipe is no reason to embed everything again.
    return spec


def _named_source(argument: str, manifest: Manifest, gone: Sequence[Source]) -> Source:
    identity, bare = source_identity(argument), logins.remember(argument)
    name = identity.rpartition("/")[2]
    moved = (s for s in gone if s.identity.endswith(f"/{name}") and not logins.is_url(identity) and is_at(s, identity))
    earlier = manifest.sources.get(identity) or next(moved, None) or Source(bare, "", DEFAULT_MIN_SIZE, origin=identity)
    has_login = earlier.has_login or logins.with_login(identity) != identity
    return replace(earlier, argument=bare, base=str(Path.cwd()), has_login=has_login)


def _describe_skipped(counts: Mapping[str, int], items: Iterable[Mapping[str, str]], is_kept: bool) -> str:
    """Each reason with its count and a few examples. `items` are sorted by reason."""
    how = "`tagweave status --skipped` lists them" if is_kept else "with -w DIR, `tagweave status --skipped` lists them"
    lines = [f"Skipped {sum(counts.values()):,} ({how}):"]
    for reason, group in groupby(items, lambda item: item["reason"]):
        examples = [item["address"][:100] for item in islice(group, _EXAMPLES_A_REASON)]
        more = ", ..." if counts[reason] > len(examples) else ""
        lines.append(f"  {reason}: {counts[reason]:,} ({', '.join(examples)}{more})")
    return "\n".join(lines)
