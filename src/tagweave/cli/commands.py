"""What each command calls, and what it prints."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

from tagweave import progress
from tagweave.cli import display
from tagweave.errors import InputError
from tagweave.files import local_path
from tagweave.project import DEFAULT_WORKSPACE, Project


def run_command(command: str, options: dict[str, Any]) -> None:
    folder, verbose = options.pop("workspace", None), not options.pop("quiet", False)
    is_temporary = folder is None and command in ("tag", "predict", "discover") and bool(options.get("sources"))
    kept = nullcontext(Project(folder or DEFAULT_WORKSPACE, verbose=verbose))
    with Project.temporary(verbose=verbose) if is_temporary else kept as project, progress.shown(verbose):
        if command in _OWN_HANDLERS:
            _OWN_HANDLERS[command](project, options)
        else:
            leading = [options.pop("model")] if command == "predict" else []
            getattr(project, command)(*leading, *options.pop("sources", ()), **options)


def _print(records: Iterable[dict[str, Any]], as_json: bool, describe: Callable[[dict[str, Any]], str]) -> None:
    for record in records:
        print(json.dumps(record) if as_json else progress.printable(describe(record)))


def _status(project: Project, options: dict[str, Any]) -> None:
    if "skipped" in options:
        _print(project.skipped(), "json" in options, display.skipped)
    else:
        _print([project.status()], "json" in options, display.status)


def _inspect(project: Project, options: dict[str, Any]) -> None:
    _print(project.inspect(*options.get("addresses", ())), "json" in options, display.image)


def _evaluate(project: Project, options: dict[str, Any]) -> None:
    from tagweave.outputs.report.terminal import evaluation_text

    as_json = options.pop("json", False)
    _print([project.evaluate(**options)], as_json, evaluation_text)


def _review(project: Project, options: dict[str, Any]) -> None:
    from tagweave.review.http.server import serve

    serve(project.path, **_with_token(options))


def _serve(project: Project, options: dict[str, Any]) -> None:
    from tagweave.review.serving import serve_model

    serve_model(local_path(options.pop("model")), **_with_token(options))


def _with_token(options: dict[str, Any]) -> dict[str, Any]:
    return {"token": os.environ.get("TAGWEAVE_TOKEN") or None, **options}


def _discover(project: Project, options: dict[str, Any]) -> None:
    for label, count in project.discover(*options.pop("sources", ()), **options).rows():
        print(f"{count:7}  {progress.printable(label)}")


def _search(project: Project, options: dict[str, Any]) -> None:
    project.search(" ".join(options.pop("words", ())) or None, **{"output": "-", **options})


def _crawl(project: Project, options: dict[str, Any]) -> None:
    from tagweave.crawl import crawl_site, fetch_missing

    url, output = options.pop("url", None), local_path(options.pop("output"))
    if bool(url) == options.pop("missing", False):
        raise InputError("Give either a URL to crawl or --missing.")
    if not url and options.keys() & {"max_pages", "max_depth"}:
        raise InputError("--missing follows no links, so it takes neither --max-pages nor --max-depth.")
    result = crawl_site(url, output, **options) if url else fetch_missing(project.missing(), output, **options)
    progress.say(str(result))


_OWN_HANDLERS = {
    "status": _status,
    "inspect": _inspect,
    "evaluate": _evaluate,
    "review": _review,
    "crawl": _crawl,
    "serve": _serve,
    "discover": _discover,
    "search": _search,
}
