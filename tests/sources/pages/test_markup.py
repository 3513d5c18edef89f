import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from tagweave.sources.pages.markup import kernel, read_markup

SIGNS = "< > / = \" ' ! - -- <!-- --> --!> <! <? </ &amp; &lt &copy= &#65; &#x42 &nbsp; é x a.b"
TOKENS = [
    *SIGNS.split(),
    *(" ", "\n", " src=", " alt=", " SRC = ", "<img", "<img ", "<img src=a>", "<p>", "</p>", "<div>", "</div>", "<b>"),
    *("<script>", "</script>", "</SCRIPT ", "<style>", "</style>", "<textarea>", "</textarea>", "<td>", "<h1>"),
]
MARKUP = st.lists(st.sampled_from(TOKENS), max_size=25).map("".join)


def described(attributes):
    return attributes.get("src") or "", attributes.get("alt") or ""


@settings(derandomize=True, max_examples=250, deadline=None)
@given(MARKUP)
def test_images_and_their_attributes_are_those_that_a_standard_parser_finds(markup):
    expected = [described(img.attributes) for img in LexborHTMLParser(markup).css("img")]
    assert [
        described(element.attributes) for element in read_markup(markup.encode()).elements if element.tag == "img"
    ] == expected


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.sampled_from([*TOKENS, "<a href=a>", "<a href=b.png>", "</a>", "<figcaption>", "<nav>"]), max_size=60)
)
def test_the_compiled_pass_equals_the_interpreted_one(tokens):
    markup = "".join(tokens).encode()
    results = (run(markup, markup.count(b"<")) for run in (kernel.extract, kernel.compiled()))
    for interpreted, compiled in zip(*results, strict=True):
        np.testing.assert_array_equal(interpreted, compiled)
