import os
import shutil
from pathlib import Path

import pytest

CHROMIUM_NAMES = "chromium", "chromium-browser", "google-chrome", "chrome"
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="session")
def example_site():
    return Path(__file__).parents[1] / "examples" / "site"


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which the crawler's tests need.
def browser():
    from playwright.sync_api import sync_playwright

    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if program is None:
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("needs Chromium on PATH, or its path in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET_CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        yield context.new_page()


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a tiny SigLIP with random weights."""
    from benchmarks.tiny_encoder import write_tiny_encoder

    return write_tiny_encoder(tmp_path_factory.mktemp("tiny-encoder"))


@pytest.fixture(autouse=True)
def no_vectors_from_earlier_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_SHARED_VECTORS", str(tmp_path / ".shared-vectors"))


@pytest.fixture
def crawl(tmp_path, monkeypatch):
    """The archives of a small crawl, in the current folder with its train.csv."""
    from sites import write_crawl

    monkeypatch.chdir(tmp_path)
    return write_crawl(tmp_path)


@pytest.fixture
def project(crawl, tiny_encoder):
    """That crawl, added to the default workspace."""
    from tagweave import Project

    project = Project()
    project.add(crawl, encoder=tiny_encoder)
    return project
