"""`tagweave status`: what a workspace holds, read without loading any table unless it has an audit."""

from collections.abc import Iterator, Mapping
from typing import Any

from tagweave.ingest.freshness import source_state
from tagweave.progress import counted
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.label_files import present_place

_COUNTS = "pages", "links", "images", "addresses", "folders", "near_duplicates", "missing"


def read_status(workspace: Workspace) -> dict[str, Any]:
    manifest, history, header = workspace.manifest, workspace.verdicts.history(), workspace.fit_header()
    counts = {name: manifest.counts.get(name, 0) for name in _COUNTS}
    sources = [{"source": source.name, "state": source_state(source)} for source in manifest.sources.values()]
    is_stale = (
        workspace.stale_reason()
        or manifest.waiting.scans
        or any(source["state"] in ("changed", "missing") for source in sources)
    )
    return counts | {
        "embedded": counts["images"],  # An image enters the catalog together with its vector.
        "skipped": manifest.summary.get("skipped", {}),
        "records": manifest.summary.get("records", {}),
        "sources": sources,
        "unfinished": manifest.unfinished,
        "waiting": manifest.waiting.images if manifest.waiting.scans else None,
        "encoder": manifest.encoder and manifest.encoder["name"],
        "labels": sorted(history.labels),
        "parents": history.taxonomy.parents,
        "one_of": history.taxonomy.groups,
        "label_files": [str(present_place(imported, workspace.path)) for _, imported in history.imports.values()],
        "labelled": workspace.verdicts.count(),
        "fit": "none" if header is None else "stale" if is_stale else "current",
        "audits": _audits(workspace) if history.audited else {},
    }


def skipped_items(workspace: Workspace) -> Iterator[dict[str, str]]:
    for part in workspace.catalog.skipped.collect_batches():
        yield from part.iter_rows(named=True)


def _audits(workspace: Workspace) -> dict[str, Any]:
    from tagweave.review.audits.thresholds import audit_records, read_thresholds

    fit = None if workspace.catalog_problem else workspace.load_fit()
    return audit_records(read_thresholds(workspace, fit), fit.settings.precision) if fit else {}


def describe_counts(counts: Mapping[str, Any]) -> str:
    folders = f" ({counts['folders']:,} of them folders)" if counts["folders"] else ""
    images, pages, links = (counted(counts[f"{noun}s"], noun) for noun in ("image", "page", "link"))
    return f"{images}, {pages}{folders}, {links}."


def describe_waiting(images: int) -> str:
    return f"The newest {images:,} are embedded, and the next command that needs them joins them with the rest."
