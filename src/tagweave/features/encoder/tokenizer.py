"""A tokenizer with only the tokens that some texts can use. SigLIP 2's whole one takes over a second to load."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tagweave.errors import TagweaveError
from tagweave.files import atomic, cache_folder

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_LONGEST_TOKEN = 64
_RULES = "rules"


class Tokenizers:
    """Byte-pair encoding only ever joins neighbours, so a token that is no part of a text changes nothing for it."""

    def __init__(self, file: Path, revision: str) -> None:
        from tokenizers import Tokenizer

        cached = cache_folder() / "tokens" / f"{revision}.parquet"
        try:
            self._rules, self._tokens = pl.read_parquet_metadata(cached)[_RULES], pl.read_parquet(cached, glob=False)
        except (OSError, KeyError, pl.exceptions.PolarsError):
            self._rules, self._tokens = _split(json.loads(file.read_bytes()))
            if self._tokens.height:
                with suppress(OSError, TagweaveError), atomic(cached) as partial:
                    self._tokens.write_parquet(partial, compression="lz4", metadata={_RULES: self._rules})
        self._bare, self._tokens = Tokenizer.from_str(self._rules), self._tokens.rechunk()

    def enough_for(self, texts: list[str]) -> "Tokenizer":
        if self._tokens.is_empty():
            return self._bare
        spelt = [self._bare.normalizer.normalize_str(text) for text in texts]
        parts = {
            text[at : at + size + 1] for text in spelt for at in range(len(text)) for size in range(_LONGEST_TOKEN)
        }
        wanted, tokens = pl.Series(sorted(parts), dtype=pl.String), self._tokens["token"]
        found = self._tokens[tokens.search_sorted(wanted).clip(0, len(tokens) - 1).unique()]
        found, rules = found.filter(pl.col("token").is_in(wanted.implode())), json.loads(self._rules)
        rules["model"]["vocab"] |= dict(found.select("token", "id").rows())
        merges = found.explode("rank", "cut").drop_nulls().sort("rank").select("token", "cut").rows()
        rules["model"]["merges"] = [[token[:cut], token[cut:]] for token, cut in merges]
        return self._bare.from_str(json.dumps(rules))


def _split(whole: dict[str, Any]) -> tuple[str, pl.DataFrame]:
    """The tokenizer with just its special tokens, and all tokens with their merges. Another kind stays whole."""
    model = whole["model"]
    is_plain = model["type"] == "BPE" and model.get("byte_fallback") and whole["normalizer"]
    if not is_plain or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        return json.dumps(whole), pl.DataFrame()
    pairs = [pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"]]
    merges = pl.DataFrame({"token": ["".join(pair) for pair in pairs], "cut": [len(pair[0]) for pair in pairs]})
    tokens = pl.DataFrame({"token": list(model["vocab"]), "id": list(model["vocab"].values())})
    tokens = tokens.join(merges.with_row_index("rank").group_by("token").all(), "token", "left").sort("token")
    special = {each["content"] for each in whole["added_tokens"]} | {f"<0x{byte:02X}>" for byte in range(256)}
    bare = {token: id for token, id in model["vocab"].items() if token in special or token == model["unk_token"]}
    return json.dumps(whole | {"model": model | {"vocab": bare, "merges": []}}), tokens
