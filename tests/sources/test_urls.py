import pytest
from ada_url import join_url
from hypothesis import given, settings
from hypothesis import strategies as st

from tagweave.sources.urls import Resolver, canonical, host_of, resolve

BASE = "https://example.org/one/two?three/four"


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("HTTPS://Example.ORG:443", "https://example.org/"),
        ("https://example.org/x/../été 1.jpg#top", "https://example.org/%C3%A9t%C3%A9%201.jpg"),
        ("https://example.org/%c3%a9%7Ea%2fb", "https://example.org/%C3%A9~a%2Fb"),
        ("https://bücher.example/a", "https://xn--bcher-kva.example/a"),
        ("000000017", "000000017"),
    ],
)
def test_canonical(spelling, expected):
    assert canonical(spelling) == expected


def test_host():
    urls = "https://user:word@a.example:81/b", "http://[::1]/", "urn:view:a"
    assert list(map(host_of, urls)) == ["a.example", "[::1]", None]


def test_a_space_before_a_fragment_is_part_of_the_address():
    assert Resolver(BASE).key("/a #top") == "https://example.org/a%20"


def test_a_base_element_may_be_relative_or_useless():
    assert Resolver(BASE, "../static/").key("a") == "https://example.org/static/a"
    assert Resolver(BASE, "javascript:void(0)").key("a") == join_url(BASE, "a")
    assert Resolver(BASE).keys(["mailto:a@example.org", "#top", "http://["]) == ["", "", ""]


WORDS = "/ // . .. ../ ./ ? : @ a B 1 %20 %2E %41 %c3 %C3 xn-- - ' \\ 0x http:// https://a.example"
PARTS = [*WORDS.split(), " "]


@settings(derandomize=True, max_examples=250, deadline=None)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=7).map("".join))
def test_the_short_cuts_agree_with_the_url_parser(reference):
    expected = resolve(BASE, reference) or ""
    assert Resolver(BASE).keys([reference]) == [expected if expected.startswith(("http:", "https:")) else ""]
