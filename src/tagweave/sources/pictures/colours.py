"""Any of Pillow's pixel modes to opaque 8-bit sRGB."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_WHITE, _DARK = (255, 255, 255), (64, 64, 64)
_PALEST_VISIBLE = 240
_DISPLAY_GAMMA = 2.2
_PROFILE_SPACES = {"L": "GRAY", "RGB": "RGB ", "CMYK": "CMYK"}


def to_rgb(image: Image.Image, at_least: int) -> Image.Image:
    """Shrinks first, to no less than twice `at_least`, so that the colour work is done on few pixels."""
    image.load()
    profile = image.info.get("icc_profile")
    gamma = None if profile or "srgb" in image.info else image.info.get("gamma")
    image = _eight_bits(image)
    if (factor := min(image.size) // (2 * at_least)) > 1:
        image = image.reduce(factor)
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha, image = image.getchannel("A"), image.convert(image.mode[:-1])
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if isinstance(gamma, float) and gamma > 0 and abs(gamma * _DISPLAY_GAMMA - 1) > 0.05:  # A PNG's gAMA chunk.
        image = image.point([round(255 * (level / 255) ** (1 / (gamma * _DISPLAY_GAMMA))) for level in range(256)] * 3)
    if alpha is not None and alpha.getextrema() != (255, 255):
        image = _on_background(image, alpha)
    return image


def _eight_bits(image: Image.Image) -> Image.Image:
    """In one of the modes L, LA, RGB, RGBA and CMYK."""
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)
    if image.mode == "CMYK":
        return image
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def _deep_grey(image: Image.Image) -> Image.Image:
    import numpy as np

    values = np.asarray(image)
    if image.mode == "F":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    black, brightest = min(float(values.min()), 0.0), float(values.max())
    white = 1.0 if image.mode == "F" else 65535.0
    # Scanners and microscopes put 8 to 12 bits into 16. At full range they would come out black.
    if not white / 16 <= brightest <= white:
        white = brightest
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black) if white > black else 0
    grey = Image.fromarray(np.rint(scaled, out=scaled).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None where there is nothing to convert. Viewers too ignore a profile that is damaged or does not fit."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if source.profile.xcolor_space != _PROFILE_SPACES[mode]:
            return None
        if (source.profile.profile_description or "").startswith(("sRGB IEC61966", "sRGB built-in")):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def _on_background(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """On white, like a page. A white logo would vanish there: it was made for a dark page, and gets one."""
    shown = Image.new("RGB", image.size, _WHITE)
    shown.paste(image, mask=alpha)
    if alpha.getbbox() and not any(shown.convert("L").histogram()[:_PALEST_VISIBLE]):
        shown = Image.new("RGB", image.size, _DARK)
        shown.paste(image, mask=alpha)
    return shown
