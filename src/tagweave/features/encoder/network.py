"""The encoder as one PyTorch module, from framed pixels to unit vectors."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from tagweave.errors import InputError
from tagweave.features.encoder.merging import FAST_MERGES
from tagweave.features.encoder.siglip import SiglipViews
from tagweave.features.encoder.spec import EncoderSpec


class Network(nn.Module):
    """uint8 (n, height, width, 3) to float32 (n, views, d)."""

    gain: Tensor
    offset: Tensor

    def __init__(self, views: nn.Module, preprocessor: dict[str, Any]) -> None:
        super().__init__()
        self.views = views
        normalises = preprocessor.get("do_normalize", True)
        mean = torch.tensor(preprocessor.get("image_mean", 0.5) if normalises else 0.0)
        deviation = torch.tensor(preprocessor.get("image_std", 0.5) if normalises else 1.0)
        self.register_buffer("gain", preprocessor.get("rescale_factor", 1 / 255) / deviation)
        self.register_buffer("offset", -mean / deviation)

    def forward(self, pixels: Tensor) -> Tensor:
        values = (pixels.to(self.gain.dtype) * self.gain + self.offset).permute(0, 3, 1, 2)
        return functional.normalize(self.views(values).float(), dim=-1)


class _PooledView(nn.Module):
    """The one vector of a backbone that cannot read text."""

    def __init__(self, backbone: Any, has_pooler: bool) -> None:
        super().__init__()
        self.backbone, self.has_pooler = backbone, has_pooler

    def forward(self, values: Tensor) -> Tensor:
        output = getattr(self.backbone, "get_image_features", self.backbone)(pixel_values=values)
        pooled = getattr(output, "pooler_output", None) if self.has_pooler else None
        vectors: Tensor = output.last_hidden_state[:, 0] if pooled is None else pooled
        return vectors.flatten(1)[:, None]


def build_network(spec: EncoderSpec) -> Network:
    checkpoint = spec.checkpoint()
    backbone, missing = _load(spec, transformers.SiglipVisionModel if spec.has_text else transformers.AutoModel)
    # A classifier's checkpoint has no pooler. transformers makes a random one, which must not be used.
    if needed := sorted(name for name in missing if not name.startswith("pooler.")):
        raise InputError(f"The encoder {spec.name} lacks the weights {needed[0]}.")
    merges = FAST_MERGES if spec.mode == "fast" else {}
    views = SiglipViews(backbone, merges) if spec.has_text else _PooledView(backbone, has_pooler=not missing)
    return Network(views, checkpoint.preprocessor()).eval().requires_grad_(False)


def _load(spec: EncoderSpec, loader: Any) -> tuple[Any, list[str]]:
    """The backbone, and the names of the weights that its files lack."""
    logging: Any = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # Or it lists each weight of the text tower as unused.
    logging.disable_progress_bar()
    options = {"dtype": torch.float32, "use_safetensors": True, "trust_remote_code": False, "local_files_only": True}
    folder = spec.checkpoint().folder
    try:
        backbone, report = loader.from_pretrained(folder, output_loading_info=True, **options)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise InputError(f"Cannot load the encoder {spec.name}: {str(error).strip().splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
    return backbone, list(report["missing_keys"])
