"""Results as text for people."""

import math
import textwrap
from itertools import islice
from typing import Any

from tagweave.labels.taxonomy import Taxonomy
from tagweave.outputs.report.wording import audit_sentence
from tagweave.progress import abridged
from tagweave.steps.status import describe_counts, describe_waiting

_LABELS_SHOWN = 5
_PAGES_SHOWN = 5
_SOURCES_SHOWN = 10
_SOURCE_STATES = {
    "current": "",
    "changed": " (changed: run `tagweave add`)",
    "missing": " (missing)",
    "needs login": " (cannot be checked without its login)",
}
_FIT_STATES = {"none": "none yet", "stale": "stale: run `tagweave fit`", "current": "current"}


def status(found: dict[str, Any]) -> str:
    sources = sorted(found["sources"], key=lambda source: source["state"] == "current")
    listed = [source["source"] + _SOURCE_STATES[source["state"]] for source in sources]
    labels = sorted(map(Taxonomy(found["parents"]).path, found["labels"]))
    audits = (f"{label}: {audit_sentence(audit)}" for label, audit in found["audits"].items())
    rows = {
        "Sources": _first(listed, _SOURCES_SHOWN) or "none",
        "Unfinished": found["unfinished"] and f"tagweave add {' '.join(found['unfinished'])}",
        "Holds": describe_counts(found),
        "Waiting": found["waiting"] is not None and describe_waiting(found["waiting"]),
        "Records": ", ".join(f"{count:,} {outcome}" for outcome, count in found["records"].items()),
        "Skipped": "\n".join(f"{count:,} {reason}" for reason, count in found["skipped"].items()),
        "Duplicates": found["near_duplicates"] and f"{found['near_duplicates']:,} images are near-copies of others",
        "Missing": found["missing"] and f"{found['missing']:,} image addresses are shown but were not captured",
        "Encoder": found["encoder"],
        "Labels": labels and f"{', '.join(map('>'.join, labels))} ({found['labelled']:,} items have verdicts)",
        "One of": "\n".join(map(", ".join, found["one_of"])),
        "Imported": _first(found["label_files"], _SOURCES_SHOWN),
        "Fit": _FIT_STATES[found["fit"]],
        "Audits": "\n".join(textwrap.fill(audit, 100, subsequent_indent="  ") for audit in audits),
    }
    return _fields(rows)


def skipped(item: dict[str, str]) -> str:
    return f"{item['address']}: {item['reason']}" + (f" ({item['detail']})" if item["detail"] else "")


def image(record: dict[str, Any]) -> str:
    rows = {
        "Image": record["image"],
        "SHA-256": record["sha256"],
        "Size": f"{record['width']} x {record['height']}",
        "Pages": _first(record["pages"], _PAGES_SHOWN),
        "Text": textwrap.fill(record["text"], 100, max_lines=4),
        "Scores": "\n".join(_reason(*pair) for pair in islice(record.get("reasons", {}).items(), _LABELS_SHOWN)),
    }
    return _fields(rows) + "\n"


def _reason(label: str, why: dict[str, Any]) -> str:
    odds, steps = why["start"] / max(1 - why["start"], 1e-9), [f"{why['start']:.1%} at the start"]
    for signal, effect in why["effects"].items():
        odds *= math.exp(effect)
        steps += [f"{odds / (1 + odds):.1%} with {signal}"] * (abs(effect) >= 0.05)
    lines = [f"{label} {why['probability']:.1%}" + (f" ({', '.join(steps)})" if len(steps) > 1 else "")]
    for kind, key in ("words", "word"), ("pages", "page"):
        if why[kind]:
            lines.append(f"  {kind}: " + ", ".join(f"{item[key]} {item['effect']:+.2f}" for item in why[kind]))
    return "\n".join(lines)


def _first(lines: list[str], most: int) -> str:
    return "\n".join(abridged(lines, most))


def _fields(rows: dict[str, Any]) -> str:
    width = max(map(len, rows)) + 2
    return "\n".join(f"{name:{width}}" + text.replace("\n", "\n" + " " * width) for name, text in rows.items() if text)
