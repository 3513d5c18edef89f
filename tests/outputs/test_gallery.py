from pathlib import Path

import pytest
from builders import html, picture, response, write_warc
from playwright.sync_api import expect

from tagweave import InputError
from tagweave.outputs import gallery

MARKUP = "</script><img src=x onerror=document.title='ran'> Zürich"


def test_a_gallery_stands_alone_blurs_and_filters(fitted, page):
    odd = "https://odd.example/%22%3E%3Cb%3E.jpg"
    shown = html(f'<img src="{odd}" alt="{MARKUP.replace("<", "&lt;")}">')
    fitted.add(write_warc("odd.warc", [response("https://odd.example/", shown), response(odd, picture(77))]))
    fitted.rename("boats", '"<i>boats')
    fitted.export("gallery.html")
    table, requests = fitted.table(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("gallery.html").absolute().as_uri())
    cards, first = page.locator("li:visible"), page.locator("img").first
    expect(cards).to_have_count(25)
    assert first.evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
    assert "blur" in first.evaluate("image => getComputedStyle(image).filter")
    page.uncheck("#blur")
    expect(first).to_have_css("filter", "none")

    page.select_option("#label", '"<i>boats')
    expect(cards).to_have_count(table["tags"].list.contains('"<i>boats').sum())
    page.fill("#least", "100")
    expect(cards).to_have_count((table['p_"<i>boats'] >= 0.9995).sum())
    page.fill("#least", "0")
    page.select_option("#label", "")
    page.fill("#words", "zurich")
    expect(cards).to_have_count(1)
    expect(cards).to_contain_text(MARKUP)
    assert page.title() == "tagweave gallery"
    assert {url.partition(":")[0] for url in requests} <= {"file", "data"}


def test_too_many_pictures_are_refused(fitted, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_PICTURES", 20)
    with pytest.raises(InputError, match="--top"):
        fitted.export("gallery.html")
    fitted.export("gallery.html", top=20)
    assert Path("gallery.html").read_text().count("<li>") == 20
