"""SigLIP's text tower in NumPy, so that a new label name costs neither PyTorch nor a conversion."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from tagweave.arrays import Singles
from tagweave.errors import InputError, TagweaveError
from tagweave.features.encoder.checkpoint import TOKENIZER, TOKENIZER_CONFIG, Tensors
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.files import atomic, cache_folder
from tagweave.progress import task

_TEXTS_A_BATCH = 8
# What SiglipTextConfig assumes where config.json is silent.
_DEFAULTS = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "max_position_embeddings": 64,
    "layer_norm_eps": 1e-6,
    "hidden_act": "gelu_pytorch_tanh",
}


def embed_texts(spec: EncoderSpec, texts: Sequence[str]) -> Singles:
    """Unit vectors in the space of the pictures, (len(texts), d). Each is computed once and kept in the cache."""
    if not spec.has_text:
        raise InputError(
            f"The encoder {spec.name} cannot read label names. Give examples, or use a SigLIP with its tokenizer."
        )
    # SigLIP was trained on lower case, which its tokenizer file does not apply.
    texts = [" ".join(text.lower().split()).encode(errors="replace").decode() for text in texts]
    folder = cache_folder() / "texts" / spec.revision
    paths = {text: folder / f"{hashlib.sha256(text.encode()).hexdigest()}.npy" for text in texts}
    vectors = {text: vector for text, path in paths.items() if (vector := _cached(path)) is not None}
    if new := [text for text in paths if text not in vectors]:
        with task("Reading names", len(new), "texts") as advance:
            for start in range(0, len(new), _TEXTS_A_BATCH):
                batch = new[start : start + _TEXTS_A_BATCH]
                for text, vector in zip(batch, _tower(spec).embed(batch), strict=True):
                    vectors[text] = vector.astype(np.float32)
                    with suppress(OSError, TagweaveError), atomic(paths[text]) as partial:
                        np.save(partial, vectors[text])
                advance(len(batch))
    if not texts:
        return np.empty((0, len(Tensors(spec.checkpoint()).get("text_model.head.bias"))), np.float32)
    return np.stack([vectors[text] for text in texts])


def _cached(path: Path) -> Singles | None:
    with suppress(Exception):  # NumPy has several errors for a cut file.
        vector: Singles = np.load(path)
        if np.isclose(vector @ vector, 1, atol=1e-3):
            return vector
    return None


class _Tower:
    def __init__(self, spec: EncoderSpec) -> None:
        from tagweave.features.encoder.tokenizer import Tokenizers

        checkpoint = spec.checkpoint()
        self._config = _DEFAULTS | checkpoint.settings().get("text_config", {})
        if self._config["hidden_act"] != _DEFAULTS["hidden_act"]:
            raise InputError(f"The encoder {spec.name} reads text with an activation that SigLIP does not use.")
        self._weights = Tensors(checkpoint)
        self._tokenizers = Tokenizers(checkpoint.folder / TOKENIZER, spec.revision)
        pad = checkpoint.settings(TOKENIZER_CONFIG)["pad_token"]
        self._pad = pad["content"] if isinstance(pad, dict) else pad

    def embed(self, texts: list[str]) -> Singles:
        # The model attends to the padding and reads its answer from the last position, so the length is fixed.
        tokenizer, length = self._tokenizers.enough_for(texts), self._config["max_position_embeddings"]
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(pad_id=tokenizer.token_to_id(self._pad), pad_token=self._pad, length=length)
        ids = np.array([tokenizer.encode(text).ids for text in texts])
        tokens = self._weights.get("text_model.embeddings.token_embedding.weight", ids)
        tokens = tokens + self._weights.get("text_model.embeddings.position_embedding.weight")
        for index in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layers.{index}"
            tokens += self._attend(f"{layer}.self_attn", self._normalise(f"{layer}.layer_norm1", tokens))
            hidden = self._project(f"{layer}.mlp.fc1", self._normalise(f"{layer}.layer_norm2", tokens))
            tokens += self._project(f"{layer}.mlp.fc2", _gelu(hidden))
        # One text at a time: BLAS rounds a lone row differently from a row among others.
        last = self._normalise("final_layer_norm", tokens[:, -1])
        vectors: Singles = np.stack([self._project("head", row) for row in last])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def _parameters(self, name: str) -> tuple[Singles, Singles]:
        return self._weights.get(f"text_model.{name}.weight"), self._weights.get(f"text_model.{name}.bias")

    def _project(self, name: str, values: Singles) -> Singles:
        weight, bias = self._parameters(name)
        result = values.reshape(-1, values.shape[-1]) @ weight.T
        result += bias
        return result.reshape(*values.shape[:-1], -1)

    def _normalise(self, name: str, values: Singles) -> Singles:
        weight, bias = self._parameters(name)
        centred = values - values.mean(-1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(-1, keepdims=True) + self._config["layer_norm_eps"])
        result: Singles = centred * weight + bias
        return result

    def _attend(self, name: str, tokens: Singles) -> Singles:
        by_head = (*tokens.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (self._project(f"{name}.{x}_proj", tokens).reshape(by_head).swapaxes(1, 2) for x in "qkv")
        logits = query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5
        shares = np.exp(logits - logits.max(-1, keepdims=True))
        shares /= shares.sum(-1, keepdims=True)
        return self._project(f"{name}.out_proj", (shares @ value).swapaxes(1, 2).reshape(tokens.shape))


def _gelu(values: Singles) -> Singles:
    result: Singles = 0.5 * values * (1 + np.tanh(values * (0.7978845608 + 0.0356774081 * values * values)))
    return result


_tower = lru_cache(maxsize=1)(_Tower)
