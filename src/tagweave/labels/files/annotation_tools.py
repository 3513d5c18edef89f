"""The exports of CVAT and Label Studio."""

from typing import Any

from tagweave.errors import InputError
from tagweave.labels.files.label_file import LabelFile, Row, from_rows, listed, other_labels
from tagweave.spreadsheets.columns import looks_like_image


def read_cvat(root: Any, partial: bool) -> LabelFile:
    """A tag, a box or any other shape says that the image has its label."""
    rows: list[Row] = []
    for image in root.iterfind("image"):
        name, labels = image.get("name", ""), dict.fromkeys(shape.get("label") for shape in image.iterfind("*[@label]"))
        rows += listed(name, labels, image.sourceline)
    if not rows:
        raise InputError('this CVAT file lists no images; export it as "CVAT for images 1.1"')
    return from_rows(rows, partial, f"Read as CVAT annotations; {other_labels(partial)}.")


def is_label_studio(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    return (
        isinstance(first, dict)
        and isinstance(first.get("data"), dict)
        and bool({"annotations", "completions"} & {*first})
    )


def read_label_studio(document: Any, partial: bool) -> LabelFile:
    """A task's last annotation counts. One that has none, or only a model's predictions, is unjudged."""
    rows: list[Row] = []
    for number, task in enumerate(document if isinstance(document, list) else [document], 1):
        try:
            given = [
                each
                for each in task.get("annotations") or task.get("completions") or []
                if not each.get("was_cancelled")
            ]
            texts = [value for value in task["data"].values() if isinstance(value, str)]
            name = task["data"].get("image") or next(filter(looks_like_image, texts), "")
            labels = (
                [label for result in given[-1]["result"] for label in _labels(result.get("value", {}))]
                if given
                else None
            )
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"task {number} is not as Label Studio exports it ({error})") from None
        if labels is not None:
            rows += listed(str(name), labels, number)
    return from_rows(rows, partial, f"Read as Label Studio annotations; {other_labels(partial)}.")


def _labels(value: dict[str, Any]) -> list[str]:
    chosen = (label for key, labels in value.items() if key == "choices" or key.endswith("labels") for label in labels)
    return [*map(str, chosen), *(">".join(path) for path in value.get("taxonomy", []))]
