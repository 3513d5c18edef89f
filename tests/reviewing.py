"""A review server, and users who work its page in a browser."""

import re
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import httpx
import pytest
from playwright.sync_api import expect
from proxy import Proxy
from sites import TAGWEAVE

PATIENCE = 90
expect.set_options(timeout=1000 * PATIENCE)
in_each_browser = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

# Every picture has loaded, and each that lies between the bars counts as seen.
_LOOKED = """() => {
  const place = (id) => document.getElementById(id).getBoundingClientRect();
  const top = Math.max(0, place("top").bottom, place("problems").bottom), bottom = place("actions").top;
  const cards = [...document.querySelectorAll("#grid[aria-busy=false] .card")];
  return cards.length > 0 && cards.every((card) => {
    const picture = card.querySelector("img"), box = picture.getBoundingClientRect();
    const inView = box.top + 0.2 * box.height > top && box.top + 0.8 * box.height < bottom - 1;
    return picture.naturalWidth > 0 && (card.matches(".seen") || !inView);
  });
}"""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Server:
    """It ends by a kill, so it saves nothing on its way out."""

    def __init__(self, workspace):
        self.workspace, self.clients = workspace, set()

    def start(self, workspace=None):
        command = [*TAGWEAVE, "review", "-w", str(workspace or self.workspace), "--port", "0"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        address = urlsplit(self._process.stdout.readline().strip())
        self.port, self.query = address.port, address.query
        self._is_as_usual = workspace is None

    def kill(self):
        self._is_as_usual = False
        with self._process:
            self._process.kill()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()

    def reset(self):
        if not self._is_as_usual:
            self.kill()
            self.start()
        while self.clients:  # A browser that is shut down does not give its cards back.
            label = self.call("POST", "labels", json={"name": "class 0"})["name"]
            self.call("POST", "deal", json={"client": self.clients.pop(), "label": label, "count": 0})
        for label in self.labels():
            self.call("DELETE", "labels", params={"label": label, "imported": True})

    def call(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.query.removeprefix('token=')}"}
        with httpx.Client(verify=False, trust_env=False, timeout=PATIENCE) as client:  # No certificates to load.
            reply = client.request(method, f"http://127.0.0.1:{self.port}/api/{path}", headers=headers, **options)
        assert reply.is_success, reply.text
        return reply.json()

    def labels(self):
        return {label["name"]: label for label in self.call("GET", "state")["labels"]}

    def add_label(self, name):
        self.call("POST", "labels", json={"name": name})
        self.settle()
        return name

    def settle(self):
        until(lambda: not self.call("GET", "state")["fit"]["learning"])

    def answer(self, label, verdicts, **options):
        rows = [{"label": label, "image": image, "value": value} for image, value in verdicts.items()]
        self.call("POST", "verdicts", json={"verdicts": rows, **options})

    def stored(self, label):
        """Verdicts by the image's address."""
        return {row["address"]: row["value"] for row in self.call("GET", "verdicts", params={"label": label})}

    def pages_and_hosts(self, label):
        return {row["name"]: row["value"] for row in self.call("GET", "verdicts/wholes", params={"label": label})}


class User:
    """One tab. Images are named by their addresses."""

    def __init__(self, page, proxy, server, errors):
        self.page, self.proxy, self._server, self.errors = page, proxy, server, errors
        self.cards, self.said = page.locator(".card"), page.locator("#confirmation")
        self.problems = page.locator("#problems")
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: errors.append(error.message))

    @classmethod
    @contextmanager
    def at(cls, browser, server, width=1280, height=800, **options):
        viewport, errors = {"width": width, "height": height}, []
        with Proxy(lambda: server.port) as proxy, browser.new_context(viewport=viewport, **options) as context:
            yield cls(context.new_page(), proxy, server, errors)
        server.clients |= set(re.findall(r"client=([\w-]+)", " ".join(proxy.requests)))
        assert not errors, errors

    def new_tab(self):
        return User(self.page.context.new_page(), self.proxy, self._server, self.errors)

    def open(self, **view):
        """Open the address that the server printed."""
        self.page.goto(f"{self.proxy.address}?{self._server.query}#{urlencode(view)}")
        return self

    def look(self):
        """Wait until the pictures in view can be answered. Returns all cards."""
        self.page.wait_for_function(_LOOKED, polling=50)
        return self.shown()

    def look_at_others(self, earlier):
        expect(self.card(earlier[0])).to_have_count(0)
        return self.look()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, selector, count=1):
        """Where the button is now: Playwright's own click may scroll first."""
        box = self.page.locator(selector).bounding_box()
        self.page.mouse.click(box["x"] + 20, box["y"] + 10, click_count=count)

    def card(self, image):
        return self.page.locator(f'.card:has(> [title="{image}"])')

    def shown(self, kind=""):
        cards = self.page.locator(f".card{kind}")
        return cards.evaluate_all("cards => cards.map(card => card.firstChild.title)")

    def verdicts(self):
        """What the cards show."""
        return {image: value for value in (True, False) for image in self.shown(f"[data-verdict={value}]".lower())}

    def saved(self):
        """Wait until the page claims that all is saved."""
        expect(self.said).not_to_contain_text("…")
        expect(self.page.locator(".card.unsaved")).to_have_count(0)

    def answer_dialogs(self, *answers):
        """Accept (True, or a text) or dismiss the next dialogs. Returns the list that collects their questions."""
        questions, answers = [], list(answers)

        def reply(dialog):
            questions.append(dialog.message)
            answer = answers.pop(0)
            if not answers:
                self.page.remove_listener("dialog", reply)
            if answer:
                dialog.accept(None if answer is True else answer)
            else:
                dialog.dismiss()

        self.page.on("dialog", reply)
        return questions
