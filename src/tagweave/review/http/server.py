"""`tagweave review`: listen, say where, and serve until interrupted."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import uvicorn

from tagweave.errors import InputError
from tagweave.progress import say
from tagweave.review.http.app import create_app
from tagweave.review.http.guards import Access, Guard
from tagweave.review.service import Service

DEFAULT_PORT = 8765
_SECONDS_TO_FINISH_REQUESTS = 5


def serve(
    workspace_path: Path | str,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
) -> None:
    """Serve the review page and the HTTP API. The page's address goes to stdout. Port 0 takes a free one."""
    access = Access.listening_on(host, token, allowed_hosts)
    with listen(host, port) as listener, Service(Path(workspace_path)) as service:
        say("Open this address in a browser. Ctrl-C stops the server; every verdict is saved as it is given.")
        run(create_app(service, access), listener, host, access.token)


def run(app: Guard, listener: socket.socket, host: str, token: str) -> None:
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws="none",
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
    )
    print(_page_address(host, listener.getsockname()[1], token), flush=True)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error}. Choose another --port or --host.") from None
    # Connections inherit this. Without it, each answer on a kept-alive connection waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _page_address(host: str, port: int, token: str) -> str:
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}/?{urlencode({'token': token})}"
