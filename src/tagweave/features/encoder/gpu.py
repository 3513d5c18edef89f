"""An encoder on CUDA or MPS, through PyTorch."""

import threading

import numpy as np
import torch
from numpy.typing import NDArray

from tagweave.errors import InputError, TagweaveError
from tagweave.features.encoder.network import build_network
from tagweave.features.encoder.spec import EncoderSpec


class GpuEncoder:
    """Half precision unless the spec asks for full. The batch is halved whenever memory runs out."""

    # While one thread's batch runs, the others gather the next and compress the last.
    streams = 3

    def __init__(self, spec: EncoderSpec, device: str, batch_size: int = 128) -> None:
        self.batch_size, self._device = batch_size, device
        self._precision = torch.float32 if spec.mode == "full" else torch.float16
        self._turn = threading.Lock()
        network = build_network(spec)
        try:
            self._network = network.to(device, self._precision)
        except (RuntimeError, AssertionError) as error:  # A build without CUDA asserts.
            raise InputError(f"Cannot use the device {device} ({error}). Set TAGWEAVE_DEVICE=cpu.") from error

    def encode(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        results, done = [], 0
        with self._turn, torch.inference_mode():
            while done < len(pixels):
                try:
                    results.append(self._run(pixels[done : done + self.batch_size]))
                    done += len(results[-1])
                except RuntimeError as error:
                    if "out of memory" not in str(error):  # MPS has no class for this error.
                        raise
                    if self.batch_size == 1:
                        raise TagweaveError("The GPU has too little free memory. Set TAGWEAVE_DEVICE=cpu.") from error
                    self.batch_size //= 2
        return np.concatenate(results)

    def _run(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        # A full batch every time: another shape may get another kernel, which rounds differently.
        batch = torch.zeros((self.batch_size, *pixels.shape[1:]), dtype=torch.uint8, device=self._device)
        batch[: len(pixels)].copy_(torch.from_numpy(np.require(pixels, requirements=["WRITEABLE"])))
        vectors: NDArray[np.float32] = self._network(batch)[: len(pixels)].cpu().numpy()
        return vectors
