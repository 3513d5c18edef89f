"""Decoding with PyAV. FFmpeg gets one open file and one kind of container, and may open nothing else."""

import hashlib
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import av
import numpy as np
from PIL import Image

from tagweave.errors import ItemError
from tagweave.sources import limits, storage
from tagweave.sources.pictures import HEAD_BYTES
from tagweave.sources.pictures.formats import check_size
from tagweave.sources.pictures.identity import FRAME_COMMENT
from tagweave.sources.videos.clips import Clip, Still, container_of
from tagweave.sources.videos.shots import Look, keyframes

_LOOKS_A_SECOND = 4
_ROWS, _COLUMNS, _CELL = 18, 32, 4
_LONGEST_SIDE = 1920
_MOST_PIXELS = 8192 * 8192
_SECONDS_MISSING = 2  # A clip that ends this much before its stated length is cut short.


def read_clip(path: str) -> Clip | None:
    stills, problem, looks = list[Still](), "", _Looks()
    with _opened(path) as (container, stream):
        if stream is None:
            return None
        stream.codec_context.skip_frame = "NONREF"  # No other frame depends on these.
        for look in islice(keyframes(looks.of(stream)), limits.VIDEO_FRAMES):
            stills.append(Still(look.seconds, mark := _mark(look.frame), _jpeg(look.frame, stream, mark)))
        if len(stills) == limits.VIDEO_FRAMES or looks.seconds >= limits.VIDEO_SECONDS:
            problem = f"over the limit of {limits.VIDEO_FRAMES:,} frames or {limits.VIDEO_SECONDS // 3600} hours"
        elif looks.is_damaged or 0.9 * _stated_seconds(stream) - _SECONDS_MISSING > looks.seconds + looks.longest_gap:
            problem = "it is damaged or cut short"
        problem = problem and f"{problem}; read up to {looks.seconds:.0f} s"
        return Clip(container.metadata.get("title", ""), looks.seconds, stills, problem)


def read_still(path: str, mark: str) -> bytes:
    stamp = int(mark.partition(" ")[0])
    for may_seek in True, False:  # Some files have no index, or a wrong one.
        with _opened(path) as (container, stream), suppress(av.FFmpegError):
            if stream is not None:
                stream.codec_context.skip_frame = "NONREF"
                if may_seek:
                    container.seek(stamp, stream=stream)
                for frame in _Looks().frames(stream):
                    if frame.pts == stamp and _mark(frame) == mark:
                        return _jpeg(frame, stream, mark)
                    if frame.pts > stamp:
                        break
    raise ItemError(storage.CHANGED)


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, Any]]:
    """The container, and its video stream if it has one."""
    try:
        with storage.open_file(path) as file:
            kind = container_of(file.read(HEAD_BYTES))
            file.seek(0)
            options = {"protocol_whitelist": "none", "max_pixels": str(_MOST_PIXELS)}
            with av.open(file, "r", kind or "mov", options, metadata_errors="replace", io_open=_refuse) as container:
                streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
                for stream in streams[:1]:
                    if stream.codec_context is None:
                        raise ItemError("unsupported video format", "there is no decoder for it")
                    stream.thread_type, stream.codec_context.options = "AUTO", options
                yield container, next(iter(streams), None)
    except av.FFmpegError as error:
        raise ItemError("damaged video", error.strerror or "") from error
    except OSError as error:
        raise ItemError(storage.UNREADABLE, error.strerror or str(error)) from error


def _stated_seconds(stream: Any) -> float:
    """Of a cut AVI file, FFmpeg guesses the duration from its size, and only the number of frames is the header's."""
    seconds = stream.duration * stream.time_base if stream.duration else (stream.container.duration or 0) / av.time_base
    return float(max(seconds, stream.frames * stream.time_base if stream.container.format.name == "avi" else 0))


def _refuse(*request: object) -> Any:
    raise ItemError("damaged video", "it refers to another file")


class _Looks:
    """A stream's frames, and how far they have gone."""

    def __init__(self) -> None:
        self.seconds, self.longest_gap, self.is_damaged = 0.0, 0.0, False

    def frames(self, stream: Any) -> Iterator[Any]:
        try:
            for packet in stream.container.demux(stream):
                try:
                    yield from (frame for frame in packet.decode() if frame.pts is not None)
                except av.FFmpegError:
                    self.is_damaged = True
        except av.FFmpegError:
            self.is_damaged = True

    def of(self, stream: Any) -> Iterator[Look]:
        due, start = -math.inf, stream.start_time or 0
        for frame in self.frames(stream):
            seconds = max(float((frame.pts - start) * stream.time_base), 0)
            self.seconds, self.longest_gap = seconds, max(self.longest_gap, seconds - self.seconds)
            if seconds >= limits.VIDEO_SECONDS:
                return
            if seconds >= due and not frame.is_corrupt:
                due = seconds + 0.9 / _LOOKS_A_SECOND
                small = frame.to_ndarray(
                    width=_COLUMNS * _CELL, height=_ROWS * _CELL, format="rgb24", interpolation="FAST_BILINEAR"
                )
                cells = small.reshape(_ROWS, _CELL, _COLUMNS, _CELL, 3).mean(axis=(1, 3), dtype=np.float32)
                yield Look(seconds, cells, frame)


def _mark(frame: Any) -> str:
    """Decoders give the same pixels in every version, which JPEG encoders do not."""
    plane = frame.planes[0]
    row_bytes = plane.width * -(-frame.format.components[0].bits // 8)
    rows = np.frombuffer(plane, np.uint8, plane.height * abs(plane.line_size)).reshape(plane.height, -1)
    return f"{frame.pts} {hashlib.sha256(rows[:, :row_bytes].tobytes()).hexdigest()[:32]}"


def _jpeg(frame: Any, stream: Any, mark: str) -> bytes:
    """As a player shows it."""
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
    scale = min(1, _LONGEST_SIDE / max(width, height))
    check_size(*(size := (round(width * scale), round(height * scale))), "JPEG")
    image: Image.Image = frame.to_image(width=size[0], height=size[1], interpolation="BICUBIC")
    image = image.rotate(90 * round(frame.rotation / 90), expand=True)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=90, comment=FRAME_COMMENT + mark.encode())
    return jpeg.getvalue()
