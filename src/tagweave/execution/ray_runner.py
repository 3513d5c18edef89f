"""Work on Ray's tasks and actors. Workers read the sources and write shards on storage that all nodes share."""

import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import ray

from tagweave import logins
from tagweave.errors import InputError, TagweaveError

Job = Callable[[Any], Any]

_RETRIES = 5
_TASKS_AHEAD_A_CORE = 4


class RayRunner:
    def __init__(self, workspace: Path) -> None:
        self._nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not self._nodes:
            raise InputError("The Ray cluster has no node with a CPU to work on.")
        self._require_shared(workspace)

    def map(self, function: Job, items: Sequence[Any], memory: int = 0) -> Iterator[tuple[int, Any]]:
        """Yield (index, result) as tasks end. A node runs only as many at once as it has `memory` for."""
        resources = [node["Resources"] for node in self._nodes]
        memory = min(memory, int(max(node.get("memory", 0) for node in resources)))
        task, shared = ray.remote(max_retries=_RETRIES, memory=memory or None)(_call), ray.put(function)
        started = ((task.remote(shared, logins.known(), items[index]), index) for index in range(len(items)))
        running = dict(islice(started, _TASKS_AHEAD_A_CORE * int(sum(node["CPU"] for node in resources))))
        try:
            while running:
                [done], _ = ray.wait(list(running))
                yield running.pop(done), _result(done)
                running.update(islice(started, 1))
        finally:
            for waiting in running:
                ray.cancel(waiting, force=True)

    @contextmanager
    def actors(self, start: Callable[[int], Any]) -> Iterator["Actors"]:
        """Each actor calls `start` once, with its number of cores, to load what its work needs."""
        pool = Actors(start, *plan_actors([node["Resources"] for node in self._nodes]))
        try:
            yield pool
        finally:
            pool.close()

    def _require_shared(self, workspace: Path) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        exists = ray.remote(num_cpus=0)(Path.exists)
        with tempfile.NamedTemporaryFile(dir=workspace, prefix=".partial-") as marker:
            for node in self._nodes:
                there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                if not ray.get(exists.options(scheduling_strategy=there).remote(Path(marker.name))):
                    raise InputError(
                        f"The Ray node {node['NodeManagerAddress']} cannot see {workspace}. "
                        "Give -w a folder that every node mounts at the same path."
                    )


class Actors:
    """A lost actor is replaced. Only one that has started gets work, so the job outlasts a node that never returns."""

    def __init__(self, start: Callable[[int], Any], count: int, needs: dict[str, int]) -> None:
        self.count, self._start, self._needs = count, start, needs
        self._idle: list[Any] = []
        self._busy: dict[Any, tuple[Any, int | None]] = {}  # By call: the actor, and its item unless it is starting.

    def map(self, work: Callable[[Any, Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Yield (index, `work(what start returned, item)`) as calls end."""
        waiting, left, losses = deque(range(len(items))), len(items), Counter[int | None]()
        while left:
            while len(self._idle) + len(self._busy) < min(self.count, len(items)):
                actor = ray.remote(_EmbedActor).options(**self._needs).remote()
                self._busy[actor.start.remote(self._start, max(self._needs["num_cpus"], 1))] = actor, None
            while self._idle and waiting:
                actor, item = self._idle.pop(), waiting.popleft()
                self._busy[actor.run.remote(work, logins.known(), items[item])] = actor, item
            [done], _ = ray.wait(list(self._busy))
            actor, index = self._busy.pop(done)
            try:
                result = _result(done)
            except ray.exceptions.RayError as error:
                ray.kill(actor)
                losses[index] += 1
                if losses[index] > _RETRIES * (self.count if index is None else 1):
                    raise TagweaveError(f"A Ray worker was lost again and again: {error}") from error
                waiting += [] if index is None else [index]
                continue
            self._idle.append(actor)
            if index is not None:
                left -= 1
                yield index, result

    def close(self) -> None:
        for actor in [*self._idle, *(actor for actor, _ in self._busy.values())]:
            ray.kill(actor)


def plan_actors(nodes: Sequence[dict[str, float]]) -> tuple[int, dict[str, int]]:
    """How many encoders to run, and what each needs: one for each GPU, or else as many as fill the nodes' cores."""
    if with_gpus := [node for node in nodes if node.get("GPU")]:
        cpus = min(int(node["CPU"] // node["GPU"]) for node in with_gpus)
        return sum(int(node["GPU"]) for node in with_gpus), {"num_gpus": 1, "num_cpus": cpus}
    # Each actor holds the weights, so a few large ones are worth a small node's idle cores.
    cores = [int(node["CPU"]) for node in nodes]
    cpus = max(size for size in range(1, max(cores) + 1) if sum(each % size for each in cores) <= sum(cores) / 20)
    return sum(each // cpus for each in cores), {"num_cpus": cpus}


def _result(call: Any) -> Any:
    """An error of the work's own is raised as it would be here."""
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error


def _call(function: Job, urls: Sequence[str], item: Any) -> Any:
    logins.remember_all(urls)
    return function(item)


class _EmbedActor:
    def start(self, start: Callable[[int], Any], cores: int) -> None:
        self._state = start(cores)

    def run(self, work: Callable[[Any, Any], Any], urls: Sequence[str], item: Any) -> Any:
        logins.remember_all(urls)
        return work(self._state, item)
