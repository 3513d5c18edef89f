"""Takes the archives in the current folder through each step on two Ray nodes, in pieces. An encoder is killed."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
from ray.cluster_utils import Cluster

from tagweave import Project
from tagweave.execution import shuffling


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
shuffling.BYTES_A_BUCKET = 3 << 20
small = {"num_cpus": 1, "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args=small | {"include_dashboard": False})
cluster.add_node(**small)
try:
    shards_at_the_kill = []
    threading.Thread(target=kill_an_encoder, args=(shards_at_the_kill,), daemon=True).start()
    Project("cluster").add("*.warc.gz", encoder=sys.argv[1], ray=cluster.address)
    Project("cluster").label("train.csv")
    Project("cluster").fit(max_nodes=1000, ray=cluster.address)
    shuffling.BYTES_A_BUCKET //= 8
    Project("cluster").export("on-ray.csv", ray=cluster.address)
    Project("cluster").predict("model", "*.warc.gz", output="predicted-on-ray.csv", max_nodes=1000, ray=cluster.address)
    print(*shards_at_the_kill)
finally:
    cluster.shutdown()
