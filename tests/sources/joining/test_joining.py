import base64
import hashlib

import builders as b
import pytest
from scanned import Scanned, crawl, sha

from tagweave.execution.shuffling import Shuffler
from tagweave.sources.joining import join
from tagweave.sources.joining.shows import PAGES_A_STYLE_SHEET

SITE = "https://example.org/"
A, B = SITE + "a.jpg", SITE + "b.jpg"
CAT, DOG = b.picture(1), b.picture(2)
MAY, JUNE, JULY = (f"2024-0{month}-01T12:00:00Z" for month in (5, 6, 7))


def page(body, url=SITE, **options):
    return b.response(url, b.html(body), **options)


def shown_images(result):
    hashes = result.tables["images"]["sha256"]
    rows = result.tables["shows"].select("page_id", "image_id", "caption").rows()
    return {(result.pages[page], hashes[image], caption) for page, image, caption in rows}


def test_one_image_keeps_all_its_addresses_and_their_words(tmp_path):
    result = crawl(
        tmp_path,
        page("<img src=a.jpg alt=one><img src=b.jpg alt=two><img src=b.jpg alt=more>"),
        b.response(A, CAT),
        b.response(B, CAT),
    )
    assert result.tables["images"].height == 1
    assert result.shows == {(SITE, A): "one", (SITE, B): "more two"}


def test_links_are_counted_once_a_capture_and_only_between_pages(tmp_path):
    body = "<a href=next>1</a><a href=next#part>2</a><a href=old>3</a><a href=/>self</a>"
    body += "<a href=gone>x</a><a href=get?1>A pelican</a>"
    others = page("", SITE + "next"), b.redirect(SITE + "old", "/next"), b.response(SITE + "get?1", CAT)
    result = crawl(tmp_path, page(body), page(body), page(body, date=JUNE), *others)
    assert result.links == {(SITE, SITE + "next"): 3}
    assert result.shows == {(SITE, SITE + "get?1"): "A pelican"}


