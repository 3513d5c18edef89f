import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from builders import response, write_warc
from PIL import Image
from sites import write_crawl

from tagweave import Project
from tagweave.errors import InputError

pytest.importorskip("ray")


@pytest.fixture
def on_loopback(tmp_path):
    """Runs a command in a network namespace that has loopback alone, where Ray does not even try to reach out."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a network namespace")
    home = tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # Without one, the head asks which cloud it runs in.
    settings = {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # The head would report that reports are off.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this gives the nodes a loopback address.
    }

    def run(*command):
        done = subprocess.run(
            [*prefix, *command], env=os.environ | settings, capture_output=True, text=True, timeout=400
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


def jpeg(image):
    image.save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


def outcome(name):
    project = Project(name)
    project.export(f"{name}.csv")
    vectors = sum(pl.read_parquet(path).height for path in project.path.glob("vectors/*/[!.]*.parquet"))
    return project.status(), vectors, Path(f"{name}.csv").read_text()


def test_two_nodes_that_lose_a_worker_equal_a_local_run(tmp_path, monkeypatch, tiny_encoder, on_loopback, example_site):
    monkeypatch.chdir(tmp_path)
    write_crawl(tmp_path, pages=400)
    photo = Image.open(example_site / "photos" / "02.jpg")
    sizes = [photo.resize((width, width * 2 // 3)) for width in (390, 300, 210)]
    write_warc(
        tmp_path / "sizes.warc.gz", (response(f"https://a.example/{n}", jpeg(one)) for n, one in enumerate(sizes))
    )
    Project("local").add("*.warc.gz", encoder=tiny_encoder)
    Project("local").label("train.csv")
    Project("local").fit(max_nodes=1000, save="model")
    Project("local").predict("model", "*.warc.gz", output="predicted.csv", max_nodes=1000)
    shards_at_the_kill = int(
        on_loopback(sys.executable, Path(__file__).with_name("two_nodes.py"), tiny_encoder).split()[-1]
    )
    assert shards_at_the_kill < len(list(Path("cluster").glob("vectors/*/*.parquet")))
    assert outcome("cluster") == outcome("local")
    assert Path("on-ray.csv").read_text() == Path("local.csv").read_text()
    assert Path("predicted-on-ray.csv").read_text() == Path("predicted.csv").read_text()


def test_no_cluster_is_started(crawl, tiny_encoder, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(InputError, match="a plain run uses every core"):
        Project().add(*crawl, encoder=tiny_encoder, ray="local")


def test_encoders_fill_the_gpus_or_else_the_cores():
    from tagweave.execution.ray_runner import plan_actors

    assert plan_actors([{"CPU": 8.0}, {"CPU": 16.0}]) == (3, {"num_cpus": 8})
    assert plan_actors([{"CPU": 2.0}, {"CPU": 64.0}, {"CPU": 64.0}]) == (2, {"num_cpus": 64})
    assert plan_actors([{"CPU": 4.0}, {"CPU": 32.0, "GPU": 4.0}]) == (4, {"num_gpus": 1, "num_cpus": 8})
