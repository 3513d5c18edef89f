"""What needs PyTorch, which a plain install lacks: GPUs, and encoders other than SigLIP."""

from importlib.util import find_spec

from tagweave.errors import InputError

INSTALL = 'pip install "tagweave[gpu]"'


def has_pytorch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def require_pytorch(purpose: str) -> None:
    if not has_pytorch():
        raise InputError(f"{purpose} needs PyTorch. Install it with: {INSTALL}")
