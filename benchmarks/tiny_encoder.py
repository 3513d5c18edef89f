"""A tiny SigLIP with random weights, for tests and for runs that measure everything but the model."""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

IMAGE_SIZE, PATCH_SIZE, TEXT_LENGTH = 32, 8, 48


def write_tiny_encoder(folder: Path, width: int = 32, seed: int = 0) -> Path:
    """Write a folder that `--encoder` and transformers both load. The same arguments give the same files.

    Similar pictures get similar vectors. Names get vectors too, but they mean nothing.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = _byte_tokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    tower = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": TEXT_LENGTH}
    settings = {
        "config.json": {
            "model_type": "siglip",
            "text_config": tower | text | {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": 1},
            "vision_config": tower | {"image_size": IMAGE_SIZE, "patch_size": PATCH_SIZE},
        },
        "preprocessor_config.json": {
            "image_processor_type": "SiglipImageProcessor",
            "size": {"height": IMAGE_SIZE, "width": IMAGE_SIZE},
            "resample": 2,
        },
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "<pad>"},
    }
    for name, content in settings.items():
        (folder / name).write_text(json.dumps(content))
    save_file(_weights(width, tokenizer.get_vocab_size(), seed), folder / "model.safetensors", {"format": "pt"})
    return folder


def _byte_tokenizer() -> Tokenizer:
    symbols = ["<pad>", "<eos>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(single="$A <eos>", special_tokens=[("<eos>", 1)])
    return tokenizer


def _weights(width: int, vocabulary: int, seed: int) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    weights = {"logit_scale": np.log([10.0]), "logit_bias": np.array([-5.0])}

    def draw(name: str, *shape: int) -> None:
        weights[name] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def layer(name: str, *shape: int, joint: str = ".") -> None:
        draw(f"{name}{joint}weight", *shape)
        weights[f"{name}{joint}bias"] = random.normal(0, 0.02, shape[0])

    def norm(name: str) -> None:
        layer(name, width)
        weights[f"{name}.weight"] = random.normal(1, 0.1, width)

    def mlp(name: str) -> None:
        layer(f"{name}.mlp.fc1", 2 * width, width)
        layer(f"{name}.mlp.fc2", width, 2 * width)

    for block in ("text_model.encoder.layers.0", "vision_model.encoder.layers.0"):
        for projection in ("q", "k", "v", "out"):
            layer(f"{block}.self_attn.{projection}_proj", width, width)
        norm(f"{block}.layer_norm1")
        norm(f"{block}.layer_norm2")
        mlp(block)
    draw("text_model.embeddings.token_embedding.weight", vocabulary, width)
    draw("text_model.embeddings.position_embedding.weight", TEXT_LENGTH, width)
    norm("text_model.final_layer_norm")
    layer("text_model.head", width, width)
    layer("vision_model.embeddings.patch_embedding", width, 3, PATCH_SIZE, PATCH_SIZE)
    draw("vision_model.embeddings.position_embedding.weight", (IMAGE_SIZE // PATCH_SIZE) ** 2, width)
    norm("vision_model.post_layernorm")
    draw("vision_model.head.probe", 1, 1, width)
    layer("vision_model.head.attention.in_proj", 3 * width, width, joint="_")
    layer("vision_model.head.attention.out_proj", width, width)
    norm("vision_model.head.layernorm")
    mlp("vision_model.head")
    return {name: values.astype(np.float32) for name, values in weights.items()}


if __name__ == "__main__":
    print(write_tiny_encoder(Path(sys.argv[1])))
