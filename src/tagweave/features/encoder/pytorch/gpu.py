"""An encoder on CUDA or MPS, through PyTorch."""

import threading
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tagweave.errors import InputError, TagweaveError
from tagweave.features.encoder.pytorch.backend import TorchBackend
from tagweave.features.encoder.siglip.network import SiglipNetwork
from tagweave.features.encoder.siglip.tower import Tower
from tagweave.features.encoder.sizes import framings
from tagweave.features.encoder.spec import EncoderSpec
from tagweave.progress import say


class GpuEncoder:
    """Half precision unless the spec asks for full. The batch is halved whenever memory runs out."""

    # While one thread's batch runs, the others gather the next and compress the last.
    streams = 3

    def __init__(self, spec: EncoderSpec, device: str, batch_size: int = 128) -> None:
        self._batch_size, self._device = batch_size, device
        self._turn = threading.Lock()
        try:
            self._networks = _networks(spec, device, torch.float32 if spec.mode == "full" else torch.float16)
        except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
            raise InputError(f"Cannot use the device {device} ({error}). Set TAGWEAVE_DEVICE=cpu.") from error

    def batch_size(self, size: tuple[int, int]) -> int:
        return self._batch_size

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        results, done = [], 0
        with self._turn, torch.inference_mode():
            while done < len(pixels):
                try:
                    results.append(self._run(pixels[done : done + self._batch_size]))
                    done += len(results[-1])
                except RuntimeError as error:
                    if "out of memory" not in str(error):  # MPS has no class for this error.
                        raise
                    if self._batch_size == 1:
                        raise TagweaveError("The GPU has too little free memory. Set TAGWEAVE_DEVICE=cpu.") from error
                    self._batch_size //= 2
        return np.concatenate(results)

    def _run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        # A full batch every time: another shape may get another kernel, which rounds differently.
        batch = torch.zeros((self._batch_size, *pixels.shape[1:]), dtype=torch.uint8, device=self._device)
        batch[: len(pixels)].copy_(torch.from_numpy(np.require(pixels, requirements=["WRITEABLE"])))
        vectors: NDArray[np.float32] = self._networks[pixels.shape[1]](batch)[: len(pixels)].cpu().numpy()
        return vectors


def usable_device() -> str:
    """`is_available` is also true of a card that this build of PyTorch has no kernels for."""
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        (torch.ones(8, 8, dtype=torch.float16, device=device) @ torch.ones(8, 8, device=device).half()).cpu()
    except RuntimeError as error:
        say(f"PyTorch cannot use the GPU ({str(error).strip().splitlines()[0]}). Using the CPU.")
        return "cpu"
    return device


def _networks(spec: EncoderSpec, device: str, precision: torch.dtype) -> dict[int, Callable[[Tensor], Tensor]]:
    """By the height of their input."""
    heights = [framing.size[1] for framing in framings(spec)]
    if spec.checkpoint().is_siglip:
        backend = TorchBackend(tower := Tower(spec.checkpoint()), device, precision)
        return {height: SiglipNetwork(backend, tower, spec, height) for height in heights}
    from tagweave.features.encoder.pytorch.backbones import Backbone

    return dict.fromkeys(heights, Backbone(spec).to(device, precision))
