"""What the HTTP API takes and returns. The docstrings and descriptions here become its OpenAPI reference."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from tagweave.labels.entries import Source
from tagweave.review.audits.thresholds import Basis

MOST_IMAGES_A_PAGE = 500
MOST_VERDICTS_A_REQUEST = 10_000
MOST_PASSED = 50_000

QueueName = Literal["useful", "top", "suspect", "audit", "yes", "no"]
LabelName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Address = Annotated[str, StringConstraints(min_length=1, max_length=100_000)]
Key = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, from_attributes=True)


class Problem(Shape):
    """The body of a refusal."""

    detail: str


REFUSALS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem, "description": "Refused"}}


class LabelSummary(Shape):
    name: str
    description: str
    yes: int
    """Images with a yes, audit answers included."""
    no: int
    pages: int
    """Pages with a verdict of their own."""
    hosts: int
    imported: int
    """How many of all these verdicts come from label files."""
    scored: bool
    """Whether the latest fit has scores for this label."""
    threshold: float | None
    parent: str | None
    one_of: list[str]
    """Its group, itself included, of which an image gets exactly one. Such a label's threshold has no effect."""


class FitState(Shape):
    version: str
    """Changes with every refit."""
    learning: bool
    """True until the scores reflect every verdict."""
    waiting: bool
    """Another command is writing to the workspace, and the refit comes after it."""
    seconds: float | None
    """How long the last refit took."""
    problem: str | None
    """Why the last refit failed."""


class State(Shape):
    name: str
    workspace: str
    """Tells this workspace from others that were served at the same address. Send it as the header
    `Tagweave-Workspace`, and a server of another one answers 412."""
    user: str | None
    """Who is recorded as giving a verdict that has no `by`."""
    images: int
    addresses: int
    pages: int
    changes: int
    """Grows whenever anything is stored, by anyone."""
    labels: list[LabelSummary]
    renamed: dict[str, str | None]
    """Each former label with its present name, or null if it was deleted."""
    fit: FitState


class NewLabel(Shape):
    name: LabelName
    """`animal>dog` gives dog a parent, and `>dog` takes it back."""
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""
    """What to look for, if the name alone does not say."""


class NewLabels(Shape):
    names: Annotated[str, StringConstraints(min_length=1, max_length=100_000)]
    """As for `--names`: `dog,bicycle`, `animal>dog` or `kite=a kite in the sky`."""
    one_of: bool = False
    """They form a group, as for `--one-of`."""


class NewName(Shape):
    label: LabelName
    name: LabelName
    merge: bool = True
    """If another label has that name, merge the two. If false, refuse with 409."""


class Image(Shape):
    """An image, with its score and verdict for the label that was asked about."""

    sha256: str
    address: str
    """The first of its addresses."""
    width: int
    height: int
    probability: float | None
    verdict: bool | None
    by: str | None = None
    """Who gave the verdict."""
    source: Source | None = None
    held_out: float | None = None
    """The probability without the image's own verdict, if that trains the model."""


class Images(Shape):
    images: list[Image]


class DealRequest(Shape):
    client: Key
    """Any text that tells this client from the others."""
    label: LabelName
    queue: QueueName = "useful"
    count: Annotated[int, Field(ge=0, le=MOST_IMAGES_A_PAGE)]
    """0 gives back the images dealt earlier."""
    passed: Annotated[list[Key], Field(max_length=MOST_PASSED)] = []
    """The SHA-256 of images to leave out."""


class Deal(Images):
    held_elsewhere: int
    """Images that were left out because other clients hold them."""


class NewVerdict(Shape):
    """A yes or no about exactly one of `image`, `page` and `host`."""

    label: LabelName
    """A label that does not exist yet is made."""
    value: bool | None
    """Null takes an earlier verdict back."""
    image: Address | None = None
    """A SHA-256, or an address that holds one image."""
    page: Address | None = None
    host: Address | None = None
    """Covers its subdomains too, and their pages, where these have no verdict of their own."""
    if_unanswered: bool = False
    """Leave the image alone if it has a verdict by now."""

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if [self.image, self.page, self.host].count(None) != 2:
            raise ValueError("name exactly one of image, page and host")
        if self.if_unanswered and self.image is None:
            raise ValueError("if_unanswered is for images")
        return self


class NewVerdicts(Shape):
    verdicts: Annotated[list[NewVerdict], Field(min_length=1, max_length=MOST_VERDICTS_A_REQUEST)]
    audit: bool = False
    """These answer the audit queue, and never train the model."""
    chosen: Literal[QueueName, "search", "similar"] | None = None
    """How the images came before the user. A verdict given in `suspect` leaves that queue."""
    by: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] | None = None
    """Who gives them."""
    key: Key | None = None
    """A random text. A request that is sent again with the same key is stored once."""
    seen_changes: Annotated[int, Field(ge=0)] | None = None
    """The state's `changes` when the user acted. Then no label is made, and one renamed since is followed."""


