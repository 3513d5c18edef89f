import numpy as np
import pytest
from PIL import Image

from tagweave.features.encoder.framing import read_framing


@pytest.fixture(scope="session")
def photos(example_site):
    """A rocket, a cat, a brick wall and a horse."""
    return [Image.open(example_site / "photos" / f"{number:02}.jpg").convert("RGB") for number in (2, 4, 8, 11)]


@pytest.fixture(scope="session")
def framed(photos):
    return lambda spec: np.stack([read_framing(spec.checkpoint()).apply(photo) for photo in photos])


@pytest.fixture(scope="session")
def expected_views(photos):
    """What transformers alone makes of the photos: the whole picture, then each window by the pooling head."""
    import torch
    import transformers

    def views(spec, side=0, starts=()):
        folder = spec.checkpoint().folder
        loader = transformers.SiglipVisionModel if spec.has_text else transformers.AutoModel
        model = loader.from_pretrained(folder)
        with torch.no_grad():
            output = model(**transformers.AutoImageProcessor.from_pretrained(folder)(photos, return_tensors="pt"))
            vectors = [output.pooler_output.flatten(1)]
            for top in starts:
                grid = output.last_hidden_state.unflatten(1, (starts[-1] + side, -1))
                vectors += [model.head(grid[:, top : top + side, left : left + side].flatten(1, 2)) for left in starts]
        return torch.nn.functional.normalize(torch.stack(vectors, 1), dim=2).numpy()

    return views
