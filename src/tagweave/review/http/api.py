"""The routes under /api. Their docstrings are the OpenAPI reference."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response

from tagweave.errors import InputError, ItemError
from tagweave.labels.names import typed_names
from tagweave.labels.rules import Rules
from tagweave.outputs.thumbnails import Original, Size
from tagweave.review import edits, listings, model_jobs
from tagweave.review.details import details
from tagweave.review.http import schemas
from tagweave.review.http.tagging import LARGEST_UPLOAD, Uploaded, answer
from tagweave.review.service import Service
from tagweave.review.session import LabelView, Session
from tagweave.scoring.ranking import Ids, highest
from tagweave.scoring.search import LONGEST_QUERY
from tagweave.workspace.verdicts.log import current_user


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Running = Annotated[Service, Depends(_service)]


async def _session(service: Running) -> Session:
    return service.session


Open = Annotated[Session, Depends(_session)]


async def _same_workspace(
    session: Open, tagweave_workspace: Annotated[str | None, Header(include_in_schema=False)] = None
) -> None:
    """A page that outlives its server must not write to whichever workspace is served at that address next."""
    if tagweave_workspace not in (None, session.workspace.verdicts.id):
        raise HTTPException(412, "This server has another workspace open.")


def new_router() -> APIRouter:
    return APIRouter(prefix="/api", dependencies=[Depends(_same_workspace)], responses=schemas.REFUSALS)


router = new_router()


async def _label(session: Open, label: str) -> LabelView:
    return session.label(label)


async def _any_label(
    session: Open, label: Annotated[str | None, Query(description="Adds this label's scores and verdicts.")] = None
) -> LabelView | None:
    return None if label is None else session.label(label)


async def _image(session: Open, sha256: str) -> int:
    return int(session.collection.find([sha256])[0])


@dataclass(frozen=True)
class _Window:
    offset: int
    end: int

    def of(self, ids: Ids) -> Ids:
        return ids[self.offset : self.end]


async def _window(
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=schemas.MOST_IMAGES_A_PAGE)] = 60,
) -> _Window:
    return _Window(offset, offset + limit)


OneLabel = Annotated[LabelView, Depends(_label)]
AnyLabel = Annotated[LabelView | None, Depends(_any_label)]
OneImage = Annotated[int, Depends(_image)]
Window = Annotated[_Window, Depends(_window)]


@router.get("/state")
def state(
    service: Running, client: Annotated[str | None, Query(description="Keeps what `/deal` gave this client.")] = None
) -> schemas.State:
    """The labels with their counts and thresholds, and whether the model is still learning."""
    if client:
        service.dealer.renew(client)
    fit, session = service.fit_state(), service.session
    changes = session.ledger.changes  # First, so that a client who is told of it has been told all up to it.
    return schemas.State(
        name=session.workspace.path.name,
        workspace=session.workspace.verdicts.id,
        user=current_user(),
        images=session.collection.size,
        addresses=int(session.collection.images["addresses"].sum()),
        pages=session.collection.catalog.page_count,
        changes=changes,
        labels=[session.describe(name) for name in session.labels],
        renamed=session.ledger.history.former,
        fit=fit,
    )


@router.post("/labels")
def add_label(service: Running, session: Open, label: schemas.NewLabel) -> schemas.LabelSummary:
    """Start a label from its name, or give an existing one a new description."""
    [name] = edits.add_labels(session, {label.name: label.description}).values()
    service.verdicts_changed()
    return session.describe(name)


@router.post("/labels/several")
def add_labels(service: Running, session: Open, labels: schemas.NewLabels) -> list[schemas.LabelSummary]:
    """Start labels from a list of names as people type it."""
    names = edits.add_labels(session, typed_names(labels.names), labels.one_of)
    service.verdicts_changed()
    return [session.describe(name) for name in dict.fromkeys(names.values())]


@router.delete("/labels/group")
def end_group(service: Running, session: Open, label: str) -> schemas.State:
    """End the one-of group that a label is in. Its labels stay."""
    edits.ungroup(session, label)
    service.verdicts_changed()
    return state(service)


@router.post("/labels/rename")
def rename_label(service: Running, session: Open, request: schemas.NewName) -> schemas.LabelSummary:
    """Rename a label, or merge it into another."""
    name = edits.rename(session, request.label, request.name, request.merge)
    service.verdicts_changed()
    return session.describe(name)


@router.delete("/labels")
def delete_label(
    service: Running,
    session: Open,
    label: str,
    imported: Annotated[bool, Query(description="Delete its verdicts from label files too.")] = False,
) -> schemas.State:
    """Delete a label with its threshold, its audit and the verdicts given here."""
    edits.delete(session, label, imported)
    service.verdicts_changed()
    return state(service)


@router.get("/scores")
def scores(
    session: Open,
    label: OneLabel,
    window: Window,
    image: Annotated[
        list[str] | None,
        Query(max_length=schemas.MOST_IMAGES_A_PAGE, description="A SHA-256 or an address. May be repeated."),
    ] = None,
) -> schemas.Images:
    """A label's scores for the images named, in their order, or else for all images, highest first."""
    if image:
        return session.cards(session.collection.find(image), label)
    ranking = np.zeros(session.collection.size) if label.probabilities is None else label.probabilities
    return session.cards(window.of(highest(ranking, np.ones(len(ranking), bool), window.end)), label)


