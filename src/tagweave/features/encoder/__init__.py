"""Pictures and label names to vectors. Importing this package loads neither PyTorch nor OpenVINO."""

from tagweave.features.encoder.runtime import Encoder, load_encoder
from tagweave.features.encoder.spec import DEFAULT_ENCODER, EncoderSpec, resolve_encoder
from tagweave.features.encoder.text_tower import embed_texts

__all__ = ["DEFAULT_ENCODER", "Encoder", "EncoderSpec", "embed_texts", "load_encoder", "resolve_encoder"]
