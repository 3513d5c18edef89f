import builders as b
import pytest

from tagweave.errors import ItemError
from tagweave.sources import limits
from tagweave.sources.pages.parsing import parse_page


def images(body, head=""):
    return parse_page(b.html(body, head=head)).images


def references(body, head=""):
    return {reference for shown in images(body, head) for reference in shown.references}


@pytest.mark.parametrize(
    "markup",
    [
        "<IMG SRC=a.jpg>",
        "<img src='a.jpg' src='second.jpg'/>",
        "<img data-src=a.jpg data-ll-status=loaded data-image-id=7 data-lazy=true>",
        "<img data-original=a.jpg>",
        "<img data-lazy-srcset='a.jpg 2x'>",
        "<noscript><img src=a.jpg></noscript>",
        "<NOFRAMES><img src=a.jpg></NOFRAMES>",
        "<picture><source srcset=a.jpg></picture>",
        "<amp-img src=a.jpg></amp-img>",
        "<video poster=a.jpg src=film.mp4><source src=film.webm></video>",
        "<input type=IMAGE src=a.jpg><input src=other.jpg>",
        "<object data=a.jpg></object><object data=film.swf></object>",
        "<svg><image xlink:href='a.jpg'/></svg>",
        "<meta property=og:image content=a.jpg>",
        "<meta name=twitter:image content=a.jpg>",
        "<link rel=image_src href=a.jpg><link rel=icon href=icon.png>",
        '<b style="background: URL(&quot;a.jpg&quot;)">',
        "<td background=a.jpg>",
        "<div data-bg='url(a.jpg)'>",
        "<style>/* url(old.jpg) */ @font-face { src: url(f.woff) } p { background: url( a\\.jpg ) }</style>",
        "<a href=a.jpg>",
        "<!-- <img src=old> --><script>'<img src=js>'</script><textarea><img src=t.jpg></textarea><img src=a.jpg>",
    ],
)
def test_ways_to_show_an_image(markup):
    assert references(markup) == {"a.jpg"}


def test_srcset_keeps_the_commas_inside_addresses():
    assert references("<img srcset='/0,0/60,/a 60w,\n b, c 2x,d,'>") == {"/0,0/60,/a", "b", "c", "d"}


def test_a_query_is_not_read_as_an_entity():
    assert references("<img src='a?b=1&amp;c=2&copy=3&amp;amp;d'>") == {"a?b=1&c=2&copy=3&amp;d"}


@pytest.mark.parametrize(
    ("markup", "caption"),
    [
        ("<img src=a alt='A  caf&eacute;' title='in town'>", "A café in town"),
        ("<img src=a alt=cat title=cat>", "cat"),
        (
            "<figure><a href=b><img src=a></a><figcaption>A <em>p</em>uffin<br>flies</figcaption></figure>",
            "A puffin flies",
        ),
        ("<figure><figcaption>Mill</figcaption><p><img src=a alt></figure>", "Mill"),
        ("<figure><img src=a></figure><figure><figcaption>Other</figcaption></figure>", ""),
        ("<div class=wp-caption><img src=a><p class=wp-caption-text>Dunes</div>", "Dunes"),
        ("<div><img src=a><p class=caption>One</p><img src=b><p class=caption>Two</p></div>", ""),
        ("<a href=next><img src=a> Our boats</a>", "Our boats"),
        ("<a href=1><b>Boats<a href=2>Cars</a><img src=a>", ""),
        ("<div><p class=caption>Reef<img src=a></p></div>", ""),
        ("<picture><source srcset=a><img alt=bison></picture>", "bison"),
        ("<a href=large.jpg title=Full><img src=small.jpg alt=Heron></a>", "Heron Full"),
    ],
)
def test_captions(markup, caption):
    assert images(markup)[0].caption == caption


@pytest.mark.parametrize(
    ("markup", "nearby"),
    [
        ("<h1>Birds</h1>old<h2>Owls</h2><p>before</p><img src=a><p>after</p><h2>Gulls</h2>next", "Owls\nbefore\nafter"),
        ("<td>one</td><td>t<b>w</b>o&nbsp; <img src=a>", "one\ntwo"),
        ("text<script>code</script><style>p{}</style><select><option>x</select><nav>menu</nav><img src=a>", "text"),
        ("<a href=1>Home</a> | <a href=2>News</a> &raquo; <a href=3>Shop</a><p>text<img src=a>", "text"),
        ("<ul><li><a href=1>Home</a><li><a href=2>News</a><li><a href=3>Shop</a></ul>text<img src=a>", "text"),
        ("<a href=1>oak</a>, <a href=2>ash</a>, <a href=3>elm</a><img src=a>", "oak , ash , elm"),
        ("<a href=1>a</a> | <a href=2>b</a> © 2003-2023 <a href=3>c</a><img src=a>", "a | b © 2003-2023 c"),
        ("<div><h3>Tea</h3>leaves</div><div><img src=a><h3>Coffee</h3>beans</div>", "Coffee\nbeans"),
        ("<div><h3>Tea</h3>leaves<img src=a><h3>Coffee</h3>beans</div>", "Tea\nleaves"),
        ("<nav><div>menu</nav><p>story<img src=a>", "story"),
        ("<p>story</p><footer><img src=a></footer>", ""),
        ("<p>a trout<noscript>Turn on scripts<img src=a></noscript>", "a trout"),
    ],
)
def test_nearby_words(markup, nearby):
    assert images(markup)[0].nearby == nearby


