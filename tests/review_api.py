"""A client of the review server, in this process."""

import time
from contextlib import contextmanager

from starlette.testclient import TestClient

from tagweave.review.http.app import create_app
from tagweave.review.http.guards import Access
from tagweave.review.service import Service
from tagweave.workspace.store import Workspace
from tagweave.workspace.verdicts.standing import read_targets

TOKEN = "a-token-for-these-tests"
# The images of tests/review/conftest.py.
RED = [f"https://warm.example/{page}-{place}.jpg" for place in range(10) for page in range(3)]
BLUE = [f"https://cool.example/{page}-{place}.jpg" for place in range(10) for page in range(3, 9)]


class Api:
    def __init__(self, client, path):
        self.client, self.path = client, path

    def call(self, method, route, **options):
        response = self.client.request(method, f"/api/{route}", **options)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, route, **params):
        return self.call("GET", route, params=params)

    def addresses(self, route, **params):
        return [image["address"] for image in self.get(route, **params)["images"]]

    def say(self, label, answers, kind="image", if_unanswered=False, **request):
        common = {"label": label, "if_unanswered": if_unanswered}
        verdicts = [{kind: name, "value": value, **common} for name, value in answers.items()]
        return self.call("POST", "verdicts", json={"verdicts": verdicts, **request})

    def said(self, label):
        return {verdict["address"]: verdict["value"] for verdict in self.get("verdicts", label=label)}

    def wait(self, until):
        for _ in range(3000):
            if until(state := self.get("state")):
                return state
            time.sleep(0.05)
        raise AssertionError(state)

    def settled(self):
        state = self.wait(lambda state: not state["fit"]["learning"])
        assert state["fit"]["problem"] is None
        return state

    def teach(self, label):
        self.say(label, {image: image in RED for image in [*RED[:6], *BLUE[:12]]})
        self.settled()

    def stored(self, label, scope="training"):
        truth = read_targets(Workspace(self.path), scope)
        return truth.y[:, truth.labels.index(label)]


@contextmanager
def opened(path):
    with Service(path) as service:
        yield Api(client_of(service), path)


def client_of(service):
    app = create_app(service, Access(TOKEN))
    return TestClient(app, "http://localhost", headers={"Authorization": f"Bearer {TOKEN}"})
