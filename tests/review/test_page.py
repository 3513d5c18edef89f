"""The page in headless Chromium, against `tagweave review` on loopback."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tagweave.cli import run
from tagweave.workspace.store import Workspace

expect.set_options(timeout=90_000)


@contextmanager
def served(workspace, *options):
    """Yields the page's address. The server ends by a kill, so it saves nothing on its way out."""
    command = [sys.executable, "-m", "tagweave", "review", "-w", str(workspace), "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def ready(page):
    expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def shown(page, verdict=None):
    cards = page.locator(".card" if verdict is None else f".card[data-verdict={verdict}]")
    return cards.evaluate_all("cards => cards.map(card => card.firstChild.title)")


def search(page, words):
    press(page, "/")
    page.keyboard.type(f"{words}\n")
    ready(page)


def listed_verdicts(page):
    lists = []
    for key, verdict in ("5", "true"), ("6", "false"):
        press(page, key)
        ready(page)
        lists.append(set(shown(page, verdict)))
    return lists


def test_label_refit_reload_and_restart_by_keyboard_alone(page, copy_workspace, markup):
    workspace, requested, errors = copy_workspace(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with served(workspace) as address:
        page.goto(address)
        expect(page.locator("#label-name")).to_be_focused()
        page.keyboard.type("class 1\n")
        expect(page.locator("h1")).to_have_text("class 1")

        search(page, "ember")
        yeses = set(shown(page)[:5])
        press(page, "y", "y", "Shift+ArrowRight", "Shift+ArrowRight", "y", "ArrowRight", "n", "u")
        expect(page.locator("#confirmation")).to_have_text("Undone: no for 1 image")
        assert (set(shown(page, "true")), shown(page, "false")) == (yeses, [])

        search(page, "glacier")
        page.wait_for_function("() => [...document.images].every(image => image.complete)")
        expect(page.locator("#rest-no")).to_be_enabled()
        press(page, "r")
        expect(page.locator("#confirmation")).to_contain_text("Saved: no for")
        noes = set(shown(page, "false"))
        assert 6 <= len(noes) < len(shown(page))  # Not the images below the edge of the screen.
        assert all("warm" in image for image in yeses)
        assert all("cool" in image for image in noes)

        expect(page.locator("#subtitle")).to_have_text(f"5 yes and {len(noes)} no so far")
        expect(page.locator("#status")).to_have_text("Model up to date")
        press(page, "2")
        ready(page)
        assert all("warm" in image and image not in yeses for image in shown(page)[:25])

        press(page, "t", "End")
        expect(page.locator("#confirmation")).to_contain_text("Saved: threshold")
        expect(page.locator("#tagged")).to_have_text("5 images tagged")

        press(page, "Escape", "4")
        ready(page)
        assert set(page.locator(".score").all_inner_texts()) == {""}
        audited = shown(page)
        press(page, *("y" if "warm" in image else "n" for image in audited))
        expect(page.locator("#estimate")).to_contain_text(f"{len(audited)} audited")
        yeses |= {image for image in audited if "warm" in image}
        noes |= {image for image in audited if "warm" not in image}

        search(page, "quirky")
        press(page, "b", "g", "Enter")
        expect(page.locator("#reasons")).to_contain_text("Pixels")
        expect(page.locator(".read-text")).to_contain_text(markup)
        expect(page.locator("#detail img")).to_have_css("filter", "blur(32px) grayscale(1)")
        press(page, "Escape")

        page.reload()
        ready(page)
        expect(page.locator(".card img").first).to_have_css("filter", "blur(12px) grayscale(1)")
        assert listed_verdicts(page) == [yeses, noes]

    press(page, "y")
    expect(page.locator("#problem")).to_contain_text("Not saved")
    assert shown(page, "true") == []

    with served(workspace, "--token", "a-token-for-this-test") as second_address:
        page.goto(second_address)
        ready(page)
        assert listed_verdicts(page) == [yeses, noes]
        expect(page.locator("#threshold-value")).to_have_text("100%")
    assert [error.message.split(":")[0] for error in errors] == ["Not saved"]
    assert all(url.startswith((address, second_address.partition("?")[0])) for url in requested)


def test_a_narrow_screen_with_a_mouse(page, copy_workspace):
    workspace = copy_workspace()
    page.set_viewport_size({"width": 360, "height": 740})
    with served(workspace) as address:
        page.goto(address)
        page.get_by_label("New label").fill("class 2")
        page.get_by_role("button", name="Add").click()
        expect(page.locator("h1")).to_have_text("class 2")
        ready(page)
        first = shown(page)
        page.locator(".card .frame").nth(0).click()
        page.locator(".card .frame").nth(2).click(modifiers=["Shift"])
        page.get_by_role("button", name="Yes (3)").click()
        expect(page.locator(".card[data-verdict=true]")).to_have_count(3)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_title("Details").first.click()
        page.locator("#host-0-true").click()
        expect(page.locator("#page-0-true")).to_have_attribute("aria-pressed", "true")
        assert page.locator("#detail").evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
        page.get_by_role("button", name="Close").click()

        page.get_by_role("button", name="Next images").click()
        ready(page)
        assert shown(page)
        assert not set(shown(page)) & set(first)
        page.get_by_role("button", name="Undo").click(click_count=2)
        expect(page.locator("#confirmation")).to_have_text("Undone: yes for 3 images")
        assert (shown(page), Workspace(workspace).verdicts.count()) == (first, 0)

        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete label").click()
        expect(page.locator("h1")).to_have_text("What are you looking for?")
        assert Workspace(workspace).fit_header() is None

        page.goto(f"{address}docs")
        expect(page.get_by_role("heading", name="POST /api/tag")).to_be_visible()


@pytest.mark.parametrize("missing", [True, False])
def test_a_missing_workspace_or_a_busy_port_gets_one_message(copy_workspace, tmp_path, capsys, missing):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        workspace, port = (tmp_path / "none", 0) if missing else (copy_workspace(), taken.getsockname()[1])
        assert run(["review", "-w", str(workspace), "--port", str(port)]) == 2
    assert ("no workspace" if missing else "Choose another --port") in capsys.readouterr().err
