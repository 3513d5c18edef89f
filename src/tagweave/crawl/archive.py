"""The WARC file that a crawl writes. It is also all the state that a crawl needs to resume."""

import base64
import gzip
import hashlib
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from tagweave.errors import InputError, TagweaveError
from tagweave.files import PARTIAL_PREFIX, atomic
from tagweave.sources import limits
from tagweave.sources.archives.records import parse_fields

_BLANK_LINE = b"\r\n\r\n"
_SOFTWARE = b"software: tagweave"


class Archive:
    """One gzip member a record, as the WARC standard recommends, so that a torn last record can be cut off."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets: dict[str, int] = {}
        self.end = 0  # Of the last whole record.
        while record := _record_at(file, self.end):
            if url := parse_fields(record.partition(_BLANK_LINE)[0]).get(b"warc-target-uri"):
                self._offsets[url.strip().decode()] = self.end
            self.end = file.tell()

    def __len__(self) -> int:
        return len(self._offsets)

    def begin(self, user_agent: str) -> None:
        self._file.truncate(self.end)
        if not self.end:
            fields = f"format: WARC File Format 1.1\r\nrobots: obey\r\nhttp-header-user-agent: {user_agent}\r\n"
            self._append("warcinfo", {"Content-Type": "application/warc-fields"}, _SOFTWARE + b"\r\n" + fields.encode())

    def stored(self, url: str) -> bytes | None:
        """The HTTP response that was stored for `url`."""
        record = _record_at(self._file, self._offsets[url]) if url in self._offsets else None
        return record and record.partition(_BLANK_LINE)[2].removesuffix(_BLANK_LINE)

    def store(self, url: str, response: bytes) -> None:
        start = self.end
        fields = {
            "WARC-Target-URI": url,
            "WARC-Payload-Digest": _digest(response.partition(_BLANK_LINE)[2]),
            "Content-Type": "application/http; msgtype=response",
        }
        self._append("response", fields, response)
        self._offsets[url] = start

    def _append(self, kind: str, fields: dict[str, str], block: bytes) -> None:
        fields = {
            "WARC-Type": kind,
            "WARC-Record-ID": f"<{uuid.uuid4().urn}>",
            "WARC-Date": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            **fields,
            "WARC-Block-Digest": _digest(block),
            "Content-Length": str(len(block)),
        }
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self._file.seek(self.end)
        self._file.write(gzip.compress(f"WARC/1.1\r\n{head}\r\n".encode() + block + _BLANK_LINE, 6, mtime=0))
        self._file.flush()
        self.end = self._file.tell()


def _digest(data: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _record_at(file: BinaryIO, offset: int) -> bytes | None:
    """Leaves the file at the record's end. None if there is no whole record."""
    file.seek(offset)
    decompressor, parts, size = zlib.decompressobj(wbits=31), [], 0
    try:
        while not decompressor.eof and size <= limits.RECORD_BYTES and (chunk := file.read(1 << 15)):
            parts.append(decompressor.decompress(chunk))
            size += len(parts[-1])
    except zlib.error:
        return None
    file.seek(-len(decompressor.unused_data), os.SEEK_CUR)
    return b"".join(parts) if decompressor.eof else None


@contextmanager
def open_archive(output: Path, user_agent: str) -> Iterator[Archive]:
    """Work on a hidden copy. It takes `output`'s place when the crawl ends, or stops with something to show."""
    if not output.name.lower().endswith(".warc.gz") or output.is_dir():
        raise InputError(f"{output}: the output of a crawl must be a file whose name ends in .warc.gz")
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(PARTIAL_PREFIX + output.name)
    with _only_writer(output):
        if output.exists():
            _check_is_ours(output)
        was_killed = partial.exists()
        if output.exists() and not was_killed:
            with atomic(partial) as copy:
                shutil.copy(output, copy)
        partial.touch()
        with partial.open("r+b") as file:
            archive = Archive(file)
            if output.exists() and archive.end < output.stat().st_size:
                file.close()
                if not was_killed:
                    partial.unlink()
                raise InputError(f"{output}: it is damaged, or changed since a crawl stopped; give -o another name")
            finished = False
            try:
                archive.begin(user_agent)
                yield archive
                finished = True
            finally:
                with suppress(OSError):  # On a full disk, the buffer still holds the record that did not fit.
                    file.close()
                _publish(partial, output, archive.end if finished or len(archive) else 0)


def _publish(partial: Path, output: Path, size: int) -> None:
    if not size:
        partial.unlink()
        return
    with partial.open("r+b") as file:
        file.truncate(size)
        os.fsync(file.fileno())
    partial.replace(output)


@contextmanager
def _only_writer(output: Path) -> Iterator[None]:
    lock = FileLock(output.with_name(f"{PARTIAL_PREFIX}{output.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise TagweaveError(f"{output}: another crawl is writing it") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _check_is_ours(output: Path) -> None:
    with output.open("rb") as file:
        first = _record_at(file, 0) or b""
    if output.stat().st_size and not first.partition(_BLANK_LINE)[2].startswith(_SOFTWARE):
        raise InputError(f"{output}: it exists and was not written by `tagweave crawl`; give -o another name")
