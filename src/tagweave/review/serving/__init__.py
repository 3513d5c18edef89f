"""`tagweave serve`: a saved model behind HTTP. It has no workspace, and can change nothing."""

from collections.abc import Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

from tagweave.progress import say
from tagweave.review.http.app import guarded_app
from tagweave.review.http.guards import Access
from tagweave.review.http.server import listen, run
from tagweave.review.serving.batching import Batcher
from tagweave.review.serving.routes import router
from tagweave.scoring.tagger import Tagger

DEFAULT_PORT = 8766


def serve_model(
    model: Path,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
) -> None:
    """Its address goes to stdout when it is ready. Port 0 takes a free one."""
    access = Access.listening_on(host, token, allowed_hosts)
    listen(host, port).close()  # A port that is taken shows before the wait.
    with Tagger(model) as tagger, Batcher(tagger) as batcher, listen(host, port) as listener:
        say("Send images to POST /api/tag, with `Authorization: Bearer TOKEN`. Ctrl-C stops the server.")
        app = guarded_app(router, batcher, access, "Tags for images, from one saved model.", "docs.html")
        with threadpool_limits(1, "blas"):  # The encoder has the cores.
            run(app, listener, host, access.token)
