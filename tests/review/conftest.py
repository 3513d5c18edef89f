import io
import random
import shutil
from contextlib import ExitStack

import pytest
from builders import html, response, write_warc
from PIL import Image
from reviewing import Server, User

from tagweave import Project

MARKUP = "<img src=x onerror=document.title='ran'>"
SVG = b"""<svg xmlns="http://www.w3.org/2000/svg" width="64" height="64">
<script>1</script><rect width="64" height="64" fill="lime"/></svg>"""


def tinted(seed, red):
    blocks = Image.frombytes("RGB", (4, 4), random.Random(seed).randbytes(48))
    image = Image.blend(blocks, Image.new("RGB", (4, 4), "red" if red else "blue"), 0.5)
    image.resize((64, 48), Image.Resampling.NEAREST).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def crawl_records():
    """30 reddish images on warm.example and 60 bluish ones on cool.example, ten a page, and one SVG."""
    for number in range(9):
        red = number < 3
        site, word = (
            "https://warm.example" if red else "https://cool.example",
            ["ember", "glacier", "fjord"][number // 3],
        )
        images = {f"{site}/{number}-{place}.jpg": tinted(10 * number + place, red) for place in range(10)}
        body = "".join(f'<img src="{url}" alt="{word}">' for url in images) + f'<a href="{number + 1}.html">next</a>'
        yield response(f"{site}/{number}.html", html(body, title=f"Page {number}"))
        yield from (response(url, data) for url, data in images.items())
    escaped = MARKUP.replace("<", "&lt;")
    yield response("https://cool.example/odd.html", html(f'<img src="odd.svg" alt="quirky {escaped}">', title=escaped))
    yield response("https://cool.example/odd.svg", SVG, "image/svg+xml")


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def red_picture():
    return tinted(1000, red=True)


@pytest.fixture(scope="session")
def copy_workspace(tmp_path_factory, tiny_encoder):
    """Makes a workspace with images, and no label or fit."""
    folder = tmp_path_factory.mktemp("review")
    Project(folder / "work", verbose=False).add(
        write_warc(folder / "crawl.warc.gz", list(crawl_records())), encoder=tiny_encoder
    )
    return lambda: shutil.copytree(folder / "work", tmp_path_factory.mktemp("review") / "work")


@pytest.fixture(scope="module")
def running_server(copy_workspace):
    with Server(copy_workspace()) as server:
        yield server


@pytest.fixture
def server(running_server):
    """`tagweave review` with no label. The tests of a file share it, because its first fit is slow."""
    yield running_server
    running_server.reset()


@pytest.fixture
def new_user(browser, server):
    """Makes a user, with a browser profile and a connection to the server of their own."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(User.at(browser, server, **options))
