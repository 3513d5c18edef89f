"""Every server here is started by the test, on loopback."""

import errno
import gzip
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from builders import picture
from warcio import ArchiveIterator

from tagweave.crawl import crawl_site, fetch_missing
from tagweave.crawl.addresses import AllowedHosts, Site, is_public, is_this_machine
from tagweave.crawl.archive import Archive, open_archive
from tagweave.crawl.job import PRIVATE_ADDRESS
from tagweave.errors import InputError, TagweaveError

PHOTO = picture()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.log.append((self.path, time.monotonic(), self.headers))
        answer = self.server.routes.get(self.path, (404, {}, b""))
        answer = answer.pop(0) if isinstance(answer, list) else answer
        if isinstance(answer, str):
            answer = 200, {"Content-Type": "text/html"}, answer.encode()
        status, headers, body = (200, {}, answer) if isinstance(answer, bytes) else answer
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, routes):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.log, self.connections = routes, [], 0
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        pass

    @property
    def paths(self):
        return [path for path, *_ in self.log]


@pytest.fixture
def serve():
    servers = []
    yield lambda routes: servers.append(Server(routes)) or servers[-1]
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "site.warc.gz"


def redirect(location):
    return 302, {"Location": location}, b""


def archived(path):
    """Each response's body by URL, as another program reads and verifies the file."""
    with path.open("rb") as file:
        records = ArchiveIterator(file, check_digests="raise")
        pairs = [(r.rec_headers["WARC-Target-URI"], r.content_stream().read()) for r in records if r.http_headers]
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


def chain(length):
    pages = {f"/{i}": f'<a href="/{i + 1}">next</a><img src="/{i}.jpg">' for i in range(length)}
    return pages | {f"/{i}.jpg": PHOTO for i in range(length)}


def test_a_site_becomes_a_standard_warc(serve, out):
    other = serve({"/cdn.jpg": PHOTO, "/page": "elsewhere"})
    zipped = gzip.compress(b'<img data-src="b%20c.jpg"><a href="/">home</a>')
    chunked = {"Content-Type": "text/html", "Content-Encoding": "gzip", "Transfer-Encoding": "chunked"}
    site = serve(
        {
            "/robots.txt": b"User-agent: tagweave\nDisallow: /secret",
            "/": f"""<link rel=stylesheet href=s.css><img src="{other.url}/cdn.jpg"><img src="file:///a.jpg">
                <a href="old#top">a</a><a href="secret/x">b</a><a href="{other.url}/page">c</a><a href="a.zip">d</a>
                <a href="away">e</a><a href="gone">f</a>""",
            "/s.css": (200, {"Content-Type": "text/css"}, b"p{background:url(back.jpg)}"),
            "/old": redirect("/new/"),
            "/away": redirect(f"{other.url}/page"),
            "/new/": (200, chunked, b"%x\r\n%b\r\n0\r\n\r\n" % (len(zipped), zipped)),
            "/a.zip": b"PK\x03\x04",
            "/back.jpg": PHOTO,
            "/new/b%20c.jpg": PHOTO,
        }
    )
    summary = crawl_site(site.url, out, delay=0, allow_hosts=[other.host], contact="https://example.org/bot")
    stored = archived(out)
    images = [f"{other.url}/cdn.jpg", f"{site.url}/back.jpg", f"{site.url}/new/b%20c.jpg"]
    assert [stored[url] for url in images] == [PHOTO] * 3
    assert stored[f"{site.url}/new/"] == gzip.decompress(zipped)
    assert (summary.pages, summary.images) == (2, 3)
    reasons = ["forbidden by robots.txt", "not a page or image", "redirect to another site", "HTTP 404"]
    assert summary.skipped == dict.fromkeys(reasons, 1)
    assert other.paths == ["/robots.txt", "/cdn.jpg"]
    assert "/secret/x" not in site.paths
    assert all(headers["User-Agent"].startswith("tagweave/") for *_, headers in site.log)
    assert "example.org/bot" in site.log[0][2]["User-Agent"]
    assert list(out.parent.iterdir()) == [out]


def test_no_page_or_redirect_reaches_a_local_server_that_was_not_named(serve, out):
    private = serve({"/a.jpg": PHOTO})
    hosts = [f"{host}:{private.server_port}" for host in ("127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]")]
    images = "".join(f'<img src="http://{host}/{i}.jpg">' for i, host in enumerate(hosts))
    site = serve({"/": images + "<img src=r.jpg>", "/r.jpg": redirect(f"{private.url}/a.jpg")})
    assert crawl_site(site.url, out, delay=0).skipped == {PRIVATE_ADDRESS: 5}
    site.routes["/robots.txt"] = redirect(f"{private.url}/robots.txt")
    with pytest.raises(InputError, match="private or local"):
        crawl_site(site.url, out.with_name("b.warc.gz"), delay=0)
    assert private.connections == 0


