import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from benchmarks.tiny_encoder import write_tiny_encoder
from tagweave.errors import InputError
from tagweave.features.encoder import EncoderSpec, embed_texts, resolve_encoder
from tagweave.features.encoder.framing import Framing


@pytest.fixture
def folder(tiny_encoder, tmp_path):
    return shutil.copytree(tiny_encoder, tmp_path / "copy")


def test_keys_follow_the_weights_and_the_precision_not_the_place(tiny_encoder, folder, tmp_path):
    spec = resolve_encoder(tiny_encoder)
    assert EncoderSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec
    assert (spec.logit_scale, spec.logit_bias) == pytest.approx((10, -5))
    assert resolve_encoder(folder).key == spec.key
    assert resolve_encoder(folder, full_precision=True).key != spec.key
    assert resolve_encoder(write_tiny_encoder(tmp_path / "other", seed=1)).key != spec.key


def test_a_stored_spec_refuses_changed_or_missing_weights(folder):
    spec = resolve_encoder(folder)
    write_tiny_encoder(folder, seed=1)
    with pytest.raises(InputError, match="has changed"):
        spec.checkpoint()
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="no encoder folder"):
        spec.checkpoint()


@pytest.mark.parametrize("change", [{"mode": "faster"}, {"revision": "../../x"}, {"novelty": 1}, {"name": 3}])
def test_an_unknown_spec_is_refused(change, tiny_encoder):
    with pytest.raises(InputError, match="does not know"):
        EncoderSpec.from_json(resolve_encoder(tiny_encoder).to_json() | change)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", lambda path: path.unlink(), "lacks model.safetensors"),
        ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-100]), "cut short"),
        ("model.safetensors", lambda path: path.write_text("version https://git-lfs"), "no safetensors file"),
        ("config.json", lambda path: path.write_text("{"), "config.json"),
        ("preprocessor_config.json", lambda path: path.write_text("{}"), "no fixed picture size"),
    ],
)
def test_a_damaged_folder_is_named(name, damage, message, folder):
    damage(folder / name)
    with pytest.raises(InputError, match=message):
        resolve_encoder(folder)


def test_a_folder_saved_by_transformers_in_bfloat16(tiny_encoder, folder):
    weights = load_file(tiny_encoder / "model.safetensors")
    save_file({name: values.to(torch.bfloat16) for name, values in weights.items()}, folder / "model.safetensors")
    image_settings = folder / "preprocessor_config.json"
    (folder / "processor_config.json").write_text(f'{{"image_processor": {image_settings.read_text()}}}')
    image_settings.unlink()
    rounded, exact = (embed_texts(resolve_encoder(each), ["cat"])[0] for each in (folder, tiny_encoder))
    assert rounded @ exact > 0.999


def test_a_long_strip_is_cropped_at_its_centre():
    strip = Image.new("RGB", (60_000, 3), "red")
    strip.paste("blue", (29_990, 0, 30_010, 3))
    assert np.all(Framing((224, 224), resample=3, shorter_side=256).apply(strip) == (0, 0, 255))
