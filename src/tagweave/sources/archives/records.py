"""WARC and ARC records. Damage costs the record that it hits: reading goes on at the next one."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.archives.stream import Position, Stream
from tagweave.sources.printable import header_text

Fields = dict[bytes, bytes]

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"\n([\w-]++)[ \t]*+:[ \t]*+([^\r\n]*+)")
_FOLD = re.compile(rb"\r?\n[ \t]++(?=\S)")
_PADDING = re.compile(rb"[\r\n\0 ]*+")
_WARC_LINE = rb"WARC/[01]\.\d\d?\r?\n"
_ARC_LINE = rb"([a-z]{2,10}:[^\n]{0,8192}?) [\da-f.:-]{1,45} (\d{12,16})(?>( [^\n]{0,512})? (\d{1,15})\r?\n)"
_ARC_HEADER = re.compile(_ARC_LINE, re.IGNORECASE)
_USUAL_HEADER_BYTES = 1024
_LOOKAHEAD = 10_000


class Record(NamedTuple):
    """`fields` has WARC's names in lower case. Of a record over the size limit, `block` is only the start."""

    position: Position
    fields: Fields
    block: bytes
    length: int

    @property
    def url(self) -> str:
        return url_field(self.fields, b"warc-target-uri")


class Damage(NamedTuple):
    url: str
    error: ItemError


class Dialect(NamedTuple):
    header: re.Pattern[bytes]
    next_record: re.Pattern[bytes]
    read_fields: Callable[[Stream], Fields | None]


def parse_fields(header: bytes) -> Fields:
    """The named lines of a WARC or HTTP header, each of which may go on in indented ones."""
    return {name.lower(): value for name, value in _FIELD.findall(_FOLD.sub(b" ", header))}


def header_end(data: bytes, start: int) -> int | None:
    match = _BLANK_LINE.search(data, start, start + limits.HEADER_BYTES)
    return match.end() if match else None


def url_field(fields: Fields, name: bytes) -> str:
    """WARC 1.0's grammar, which wget followed, puts angle brackets around URLs."""
    value = fields.get(name, b"").strip()
    return header_text(value[1:-1] if value.startswith(b"<") and value.endswith(b">") else value)


def read_records(stream: Stream, dialect: Dialect) -> Iterator[Record | Damage]:
    while True:
        if _pass_padding(stream):
            yield read_record(stream, dialect)
        elif damage := stream.resume():
            yield Damage("", damage)
        else:
            return


def read_record(stream: Stream, dialect: Dialect) -> Record | Damage:
    position = stream.position()
    fields = dialect.read_fields(stream)
    declared = fields.get(b"content-length", b"").strip() if fields else b""
    if not fields or not declared.isdigit() or len(declared) > 18:
        stream.at += 0 if fields else min(1, len(stream.data) - stream.at)
        return _damage(stream, dialect, fields or {}, position)
    length = int(declared)
    if length > limits.RECORD_BYTES:
        return _oversized(stream, dialect, Record(position, fields, stream.peek(limits.HEADER_BYTES), length))
    if (true_length := _block_length(stream, dialect, length)) is None:
        return _with_wrong_length(stream, dialect, Record(position, fields, b"", length))
    return Record(position, fields, stream.read(true_length), true_length)


def extent(stream: Stream, record: Record) -> tuple[int | None, int | None]:
    """The offset and length in its file of the record that was just read, as a CDX index has them."""
    start = stream.offset_of(record.position)
    if stream.is_compressed and not _pass_padding(stream):
        end = None if stream.damage else stream.file_offset()
    else:
        end = stream.offset_of(stream.position())
    return start, None if start is None or end is None else end - start


def _pass_padding(stream: Stream) -> bool:
    while stream.need(1):
        stream.at = _padding_end(stream.data, stream.at)
        if stream.at < len(stream.data):
            return True
    return False


def _padding_end(data: bytes, start: int) -> int:
    match = _PADDING.match(data, start)
    return match.end() if match else start


