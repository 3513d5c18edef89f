"""The choice of device for an encoder."""

import os
import platform
import sys
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tagweave.errors import InputError
from tagweave.features.encoder.pytorch import INSTALL, has_pytorch, require_pytorch
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.progress import say

# The NVIDIA driver, the same under WSL, ROCm (which PyTorch also calls CUDA), and the driver on Windows.
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd", "C:/Windows/System32/nvcuda.dll")


class Encoder(Protocol):
    """A loaded model. It is fastest when `streams` threads each give it `batch_size` pictures at once."""

    streams: int

    def batch_size(self, size: tuple[int, int]) -> int:
        """For pictures of this width and height."""

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Framed pictures (n, height, width, 3) to unit vectors (n, views, d): the whole picture, then any windows."""


def load_encoder(spec: EncoderSpec, cores: int | None = None, prompt: bool = False) -> Encoder:
    """Load on a GPU if there is one, else on `cores` of the CPU. TAGWEAVE_DEVICE overrides the choice."""
    device = os.environ.get("TAGWEAVE_DEVICE") or _best_device()
    if device == "cpu":
        from tagweave.features.encoder.cpu.encoder import CpuEncoder

        return CpuEncoder(spec, cores, prompt)
    if device.partition(":")[0] not in ("cuda", "mps"):
        raise InputError(f"TAGWEAVE_DEVICE is {device}, but must be cpu, cuda, cuda:N or mps.")
    require_pytorch(f"The device {device}")
    from tagweave.features.encoder.pytorch.gpu import GpuEncoder

    return GpuEncoder(spec, device)


def _best_device() -> str:
    is_apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    if not is_apple_silicon and not any(Path(driver).exists() for driver in _GPU_DRIVERS):
        return "cpu"  # Known without the seconds that importing PyTorch takes.
    if not has_pytorch():
        say(f"Using the CPU. This machine seems to have a GPU, which needs PyTorch: {INSTALL}")
        return "cpu"
    from tagweave.features.encoder.pytorch.gpu import usable_device

    return usable_device()
