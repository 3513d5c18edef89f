"""Adds the archives in the current folder on a Ray cluster of two nodes, and kills an encoder's process midway."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
from ray.cluster_utils import Cluster

from tagweave import Project


def kill_an_encoder(killed):
    while len(list(Path("cluster").glob("vectors/*/[!.]*.parquet"))) < 1:
        time.sleep(0.005)
    for process in psutil.Process().children(recursive=True):
        if process.is_running() and "EmbedActor" in " ".join(process.cmdline()):
            os.kill(process.pid, signal.SIGKILL)
            killed.append(len(list(Path("cluster").glob("vectors/*/[!.]*.parquet"))))
            return


interfaces = [name for name, state in psutil.net_if_stats().items() if state.isup]
assert interfaces == ["lo"], "Ray may be started only in a network namespace with loopback alone"
small = {"num_cpus": 1, "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
cluster.add_node(**small)
try:
    shards_at_the_kill = []
    threading.Thread(target=kill_an_encoder, args=(shards_at_the_kill,), daemon=True).start()
    Project("cluster").add("*.warc.gz", encoder=sys.argv[1], ray=cluster.address)
    print(*shards_at_the_kill)
finally:
    cluster.shutdown()
