"""The HTML report: one file that loads nothing from outside, with every crawled word escaped."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from tagweave.arrays import Floats
from tagweave.files import atomic
from tagweave.outputs.report import charts, wording


@dataclass(frozen=True)
class Case:
    """A verdict that the model disagrees with."""

    node: int
    label: str
    probability: float
    verdict: bool
    source: str = ""  # Where the verdict came from.
    address: str = ""
    jpeg: bytes | None = None

    @property
    def error(self) -> float:
        return abs(self.verdict - self.probability)


@dataclass(frozen=True)
class Findings:
    result: dict[str, Any]  # As `evaluate` returns it.
    y: Floats  # (n, K), in the order of the result's labels.
    probabilities: Floats
    verdicts: Floats  # (any, K): every verdict at hand, to relate the labels to each other.
    galleries: dict[str, list[Case]]  # "false_tags", "misses" and "doubtful".


def write_page(path: Path, package: str, name: str, **values: Any) -> None:
    """Fill the `package`'s template `name`.html, with its .css and .js inside."""
    template, style, script = (
        files(package).joinpath(f"{name}.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    digest = hashlib.sha256(script.encode()).digest()
    parts = environment.from_string(template).generate(values, style=style, script=script, script_digest=digest)
    with atomic(path) as partial, partial.open("wb") as file:
        file.writelines(part.encode(errors="replace") for part in parts)


def write_report(path: Path, findings: Findings) -> None:
    roc, trade_off = charts.ranking_charts(findings.y, findings.probabilities)
    write_page(
        path,
        __package__,
        "report",
        result=findings.result,
        names=list(findings.result["labels"]),
        galleries=findings.galleries,
        roc=roc,
        trade_off=trade_off,
        calibration=charts.calibration_chart(findings.y, findings.probabilities),
        heat=charts.heat_map(findings.verdicts),
        words=wording,
    )
