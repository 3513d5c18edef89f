import random

from tokenizers import Tokenizer

from tagweave.features.encoder import resolve_encoder
from tagweave.features.encoder.checkpoint import TOKENIZER
from tagweave.features.encoder.tokenizer import Tokenizers
from tagweave.features.vocabulary import words

ODD = [
    "zürich",
    "北京 の 猫",
    "собака",
    "🐕‍🦺",
    "<eos>",
    "<0x41>",
    "\ue000",
    "f-16",
    "1987.4.12",
    "a" * 90,
    "▁",
    "",
    "\t",
    "كلب",
]


def test_the_small_tokenizer_gives_the_whole_ones_tokens_even_after_its_file_is_cut(tmp_path, monkeypatch):
    file = resolve_encoder().checkpoint().folder / TOKENIZER
    whole, chance, pieces = Tokenizer.from_file(str(file)), random.Random(0), words()[::20] + ODD * 3
    monkeypatch.setenv("TAGWEAVE_CACHE", str(tmp_path))
    Tokenizers(file, "abc")
    [cached] = tmp_path.glob("tokens/*")
    for size in None, 1000:
        cached.write_bytes(cached.read_bytes()[:size])
        tokenizers = Tokenizers(file, "abc")
        for _ in range(100):
            texts = [chance.choice(" -").join(chance.sample(pieces, chance.randint(0, 5))) for _ in range(3)]
            small = tokenizers.enough_for(texts)
            assert [small.encode(text).ids for text in texts] == [whole.encode(text).ids for text in texts]
        assert small.get_vocab_size() < whole.get_vocab_size() / 100
