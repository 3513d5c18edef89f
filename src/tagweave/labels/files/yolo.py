"""YOLO data sets: a text file for each image, with a class's number at the start of each line."""

from pathlib import Path

import yaml

from tagweave.errors import InputError
from tagweave.labels.files.label_file import LabelFile, Row, from_rows, left_out, listed, other_labels
from tagweave.spreadsheets.columns import IMAGE_SUFFIXES
from tagweave.spreadsheets.reading import decoded, read_bytes

_MAX_BYTES = 16 * 2**20
_CLASS_FILES = "data.yaml", "dataset.yaml", "*.yaml", "*.yml", "classes.txt", "*.names"


def class_file(folder: Path) -> Path | None:
    """In the folder, just below it, or above a folder of labels."""
    above = [parent.parent for parent in (folder.absolute(), *folder.absolute().parents[:1]) if parent.name == "labels"]
    places = [(folder, ""), *((place, "") for place in above), *((place.parent, "") for place in above), (folder, "*/")]
    files = (file for place, depth in places for name in _CLASS_FILES for file in sorted(place.glob(depth + name)))
    return next((file for file in files if file.is_file() and (file.suffix[1:2] != "y" or _has_names(file))), None)


def read(folder: Path, classes: Path, partial: bool) -> LabelFile | None:
    """None if there are no annotations."""
    names, rows, failures = _class_names(classes), list[Row](), []
    files = sorted(file for file in folder.rglob("*.txt") if file.is_file() and file.name != "classes.txt")
    for number, file in enumerate(files, 1):
        image = _image_of(file)
        if image is None and "labels" not in file.absolute().parts:
            continue  # A list of images, or a note.
        try:
            lines = [line.split() for line in decoded(read_bytes(file, _MAX_BYTES)).splitlines() if line.strip()]
            labels = dict.fromkeys(names[int(float(line[0]))] for line in lines)
        except (InputError, OSError, ValueError, OverflowError, KeyError):
            failures.append(f"{file.name} (a line does not start with the number of a class in {classes.name})")
            continue
        name = str(image or file.stem)
        rows += listed(name, labels, number)
    if failures and not rows:
        raise InputError(left_out(failures).lstrip())
    reading = f"Read as YOLO annotations, with the classes in {classes.name}; {other_labels(partial)}."
    return from_rows(rows, partial, reading + left_out(failures)) if rows else None


def _has_names(file: Path) -> bool:
    return b"names" in read_bytes(file, _MAX_BYTES)


def _class_names(file: Path) -> dict[int, str]:
    text = decoded(read_bytes(file, _MAX_BYTES))
    try:
        # Every value stays text, or the class `no` would become false.
        names = yaml.load(text, yaml.BaseLoader)["names"] if file.suffix[1:2] == "y" else text.splitlines()
        pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [names])
        return {int(number): name.strip() for number, name in pairs}
    except (yaml.YAMLError, RecursionError, KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{file.name} has no list of the classes' `names`") from None


def _image_of(file: Path) -> Path | None:
    """Beside it, or at the same place under `images`."""
    head, found, tail = file.absolute().parent.as_posix().rpartition("/labels")
    folders = [file.absolute().parent, *([Path(f"{head}/images{tail}")] if found else [])]
    images = (
        folder / f"{file.stem}.{suffix}" for folder in folders for suffix in (*IMAGE_SUFFIXES, "JPG", "JPEG", "PNG")
    )
    return next((image for image in images if image.is_file()), None)
