import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from sites import TAGWEAVE, write_crawl

from tagweave import Project

pytest.importorskip("ray")


def on_loopback(*command):
    """Run in a network namespace of its own, where the system allows one."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    allowed = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    done = subprocess.run(
        [*(prefix if allowed else []), *map(str, command)], capture_output=True, text=True, timeout=400
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def outcome(name):
    project = Project(name)
    project.label("train.csv")
    project.export(f"{name}.csv")
    vectors = sum(pl.read_parquet(path).height for path in project.path.glob("vectors/*/[!.]*.parquet"))
    return project.status(), vectors, Path(f"{name}.csv").read_text()


def test_two_nodes_that_lose_a_worker_equal_a_local_run(tmp_path, monkeypatch, tiny_encoder):
    monkeypatch.chdir(tmp_path)
    write_crawl(tmp_path, pages=1000)
    Project("local").add("*.warc.gz", encoder=tiny_encoder)
    shards_at_the_kill = int(
        on_loopback(sys.executable, Path(__file__).with_name("two_nodes.py"), tiny_encoder).split()[-1]
    )
    assert shards_at_the_kill < len(list(Path("cluster").glob("vectors/*/*.parquet")))
    assert outcome("cluster") == outcome("local")


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_cluster_stays_on_this_machine(crawl, tiny_encoder, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    trace = "strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind", "-o", "calls.txt"
    on_loopback(*trace, *TAGWEAVE, "add", *crawl, "--encoder", tiny_encoder, "--ray", "local")
    assert Project().status()["images"] == 24
    addresses = set(re.findall(r'connect\(.*(?:inet_addr\(|AF_INET6, )"([^"]+)"', Path("calls.txt").read_text()))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_one_encoder_a_gpu_or_else_a_node():
    from tagweave.execution.ray_runner import plan_actors

    assert plan_actors([{"CPU": 8.0}, {"CPU": 16.0}]) == (3, {"num_cpus": 8})
    assert plan_actors([{"CPU": 4.0}, {"CPU": 32.0, "GPU": 4.0}]) == (4, {"num_gpus": 1, "num_cpus": 8})
