"""Everything about one image: its addresses, text and scores, and its pages with their neighbours."""

import polars as pl

from tagweave.features.text import image_texts
from tagweave.review.http import schemas
from tagweave.review.session import LabelView, Session, probability_at, verdict_at

_MOST_ADDRESSES = 20
_MOST_PAGES = 8
_MOST_NEIGHBOURS = 6


def details(session: Session, image: int, label: LabelView | None) -> schemas.Details:
    catalog, this = session.collection.catalog, pl.col("image_id") == image
    showing = catalog.shows.filter(this).select("page_id").unique()
    addresses, text, crowds = pl.collect_all(
        [
            catalog.addresses.filter(this).select("address").head(_MOST_ADDRESSES),
            image_texts(catalog, this),
            catalog.shows.join(showing, on="page_id").group_by("page_id").agg(images=pl.col("image_id").n_unique()),
        ]
    )
    pages = _pages(session, crowds.sort("images", "page_id").head(_MOST_PAGES), label)
    return schemas.Details(
        **session.collection.images.select("sha256", "width", "height").row(image, named=True),
        addresses=addresses["address"].to_list(),
        text=text["text"].item(),
        scores=_scores(session, image),
        page_count=crowds.height,
        pages=pages,
        hosts=[_host(session, host, label) for host in dict.fromkeys(page.host for page in pages) if host],
    )


def _scores(session: Session, image: int) -> list[schemas.Score]:
    names = session.labels
    return [
        schemas.Score(
            label=label.name,
            probability=probability_at(label.probabilities, image),
            tagged=bool(tagged),
            verdict=verdict_at(label.answers.merged, image),
        )
        for label, tagged in zip(
            map(session.label, names), session.tagged(names, [image])[0] if names else [], strict=True
        )
    ]


def _host(session: Session, host: str, label: LabelView | None) -> schemas.Host:
    within = (pl.col("host") == host) | pl.col("host").str.ends_with(f".{host}")
    pages = session.collection.catalog.pages.filter(within).select("page_id").collect()
    own, above = _own_and_hosts_verdict(session, label, "host", host, host)
    verdict = _common_verdict(session, label, pages)
    return schemas.Host(
        host=host, pages=pages.height, verdict=verdict, own=own, inherited=above if own is None else None
    )


def _common_verdict(session: Session, label: LabelView | None, pages: pl.DataFrame) -> bool | None:
    standing = session.ledger.standing
    if label is None or label.name not in standing.labels:
        return None
    verdicts = standing.pages.filter(column=standing.labels.index(label.name))
    values = pages.join(verdicts, how="left", left_on="page_id", right_on="node")["value"].unique()
    return values.item() if len(values) == 1 else None


def _own_and_hosts_verdict(
    session: Session, label: LabelView | None, kind: str, name: str, host: str | None
) -> tuple[bool | None, bool | None]:
    standing = session.ledger.standing
    if label is None or label.name not in standing.labels:
        return None, None
    column = standing.labels.index(label.name)
    own, hosts = standing.pages_and_hosts.filter(kind=kind, subject=name, column=column), standing.hosts
    return next(iter(own["value"]), None), next(iter(hosts.filter(host=host or "", column=column)["value"]), None)


def _pages(session: Session, shown: pl.DataFrame, label: LabelView | None) -> list[schemas.ShowingPage]:
    catalog, ids = session.collection.catalog, shown["page_id"].implode()
    links = catalog.links.filter(pl.col("source").is_in(ids) | pl.col("target").is_in(ids)).collect()
    links = links.sort("count", descending=True, maintain_order=True)
    near = pl.concat([shown["page_id"], links["source"], links["target"]]).unique()
    pages = catalog.pages.filter(pl.col("page_id").is_in(near.implode())).collect()
    scores = label.page_probabilities if label else None

    def neighbour(page: int) -> schemas.Neighbour:
        address, title = pages.filter(page_id=page).select("address", "title").row(0)
        return schemas.Neighbour(address=address, title=title or "", probability=probability_at(scores, page))

    def described(page: int, images: int, host: str | None, is_folder: bool) -> schemas.ShowingPage:
        itself = neighbour(page)
        own, inherited = _own_and_hosts_verdict(session, label, "page", itself.address, host)
        return schemas.ShowingPage(
            **dict(itself),
            host=host or None,
            is_folder=is_folder,
            images=images,
            verdict=inherited if own is None else own,
            own=own,
            inherited=inherited,
            linked_from=[neighbour(other) for other in links.filter(target=page)["source"][:_MOST_NEIGHBOURS]],
            links_to=[neighbour(other) for other in links.filter(source=page)["target"][:_MOST_NEIGHBOURS]],
        )

    rows = shown.join(pages, on="page_id", maintain_order="left").select("page_id", "images", "host", "is_folder")
    return [described(*row) for row in rows.iter_rows()]
