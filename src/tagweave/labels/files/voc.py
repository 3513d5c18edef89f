"""Pascal VOC's XML: one file an image, one `object` a labelled thing."""

from pathlib import Path
from typing import Any

from lxml import etree

from tagweave.errors import InputError
from tagweave.labels.files.annotation_tools import read_cvat
from tagweave.labels.files.data_sets import joined
from tagweave.labels.files.label_file import LabelFile, Row, from_rows, left_out, other_labels
from tagweave.spreadsheets.columns import IMAGE_SUFFIXES
from tagweave.spreadsheets.reading import read_bytes

MAX_BYTES = 16 * 2**20
CVAT_BYTES = 128 * 2**20


def annotation_files(folder: Path) -> list[Path]:
    """Empty unless some file is an annotation: cameras leave XML files of their own among photos."""
    files = sorted(path for path in folder.rglob("*.[xX][mM][lL]") if path.is_file() and not path.name.startswith("."))
    return files if any(map(_starts_like_annotation, files)) else []


def _starts_like_annotation(path: Path) -> bool:
    with path.open("rb") as file:
        return b"annotation" in file.read(1024).replace(b"\0", b"").lower()


def read(files: list[Path], partial: bool) -> LabelFile:
    rows: list[Row] = []
    failures, cvat = [], {}
    for number, path in enumerate(files, 1):
        try:
            root = _root(path, CVAT_BYTES if len(files) == 1 else MAX_BYTES)
            if root.tag == "annotations":
                cvat[path] = read_cvat(root, partial)
                continue
            name, verdicts = _annotation(path, root)
        except (InputError, OSError) as error:
            if len(files) == 1:
                raise
            failures.append(f"{path.name} ({error})")
            continue
        rows += [(name, label, value, number) for label, value in verdicts.items()] or [(name, None, None, number)]
    if cvat and not rows:
        return joined(cvat)
    if not rows:
        raise InputError(left_out(failures).lstrip())
    reading = f"Read as VOC annotations; a label with only difficult objects is unknown, and {other_labels(partial)}."
    return from_rows(rows, partial, reading + left_out(failures))


def _root(path: Path, limit: int) -> Any:
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True)
    try:
        return etree.fromstring(read_bytes(path, limit).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"it is not valid XML: {error.msg}") from None


def _annotation(path: Path, root: Any) -> tuple[str, dict[str, bool | None]]:
    if root.tag.rpartition("}")[2].lower() != "annotation":
        raise InputError("it is no VOC or CVAT annotation")
    verdicts: dict[str, bool | None] = {}
    for thing in root.iterfind("{*}object"):  # Children only: a `part` inside an object is no object.
        label = (thing.findtext("{*}name") or "").strip()
        if not label:
            raise InputError(f"the object on line {thing.sourceline} has no name")
        is_difficult = (thing.findtext("{*}difficult") or "").strip().lower() in ("1", "1.0", "true", "yes")
        verdicts[label] = verdicts.get(label) if is_difficult else True
    # The later row wins, and a plain "dog" must outrank a difficult "Dog".
    ordered = dict(sorted(verdicts.items(), key=lambda item: item[1] is True))
    return _image_name(path, (root.findtext("{*}filename") or "").strip()), ordered


def _image_name(annotation: Path, filename: str) -> str:
    """The image of the same name wins over `filename`, which goes stale when both files are renamed."""
    here = annotation.absolute().parent
    for folder in (here.parent / "JPEGImages", here, here.parent / "images"):
        if folder.is_dir():
            for suffix in (*IMAGE_SUFFIXES, "JPG", "JPEG", "PNG"):
                if (image := folder / f"{annotation.stem}.{suffix}").is_file():
                    return str(image)
    return filename or annotation.stem
