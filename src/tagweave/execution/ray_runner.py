"""Work on Ray Data. Workers read the sources and write shards on storage that all nodes share."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import ray

from tagweave import logins
from tagweave.errors import InputError, ItemError
from tagweave.features.embedding import Embedder
from tagweave.features.encoder import EncoderSpec
from tagweave.ingest.shards import Failure, ScanJob, Stores, embed_to_shards, scan_to_shard
from tagweave.progress import Advance

_MOST_IMAGES_A_TASK = 2048
_TASKS_AN_ACTOR = 4  # At least, so that actors end together.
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

    def _map(self, function: Callable[..., Any], items: Sequence[Any], **options: Any) -> Iterator[tuple[int, Any]]:
        """Yield (index, result) as tasks end. `function` may be a class, whose instances live in actors."""
        if not isinstance(function, type):
            function, options = _indexed(function, logins.known()), {"max_retries": _RETRIES} | options
        tasks = [{"index": index, "item": ray.cloudpickle.dumps(item)} for index, item in enumerate(items)]
        results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(function, **options)
        for row in results.iter_rows():
            yield row["index"], ray.cloudpickle.loads(row["result"])

    def scan(self, jobs: Sequence[ScanJob], advance: Advance) -> list[ItemError | None]:
        errors: list[ItemError | None] = [None] * len(jobs)
        for index, errors[index] in self._map(scan_to_shard, jobs):
            advance(jobs[index].piece.size)
        return errors

    def embed(self, spec: EncoderSpec, images: pl.DataFrame, stores: Stores, advance: Advance) -> list[Failure]:
        actors, needs = plan_actors([node["Resources"] for node in self._nodes])
        size = min(_MOST_IMAGES_A_TASK, math.ceil(images.height / (_TASKS_AN_ACTOR * actors)))
        parts = list(images.iter_slices(size))
        # A pool that may shrink to one actor carries on when a node is lost for good.
        pool = ray.data.ActorPoolStrategy(min_size=1, initial_size=actors, max_size=actors)
        arguments = spec, stores, logins.known()
        options = {"compute": pool, "fn_constructor_args": arguments, "max_task_retries": _RETRIES, **needs}
        failures = []
        for index, failed in self._map(_EmbedActor, parts, **options):
            failures += failed
            advance(parts[index].height)
        return failures

    def map_large(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        return self._map(function, items, num_cpus=min(node["Resources"]["CPU"] for node in self._nodes))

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


def _indexed(function: Callable[[Any], Any], urls: Sequence[str] = ()) -> Callable[[dict[str, Any]], dict[str, Any]]:
    # Pickled both ways, since Ray Data keeps rows as Arrow columns.
    def task(row: dict[str, Any]) -> dict[str, Any]:
        logins.remember_all(urls)
        return {"index": row["index"], "result": ray.cloudpickle.dumps(function(ray.cloudpickle.loads(row["item"])))}

    return task


class _EmbedActor:
    def __init__(self, spec: EncoderSpec, stores: Stores, urls: Sequence[str]) -> None:
        logins.remember_all(urls)
        self._embedder, self._stores = Embedder(spec), stores

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        return _indexed(self._embed)(row)

    def _embed(self, images: pl.DataFrame) -> list[Failure]:
        # With no cuts by the clock a retry writes the same shards again, in place of a second copy.
        return embed_to_shards(self._embedder, images, self._stores, seconds_a_shard=math.inf)
