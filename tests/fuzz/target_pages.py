"""HTML, CSS, srcset, data URIs and URLs."""

import base64
from functools import partial

import builders as b

from tagweave.sources import urls
from tagweave.sources.collecting import Capture, Collector
from tagweave.sources.folders import mirrors
from tagweave.sources.storage.locations import Container

URL = "https://a.example/one/two.html?three"
RESOLVERS = [partial(urls.Resolver, URL), partial(mirrors.MirrorResolver, "/m/a.example/one/two.html", "/m")]
TAGS = "a b body div figcaption h1 img nav noframes p picture script source style svg table td title"
WORDS = [
    *(f"<{name}>".encode() for name in TAGS.split()),
    *(f"</{name}>".encode() for name in TAGS.split()),
    *(b"<!--", b"-->", b"--!>", b"/>", b"&nbsp;", b"&#x1;", b"&amp;", b"\xc2\xa0", b" href=", b" srcset=", b".jpg"),
    *(b" class=caption", b" style='url(a)'", b"@import ", b"\\d800", b"data:image/png;base64,", b"%2e", b"xn--", b"//"),
]


class CheckingCollector(Collector):
    def refer(self, referrer, *columns):
        """The columns line up, and all their text can be stored."""
        "".join(value for row in zip(*columns, strict=True) for value in row if type(value) is str).encode()


def seeds():
    inline = base64.b64encode(b.picture(size=(2, 2), format="GIF"))
    pages = [
        b"<title>T</title><base href=../><h1>H</h1><p>a <b>b</b>&eacute;<img src=a.jpg alt=x data-src='/b'> c",
        b"<figure><a href=big.png><picture><source srcset='a 1x, b,c 2x'><img></picture></a><figcaption>C</figure>",
        b"<ul><li><a href=1>a</a> | <a href='?2'>b</a><li><a href=//c.example>c</a></ul><div><img src=a><h2>B",
        b"<meta charset=koi8-r><meta property=og:image content=\xe1?\xe2><meta http-equiv=refresh content='0;url=a'>",
        b"<style>@import 'a';/**/p{background:url( b\\) )}</style><td background=c style='x:url(&quot;d&quot;)'>",
        b"<nav><img></nav><div><img src=b><p class=caption>c</div><script><img></script><svg><image href=a /></svg>",
        b"<img src='data:image/gif;base64," + inline + b"'><object data=a.svg></object><video poster=a><iframe src=b>",
        b"<style>p{--a:url(a)}</style><ul><li><img src=w data-src=b>B<li><img src=w style='background:var(--a)'>C",
        b"https://a.example/b%20c/d?e=f",
    ]
    return [bytes([number]) + page for page in pages for number in range(len(RESOLVERS))]


def check(data):
    make, body = RESOLVERS[data[0] % len(RESOLVERS) if data else 0], data[1:]
    collector, capture = CheckingCollector(1), Capture(URL, URL)
    collector.page(capture, body, b"text/html", None, (Container("file", "/page"), (0, 0)), make)
    collector.style_sheet(capture, body, b"text/css", make)
    assert len(collector.rows["pages"]) == 1

    # The short cuts for plain URLs agree with the URL parser.
    reference = body.decode(errors="ignore")
    expected = urls.resolve(URL, reference) if reference.partition("#")[0] else None
    assert urls.Resolver(URL).key(reference) == (
        expected if (expected or "").startswith(("http:", "https:", "ftp:")) else ""
    )
    mirrors.other_keys("/m/a.example/" + body[:200].decode(errors="surrogateescape"), "/m")
