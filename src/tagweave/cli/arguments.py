"""The commands and their options. An option that is not given is left out, so its default is the method's."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from tagweave import __version__, logins

_EXAMPLES = """examples:
  tagweave tag photos/ --names dog,bicycle -o tags.csv
  tagweave tag site.warc.gz --labels train.csv -o tags.csv
  tagweave discover photos/ --report seen.html
  tagweave add site.warc.gz && tagweave review"""
_SOURCE_HELP = "a web archive, a mirrored site, a folder of images or shards, a table of paths, a glob or a storage URL"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Its messages repeat the arguments."""
        super().error(logins.scrubbed(message))


def parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    top = Parser(
        prog="tagweave",
        description="Tag every image in a web crawl or picture collection with your own labels.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"tagweave {__version__}")
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (summary, groups) in _COMMANDS.items():
        parser = commands.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        for add_group in [*groups, _common] if name == "serve" else [*groups, _workspace, _common]:
            add_group(parser)
    if not arguments or arguments[0] not in _COMMANDS:
        top.parse_args(arguments or ["--help"])  # Exits, with help or an error.
    return arguments[0], vars(commands.choices[arguments[0]].parse_intermixed_args(arguments[1:]))


def _workspace(parser: Parser) -> None:
    what = "default: ./tagweave-workspace; for tag, predict and discover with sources, a temporary one"
    parser.add_argument("-w", "--workspace", metavar="DIR", help=what)


def _common(parser: Parser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="print no progress or remarks")


def _sources(parser: Parser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCE_HELP)


def _optional_sources(parser: Parser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=f"{_SOURCE_HELP}; default: the earlier sources")


def _scanning(parser: Parser) -> None:
    parser.add_argument("--min-size", type=int, metavar="PIXELS", help="skip images with a shorter side (default: 32)")


def _ray(parser: Parser) -> None:
    parser.add_argument("--ray", metavar="ADDRESS", help="spread the work over a running Ray cluster")


def _encoding(parser: Parser) -> None:
    parser.add_argument("--encoder", metavar="NAME", help="a Hugging Face model or a folder (default: SigLIP 2 base)")
    parser.add_argument("--full-precision", action="store_true", help="run the encoder without its shortcuts")
    parser.add_argument("--vector-column", metavar="NAME", help="take your own vectors from this column of a table")


def _label_option(parser: Parser) -> None:
    parser.add_argument("--labels", metavar="FILE", help="examples to learn from, as for the command `label`")


def _label_file(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="CSV, TSV, xlsx, JSON Lines, Parquet, COCO JSON, or VOC or XMP")


def _partial(parser: Parser) -> None:
    parser.add_argument("--partial", action="store_true", help='labels that a row does not list are unknown, not "no"')


def _fitting(parser: Parser) -> None:
    parser.add_argument(
        "--names", metavar="A,B", help="add labels as name, parent>name or name=description, or a file of them"
    )
    parser.add_argument(
        "--one-of", action="append", metavar="A,B", help="labels of which each image gets exactly one; may repeat"
    )
    parser.add_argument("--use", metavar="SIGNALS", help="any of pixels,text,links (default: all)")
    parser.add_argument(
        "--precision", metavar="SHARE", help="set thresholds for this precision, such as 0.95, or for f1"
    )
    parser.add_argument("--save", metavar="MODEL", help="save the model for `predict`")
    _parts(parser)


def _parts(parser: Parser) -> None:
    parser.add_argument("--max-nodes", type=int, metavar="N", help="solve a graph of more images and pages in parts")


def _exporting(parser: Parser) -> None:
    parser.add_argument("-o", "--output", metavar="OUT", help="a file, or a folder for xmp, files and webdataset")
    parser.add_argument(
        "--format",
        type=str.lower,
        metavar="FORMAT",
        help="csv, parquet, jsonl, text, xmp, files, webdataset, gallery or cdxj (default: by OUT's name)",
    )
    parser.add_argument(
        "--per", choices=["image", "capture", "page", "host", "year"], help="what a row describes (default: image)"
    )
    parser.add_argument("--rank", metavar="LABEL", help="one label only, highest probability first")
    parser.add_argument("--vectors", action="store_true", help="add each image's vector")
    parser.add_argument("--short-sidecar-names", action="store_true", help="a.xmp, for Lightroom, not a.jpg.xmp")


def _selecting(parser: Parser) -> None:
    parser.add_argument("--tagged", action="append", metavar="LABEL", help="only rows with this tag; if repeated, any")
    parser.add_argument(
        "--where", metavar="SQL", help='only rows that meet a condition: "p_dog > 0.9 AND width >= 512"'
    )
    parser.add_argument("--top", type=int, metavar="N", help="only the N rows of highest probability")
    parser.add_argument("--unique", action="store_true", help="of each picture's copies, only the one with most pixels")
    parser.add_argument(
        "--changed", action="store_true", help="only images that are new, or have other tags, since the last export"
    )


def _discovering(parser: Parser) -> None:
    parser.add_argument("--top", type=int, metavar="N", help="at most this many labels (default: 30)")
    parser.add_argument("-o", "--output", metavar="names.txt", help="also write them as a file for --names")
    parser.add_argument("--report", metavar="OUT.html", help="also write a page with each label's pictures")


def _searching(parser: Parser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORDS", help="what to look for, or a file name, URL or identifier")
    parser.add_argument("--like", metavar="IMAGE", help="a picture to be like: any file, or an address or SHA-256")
    parser.add_argument("--top", type=int, metavar="N", help="default: 20")
    parser.add_argument("-o", "--output", metavar="OUT", help="a table or gallery (default: standard output)")
    parser.add_argument("--format", type=str.lower, metavar="FORMAT", help="as for export, but for xmp and cdxj")


def _rescanning(parser: Parser) -> None:
    parser.add_argument(
        "--no-rescan", dest="rescan", action="store_false", help="export changed or missing sources as last added"
    )


def _verdicts(parser: Parser) -> None:
    parser.add_argument("--verdicts", action="store_true", help="write your own verdicts, as a file for `label`")


def _renaming(parser: Parser) -> None:
    parser.add_argument("old", metavar="OLD", help="the label's name")
    parser.add_argument("new", metavar="NEW", help="its new name; if a label has it, the two are merged")


def _forgetting(parser: Parser) -> None:
    parser.add_argument("--label", help="a label, with its verdicts, description, threshold and audit")
    parser.add_argument("--file", help="every verdict that came from this label file")


def _model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model from `fit --save`")


def _json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _evaluating(parser: Parser) -> None:
    parser.add_argument("--truth", metavar="FILE", help="a label file to measure against (default: cross-validation)")
    parser.add_argument("--report", metavar="OUT.html", help="also write a report with curves and mistakes")


def _skipped(parser: Parser) -> None:
    parser.add_argument("--skipped", action="store_true", help="list each item that was left out, with the reason")


def _addresses(parser: Parser) -> None:
    parser.add_argument("addresses", nargs="*", metavar="ADDRESS", help="a URL, path or SHA-256 (default: all images)")


def _serving(parser: Parser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="default: 8765 for review, 8766 for serve")
    parser.add_argument("--host", metavar="ADDRESS", help="default: 127.0.0.1")
    parser.add_argument("--token", help="the secret that clients must send (default: $TAGWEAVE_TOKEN, or a new one)")
    parser.add_argument(
        "--allow-host", dest="allowed_hosts", action="append", metavar="NAME", help="another name for this server"
    )


def _crawling(parser: Parser) -> None:
    what = "fetch the images that the workspace's pages show and its sources lack"
    parser.add_argument("url", nargs="?", metavar="URL", help="where to start")
    parser.add_argument("--missing", action="store_true", help=what)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.warc.gz", help="the archive to write")
    parser.add_argument("--max-pages", type=int, metavar="N", help="default: 10000")
    parser.add_argument("--max-depth", type=int, metavar="N", help="links to follow from the start (default: 20)")
    parser.add_argument("--max-file-size", type=float, metavar="MIB", help="default: 32")
    parser.add_argument("--delay", type=float, metavar="SECONDS", help="between requests to a host (default: 1)")
    parser.add_argument("--contact", metavar="URL", help="how a site's owner can reach you; sent with each request")
    parser.add_argument(
        "--allow-host", dest="allow_hosts", action="append", metavar="HOST", help="a private host that may be contacted"
    )


_COMMANDS: dict[str, tuple[str, list[Callable[[Parser], None]]]] = {
    "tag": (
        "Add, label, fit and export in one step",
        [_sources, _label_option, _partial, _fitting, _exporting, _selecting, _scanning, _encoding, _ray],
    ),
    "add": ("Scan and embed what is new in the sources", [_optional_sources, _scanning, _encoding, _ray]),
    "remove": ("Take sources out of the workspace", [_sources]),
    "discover": (
        "Suggest labels for what the images show",
        [_optional_sources, _discovering, _scanning, _encoding, _ray],
    ),
    "search": ("Find images by words, or by a picture", [_searching]),
    "label": ("Import verdicts from a label file", [_label_file, _partial]),
    "rename": ("Rename a label, or merge it into another", [_renaming]),
    "forget": ("Drop a label, or the verdicts of a label file", [_forgetting]),
    "fit": ("Score every image from the verdicts and names", [_fitting, _ray]),
    "export": (
        "Write the tags as a table, sidecars or a gallery, or copy the pictures out",
        [_exporting, _selecting, _rescanning, _verdicts, _ray],
    ),
    "predict": (
        "Tag new sources with a saved model",
        [_model, _sources, _exporting, _selecting, _scanning, _parts, _ray],
    ),
    "evaluate": ("Measure how good the tags are", [_evaluating, _partial, _json]),
    "status": ("Say what the workspace holds", [_json, _skipped]),
    "inspect": ("Show an image's pages and words, and the reasons for its scores", [_addresses, _json]),
    "review": ("Label images in the browser", [_serving]),
    "serve": ("Tag images over HTTP with a saved model", [_model, _serving]),
    "crawl": ("Fetch a site, or the images that an archive lacks, into a WARC file", [_crawling]),
}