@router.get("/queue")
def queue(session: Open, label: OneLabel, window: Window, queue: schemas.QueueName = "useful") -> schemas.Images:
    """Images to answer: the most `useful`, the `top` scores, `suspect` verdicts, or the random `audit`.

    `yes` and `no` list the images that have that verdict.
    """
    return session.cards(window.of(listings.queue(session, label, queue, window.end)), label)


@router.post("/deal")
def deal(service: Running, session: Open, request: schemas.DealRequest) -> schemas.Deal:
    """The first images of a queue that no other client holds.

    They are this client's until its next deal, or until it has not asked for `/state` for 90 seconds.
    """
    label = session.label(request.label)
    return service.dealer.deal(request.client, label.name, partial(listings.deal, session, label, request))


@router.get("/search")
def search(
    session: Open,
    label: AnyLabel,
    window: Window,
    words: Annotated[
        str, Query(max_length=LONGEST_QUERY, description="Matched to the pixels and the nearby text.")
    ] = "",
    like: Annotated[str | None, Query(description="The SHA-256 or address of an image.")] = None,
) -> schemas.Images:
    """Images that match `words`, or that look `like` one image, best first."""
    if bool(words.strip()) == bool(like):
        raise InputError("Search either by words or by an image to be like.")
    query = int(session.collection.find([like])[0]) if like else words
    found = session.search.scores(query)
    return session.cards(window.of(highest(found, found > -np.inf, window.end)), label)


@router.get("/images")
def images(session: Open, label: AnyLabel, window: Window) -> schemas.Images:
    """All images, in the order of their SHA-256."""
    return session.cards(window.of(np.arange(session.collection.size)), label)


@router.get("/images/{sha256}")
def image_details(session: Open, image: OneImage, label: AnyLabel) -> schemas.Details:
    """An image's addresses, text and scores, and its pages with their neighbours in the link graph."""
    return details(session, image, label)


@router.get("/images/{sha256}/reasons")
def reasons(service: Running, image: OneImage, label: OneLabel) -> schemas.Reasons:
    """Why an image has its score for a label."""
    label.require_scores()
    return schemas.Reasons(**service.ask_model(model_jobs.reasons, (image, label.name)))


@router.get("/images/{sha256}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def thumbnail(service: Running, session: Open, image: OneImage, size: Size = "small") -> Response:
    """A JPEG made by the server, of at most 320 (`small`) or 1,024 pixels a side."""
    row = session.collection.images.row(image, named=True)
    jpeg = service.thumbnails.jpeg(Original(*(row[name] for name in Original._fields)), size)
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "no-store"})