def test_nearby_words_are_a_window_of_whole_words_under_the_heading():
    words = [f"word{number:04}" for number in range(2000)]
    nearby = images(f"<h2>Topic</h2>{' '.join(words[:1000])}<img src=a>{' '.join(words[1000:])}")[0].nearby
    assert nearby.split() == ["Topic", *words[966:1033]]


def test_an_entity_takes_as_much_of_the_window_as_its_character():
    assert images("<img src=a>" + "&lt;b&gt; " * 100)[0].nearby.split() == ["<b>"] * 75


def test_text_without_spaces_is_cut_between_characters():
    assert images("a" + "灯" * 500 + "<img src=a>" + "台" * 500)[0].nearby == "灯" * 99 + "\n" + "台" * 100


def test_title_description_base_and_links():
    head = "<meta name=Description content=' On  tea '><base href=/b/><meta http-equiv=refresh content='0; URL=new'>"
    body = "<svg><title>Icon</title></svg><a href=one>1</a><a name=top></a><area href=two><iframe src=three></iframe>"
    page = parse_page(b.html(body, "A &amp; B", head))
    assert (page.title, page.description, page.base) == ("A & B", "On tea", "/b/")
    assert sorted(page.links) == ["new", "one", "three", "two"]


RUSSIAN = "Старый маяк стоит на берегу моря и светит кораблям"


@pytest.mark.parametrize(
    ("word", "encoding", "head", "content_type"),
    [
        ("björn", "utf-8-sig", "", b"text/html; charset=iso-8859-1"),
        ("björn", "utf-16", "", b"text/html"),
        ("маяк", "cp1251", "<meta charset=utf-8>", b'text/html; charset="windows-1251"'),
        ("“piñón”", "cp1252", "", b"text/html;charset=latin1"),
        ("灯台①", "cp932", "<meta http-equiv=Content-Type content='text/html; charset=Shift_JIS'>", b"text/html"),
        ("灯塔", "gbk", "<meta charset=gb2312>", b"text/html; charset=nonsense"),
        ("björn", "utf-8", "", b""),
        ("Le château près de la forêt", "cp1252", "", b""),
        (RUSSIAN, "cp1251", "", b""),
    ],
)
def test_charsets(word, encoding, head, content_type):
    assert parse_page(b.html("", word, head).decode().encode(encoding), content_type).title == word


def test_a_page_may_be_cut_anywhere():
    page = "<title>é</title><META http-equiv=content-type content='text/html; charset=utf-8'><!-- é -->".encode()
    assert {parse_page(page[:end]).title for end in range(17, len(page))} == {"é"}


@pytest.mark.parametrize(
    ("limit", "markup"),
    [("PAGE_TAGS", "<br>"), ("PAGE_IMAGES", "<img>"), ("PAGE_BYTES", " ")],
)
def test_a_page_beyond_a_limit_is_refused(limit, markup):
    with pytest.raises(ItemError, match="limit"):
        parse_page(markup.encode() * (getattr(limits, limit) + 1))


def test_css_with_too_many_addresses_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "PAGE_IMAGES", 10)
    with pytest.raises(ItemError, match="limit"):
        parse_page(b"<style>" + b"url(a)" * 11)


@pytest.mark.parametrize("tag", ["<div>", "<b>"])
def test_a_page_may_nest_less_deeply_the_more_tags_it_has(tag):
    assert references(tag * 30_000 + "<img src=a>") == {"a"}
    with pytest.raises(ItemError, match="limit of 5,000 levels"):
        parse_page((tag * 6000 + "<br>" * 194_000).encode())


@pytest.mark.parametrize("markup", ["<p>x", "<li>x", "<tr><td>x", "<dt>x<dd>y", "<a href=x>y", "<path/>"])
def test_end_tags_that_pages_leave_out_do_not_count_as_nesting(markup):
    assert references(markup * 40_000 + "<img src=a>") == {"a"}


def test_a_data_uri_may_be_longer_than_the_parsers_default_limit():
    uri = "data:image/png;base64," + "A" * 11_000_000
    assert [len(reference) for reference in references(f"<img src='{uri}'>")] == [len(uri)]


@pytest.mark.parametrize("markup", [b"", b"<!--", b"\0", b"</p>"])
def test_a_page_without_elements_is_empty(markup):
    page = parse_page(markup)
    assert (page.title, page.links, page.images) == ("", [], [])
