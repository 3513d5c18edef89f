"""Devices, the cache of converted models, and the network."""

import os
import platform
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch

from tagweave.errors import InputError, TagweaveError
from tagweave.features.encoder import load_encoder, resolve_encoder, runtime
from tagweave.features.encoder.cpu import encoder
from tagweave.features.encoder.pytorch.gpu import GpuEncoder
from tagweave.progress import shown


def python(code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name not in ("CI", "HF_HUB_OFFLINE")}
    result = subprocess.run([sys.executable, "-c", code], env=inherited | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.fixture
def spec(tiny_encoder):
    return resolve_encoder(tiny_encoder)


def test_a_downloaded_model_needs_no_connection_and_no_pytorch_even_at_first(tmp_path):
    resolve_encoder()
    code = """
import sys
sys.addaudithook(lambda event, details: event in ("socket.connect", "socket.getaddrinfo") and print(event, details))
from tagweave.features.encoder import embed_texts, load_encoder, resolve_encoder
load_encoder(resolve_encoder())
embed_texts(resolve_encoder(), ["a rocket"])
print([name for name in sys.modules if name.split(".")[0] in ("torch", "transformers", "openvino_telemetry")])
"""
    assert python(code, TAGWEAVE_DEVICE="cpu", TAGWEAVE_CACHE=str(tmp_path)) == "[]"


def download_error(port, tmp_path):
    code = """
from tagweave.features.encoder import resolve_encoder
try:
    resolve_encoder("nobody/nothing")
except Exception as error:
    print(type(error).__name__, error)
"""
    return python(code, HF_HOME=str(tmp_path), HF_ENDPOINT=f"http://127.0.0.1:{port}", no_proxy="127.0.0.1")


def test_an_unreachable_hub_gets_one_clear_message(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        message = download_error(deaf.getsockname()[1], tmp_path)
    assert message.startswith("TagweaveError Cannot download the encoder nobody/nothing")
    assert "\n" not in message


def test_an_unknown_model_is_wrong_input(tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        message = download_error(hub.server_port, tmp_path)
        hub.shutdown()
    assert message.startswith("InputError The encoder nobody/nothing is neither a folder nor a model")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="caps an x86 instruction set")
def test_a_processor_with_only_avx2_gets_narrow_weights_and_float32():
    code = """
from tagweave.features.encoder.cpu.processor import integer_weight_bits, native_float, openvino
print(integer_weight_bits(openvino.Core()), native_float(openvino.Core()))
"""
    assert python(code, ONEDNN_MAX_CPU_ISA="AVX2") == "7 f32"


def test_arithmetic_that_gives_wrong_answers_is_replaced(spec, framed, expected_views, monkeypatch):
    class Overflowing(encoder.CpuEncoder):
        def _load(self, core, model, precision):
            super()._load(core, model, "f32")
            self.overflows = precision == "f16"

        def encode(self, pixels):
            return super().encode(pixels) * (np.nan if self.overflows else 1)

    monkeypatch.setattr("tagweave.features.encoder.cpu.encoder.native_float", lambda core: "f16")
    np.testing.assert_allclose(Overflowing(spec).encode(framed(spec)), expected_views(spec, 1, range(4)), atol=1e-4)


def test_the_gpu_batch_shrinks_until_it_fits(spec, framed, expected_views):
    def refuse_above(limit):
        def run(pixels):
            if len(pixels) > limit:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return network(pixels)

        encoder._networks[32] = run

    network = (encoder := GpuEncoder(spec, "cpu"))._networks[32]
    refuse_above(3)
    np.testing.assert_allclose(encoder.encode(framed(spec)), expected_views(spec, 1, range(4)), atol=5e-3)
    assert encoder.batch_size((32, 32)) == 2
    refuse_above(0)
    with pytest.raises(TagweaveError, match="too little free memory"):
        encoder.encode(framed(spec))


@pytest.mark.parametrize(
    ("cuda", "mps", "device"), [(True, False, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_a_machine_with_a_driver_asks_pytorch(cuda, mps, device, monkeypatch):
    monkeypatch.setattr(runtime, "_GPU_DRIVERS", [__file__])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "ones", lambda *size, **options: torch.zeros(size).half())
    assert runtime._best_device() == device


def test_a_card_without_kernels_gives_way_to_the_cpu(monkeypatch, capsys):
    def no_kernel(*size, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice")

    monkeypatch.setattr(runtime, "_GPU_DRIVERS", [__file__])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    with shown():
        assert runtime._best_device() == "cpu"
    assert "no kernel image is available for execution on the device). Using the CPU." in capsys.readouterr().err


def test_whatever_needs_pytorch_says_how_to_get_it(spec, monkeypatch, capsys):
    monkeypatch.setattr("tagweave.features.encoder.pytorch.find_spec", lambda name: None)
    monkeypatch.setattr(runtime, "_GPU_DRIVERS", [__file__])
    with shown():
        assert isinstance(load_encoder(spec), encoder.CpuEncoder)
    assert 'pip install "tagweave[gpu]"' in capsys.readouterr().err
    with pytest.raises(InputError, match=r"resnet-50 needs PyTorch.*tagweave\[gpu\]"):
        resolve_encoder("microsoft/resnet-50")
    monkeypatch.setenv("TAGWEAVE_DEVICE", "cuda")
    with pytest.raises(InputError, match=r"cuda needs PyTorch.*tagweave\[gpu\]"):
        load_encoder(spec)


@pytest.mark.parametrize("device", ["tpu", "cuda:99"])
def test_a_device_that_is_not_there_is_wrong_input(device, spec, monkeypatch):
    monkeypatch.setenv("TAGWEAVE_DEVICE", device)
    with pytest.raises(InputError, match=device):
        load_encoder(spec)
