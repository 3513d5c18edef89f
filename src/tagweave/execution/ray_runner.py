"""Work on Ray Data. Workers read the sources and write shards on storage that all nodes share."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ray

from tagweave import logins
from tagweave.errors import InputError

Job = Callable[[Any], Any]

_RETRIES = 5


class RayRunner:
    def __init__(self, workspace: Path) -> None:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        self._nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not self._nodes:
            raise InputError("The Ray cluster has no node with a CPU to work on.")
        self._require_shared(workspace)
        self.actors, self._needs = plan_actors([node["Resources"] for node in self._nodes])

    def map(self, function: Job, items: Sequence[Any], **options: Any) -> Iterator[tuple[int, Any]]:
        """Yield (index, result) as tasks end."""
        return _map(_indexed(function, logins.known()), items, max_retries=_RETRIES, **options)

    def map_large(self, function: Job, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """One item at a time on each node."""
        return self.map(function, items, num_cpus=min(node["Resources"]["CPU"] for node in self._nodes))

    def map_on_actors(self, start: Callable[[], Job], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each of the `actors` calls `start` once, to load what its function needs."""
        # A pool that may shrink to one actor carries on when a node is lost for good.
        pool = ray.data.ActorPoolStrategy(min_size=1, initial_size=self.actors, max_size=self.actors)
        arguments = start, logins.known()
        return _map(
            _EmbedActor, items, compute=pool, fn_constructor_args=arguments, max_task_retries=_RETRIES, **self._needs
        )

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


def plan_actors(nodes: Sequence[dict[str, float]]) -> tuple[int, dict[str, int]]:
    """How many encoders to run, and what each needs: one for each GPU, or else one for each node."""
    if with_gpus := [node for node in nodes if node.get("GPU")]:
        cpus = min(int(node["CPU"] // node["GPU"]) for node in with_gpus)
        return sum(int(node["GPU"]) for node in with_gpus), {"num_gpus": 1, "num_cpus": cpus}
    cpus = min(int(node["CPU"]) for node in nodes)
    return sum(int(node["CPU"] // cpus) for node in nodes), {"num_cpus": cpus}


def _indexed(function: Job, urls: Sequence[str]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    # Pickled both ways, since Ray Data keeps rows as Arrow columns.
    def task(row: dict[str, Any]) -> dict[str, Any]:
        logins.remember_all(urls)
        return {"index": row["index"], "result": ray.cloudpickle.dumps(function(ray.cloudpickle.loads(row["item"])))}

    return task


def _map(function: Callable[..., Any], items: Sequence[Any], **options: Any) -> Iterator[tuple[int, Any]]:
    tasks = [{"index": index, "item": ray.cloudpickle.dumps(item)} for index, item in enumerate(items)]
    for row in ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(function, **options).iter_rows():
        yield row["index"], ray.cloudpickle.loads(row["result"])


class _EmbedActor:
    def __init__(self, start: Callable[[], Job], urls: Sequence[str]) -> None:
        self._task = _indexed(start(), urls)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return self._task(row)
