"""An encoder other than SigLIP as a PyTorch module, from framed pixels to unit vectors."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from tagweave.errors import InputError
from tagweave.features.encoder.spec import EncoderSpec


class Backbone(nn.Module):
    """uint8 (n, height, width, 3) to float32 (n, 1, d)."""

    gain: Tensor
    offset: Tensor

    def __init__(self, spec: EncoderSpec) -> None:
        super().__init__()
        self.model, missing = _load(spec)
        # A classifier's checkpoint has no pooler. transformers makes a random one, which must not be used.
        if needed := sorted(name for name in missing if not name.startswith("pooler.")):
            raise InputError(f"The encoder {spec.name} lacks the weights {needed[0]}.")
        self.has_pooler = not missing
        for name, values in zip(("gain", "offset"), spec.checkpoint().pixel_scaling(), strict=True):
            self.register_buffer(name, torch.tensor(values))
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        values = (pixels.to(self.gain.dtype) * self.gain + self.offset).permute(0, 3, 1, 2)
        output = getattr(self.model, "get_image_features", self.model)(pixel_values=values)
        pooled = getattr(output, "pooler_output", None) if self.has_pooler else None
        vectors = output.last_hidden_state[:, 0] if pooled is None else pooled
        return functional.normalize(vectors.flatten(1)[:, None].float(), dim=-1)


def _load(spec: EncoderSpec) -> tuple[Any, list[str]]:
    """The backbone, and the names of the weights that its files lack."""
    logging: Any = transformers.utils.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # Or it lists each weight that goes unused.
    logging.disable_progress_bar()
    options: dict[str, Any] = {
        "dtype": torch.float32,
        "use_safetensors": True,
        "trust_remote_code": False,
        "local_files_only": True,
    }
    folder = spec.checkpoint().folder
    try:
        backbone, report = transformers.AutoModel.from_pretrained(folder, output_loading_info=True, **options)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise InputError(f"Cannot load the encoder {spec.name}: {str(error).strip().splitlines()[0]}") from error
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
    return backbone, list(report["missing_keys"])
