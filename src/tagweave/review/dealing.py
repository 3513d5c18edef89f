"""Which images each open page holds, so that two people are not asked about the same ones."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from tagweave.review.http import schemas

SECONDS_A_HAND = 90  # A browser lets a hidden tab ask only once a minute.


@dataclass
class _Hand:
    label: str
    images: list[str]
    expires: float


class Dealer:
    """Only a courtesy, so it lives in memory: the log decides whose verdict counts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._hands: dict[str, _Hand] = {}

    def deal(self, client: str, label: str, choose: Callable[[list[str]], schemas.Deal]) -> schemas.Deal:
        """`choose` gets the SHA-256 of each image that another client holds for this label."""
        with self._lock:
            now = time.monotonic()
            self._hands = {other: hand for other, hand in self._hands.items() if hand.expires > now and other != client}
            deal = choose([image for hand in self._hands.values() if hand.label == label for image in hand.images])
            self._hands[client] = _Hand(label, [image.sha256 for image in deal.images], now + SECONDS_A_HAND)
        return deal

    def renew(self, client: str) -> None:
        if hand := self._hands.get(client):
            hand.expires = time.monotonic() + SECONDS_A_HAND