@router.get("/verdicts")
def verdicts(session: Open, label: OneLabel) -> list[schemas.StoredVerdict]:
    """The verdict that counts for each image that has one, whether it came from here or from a label file."""
    answers = label.answers
    ids = np.flatnonzero(~np.isnan(answers.merged))
    rows = session.collection.images.select("sha256", "address")[ids].iter_rows(named=True)
    return [
        schemas.StoredVerdict(
            **row,
            **_provenance(session, answers.entry[image]),
            value=bool(answers.merged[image]),
            audit=bool(np.isnan(answers.training[image])),
        )
        for image, row in zip(ids, rows, strict=True)
    ]


@router.get("/verdicts/wholes")
def page_and_host_verdicts(session: Open, label: OneLabel) -> list[schemas.PageOrHostVerdict]:
    """A label's verdicts on hosts, then on pages."""
    standing = session.ledger.standing
    if label.name not in standing.labels:
        return []
    own = standing.pages_and_hosts.filter(column=standing.labels.index(label.name)).sort("kind", "subject")
    return [
        schemas.PageOrHostVerdict(kind=kind, name=name, value=value, **_provenance(session, entry))
        for kind, name, value, entry in own.select("kind", "subject", "value", standing.statements.at("entry")).rows()
    ]


def _provenance(session: Session, id: int) -> dict[str, Any]:
    entry, given = session.ledger.given(id)
    return {"source": given.source, "chosen": given.chosen, "by": entry.author, "time": entry.time}


@router.post("/verdicts")
def add_verdicts(service: Running, session: Open, request: schemas.NewVerdicts) -> schemas.Stored:
    """Store verdicts. They are on disk when the answer comes, and a refit follows. If one is wrong, none is stored."""
    stored = edits.record(session, request)
    service.verdicts_changed()
    return stored


@router.post("/undo")
def undo(service: Running, session: Open, request: schemas.Undo) -> schemas.Stored:
    """Take back the verdicts of an earlier request. What they overruled counts again."""
    edits.undo(session, request.actions, request.key)
    service.verdicts_changed()
    return schemas.Stored(actions=request.actions)


@router.get("/threshold")
def threshold(
    session: Open,
    label: OneLabel,
    at: Annotated[float | None, Query(ge=0, le=1, description="A threshold to try in place of the label's.")] = None,
) -> schemas.ThresholdReport:
    """How many images a threshold tags, and the precision and recall that the audit finds for it."""
    return listings.threshold_report(session, label, at)


@router.put("/threshold")
def choose_threshold(session: Open, choice: schemas.ThresholdChoice) -> schemas.LabelSummary:
    """Save a label's threshold. It outlasts refits, and `tagweave export` uses it."""
    return session.describe(edits.choose_threshold(session, choice.label, choice.threshold))


@router.post("/tag", max_body_size=LARGEST_UPLOAD)
def tag(service: Running, session: Open, uploads: Uploaded) -> schemas.Tags:
    """Tags for one image or several from outside the workspace. They are not kept."""
    labels, own, results = service.ask_model(model_jobs.tag, uploads.contents)
    (fit, in_force), history = session.require_fit(), session.ledger.history
    # An audit saw no upload, and uploads have thresholds of their own. So it may raise those, but not lower them.
    audited = {label: found.value for label, found in in_force.items() if found.basis in ("proven", "raised")}
    kept = [column for column, label in enumerate(labels) if label in history.labels]
    labels, results = [labels[k] for k in kept], [one if isinstance(one, ItemError) else one[kept] for one in results]
    thresholds = [
        history.thresholds.get(k, max(at, audited.get(k, 0))) for k, at in zip(labels, own[kept], strict=True)
    ]
    rules = Rules(fit.settings.taxonomy, labels)
    return answer(uploads, results, labels, np.array(thresholds), rules, session.fit_version)