def test_a_domain_that_resolves_to_a_local_address_must_be_named(serve, out, monkeypatch):
    site, resolve = serve({"/": "hello"}), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **options: resolve("127.0.0.1", *rest, **options) * 2)
    url = f"http://wiki.test:{site.server_port}/"
    with pytest.raises(InputError, match="--allow-host"):
        crawl_site(url, out, delay=0)
    assert (site.connections, list(out.parent.iterdir())) == (0, [])
    assert crawl_site(url, out, delay=0, allow_hosts=["Wiki.test"]).pages == 1


def test_which_addresses_are_public():
    private = """0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.2 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192
        192.168.1.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1
        2002:a00:1::1 2001::1 fd00::1 fe80::1%1 fec0::1 ff0e::1"""
    assert not [address for address in private.split() if is_public(address)]
    assert all(map(is_public, ["93.184.215.14", "2606:4700::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"]))
    assert is_this_machine(socket.AF_INET, "127.0.0.1")


def test_what_naming_a_host_covers():
    allowed = AllowedHosts(["a.test, b.test:80", "::1"], "http://10.0.0.1:8000/")
    for url in "https://a.test:9/", "http://b.test/", "http://[::1]:5/", "http://10.0.0.1:8000/x":
        assert url in allowed
    for url in "http://x.a.test/", "https://b.test/", "http://10.0.0.1/":
        assert url not in allowed
    site = Site("http://a.test/docs/")
    assert [url in site for url in ("https://www.a.test/", "http://a.test:81/", "http://a.test.b/")] == [
        True,
        False,
        False,
    ]


def test_limits_and_resuming_past_them(serve, out):
    site = serve(chain(6))
    assert crawl_site(f"{site.url}/0", out, delay=0, max_depth=1).pages == 2
    summary = crawl_site(f"{site.url}/0", out, delay=0, max_pages=4)
    assert (summary.pages, summary.images, summary.reused, summary.skipped) == (4, 4, 4, {"beyond --max-pages": 1})
    assert sorted(path for path in site.paths if path != "/robots.txt") == sorted(chain(4))


def test_resuming_after_a_kill_in_the_middle_of_a_record(serve, out):
    site = serve(chain(3) | {"/3": "the end"})
    crawl_site(f"{site.url}/0", out, delay=0)
    whole = archived(out)
    out.with_name(f".partial-{out.name}").write_bytes(out.read_bytes()[:-20])
    out.unlink()
    site.log.clear()
    crawl_site(f"{site.url}/0", out, delay=0)
    assert archived(out) == whole
    assert len(site.paths) == 2


def test_ctrl_c_is_passed_on_and_leaves_a_whole_archive(serve, out, monkeypatch):
    store = Archive.store

    def store_then_interrupt(archive, *response):
        store(archive, *response)
        if len(archive) == 1:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Archive, "store", store_then_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
    try:
        with pytest.raises(KeyboardInterrupt):
            crawl_site(f"{serve(chain(50)).url}/0", out, delay=0.1)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert 1 <= len(archived(out)) < 50


def test_a_full_disk_stops_the_crawl_and_keeps_what_it_has(serve, out, monkeypatch):
    store = Archive.store

    def store_two(archive, *response):
        if len(archive) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        store(archive, *response)

    monkeypatch.setattr(Archive, "store", store_two)
    with pytest.raises(OSError, match="No space"):
        crawl_site(f"{serve(chain(9)).url}/0", out, delay=0)
    assert len(archived(out)) == 2


@pytest.mark.parametrize(("delay", "robots"), [(0.2, b""), (0, b"User-agent: *\nCrawl-delay: 0.2")])
def test_requests_keep_their_distance(serve, out, delay, robots):
    site = serve(chain(1) | {"/robots.txt": robots})
    crawl_site(f"{site.url}/0", out, delay=delay)
    times = [moment for _, moment, _ in site.log]
    assert len(times) == 4
    assert sum(later - earlier for earlier, later in pairwise(times)) > 0.4


def test_a_busy_host_gets_the_pause_that_it_asks_for(serve, out):
    site = serve({"/": [(429, {"Retry-After": "1"}, b""), "hello"]})
    assert crawl_site(site.url, out, delay=0).pages == 1
    assert site.log[2][1] - site.log[1][1] > 0.5


def test_a_page_named_like_an_image_is_followed(serve, out):
    site = serve({"/": "<a href=/File:a.jpg>a</a>", "/File:a.jpg": "<img src=/a.jpg>", "/a.jpg": PHOTO})
    summary = crawl_site(site.url, out, delay=0)
    assert (summary.pages, summary.images) == (2, 1)


