"""A video as a page that shows its frames."""

from tagweave.errors import ItemError
from tagweave.sources.collecting import Capture, Collector, Place
from tagweave.sources.pages.parsing import TITLE_CHARACTERS
from tagweave.sources.printable import tidy
from tagweave.sources.rows import FRAME_MARK, USED, Kind
from tagweave.sources.videos import as_file, read_clip
from tagweave.sources.videos.clips import Clip


def collect_video(
    collector: Collector, capture: Capture, data: bytes, place: Place, host: str | None = None, caption: str = ""
) -> None:
    """For a video inside another file. Accounts for one record, or raises ItemError."""
    with as_file(data) as video:
        collect_clip(collector, capture, read_clip(video), place, host, caption=caption)


def collect_clip(
    collector: Collector,
    capture: Capture,
    clip: Clip | None,
    place: Place,
    host: str | None = None,
    path: str | None = None,
    caption: str = "",
) -> None:
    """Accounts for one record, or raises ItemError."""
    if clip is None:
        return collector.other()
    if not clip.stills:
        raise ItemError("damaged video", clip.problem) if clip.problem else ItemError("blank video")
    keys = []
    for still in clip.stills:
        moment = FRAME_MARK + f"{still.seconds:.2f}".rstrip("0").rstrip(".")
        frame = capture._replace(
            key=capture.key + moment, address=capture.address + moment, digest=None, record_id=None
        )
        collector.part(frame, still.jpeg, place, path=path, mark=still.mark)
        keys.append(frame.key)
    collector.rows["pages"].append((*capture, host, tidy(clip.title, TITLE_CHARACTERS), caption, False))
    blank = [""] * len(keys)
    collector.refer(capture.as_referrer(place), keys, [None] * len(keys), [int(Kind.IMAGE)] * len(keys), blank, blank)
    if clip.problem:
        collector.skip(capture.address, ItemError("partly read video", clip.problem))
    else:
        collector.outcomes[USED] += 1
