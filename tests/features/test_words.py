import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tagweave.features.mentions import find_mentions
from tagweave.features.text import captions_only
from tagweave.features.words import address_words, may_hold, terms


def terms_of(text):
    return set(terms(pl.Series([text]))["term"])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Running DOGS", "dog runs"),
        ("café", "Cafe"),
        ("ＧＩＭＰ ２", "gimp 2"),
        ("собаки", "Собака"),
        ("ｶﾒﾗ", "カメラ"),
    ],
)
def test_spellings_of_one_word_share_a_term(first, second):
    assert terms_of(first) == terms_of(second) != set()


def test_text_without_spaces_is_cut_into_characters_and_pairs():
    assert terms_of("黑猫。GIMPのカメ") == {"黑", "猫", "黑猫", "gimp", "のカ", "カメ"}


def test_vowel_signs_stay_in_their_word():
    assert terms(pl.Series(["किताब"]))["word"].to_list() == ["किताब"]


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("https://www.zoo.example/bigCats/snow_leopard-2.jpg?w=300", "zoo example big Cats snow leopard w"),
        ("https://a.example/cfe654df99bb.png", "a example"),
        ("photos/%E7%8C%AB/IMG_0042.JPG", "photos 猫 IMG"),
    ],
)
def test_address_words(address, words):
    assert pl.select(address_words(pl.lit(address))).item() == words


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("hot dog", "Two hot dogs", True),
        ("hot dog", "A dog", False),
        ("cat", "A category", False),
        ("pony", "PONIES", True),
        ("自行车", "一辆红色的自行车", True),
        ("自行车", "火车", False),
        ("猫", "黒い猫です", True),
        ("", "anything", False),
    ],
)
def test_mentions(name, text, found):
    assert find_mentions(captions_only([text]), [name]).item() == found


def test_a_caption_mentions_more_plainly_than_a_title_or_nearby_words():
    fields = pl.DataFrame({"own": ["owl", "", ""], "page": ["", "owl", ""], "nearby": ["", "", "owl"]})
    own, page, nearby = find_mentions(fields, ["owl"])[:, 0]
    assert own > page > nearby > 0


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text(max_size=30))
def test_the_quick_test_passes_any_text_for_its_own_terms(text):
    for term in terms_of(text):
        assert may_hold(pl.Series([text]), pl.Series([term])).item()
