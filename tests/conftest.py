import os
import shutil
from pathlib import Path

import pytest

PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome", "chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
QUIET_CHROMIUM = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
QUIET_FIREFOX = {
    "network.dns.disabled": True,  # The tests use bare loopback addresses, so this stops only Firefox's own traffic.
    "network.captive-portal-service.enabled": False,
    "dom.push.connection.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
}
# The channel is Playwright's way to drive a stock Firefox, through WebDriver BiDi.
LAUNCH = {
    "chromium": {"args": QUIET_CHROMIUM},
    "firefox": {"channel": "moz-firefox", "firefox_user_prefs": QUIET_FIREFOX},
}


@pytest.fixture(scope="session")
def example_site():
    return Path(__file__).parents[1] / "examples" / "site"


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which the crawler's tests need.
def browser(request):
    """Chromium, unless a test names another as an indirect parameter."""
    from playwright.sync_api import sync_playwright

    name = getattr(request, "param", "chromium")
    program = os.environ.get(name.upper()) or next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if program is None:
        assert not os.environ.get("CI"), f"CI must install {name}"
        pytest.skip(f"needs {name} on PATH, or its path in ${name.upper()}")
    with sync_playwright() as playwright:
        launched = playwright[name].launch(executable_path=program, **LAUNCH[name])
        yield launched
        launched.close()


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


@pytest.fixture(scope="session")
def photo_workspace(example_site, tmp_path_factory):
    """The example site, added with the real encoder. Do not change it."""
    from tagweave import Project

    Project(folder := tmp_path_factory.mktemp("photos") / "work", verbose=False).add(example_site)
    return folder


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


@pytest.fixture
def added(tmp_path, monkeypatch, tiny_encoder):
    """Adds sources from the current folder, a new one, and returns the project."""
    from tagweave import Project

    def add(*sources):
        (project := Project()).add(*sources, encoder=tiny_encoder)
        return project

    monkeypatch.chdir(tmp_path)
    return add


@pytest.fixture
def fitted(project):
    project.label("train.csv")
    project.fit()
    return project
