"""The size at which an encoder sees a picture. A small one has no detail for the full number of tokens."""

from dataclasses import replace

from tagweave.features.encoder.framing import Framing, read_framing
from tagweave.features.encoder.spec import EncoderSpec

_SMALL_SHARE = 5 / 7  # Of the side. SigLIP's accuracy falls fast below this.


def framings(spec: EncoderSpec) -> list[Framing]:
    """The model's own, then any smaller one."""
    own = read_framing(checkpoint := spec.checkpoint())
    if spec.mode != "lean" or own.scaled != own.size:
        return [own]
    patch = checkpoint.vision_settings()["patch_size"]
    side = patch * round(own.size[0] // patch * _SMALL_SHARE)
    return [own, replace(own, size=(side, side), scaled=(side, side))]
