"""The guards, in process: no socket is opened."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from tagweave.errors import InputError
from tagweave.review.http.guards import Access, Guard

TOKEN = "a-token-for-these-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def client_of(access, address="http://127.0.0.1:8765"):
    return TestClient(Guard(PlainTextResponse("inside"), access), address, follow_redirects=False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "LOCALHOST:9000"}, 200),  # Through an SSH tunnel.
        ({"Host": "[::1]:8765"}, 200),
        ({"Origin": "http://127.0.0.1:8765", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.example:8765"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "localhost/other"}, 403),
        ({"Host": "localhost:port"}, 403),
        ({"Host": "192.0.2.1"}, 200),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_only_its_own_host_and_origin_get_in(headers, status):
    client, headers = client_of(Access.listening_on("127.0.0.1", TOKEN)), headers | BEARER
    for method in "GET", "POST":
        response = client.request(method, "/api/state", headers=headers)
        assert (response.status_code, response.text == "inside") == (status, status == 200)
        assert response.headers["Content-Security-Policy"].startswith("default-src 'self'")


def test_a_link_from_another_site_may_open_the_page():
    assert client_of(Access(TOKEN)).get("/", headers={"Sec-Fetch-Site": "cross-site"} | BEARER).status_code == 200


@pytest.mark.parametrize(
    ("host", "names"), [("127.0.0.1", []), ("localhost", []), ("0.0.0.0", []), ("", []), ("::1", ["proxy.example"])]
)
def test_every_server_makes_a_token(host, names):
    access = Access.listening_on(host, allowed_hosts=names)
    assert len(access.token) >= 32
    client = client_of(access)
    for path in (
        "/",
        "/static/js/main.js",
        "/openapi.json",
        "/api/state",
        f"/api/state?token={access.token}",
        "/?token=é",
    ):
        assert client.get(path).status_code == 401
    assert client.get("/api/state", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("/api/state", headers={"Authorization": f"Bearer {access.token}"}).status_code == 200


def test_the_printed_address_signs_the_browser_in_and_drops_the_token_from_view():
    client = client_of(Access.listening_on("0.0.0.0", TOKEN, ["Tags.example"]), "http://192.0.2.1:8765")
    response = client.get(f"/?token={TOKEN}")
    assert (response.status_code, response.headers["Location"]) == (303, "./")
    assert "httponly" in response.headers["Set-Cookie"].lower()
    assert client.post("/api/verdicts").text == "inside"
    assert client.post("/api/verdicts", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.get("/", headers={"Host": "tags.example:8765"}).status_code == 200
    assert client.get("/", headers={"Host": "other.example:8765"}).status_code == 403


@pytest.mark.parametrize("token", ["short", "sixteen letters and spaces", "é" * 16])
def test_a_weak_or_unsendable_token_is_refused(token):
    with pytest.raises(InputError, match="at least 16"):
        Access.listening_on("0.0.0.0", token)