def test_redirects_are_followed_in_chains_but_not_in_loops(tmp_path):
    chain = b.redirect(SITE + "1", "2"), b.redirect(SITE + "2", A), b.redirect(SITE + "1", "dead-end", JUNE)
    loop = b.redirect(SITE + "x", "y"), b.redirect(SITE + "y", "x")
    result = crawl(tmp_path, page("<img src=1 alt=lemur><img src=x>"), *chain, *loop, b.response(A, CAT))
    assert result.shows == {(SITE, A): "lemur"}
    assert result.tables["missing"]["url"].to_list() == [SITE + "x"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_good_capture_beats_an_error_a_redirect_and_a_cut_one(tmp_path, order):
    cut = b.response(A, CAT[:-99], date=JULY, fields={"WARC-Truncated": "length"})
    captures = [b.response(A, CAT), b.response(A, DOG, status=503, date=JUNE), b.redirect(A, B, JUNE), cut]
    result = crawl(tmp_path, page("<img src=a.jpg>"), b.response(B, DOG), *captures[::order])
    assert shown_images(result) == {(SITE, sha(CAT), "")}
    assert result.skipped == [(A, "error response"), (A, "partial content")]


@pytest.mark.parametrize(
    ("written", "captured"),
    [
        ("http://example.org/a.jpg", A),
        ("//www.example.org/a.jpg", A),
        ("a(1),[2].jpg", SITE + "a%281%29%2c%5B2%5D.jpg"),
        ("a?q=b c", SITE + "a?q=b+c"),
        ("é?é", SITE + "%C3%A9?%E9"),
        ("é.jpg", SITE + "%E9.jpg"),
    ],
)
def test_a_crawler_may_spell_an_address_otherwise(tmp_path, written, captured):
    latin = b.response(SITE, f"<img src='{written}'>".encode("latin-1"), "text/html; charset=iso-8859-1")
    assert list(crawl(tmp_path, latin, b.response(captured, CAT)).shows) == [(SITE, captured)]


def test_the_exact_address_wins_over_a_similar_one(tmp_path):
    result = crawl(tmp_path, page("<img src=a.jpg>"), b.response(A.replace("https", "http"), DOG), b.response(A, CAT))
    assert list(result.shows) == [(SITE, A)]


@pytest.mark.parametrize(
    "fields",
    [
        {"WARC-Payload-Digest": b.digest(CAT)},
        {"WARC-Payload-Digest": "SHA-1:" + hashlib.sha1(CAT).hexdigest()},
        {"WARC-Refers-To": "<urn:uuid:cat>"},
        {"WARC-Refers-To-Target-URI": f"<{A}>", "WARC-Refers-To-Date": MAY},
    ],
)
def test_a_revisit_finds_its_original_in_another_file(tmp_path, fields):
    first = b.write_warc(tmp_path / "1.warc", [page("<img src=b.jpg>"), b.revisit(B, fields, date=JULY)])
    originals = [b.response(A, CAT, fields={"WARC-Record-ID": "<urn:uuid:cat>"}), b.response(A, DOG, date=JUNE)]
    result = Scanned(first, b.write_warc(tmp_path / "2.warc", originals))
    assert result.images == {(A, sha(CAT)), (A, sha(DOG)), (B, sha(CAT))}
    assert (list(result.shows), result.skipped) == ([(SITE, B)], [])
    assert result.tables["addresses"].filter(address=B).select("captured", "archive").row(0) == (JULY, str(first))


@pytest.mark.parametrize("digest", [None, b.digest(b"")])
def test_a_revisit_with_no_digest_repeats_the_last_capture_before_it(tmp_path, digest):
    fields = {"WARC-Refers-To-Target-URI": A, "WARC-Payload-Digest": digest}
    result = crawl(tmp_path, b.response(A, DOG, date=JULY), b.revisit(B, fields, date=JUNE), b.response(A, CAT))
    assert (B, sha(CAT)) in result.images
    assert (B, sha(DOG)) not in result.images


def test_a_revisit_without_its_original_is_listed(tmp_path):
    changed = b.revisit(A, {"WARC-Payload-Digest": b.digest(DOG)}, date=JUNE)
    result = crawl(
        tmp_path, b.response(A, CAT), changed, b.revisit(B), b.revisit(SITE + "s.js", None, "text/javascript")
    )
    assert result.skipped == [(A, "revisit without original"), (B, "revisit without original")]


def test_a_revisit_of_a_page_at_another_address_shows_its_images(tmp_path):
    copy = b.revisit(SITE + "copy", {"WARC-Payload-Digest": b.digest(b.html("<img src=a.jpg alt=x>"))}, "text/html")
    result = crawl(tmp_path, page("<img src=a.jpg alt=x>"), copy, b.response(A, CAT))
    assert result.shows == {(SITE, A): "x", (SITE + "copy", A): "x"}


def test_each_image_of_a_recrawled_url_gets_the_words_of_its_time(tmp_path):
    captures = b.response(A, CAT), b.response(A, DOG, date=JULY)
    pages = page("<img src=a.jpg alt=cat>"), page("<img src=a.jpg alt=dog>", date=JULY)
    assert shown_images(crawl(tmp_path, *captures, *pages)) == {(SITE, sha(CAT), "cat"), (SITE, sha(DOG), "dog")}
    assert shown_images(crawl(tmp_path, *captures, pages[0])) == {(SITE, sha(CAT), "cat"), (SITE, sha(DOG), "cat")}


def test_backgrounds_from_style_sheets(tmp_path):
    sheets = {
        "s/main.css": b"@import 'more.css'; p{background:url(../a.jpg)}",
        "s/more.css": b"b{background:url(/b.jpg)}",
    }
    records = [b.response(SITE + name, css, "text/css") for name, css in sheets.items()]
    records += [page("<link rel=stylesheet href=s/main.css>", f"{SITE}{n:02}") for n in range(PAGES_A_STYLE_SHEET + 5)]
    result = crawl(tmp_path, *records, b.response(A, CAT), b.response(B, DOG))
    assert set(result.shows) == {(f"{SITE}{n:02}", image) for n in range(PAGES_A_STYLE_SHEET) for image in (A, B)}


def test_data_uris_are_images_of_their_page(tmp_path):
    tags = (
        f"<img alt={n} src='data:image/jpeg;base64,\n{base64.encodebytes(data).decode()}'>"
        for n, data in enumerate([CAT, DOG])
    )
    result = crawl(tmp_path, page("".join(tags) + "<img src='data:image/gif;base64,R0lGODlhAQABAAAAACw='>"))
    assert shown_images(result) == {(SITE, sha(CAT), "0"), (SITE, sha(DOG), "1")}


def test_missing_images_are_those_never_captured(tmp_path):
    body = "<img src=a.jpg><img src=b.jpg><img src=pixel><a href=c.png>c</a><a href=page>d</a>"
    result = crawl(tmp_path, page(body), b.response(A, CAT), b.response(SITE + "pixel", b.picture(size=(1, 1))))
    assert result.tables["missing"]["url"].to_list() == [B, SITE + "c.png"]


def test_the_order_of_rows_changes_nothing(tmp_path):
    records = [b.response(f"{SITE}{n}.jpg", b.picture(n % 4), date=date) for n in range(8) for date in (MAY, JUNE)]
    records += [
        page(f"<a href={n + 1}>x</a>w{n}<img src={n}.jpg alt={d}>", f"{SITE}{n}", date=d)
        for n in range(8)
        for d in (MAY, JUNE)
    ]
    result = crawl(tmp_path, *records, b.revisit(B, {"WARC-Payload-Digest": b.digest(CAT)}))
    shuffled = join(
        {
            name: Shuffler().sliced(table.sample(fraction=1, shuffle=True, seed=1).lazy())
            for name, table in result.scans.items()
        }
    )
    for name, table in shuffled.items():
        assert table.collect()[0].equals(result.tables[name]), name
    for name, number in {"images": "image_id", "addresses": "address_id", "pages": "page_id"}.items():
        assert result.tables[name][number].to_list() == list(range(result.tables[name].height))
