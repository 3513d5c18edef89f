"""A workspace folder: what lies where, who may write, and how a change is committed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tagweave.errors import InputError, TagweaveError
from tagweave.files import PARTIAL_PREFIX, delete, discard_all_but
from tagweave.workspace.fits import SCORE_FOLDER, Fit, FitHeader, is_cut, read_fit, read_fit_header, write_fit
from tagweave.workspace.manifest import FORMAT, MANIFEST_NAME, Manifest
from tagweave.workspace.relocation import followed, settled
from tagweave.workspace.verdicts.log import VerdictStore

if TYPE_CHECKING:
    from tagweave.workspace.catalog import Catalog
    from tagweave.workspace.vectors import Vectors, VectorShards


class BusyError(TagweaveError):
    """Another process is the workspace's writer."""


class Workspace:
    """The state of a workspace as of opening it, or of the latest `reload`, `writing` or `commit`.

    `stored` is the manifest on disk. `manifest` differs from it if sources have moved along with the workspace.
    """

    def __init__(self, path: Path | str, *, create: bool = False, vector_folder: Path | None = None) -> None:
        self.path = Path(path).absolute()
        self.home = self.path.resolve()
        self.catalog_problem: Exception | None = None  # Why the catalog, which must be made again, could not be.
        self.scan_folder = self.path / "scans"
        self.catalog_folder = self.path / "catalogs"
        self.vector_folder = vector_folder or self.path / "vectors"
        self.fit_file = self.path / "fit.safetensors"
        if not (self.path / MANIFEST_NAME).exists():
            if not create:
                raise InputError(f"There is no workspace at {path}. Start one with `tagweave add SOURCE`.")
            self._create()
        self.reload()

    def _create(self) -> None:
        # Clean-ups delete what they do not recognise, so a folder with the user's own files must not become one.
        if self.path.is_file() or any(not child.name.startswith(".") for child in self.path.glob("*")):
            raise InputError(f"{self.path} holds other files. Choose a new or empty folder for the workspace.")
        Manifest().write(self.path)

    def reload(self) -> None:
        stored = Manifest.read(self.path)
        if stored.format == 1:
            from tagweave.workspace.format_1.manifest import located

            stored = located(stored, self.home)
        self.stored, self.manifest = stored, followed(stored, self.home)

    @property
    def is_old(self) -> bool:
        return self.stored.format < FORMAT

    @property
    def has_moved(self) -> bool:
        return self.stored.home not in ("", str(self.home))

    @cached_property
    def verdicts(self) -> VerdictStore:
        return VerdictStore(self.path / "verdicts.sqlite", self.stored if self.is_old else None)

    @property
    def encoder(self) -> dict[str, Any]:
        """The encoder's specification, as JSON."""
        if self.manifest.encoder is None:
            raise self._empty()
        return self.manifest.encoder

    @property
    def catalog(self) -> "Catalog":
        from tagweave.workspace.catalog import Catalog

        if self.manifest.catalog is None:
            raise self._empty()
        if self.catalog_problem:
            raise self.catalog_problem
        return Catalog(self.catalog_folder / self.manifest.catalog, self.manifest.summary)

    @property
    def vectors(self) -> "Vectors":
        from tagweave.workspace.vectors import Vectors

        return Vectors(self.catalog.folder, self.vector_shards(self.manifest.summary["encoder_key"]))

    @property
    def cache(self) -> Path:
        self.catalog.cache.mkdir(exist_ok=True)
        return self.catalog.cache

    def vector_shards(self, encoder_key: str) -> "VectorShards":
        from tagweave.workspace.vectors import VectorShards

        return VectorShards(self.vector_folder / encoder_key)

    def fit_header(self) -> FitHeader | None:
        return read_fit_header(self.fit_file) if self.fit_file.exists() and not is_cut(self.fit_file) else None

    def load_fit(self) -> Fit | None:
        """The latest fit, if its rows are those of the present catalog. Verdicts may have come since."""
        header = self.fit_header()
        return read_fit(self.fit_file) if header and header.catalog == self.manifest.catalog else None

    def save_fit(self, fit: Fit, verdict_revision: int) -> None:
        """Store a fit, with the `verdicts.revision()` that was read before its verdicts were."""
        write_fit(self.fit_file, fit, self.catalog.version, verdict_revision)
        discard_all_but(self.path / SCORE_FOLDER, {fit.folder})

    def stale_reason(self) -> str | None:
        """Why the stored fit does not describe the workspace, or None if it does."""
        header = self.fit_header()
        if header is None:
            return "nothing has been fitted"
        if header.catalog != self.manifest.catalog:
            return "the sources have changed since the last fit"
        if header.verdict_revision != self.verdicts.revision():
            return "the labels have changed since the last fit"
        return None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The operating system frees the lock if the process dies. Verdicts need no lock."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", timeout=2)  # Review takes it for a moment around each refit.
        try:
            lock.acquire()
        except Timeout:
            raise BusyError(f"Another tagweave is writing to {self.path}. Try again when it has ended.") from None
        try:
            self.reload()
            for pattern in ("", "scans/", "catalogs/", "vectors/*/"):
                for leftover in self.path.glob(f"{pattern}{PARTIAL_PREFIX}*"):
                    delete(leftover)
            yield
        finally:
            lock.release()

    def commit(self, manifest: Manifest) -> None:
        manifest.write(self.path)
        self.stored, self.manifest = manifest, followed(manifest, self.home)

    def settle(self, manifest: Manifest) -> None:
        """Commit a manifest whose sources are where it says, as seen from the workspace's present place."""
        self.commit(settled(manifest, self.home))

    def discard_unused(self, spare_catalog: str | None) -> None:
        """Delete the scans and catalogs that the manifest does not name. A reader may still use `spare_catalog`."""
        from tagweave.workspace.scans.packing import tidy_scans

        tidy_scans(self.scan_folder, [name for source in self.manifest.sources.values() for name in source.scans])
        discard_all_but(self.catalog_folder, {self.manifest.catalog, spare_catalog})

    def _empty(self) -> InputError:
        return InputError(f"The workspace {self.path} has no images yet. Run `tagweave add SOURCE`.")