def _block_length(stream: Stream, dialect: Dialect, length: int) -> int | None:
    """None unless the record's end, or the file's, comes `length` bytes on."""
    stream.need(length + 4)
    if stream.data.startswith(b"\r\n\r\n", stream.at + length):
        return length
    stream.need(length + _LOOKAHEAD)
    if stream.at + length > len(stream.data):
        return None
    ahead = stream.data[stream.at + length : stream.at + length + _LOOKAHEAD]
    following = ahead.lstrip(b"\r\n\0 ")
    if following and not dialect.header.match(following):
        return None
    gap = len(ahead) - len(following)
    counts_its_end = (
        dialect is WARC and gap < 4 and stream.data.endswith(b"\r\n\r\n", stream.at, stream.at + length + gap)
    )
    return length + gap - 4 if counts_its_end else length


def _with_wrong_length(stream: Stream, dialect: Dialect, record: Record) -> Record | Damage:
    """Some writers miscount. The block is whole if a proper end of record comes right before the next header."""
    match = dialect.next_record.search(stream.data, stream.at, stream.at + record.length + _LOOKAHEAD)
    end = match.start(1) if match else len(stream.data)
    is_near = abs(end - stream.at - record.length) < _LOOKAHEAD
    if is_near and not (stream.damage and not match) and stream.data.endswith(b"\r\n\r\n", stream.at, end):
        block = stream.read(end - stream.at)[:-4]
        return Record(record.position, record.fields, block, len(block))
    return _damage(stream, dialect, record.fields, record.position)


def _oversized(stream: Stream, dialect: Dialect, record: Record) -> Record | Damage:
    block_start = stream.position()
    if stream.skip(record.length, stop=dialect.header) and _block_length(stream, dialect, 0) is not None:
        return record
    if not stream.is_compressed:
        stream.move_to(block_start)
    elif dialect.header.match(stream.data, stream.at):
        return Damage(record.url, ItemError("damaged record", "it is shorter than its header says"))
    return _damage(stream, dialect, record.fields, record.position)


def _damage(stream: Stream, dialect: Dialect, fields: Fields, position: Position) -> Damage:
    where = f"at byte {position[0] if stream.is_compressed else position[1]:,}"
    if stream.find(dialect.next_record):
        error = ItemError("damaged record", where)
    else:
        error = stream.resume() or ItemError("truncated archive", f"the file ends inside the record {where}")
    return Damage(url_field(fields, b"warc-target-uri"), error)


def _warc_fields(stream: Stream) -> Fields | None:
    end = header_end(stream.data, stream.at)
    for enough in _USUAL_HEADER_BYTES, limits.HEADER_BYTES:  # Over a network, each byte counts.
        if end is None:
            stream.need(enough)
            end = header_end(stream.data, stream.at)
    if end is None or not stream.data.startswith(b"WARC/", stream.at):
        return None
    header = stream.data[stream.at : end]
    if header.count(b"WARC/") > 1 and WARC.next_record.search(header, 1):
        return None  # This header was cut, and the next record's runs on from it.
    stream.at = end
    return parse_fields(header)


def _arc_fields(stream: Stream) -> Fields | None:
    """An ARC header line, under the names that WARC gives to its parts."""
    stream.need(_LOOKAHEAD)
    if not (match := _ARC_HEADER.match(stream.data, stream.at)):
        return None
    url, date, middle, length = match.groups(b"")
    stream.at = match.end()
    date = date.ljust(14, b"0")
    return {
        b"warc-type": b"warcinfo" if url.startswith(b"filedesc:") else b"response",
        b"warc-target-uri": url,
        b"warc-date": b"%s-%s-%sT%s:%s:%sZ" % (date[:4], date[4:6], date[6:8], date[8:10], date[10:12], date[12:14]),
        b"content-type": middle.strip().partition(b" ")[0],
        b"content-length": length,
    }


WARC = Dialect(re.compile(_WARC_LINE), re.compile(rb"(%s)(?i:WARC-|Content-)" % _WARC_LINE), _warc_fields)
ARC = Dialect(_ARC_HEADER, re.compile(rb"\n(?=(%s))" % _ARC_LINE), _arc_fields)
DIALECTS = {"warc": WARC, "arc": ARC}
