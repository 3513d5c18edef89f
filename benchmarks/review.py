"""How fast `tagweave review` answers on a large workspace, idle and during refits, and whether it loses verdicts."""

import argparse
import itertools
import random
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from benchmarks.review_workspace import write_workspace
from benchmarks.timing import TAGWEAVE, seconds
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import read_targets

GRID = 96  # The page asks for twice what it shows.
SCREEN = 18
BROWSER_CONNECTIONS = 6
CLIENTS, VERDICTS_A_CLIENT = 8, 50


@contextmanager
def served(*arguments: object) -> Iterator[httpx.Client]:
    """The server ends by a kill, so only what it had put on disk survives."""
    command = [*TAGWEAVE, *arguments, "--port", "0", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address, _, token = server.stdout.readline().strip().partition("?token=")
            headers, hooks = {"Authorization": f"Bearer {token}"}, {"response": [httpx.Response.raise_for_status]}
            with httpx.Client(
                base_url=f"{address}api/", headers=headers, timeout=600, trust_env=False, event_hooks=hooks
            ) as client:
                yield client
        finally:
            server.kill()


class User:
    def __init__(self, client: httpx.Client, hashes: list[str]) -> None:
        self.client, self.hashes, self.random = client, hashes, random.Random(0)
        self.labels = [label["name"] for label in client.get("state").json()["labels"]]

    def fit(self) -> dict:
        return self.client.get("state").json()["fit"]

    def say(self, image: str, label: str, value: bool) -> None:
        self.client.post("verdicts", json={"verdicts": [{"image": image, "label": label, "value": value}]})

    def teach(self) -> None:
        self.say(self.random.choice(self.hashes), self.random.choice(self.labels), self.random.random() < 0.5)

    def settle(self) -> None:
        while (fit := self.fit())["learning"]:
            time.sleep(0.05)
        assert fit["problem"] is None, fit["problem"]

    def look_around(self) -> dict[str, float]:
        """The seconds for each kind of view. No search or thumbnail is asked for twice in a row."""
        label, [image, *screen] = self.random.choice(self.labels), self.random.sample(self.hashes, 1 + SCREEN)
        views = {f"queue: {name}": ("queue", {"queue": name}) for name in ("useful", "top", "suspect", "audit")}
        views |= {"similar images": ("search", {"like": image}), "threshold": ("threshold", {})}
        views |= {"details": (f"images/{image}", {})}
        times = {
            name: seconds(lambda view=view: self.client.get(view[0], params={"label": label, "limit": GRID, **view[1]}))
            for name, view in views.items()
        }
        with ThreadPoolExecutor(BROWSER_CONNECTIONS) as browser:
            thumbnails = [f"images/{image}/thumbnail" for image in screen]
            times[f"{SCREEN} thumbnails"] = seconds(lambda: list(browser.map(self.client.get, thumbnails)))
        return times


def measure(user: User, rounds: int, refitting: bool) -> dict[str, list[float]]:
    samples = defaultdict(list)
    for _ in range(rounds):
        if refitting:  # A verdict a round keeps one refit following another.
            samples["a verdict"].append(seconds(user.teach))
        assert user.fit()["learning"] == refitting
        for name, taken in user.look_around().items():
            samples[name].append(taken)
    return samples


def send_at_once(user: User) -> dict[tuple[int, str], bool]:
    """Returns the verdicts that the server confirmed, by image id and label."""
    images = user.random.sample(range(len(user.hashes)), CLIENTS * VERDICTS_A_CLIENT)
    sent = {cell: user.random.random() < 0.5 for cell in zip(images, itertools.cycle(user.labels))}
    with ThreadPoolExecutor(CLIENTS) as clients:
        taken = seconds(
            lambda: list(clients.map(lambda cell: user.say(user.hashes[cell[0]], cell[1], sent[cell]), sent))
        )
    print(f"{CLIENTS} clients sent {len(sent)} verdicts, one a request, at {len(sent) / taken:.0f} a second")
    return sent


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=100, help="requests of each kind, idle and during refits")
    parser.add_argument("--quick", action="store_true", help="a twentieth of the images, and 20 rounds")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the workspace here, or use the one that is")
    options = parser.parse_args(argv)
    scale, rounds = (0.05, 20) if options.quick else (1, options.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        if not (folder / "work").exists():
            write_workspace(folder, scale, options.labels)
        workspace = Workspace(folder / "work")
        with served("review", "-w", workspace.path) as client:
            user = User(client, workspace.catalog.images.select("sha256").collect()["sha256"].to_list())
            user.look_around()
            for _ in range(2):  # The first refit also loads the features.
                user.teach()
                refit = seconds(user.settle)
            print(f"{len(user.hashes):,} images, {len(user.labels)} labels; a refit takes {refit:.1f} s")
            idle, busy = measure(user, rounds, refitting=False), measure(user, rounds, refitting=True)
            print(f"{'Milliseconds, median / 95th percentile':40}{'idle':>12}{'refitting':>14}")
            for name in busy:
                cells = [np.percentile(phase.get(name, np.nan), [50, 95]) * 1000 for phase in (idle, busy)]
                print(f"{name:40}", *(f"{median:5.0f} /{high:4.0f}  ".replace("nan", "  -") for median, high in cells))
            sent = send_at_once(user)
        truth = read_targets(workspace)
        lost = sum(truth.y[image, truth.labels.index(label)] != value for (image, label), value in sent.items())
        print(f"Lost after a kill of the server: {lost}")
        if lost:
            raise SystemExit(1)


if __name__ == "__main__":
    main()