class Stored(Shape):
    """What a request stored. Send it to `/api/undo` to take that back."""

    actions: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(max_length=100)]
    kept: list[Image] = []
    """The images that `if_unanswered` left alone, with their verdicts."""


class Undo(Stored):
    key: Key | None = None
    """A random text, with which the request can be sent again."""


class Provenance(Shape):
    value: bool
    source: Source
    chosen: str | None
    by: str | None
    time: str
    """UTC, in ISO 8601."""


class StoredVerdict(Provenance):
    sha256: str
    address: str
    audit: bool


class PageOrHostVerdict(Provenance):
    kind: Literal["page", "host"]
    name: str


class Estimate(Shape):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


class Audit(Shape):
    """How good the model's tags are on the images that did not train it."""

    answered: int
    waiting: int
    """Answers that count once the images before them in the audit queue have one too."""
    precision: Estimate | None
    recall: Estimate | None


class ThresholdReport(Shape):
    threshold: float
    chosen: bool
    """Whether the user saved a threshold, which export then uses."""
    basis: Basis
    """Of the label's threshold: the `fit`, `chosen`, `proven` or `raised` by the audit, or none in a `group`."""
    tagged: int
    """Images that get the tag at this threshold. Verdicts win over scores."""
    tagged_addresses: int
    """Their addresses, which are the rows of an export."""
    histogram: list[int]
    """Images in equal steps of probability from 0 to 1."""
    audit: Audit


class ThresholdChoice(Shape):
    label: LabelName
    threshold: Probability | None
    """Null goes back to the fit's own."""


class Score(Shape):
    label: str
    probability: float | None
    tagged: bool
    verdict: bool | None = None


class Neighbour(Shape):
    address: str
    title: str
    probability: float | None


class ShowingPage(Neighbour):
    """A page or folder that shows the image."""

    host: str | None
    is_folder: bool
    images: int
    verdict: bool | None
    """The one that counts: its own, or else its host's."""
    own: bool | None
    """The one given on this very page."""
    inherited: bool | None
    """Its host's verdict."""
    linked_from: list[Neighbour]
    links_to: list[Neighbour]


class Host(Shape):
    host: str
    pages: int
    """Those of its subdomains too."""
    verdict: bool | None
    """Set if all of its pages have this one."""
    own: bool | None
    """The one given on this very host."""
    inherited: bool | None
    """That of a domain above it, if it has none of its own."""


class Details(Shape):
    sha256: str
    width: int
    height: int
    addresses: list[str]
    text: str
    """The words that the model reads."""
    scores: list[Score]
    page_count: int
    pages: list[ShowingPage]
    """The first few, those with the fewest images first."""
    hosts: list[Host]


class WordEffect(Shape):
    word: str
    effect: float


class PageEffect(Shape):
    page: str
    title: str | None
    effect: float


class Reasons(BaseModel):
    """Effects are in log odds: above 0 speaks for the label. Added to `start`'s, they give `probability`'s."""

    probability: float
    start: float
    effects: dict[str, float]
    shares: dict[str, float]
    words: list[WordEffect]
    pages: list[PageEffect]


class TaggedImage(Shape):
    name: str
    """The uploaded file's."""
    tags: list[str] | None
    probabilities: dict[str, float] | None
    skipped: str | None
    """Why it has no tags."""


class Tags(Shape):
    model: str
    """The SHA-256 of the model's file. In review, the fit's version."""
    thresholds: dict[str, float | None]
    """Null for a label of a one-of group, and for one that is never tagged."""
    images: list[TaggedImage]
    tags: list[str] | None = None
    """If one image was sent, its tags."""
    scores: list[Score] | None = None


class ServedModel(Shape):
    model: str
    """The SHA-256 of its file."""
    encoder: str
    labels: list[str]
    thresholds: dict[str, float | None]
    parents: dict[str, str]
    one_of: list[list[str]]


class SuggestedLabel(Shape):
    label: str
    count: int
    """Roughly how many images show it."""


class ExportRequest(Shape):
    """As the options of `tagweave export`."""

    format: Literal["csv", "parquet", "jsonl", "gallery", "files", "webdataset", "cdxj"] = "csv"
    per: Literal["image", "capture", "page", "host", "year"] = "image"
    tagged: Annotated[list[LabelName], Field(max_length=2000)] = []
    top: Annotated[int, Field(ge=1)] | None = None
    unique: bool = False


class SidecarRequest(Shape):
    short_names: bool = False
    """`a.xmp`, for Lightroom, in place of `a.jpg.xmp`."""


class Done(Shape):
    detail: str
