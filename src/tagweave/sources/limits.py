"""What one item may cost. An item beyond a limit is skipped and listed; docs/sources.md states them."""

MIB = 1 << 20

FILE_BYTES = 1024 * MIB
RECORD_BYTES = 256 * MIB
HEADER_BYTES = 256 * 1024
DECODED_BODY_BYTES = 128 * MIB
BODY_CHUNKS = 1_000_000

# A compressed stream is a bomb once it is both this large and this many times its stored size.
BOMB_BYTES = 128 * MIB
BOMB_RATIO = 200

PAGE_BYTES = 32 * MIB
PAGE_TAGS = 1_000_000
PAGE_IMAGES = 100_000
TAGS_TIMES_DEPTH = 10**9  # The parser searches all open elements for a stray end tag.
VIDEO_SECONDS = 6 * 3600
VIDEO_FRAMES = 3000
URL_CHARACTERS = 8192
REDIRECTS = 20


def is_bomb(stored: int, expanded: int) -> bool:
    return expanded > BOMB_BYTES and expanded > BOMB_RATIO * stored


def over(limit: int) -> str:
    return f"over the limit of {limit // MIB:,} MiB"
