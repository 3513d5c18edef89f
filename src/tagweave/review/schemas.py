"""What the HTTP API takes and returns. The docstrings and descriptions here become its OpenAPI reference."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

MOST_IMAGES_A_PAGE = 500
MOST_VERDICTS_A_REQUEST = 10_000

QueueName = Literal["useful", "top", "suspect", "audit", "yes", "no"]
LabelName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Address = Annotated[str, StringConstraints(min_length=1, max_length=100_000)]
Probability = Annotated[float, Field(ge=0, le=1)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, from_attributes=True)


class Problem(Shape):
    """The body of a refusal."""

    detail: str


class Label(Shape):
    name: str
    description: str
    yes: int
    """Images with a yes, audit answers included."""
    no: int
    scored: bool
    """Whether the latest fit has scores for this label."""
    threshold: float | None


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
    images: int
    pages: int
    labels: list[Label]
    fit: FitState


class NewLabel(Shape):
    name: LabelName
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)] = ""
    """What to look for, if the name alone does not say."""


class Image(Shape):
    """An image, with its score and verdict for the label that was asked about."""

    sha256: str
    address: str
    """The first of its addresses."""
    width: int
    height: int
    probability: float | None
    verdict: bool | None


class Images(Shape):
    images: list[Image]


class Verdict(Shape):
    """A yes or no about exactly one of `image`, `page` and `host`."""

    label: LabelName
    """A label that does not exist yet is made."""
    value: bool | None
    """Null takes an earlier verdict back."""
    image: Address | None = None
    """A SHA-256, or an address that holds one image."""
    page: Address | None = None
    host: Address | None = None
    """Covers its subdomains too."""

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if [self.image, self.page, self.host].count(None) != 2:
            raise ValueError("name exactly one of image, page and host")
        return self


class Verdicts(Shape):
    verdicts: Annotated[list[Verdict], Field(min_length=1, max_length=MOST_VERDICTS_A_REQUEST)]
    audit: bool = False
    """These answer the audit queue, and never train the model."""


class Actions(Shape):
    """What a request stored. Send it to `/api/undo` to take that back."""

    actions: Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(max_length=100)]


class StoredVerdict(Shape):
    sha256: str
    address: str
    value: bool
    audit: bool


class Interval(Shape):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


class Audit(Shape):
    """How good the model's tags are on the images that did not train it."""

    answered: int
    waiting: int
    """Answers that count once the images before them in the audit queue have one too."""
    precision: Interval | None
    recall: Interval | None


class ThresholdReport(Shape):
    threshold: float
    chosen: bool
    """Whether the user saved a threshold, which export then uses."""
    tagged: int
    """Images that get the tag at this threshold. Verdicts win over scores."""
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


class Page(Neighbour):
    """A page or folder that shows the image."""

    host: str | None
    is_folder: bool
    images: int
    verdict: bool | None
    linked_from: list[Neighbour]
    links_to: list[Neighbour]


class Host(Shape):
    host: str
    pages: int
    """Those of its subdomains too."""
    verdict: bool | None
    """Set if all of its pages have this one."""


class Details(Shape):
    sha256: str
    width: int
    height: int
    addresses: list[str]
    text: str
    """The words that the model reads."""
    scores: list[Score]
    page_count: int
    pages: list[Page]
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
    """Effects are in log odds: above 0 speaks for the label."""

    effects: dict[str, float]
    shares: dict[str, float]
    words: list[WordEffect]
    pages: list[PageEffect]


class Tags(Shape):
    tags: list[str]
    scores: list[Score]