def test_a_failing_robots_file_forbids_everything(serve, out):
    site = serve({"/robots.txt": (500, {}, b""), "/": "hello"})
    with pytest.raises(TagweaveError, match=r"robots\.txt unavailable"):
        crawl_site(site.url, out, delay=0)
    assert set(site.paths) == {"/robots.txt"}


@pytest.mark.parametrize("line", ["User-agent: {}", "user agent {} # A comment"])
@pytest.mark.parametrize(
    ("name", "is_ours"),
    [("tag", False), ("tag*", False), ("tagweave-news", False), ("TagWeave", True), ("tagweave/0.1", True)],
)
def test_a_robots_group_must_name_the_whole_product_token(serve, out, line, name, is_ours):
    robots = f"{line.format(name)}\nAllow: /\n\nUser-agent: *\nDisallow: /"
    site = serve({"/robots.txt": robots.encode(), "/a": PHOTO})
    summary = fetch_missing([f"{site.url}/a"], out, delay=0, allow_hosts=[site.host])
    assert (summary.images, summary.skipped) == ((1, {}) if is_ours else (0, {"forbidden by robots.txt": 1}))


def test_a_crawl_delay_of_over_five_minutes_is_a_refusal(serve, out):
    site = serve({"/robots.txt": b"User-agent: *\nCrawl-delay: 301", "/": "hello"})
    with pytest.raises(TagweaveError, match="Crawl-delay"):
        crawl_site(site.url, out, delay=0)
    assert site.paths == ["/robots.txt"]


def test_a_request_is_tried_three_times(serve, out):
    cut = 200, {"Content-Length": "9999"}, PHOTO
    site = serve({"/third": [cut, (502, {}, b""), PHOTO], "/fourth": [cut, cut, (502, {}, b""), PHOTO]})
    summary = fetch_missing([site.url + path for path in site.routes], out, delay=0, allow_hosts=[site.host])
    assert (list(archived(out)), summary.skipped) == ([f"{site.url}/third"], {"HTTP 502": 1})


def test_a_host_whose_robots_file_does_not_arrive_is_left_alone(serve, out):
    site = serve({"/robots.txt": (200, {"Content-Length": "9999"}, b""), "/a": PHOTO, "/b": PHOTO})
    summary = fetch_missing([f"{site.url}/a", f"{site.url}/b"], out, delay=0, allow_hosts=[site.host])
    assert (summary.skipped, site.paths) == ({"host unreachable": 2}, ["/robots.txt"] * 3)


def test_a_host_gets_one_request_at_a_time(serve, out, monkeypatch):
    monkeypatch.setattr(Handler, "log_message", lambda *_: time.sleep(0.05))  # Called before the answer is sent.
    site = serve({f"/{i}": PHOTO for i in range(4)})
    assert fetch_missing([site.url + path for path in site.routes], out, delay=0, allow_hosts=[site.host]).images == 4
    assert min(later - earlier for earlier, later in pairwise(moment for _, moment, _ in site.log)) >= 0.05


def test_ten_redirects_in_a_row_are_followed(serve, out):
    site = serve({f"/{i}": redirect(f"/{i + 1}") for i in range(11)} | {"/11": PHOTO})
    assert fetch_missing([f"{site.url}/0"], out, delay=0, allow_hosts=[site.host]).skipped == {"too many redirects": 1}
    assert fetch_missing([f"{site.url}/1"], out, delay=0, allow_hosts=[site.host]).images == 1


def test_missing_images(serve, out):
    cut = 200, {"Content-Length": "9999"}, PHOTO
    routes = {"/a": [(500, {}, b""), PHOTO], "/page": "<img src=x>", "/big": PHOTO + bytes(2**20), "/cut": cut}
    site = serve(routes | {"/loop": redirect("/loop")})
    urls = [site.url + path for path in site.routes] + ["file:///a.jpg"]
    assert fetch_missing(urls, out, delay=0).skipped[PRIVATE_ADDRESS] == 5
    assert site.connections == 0
    summary = fetch_missing(urls, out, delay=0, allow_hosts=["127.0.0.1"], max_file_size=1)
    assert archived(out) == {f"{site.url}/a": PHOTO, f"{site.url}/loop": b""}
    assert set(summary.skipped) == {
        "not an image",
        "larger than --max-file-size",
        "failed",
        "not a plain http or https URL",
    }


def test_other_files_and_other_writers_are_respected(out):
    with open_archive(out, "test"), pytest.raises(TagweaveError, match="another crawl"):
        fetch_missing([], out)
    out.write_bytes(damaged := out.read_bytes() + b"more")
    with pytest.raises(InputError, match="damaged"):
        fetch_missing([], out)
    assert out.read_bytes() == damaged
    out.write_bytes(gzip.compress(b"WARC/1.0\r\n\r\nsoftware: wget"))
    with pytest.raises(InputError, match="not written by"):
        fetch_missing([], out)
