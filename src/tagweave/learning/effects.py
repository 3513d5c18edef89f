"""Why each image has its log odds."""

from typing import NamedTuple

from tagweave.arrays import Array

CAUSES = "name", "pixels", "text", "links", "verdict"


class Effects(NamedTuple):
    start: Array  # (K,): the log odds of an average image,
    causes: Array  # (`CAUSES`, n, K): and what each adds to them.
    mentions: Array  # (n, K): the part of the text's effect that comes from its saying the name.
    topics: Array  # (t, K): likewise, for one unit of each column of the text.
