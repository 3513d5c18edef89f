"""Videos, as one frame for each shot. The decoder runs in a process of its own, where a crash costs one video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tagweave.execution.pool import isolated
from tagweave.sources.videos.clips import Clip

_SECONDS_A_VIDEO, _SECONDS_A_FRAME = 3600, 120


def read_clip(path: str) -> Clip | None:
    """None if it has only sound. Raises ItemError."""
    return isolated(_read_clip, path, _SECONDS_A_VIDEO)


def read_still(path: str, mark: str) -> bytes:
    """Raises ItemError."""
    return isolated(_read_still, (path, mark), _SECONDS_A_FRAME)


@contextmanager
def as_file(data: bytes) -> Iterator[str]:
    """For a video from an archive, which would otherwise travel to the decoder once for each frame."""
    with TemporaryDirectory(prefix="tagweave-") as folder:
        Path(folder, "video").write_bytes(data)
        yield Path(folder, "video").as_posix()


def _read_clip(path: str) -> Clip | None:
    from tagweave.sources.videos import decoding

    return decoding.read_clip(path)


def _read_still(job: tuple[str, str]) -> bytes:
    from tagweave.sources.videos import decoding

    return decoding.read_still(*job)
