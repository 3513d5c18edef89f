"""Which of a workspace's derived files are cut or gone. It takes one look at each, and reads no table."""

from tagweave.workspace.fits import is_cut
from tagweave.workspace.manifest import Source
from tagweave.workspace.scans.index import ScanIndex
from tagweave.workspace.seals import catalog_seal, has_sizes
from tagweave.workspace.store import Workspace


def damaged_parts(workspace: Workspace) -> list[str]:
    """Some of "scans", "vectors", "catalog" and "fit"."""
    manifest = workspace.manifest
    if manifest.catalog is None:
        return []
    seal = catalog_seal(workspace.catalog_folder / manifest.catalog)
    shard_folder = workspace.vector_folder / manifest.summary["encoder_key"]
    index = ScanIndex(workspace.scan_folder)
    is_damaged = {
        "scans": not all(has_scans(index, source) for source in manifest.sources.values()),
        "vectors": seal is not None and not has_sizes(shard_folder, seal.shards),
        "catalog": seal is None,
        "fit": is_cut(workspace.fit_file),
    }
    return [part for part in is_damaged if is_damaged[part]]


def has_scans(index: ScanIndex, source: Source) -> bool:
    return all(map(index.seal, source.scans))
